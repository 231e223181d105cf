//! One event of a chat stream, or a whole response that was not streamed.
//!
//! Any field may be absent or null, and unknown fields are ignored. Rare fields are boxed, because
//! there is a chunk per token.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Error;
use super::json_scanner::JsonScanner;
use crate::limits::MAX_EVENT_VALUE_COUNT;

/// Matches whole escapes, so that an escaped backslash never starts a match.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let (high, low) = (r"\\u[dD][89abAB][[:xdigit:]]{2}", r"\\u[dD][c-fC-F][[:xdigit:]]{2}");
    Regex::new(&format!(r"{high}{low}|(?<high>{high})|(?<low>{low})|\\."))
        .expect("the pattern is a constant")
});

#[derive(Deserialize)]
pub struct Chunk {
    pub model: Option<String>,
    pub choices: Option<Vec<Choice>>,
    /// Untyped, so that one malformed count does not fail the response.
    pub usage: Option<Box<Value>>,
    pub error: Option<Box<Value>>,
}

#[derive(Deserialize)]
pub struct Choice {
    pub delta: Option<Delta>,
    pub message: Option<Box<Delta>>,
    pub finish_reason: Option<String>,
    pub error: Option<Box<Value>>,
}

#[derive(Deserialize)]
pub struct Delta {
    pub content: Option<Value>,
    pub refusal: Option<String>,
    pub reasoning: Option<String>,
    pub reasoning_content: Option<String>,
    pub reasoning_details: Option<Vec<Map<String, Value>>>,
    pub tool_calls: Option<Vec<ToolCallDelta>>,
}

#[derive(Deserialize)]
pub struct ToolCallDelta {
    pub index: Option<i64>,
    pub id: Option<String>,
    pub function: Option<FunctionDelta>,
    pub extra_content: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
pub struct FunctionDelta {
    pub name: Option<String>,
    /// The API specifies a string, but some servers send the object itself.
    pub arguments: Option<Value>,
}

/// Parses the events of one stream.
#[derive(Default)]
pub struct ChunkParser {
    /// The escape of the last high surrogate that ended a string.
    high_surrogate: Option<String>,
}

impl ChunkParser {
    pub fn parse_chunk(&mut self, json: &str) -> Result<Chunk, Error> {
        check_value_count(json)?;
        serde_json::from_str(json)
            .or_else(|_| serde_json::from_str(&self.join_surrogates(json)))
            .map_err(|error| Error::InvalidChunk(error.to_string()))
    }

    /// A server that slices UTF-16 strings can split a surrogate pair across two events. This moves
    /// the high surrogate to the second event. Any other unpaired surrogate becomes U+FFFD.
    fn join_surrogates(&mut self, json: &str) -> String {
        let previous_high = self.high_surrogate.take();
        let replace_escape = |captures: &Captures<'_>| {
            let escape = captures.get_match();
            match (captures.name("high"), captures.name("low"), &previous_high) {
                (None, None, _) => escape.as_str().into(),
                (Some(_), ..) if json[escape.end()..].starts_with('"') => {
                    self.high_surrogate = Some(escape.as_str().into());
                    String::new()
                }
                (_, Some(_), Some(high)) if json[..escape.start()].ends_with('"') => {
                    format!("{high}{}", escape.as_str())
                }
                _ => char::REPLACEMENT_CHARACTER.to_string(),
            }
        };
        ESCAPE.replace_all(json, replace_escape).into()
    }
}

/// A parsed value takes up to 100 times the memory of its text.
fn check_value_count(json: &str) -> Result<(), Error> {
    let mut scanner = JsonScanner::default();
    if json.len() > MAX_EVENT_VALUE_COUNT {
        scanner.scan_text(json);
    }
    if scanner.value_count > MAX_EVENT_VALUE_COUNT {
        return Err(Error::from_limit("JSON values in one event", MAX_EVENT_VALUE_COUNT));
    }
    Ok(())
}

/// The API specifies `content` as a string, but some servers send a list of parts.
pub fn extract_text(content: Value) -> String {
    match content {
        Value::String(text) => text,
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        _ => String::new(),
    }
}
