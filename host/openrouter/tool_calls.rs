//! Assembles the tool calls of one response from their deltas, in linear time.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::chunk::ToolCallDelta;
use super::json_scanner::JsonScanner;
use super::{Error, ToolCall};
use crate::limits::MAX_RESPONSE_CALL_COUNT;

/// Servers omit or reuse both indexes and ids, so neither alone identifies a call.
#[derive(Default)]
pub struct ToolCallAccumulator {
    calls: Vec<PartialCall>,
    /// The position in `calls` of the latest call with a given index and id. `None` matches any.
    positions: HashMap<(Option<i64>, Option<String>), usize>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<i64>,
    call: ToolCall,
    arguments_scanner: JsonScanner,
}

impl ToolCallAccumulator {
    /// Returns true if `delta` added anything to a call.
    pub fn apply_delta(&mut self, delta: ToolCallDelta) -> Result<bool, Error> {
        let (index, id) = (delta.index, delta.id.filter(|id| !id.is_empty()));
        let function = delta.function.unwrap_or_default();
        let name = function.name.unwrap_or_default();
        let arguments = match function.arguments {
            Some(Value::String(text)) => text,
            other => other.map(|object| object.to_string()).unwrap_or_default(),
        };
        if id.is_none() && name.is_empty() && arguments.is_empty() && delta.extra_content.is_none()
        {
            return Ok(false);
        }
        // Some servers repeat the name in every delta, so a name alone does not start a call.
        let starts_new_call = |previous: &PartialCall| {
            let previous_name = &previous.call.function.name;
            let restarts = arguments.starts_with('{') && previous.arguments_scanner.is_complete();
            !name.is_empty()
                && !previous_name.is_empty()
                && ((index.is_none() && id.is_none()) || name != *previous_name || restarts)
        };
        let position = match self.find_position(index, &id) {
            Some(position) if !starts_new_call(&self.calls[position]) => position,
            _ => self.start_call(index)?,
        };

        let PartialCall { index, call, arguments_scanner } = &mut self.calls[position];
        let mut has_changed = !arguments.is_empty();
        if id.is_some() && call.id.is_empty() {
            self.positions.extend([*index, None].map(|index| ((index, id.clone()), position)));
            (call.id, has_changed) = (id.unwrap_or_default(), true);
        }
        if !name.is_empty() && call.function.name.is_empty() {
            (call.function.name, has_changed) = (name, true);
        }
        arguments_scanner.scan_text(&arguments);
        call.function.arguments.push_str(&arguments);
        if let Some(extra_content) = delta.extra_content {
            call.extra_content = Some(*extra_content);
        }
        Ok(has_changed)
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Returns the calls in index order, with distinct ids. A generated id contains
    /// `response_number`, so that it differs from those of other responses.
    pub fn into_calls(mut self, response_number: usize) -> Vec<ToolCall> {
        self.calls.sort_by_key(|partial| partial.index.unwrap_or(i64::MAX));
        let mut calls = Vec::from_iter(self.calls.into_iter().map(|partial| partial.call));
        let mut used_ids = HashSet::new();
        for (mut number, call) in calls.iter_mut().enumerate() {
            while call.id.is_empty() || !used_ids.insert(call.id.clone()) {
                call.id = format!("t{response_number:04}c{number:03}");
                number += 1;
            }
        }
        calls
    }

    fn find_position(&self, index: Option<i64>, id: &Option<String>) -> Option<usize> {
        let latest = *self.positions.get(&(index, None))?;
        if id.is_none() || self.calls[latest].call.id.is_empty() {
            return Some(latest);
        }
        self.positions.get(&(index, id.clone())).copied()
    }

    fn start_call(&mut self, index: Option<i64>) -> Result<usize, Error> {
        let position = self.calls.len();
        if position == MAX_RESPONSE_CALL_COUNT {
            return Err(Error::from_limit("tool calls", MAX_RESPONSE_CALL_COUNT));
        }
        self.calls.push(PartialCall { index, ..PartialCall::default() });
        self.positions.extend([index, None].map(|index| ((index, None), position)));
        Ok(position)
    }
}
