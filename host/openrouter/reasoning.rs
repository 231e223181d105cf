//! A model's reasoning, assembled from its deltas so that it can be sent back unchanged.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Error;
use super::chunk::Delta;
use crate::limits::MAX_REASONING_BLOCK_COUNT;

/// An item of `reasoning_details`.
type Block = Map<String, Value>;

/// The fields of a block whose values are concatenated across deltas.
const STREAMED_FIELDS: [&str; 2] = ["text", "summary"];

/// Each field is present if the server sent it.
#[derive(Clone, Debug, Default, Deserialize, Hash, PartialEq, Serialize)]
pub struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<Vec<Block>>,
    /// The text of a leading `<think>` element. It is sent back inside the message's content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) think_element: Option<String>,
}

#[derive(Default)]
pub(super) struct ReasoningAccumulator {
    reasoning: Reasoning,
    /// The fields repeat each other, so only the first that has text is displayed.
    displayed_field: Option<Field>,
    /// The position of the latest block with a given `type` and `index`.
    block_positions: HashMap<(Value, Value), usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Reasoning,
    Content,
    Details,
    ThinkElement,
}

impl Reasoning {
    /// Removes the blocks that only the model that produced them can verify.
    pub(super) fn remove_opaque_blocks(&mut self) {
        if let Some(blocks) = &mut self.reasoning_details {
            blocks.retain(|block| !is_opaque(block));
        }
    }

    /// Removes the blocks that even their own model rejects. `sent_ids` collects the block ids of
    /// the request's earlier messages.
    pub(super) fn remove_invalid_blocks(&mut self, sent_ids: &mut HashSet<String>) {
        let Some(blocks) = &mut self.reasoning_details else { return };
        blocks.retain(|block| match get_text(block, "format") {
            Some("anthropic-claude-v1" | "google-gemini-v1") => {
                get_text(block, "type") != Some("reasoning.text") || is_opaque(block)
            }
            _ => get_text(block, "id").is_none_or(|id| !sent_ids.contains(id)),
        });
        sent_ids.extend(blocks.iter().filter_map(|block| Some(get_text(block, "id")?.into())));
    }
}

impl ReasoningAccumulator {
    /// Moves the reasoning out of `delta`, and appends its displayed text to `thinking`. Returns
    /// true if `delta` has any reasoning output.
    pub fn apply_delta(&mut self, delta: &mut Delta, thinking: &mut String) -> Result<bool, Error> {
        let mut has_output = false;
        for (field, text) in
            [(Field::Reasoning, &delta.reasoning), (Field::Content, &delta.reasoning_content)]
        {
            has_output |= self.append_text(field, text.as_deref().unwrap_or_default(), thinking);
        }
        let Some(blocks) = delta.reasoning_details.take() else { return Ok(has_output) };
        self.reasoning.reasoning_details.get_or_insert_default();
        for (position, block) in blocks.into_iter().enumerate() {
            let text = STREAMED_FIELDS.iter().find_map(|field| get_text(&block, field));
            has_output |= self.append_text(Field::Details, text.unwrap_or_default(), thinking);
            has_output |= get_text(&block, "data").is_some();
            self.add_block(block, position == 0)?;
        }
        Ok(has_output)
    }

    pub fn append_think_element(&mut self, text: &str, thinking: &mut String) {
        self.append_text(Field::ThinkElement, text, thinking);
    }

    pub fn into_reasoning(mut self) -> Reasoning {
        // `reasoning` only repeats the blocks.
        if self.reasoning.reasoning_details.as_ref().is_some_and(|blocks| !blocks.is_empty()) {
            self.reasoning.reasoning = None;
        }
        self.reasoning
    }

    /// Returns false if `text` is empty.
    fn append_text(&mut self, field: Field, text: &str, thinking: &mut String) -> bool {
        if text.is_empty() {
            return false;
        }
        if *self.displayed_field.get_or_insert(field) == field {
            thinking.push_str(text);
        }
        let stored = match field {
            Field::Reasoning => &mut self.reasoning.reasoning,
            Field::Content => &mut self.reasoning.reasoning_content,
            Field::ThinkElement => &mut self.reasoning.think_element,
            Field::Details => return true,
        };
        stored.get_or_insert_default().push_str(text);
        true
    }

    fn add_block(&mut self, delta: Block, is_first_in_event: bool) -> Result<(), Error> {
        let blocks = self.reasoning.reasoning_details.get_or_insert_default();
        let [kind, index] = ["type", "index"].map(|it| delta.get(it).cloned().unwrap_or_default());
        let key = (kind, index);
        let continued = match key {
            // Blocks without an index that share an event are whole.
            (_, Value::Null) => blocks.last_mut().filter(|last| {
                is_first_in_event && last.get("type") == delta.get("type") && !is_opaque(last)
            }),
            _ => self.block_positions.get(&key).map(|&position| &mut blocks[position]),
        };
        if let Some(block) = continued.filter(|block| !is_distinct_item(block, &delta)) {
            merge_block(block, delta);
        } else if blocks.len() < MAX_REASONING_BLOCK_COUNT {
            self.block_positions.insert(key, blocks.len());
            blocks.push(delta);
        } else {
            return Err(Error::from_limit("reasoning blocks", MAX_REASONING_BLOCK_COUNT));
        }
        Ok(())
    }
}

/// Returns `None` for an empty string too.
fn get_text<'a>(block: &'a Block, field: &str) -> Option<&'a str> {
    block.get(field)?.as_str().filter(|text| !text.is_empty())
}

fn is_opaque(block: &Block) -> bool {
    get_text(block, "signature").or(get_text(block, "data")).is_some()
}

/// Encrypted `data` always arrives whole, and Gemini sends several items under one id and index.
fn is_distinct_item(block: &Block, delta: &Block) -> bool {
    let get_both = |field| get_text(block, field).zip(get_text(delta, field));
    get_both("data").is_some() || get_both("id").is_some_and(|(old, new)| old != new)
}

fn merge_block(block: &mut Block, delta: Block) {
    for (field, value) in delta {
        match (block.get_mut(&field), value) {
            (Some(Value::String(text)), Value::String(suffix))
                if suffix.is_empty() || STREAMED_FIELDS.contains(&field.as_str()) =>
            {
                text.push_str(&suffix);
            }
            (Some(_), Value::Null) => {}
            (_, value) => _ = block.insert(field, value),
        }
    }
}
