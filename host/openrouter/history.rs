//! Converts any stored history to messages that a given model accepts.
//!
//! A history may come from other models, from an interrupted run, or from a session file with lost
//! lines. Appending a turn never changes how earlier turns are converted, so prompt caching works.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Map, Value};

use super::message::Function;
use super::reasoning::Reasoning;
use super::rules::{Family, Rules};
use super::think_tag::{CLOSE_TAG, OPEN_TAG};
use super::tool_definition::normalize_tool_name;
use super::{Content, Message, Part, ToolCall};

const EMPTY_CONTENT: &str = "(empty)";
const MISSING_RESULT: &str = r#"{"error":"The result of this call is missing from the history."}"#;
const ORPHAN_RESULT: &str = "The result of a tool call that is missing from the history:";
const OMITTED_IMAGE: &str = "[An image was omitted, because the model's server rejected it.]";
const USER_PLACEHOLDER: &str = "Continue.";
const ASSISTANT_PLACEHOLDER: &str = "OK.";

/// OpenAI's limit.
const MAX_CALL_ID_LENGTH: usize = 40;
const STRICT_CALL_ID_LENGTH: usize = 9;

/// The result starts with a user message and ends with a user or tool message. Each tool call is
/// followed by exactly one result.
pub fn normalize_history(history: &[Message], slug: &str, rules: &Rules) -> Vec<Message> {
    let mut normalizer = HistoryNormalizer {
        slug,
        rules,
        messages: Vec::with_capacity(history.len() + 1),
        call_ids: HashSet::new(),
        reasoning_ids: HashSet::new(),
    };
    for turn in history.chunk_by(|_, next| !matches!(next, Message::Assistant { .. })) {
        normalizer.add_turn(turn);
    }
    normalizer.ensure_trailing_input();
    normalizer.messages
}

struct HistoryNormalizer<'a> {
    slug: &'a str,
    rules: &'a Rules,
    messages: Vec<Message>,
    call_ids: HashSet<String>,
    reasoning_ids: HashSet<String>,
}

