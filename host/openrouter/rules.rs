//! What a model accepts in a request: inferred from its slug, and tightened by the server's errors.
//!
//! A slug cannot tell everything. A local server serves any model under any name, and only the
//! provider knows whether it can decode an image or verify a signature.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::message::ImageUrl;
use super::reasoning::Reasoning;
use super::{ErrorKind, Message, ToolCall};

const MISTRAL_NAMES: [&str; 7] =
    ["mistral", "mixtral", "ministral", "magistral", "devstral", "codestral", "pixtral"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Anthropic,
    OpenAi,
    Other,
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub family: Family,
    /// Mistral's rules: a user message follows only an assistant's text, and a tool call id is nine
    /// letters or digits. Every other model accepts such a history too.
    pub requires_strict_history: bool,
    pub accepts_images: bool,
    /// The hashes of the images and the reasoning that the server rejected.
    rejected_hashes: HashSet<u64>,
}

impl Rules {
    pub fn for_model(slug: &str) -> Self {
        let slug = slug.trim_start_matches('~').to_ascii_lowercase();
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|it| slug.starts_with(it));
        let family = if has_prefix(&["anthropic/", "claude"]) {
            Family::Anthropic
        } else if has_prefix(&["openai/", "gpt-", "o1", "o3", "o4"]) && !slug.contains("gpt-oss") {
            Family::OpenAi
        } else {
            Family::Other
        };
        Self {
            family,
            requires_strict_history: MISTRAL_NAMES.iter().any(|name| slug.contains(name)),
            accepts_images: true,
            rejected_hashes: HashSet::new(),
        }
    }

    pub fn allows_image(&self, image: &ImageUrl) -> bool {
        self.accepts_images && !self.is_rejected(image)
    }

    pub fn allows_reasoning(&self, reasoning: &Reasoning, calls: &[ToolCall]) -> bool {
        !self.is_rejected((reasoning, list_signatures(calls)))
    }

    /// Excludes what caused an error of `kind` in a request with `history`. Returns false if there
    /// is nothing more to exclude, so a loop of retries ends.
    pub fn tighten_after(&mut self, kind: ErrorKind, history: &[Message]) -> bool {
        let hashes = match kind {
            ErrorKind::InvalidHistory => {
                return !std::mem::replace(&mut self.requires_strict_history, true);
            }
            ErrorKind::ImagesUnsupported => {
                let has_images = !self.hash_allowed_images(history).is_empty();
                self.accepts_images &= !has_images;
                return has_images;
            }
            ErrorKind::TooManyImages => {
                let mut hashes = self.hash_allowed_images(history);
                hashes.truncate(hashes.len().div_ceil(2));
                hashes
            }
            // The error names no image. Those that precede a response were probably accepted.
            ErrorKind::InvalidImage => {
                let mut turns = history.rsplit(|it| matches!(it, Message::Assistant { .. }));
                let newest = self.hash_allowed_images(turns.next().unwrap_or_default());
                if newest.is_empty() { self.hash_allowed_images(history) } else { newest }
            }
            ErrorKind::InvalidReasoning => history.iter().filter_map(hash_reasoning).collect(),
            _ => return false,
        };
        let previous_count = self.rejected_hashes.len();
        self.rejected_hashes.extend(hashes);
        self.rejected_hashes.len() > previous_count
    }

    /// Returns the hashes in history order.
    fn hash_allowed_images(&self, messages: &[Message]) -> Vec<u64> {
        let images = messages.iter().flat_map(Message::list_images);
        images.filter(|image| self.allows_image(image)).map(compute_hash).collect()
    }

    fn is_rejected(&self, item: impl Hash) -> bool {
        !self.rejected_hashes.is_empty() && self.rejected_hashes.contains(&compute_hash(item))
    }
}

/// Returns `None` if `message` has no reasoning and no signature.
fn hash_reasoning(message: &Message) -> Option<u64> {
    let Message::Assistant { reasoning, tool_calls, .. } = message else { return None };
    let signatures = list_signatures(tool_calls);
    let is_empty = *reasoning == Reasoning::default() && signatures.is_empty();
    (!is_empty).then(|| compute_hash((reasoning, signatures)))
}

fn list_signatures(calls: &[ToolCall]) -> Vec<&serde_json::Value> {
    calls.iter().filter_map(|call| call.extra_content.as_ref()).collect()
}

fn compute_hash(item: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    item.hash(&mut hasher);
    hasher.finish()
}
