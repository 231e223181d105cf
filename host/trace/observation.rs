//! One node of a Langfuse trace.

use std::time::SystemTime;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::openrouter::Usage;

/// A span with an input and an output of this size still fits one request.
const MAX_TEXT_BYTES: usize = 1 << 20;

pub struct Observation {
    pub id: [u8; 8],
    /// `None` means the root.
    pub parent_id: Option<[u8; 8]>,
    pub name: String,
    pub start: SystemTime,
    pub end: Option<SystemTime>,
    pub input: String,
    pub output: String,
    pub failure: Option<String>,
    /// The keys are relative to `langfuse.observation`.
    pub attributes: IndexMap<&'static str, String>,
}

impl Observation {
    pub fn start(name: &str, kind: &str, input: String) -> Self {
        Self {
            id: rand::random(),
            parent_id: None,
            name: name.into(),
            start: SystemTime::now(),
            end: None,
            input,
            output: String::new(),
            failure: None,
            attributes: [("type", kind.into())].into(),
        }
    }

    pub fn set_attribute(&mut self, attribute: &'static str, value: impl ToString) {
        self.attributes.insert(attribute, value.to_string());
    }

    pub fn set_usage(&mut self, model: &str, usage: Usage) {
        self.set_attribute("model.name", model);
        self.set_attribute("usage_details", build_usage_buckets(usage));
        if let Some(cost) = usage.cost {
            self.set_attribute("cost_details", json!({"total": cost}));
        }
    }

    pub fn finish(&mut self, failure: Option<&str>) {
        (self.end, self.failure) = (Some(SystemTime::now()), failure.map(String::from));
    }

    pub fn list_texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let fields = [&mut self.name, &mut self.input, &mut self.output];
        fields.into_iter().chain(&mut self.failure).chain(self.attributes.values_mut())
    }

    /// Moves input and output past [`MAX_TEXT_BYTES`] into events, which become child spans.
    pub fn split_off_overflow(&mut self) -> Vec<Self> {
        let mut events = Vec::new();
        for (label, text) in [("input", &mut self.input), ("output", &mut self.output)] {
            let overflow = text.split_off(text.floor_char_boundary(MAX_TEXT_BYTES));
            let (mut rest, mut part_number) = (overflow.as_str(), 1);
            while !rest.is_empty() {
                let chunk;
                (chunk, rest) = rest.split_at(rest.floor_char_boundary(MAX_TEXT_BYTES));
                part_number += 1;
                let event =
                    Self::start(&format!("{label}, part {part_number}"), "event", chunk.into());
                events.push(Self { start: self.start, end: Some(self.start), ..event });
            }
        }
        events
    }
}

/// Langfuse sums the buckets, so they must be disjoint. Some providers report more reasoning tokens
/// than the completion tokens that include them.
fn build_usage_buckets(usage: Usage) -> Value {
    let cached = usage.cached_tokens.map(|count| count.min(usage.prompt_tokens));
    let reasoning = usage.reasoning_tokens.map(|count| count.min(usage.completion_tokens));
    let buckets = [
        ("input", Some(usage.prompt_tokens - cached.unwrap_or(0))),
        ("input_cached_tokens", cached),
        ("output", Some(usage.completion_tokens - reasoning.unwrap_or(0))),
        ("output_reasoning_tokens", reasoning),
        ("total", Some(usage.total_tokens)),
    ];
    buckets.into_iter().filter_map(|(name, count)| Some((name, count?))).collect()
}