impl HistoryNormalizer<'_> {
    /// `turn` is an assistant message and the messages up to the next one. The first turn may lack
    /// the assistant message.
    fn add_turn(&mut self, turn: &[Message]) {
        // For each stored call id, the positions in `messages` that await a result.
        let mut result_positions = HashMap::<&str, VecDeque<usize>>::new();
        for message in turn {
            match message {
                Message::Assistant { content, tool_calls, reasoning, model } => {
                    let text = content.as_deref().unwrap_or_default();
                    self.add_assistant_message(text, tool_calls, reasoning, model.as_deref());
                    let first_position = self.messages.len() - tool_calls.len();
                    for (position, call) in (first_position..).zip(tool_calls) {
                        result_positions.entry(&call.id).or_default().push_back(position);
                    }
                }
                Message::Tool { tool_call_id, content } => {
                    let text = replace_if_blank(&content.get_text());
                    let positions = result_positions.get_mut(tool_call_id.as_str());
                    let position = positions.and_then(VecDeque::pop_front);
                    match position.and_then(|it| self.messages[it].get_input_content_mut()) {
                        Some(result) => *result = Content::Text(text),
                        None => self.add_user_text(&format!("{ORPHAN_RESULT}\n{text}")),
                    }
                }
                Message::User { content: Content::Parts(parts) } => self.add_user_parts(parts),
                // Most chat templates allow a system message only at the start.
                Message::User { content: Content::Text(text) }
                | Message::System { content: text } => self.add_user_text(text),
            }
        }
    }

    /// Also adds a [`MISSING_RESULT`] for each call, which its stored result then replaces.
    fn add_assistant_message(
        &mut self,
        text: &str,
        calls: &[ToolCall],
        reasoning: &Reasoning,
        model: Option<&str>,
    ) {
        let text = if text.trim().is_empty() { "" } else { text };
        if text.is_empty() && calls.is_empty() {
            return;
        }
        let is_own_message = model == Some(self.slug);
        let is_allowed = self.rules.allows_reasoning(reasoning, calls);
        let mut reasoning = match model {
            None if is_allowed => reasoning.clone(),
            _ if is_allowed && is_own_message => reasoning.clone(),
            _ => Reasoning::default(),
        };
        if !is_own_message {
            reasoning.remove_opaque_blocks();
        }
        reasoning.remove_invalid_blocks(&mut self.reasoning_ids);
        let content = match reasoning.think_element.take() {
            Some(thinking) => Some(format!("{OPEN_TAG}{thinking}{CLOSE_TAG}\n\n{text}")),
            None => (!text.is_empty()).then(|| text.into()),
        };

        let mut message_ids = HashSet::new();
        let tool_calls = Vec::from_iter(calls.iter().map(|call| ToolCall {
            id: self.assign_call_id(&call.id, is_own_message, &mut message_ids),
            function: Function {
                name: normalize_tool_name(&call.function.name),
                arguments: normalize_arguments(&call.function.arguments),
            },
            extra_content: call.extra_content.clone().filter(|_| is_allowed && is_own_message),
        }));
        let to_result =
            |it: &ToolCall| Message::from_tool_result(it.id.clone(), MISSING_RESULT.into());
        let results = Vec::from_iter(tool_calls.iter().map(to_result));
        self.ensure_trailing_input();
        self.messages.push(Message::Assistant { content, tool_calls, reasoning, model: None });
        self.messages.extend(results);
    }

    fn add_user_parts(&mut self, parts: &[Part]) {
        let parts = Vec::from_iter(parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } if text.trim().is_empty() => None,
            Part::Text { text, .. } => Some(Part::from_text(text.clone())),
            Part::ImageUrl { image_url } if self.rules.allows_image(image_url) => {
                Some(part.clone())
            }
            Part::ImageUrl { .. } => Some(Part::from_text(OMITTED_IMAGE.into())),
        }));
        let has_images = parts.iter().any(|part| part.get_text().is_none());
        match Content::Parts(parts) {
            content if has_images => self.add_user_content(content),
            // Some text-only servers reject a list of parts.
            content => self.add_user_text(&content.get_text()),
        }
    }

    fn add_user_text(&mut self, text: &str) {
        self.add_user_content(Content::Text(replace_if_blank(text)));
    }

    fn add_user_content(&mut self, content: Content) {
        match self.messages.last_mut().filter(|_| self.rules.requires_strict_history) {
            Some(Message::User { content: previous }) => return previous.append_content(content),
            Some(Message::Tool { .. }) => {
                self.messages.push(Message::from_assistant_text(ASSISTANT_PLACEHOLDER.into()));
            }
            _ => {}
        }
        self.messages.push(Message::User { content });
    }

    /// Gives the model a user or tool message to respond to.
    fn ensure_trailing_input(&mut self) {
        if matches!(self.messages.last(), None | Some(Message::Assistant { .. })) {
            self.add_user_text(USER_PLACEHOLDER);
        }
    }

    /// Returns `id` if the model accepts it, and otherwise a generated id. `message_ids` collects
    /// the ids of the current message.
    fn assign_call_id(
        &mut self,
        id: &str,
        is_own_message: bool,
        message_ids: &mut HashSet<String>,
    ) -> String {
        let is_unused = !self.call_ids.contains(id);
        let is_valid = if self.rules.requires_strict_history {
            is_unused
                && id.len() == STRICT_CALL_ID_LENGTH
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else if is_own_message && self.rules.family == Family::Other {
            // Kimi encodes the tool's name in an id, and some gateways a signature.
            !id.is_empty() && !message_ids.contains(id)
        } else {
            is_unused
                && (1..=MAX_CALL_ID_LENGTH).contains(&id.len())
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        let id = if is_valid { id.into() } else { self.generate_call_id() };
        self.call_ids.insert(id.clone());
        message_ids.insert(id.clone());
        id
    }

    fn generate_call_id(&self) -> String {
        let mut ids = (self.call_ids.len()..).map(|number| format!("c{number:08}"));
        ids.find(|id| !self.call_ids.contains(id)).expect("the range is unbounded")
    }
}

/// Providers reject arguments that are not a JSON object, even from their own model.
fn normalize_arguments(arguments: &str) -> String {
    let is_object = |text: &str| serde_json::from_str::<Map<String, Value>>(text).is_ok();
    if is_object(arguments) {
        return arguments.into();
    }
    let decoded = serde_json::from_str::<String>(arguments).ok();
    decoded.filter(|text| is_object(text)).unwrap_or_else(|| "{}".into())
}

/// Anthropic and Gemini reject blank text.
fn replace_if_blank(text: &str) -> String {
    if text.trim().is_empty() { EMPTY_CONTENT } else { text }.into()
}
