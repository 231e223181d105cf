//! Reads the parts of a client's message that rmcp's parser would change or reject.

use std::borrow::Cow;
use std::ops::Range;

use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::buffer_budget::Reservation;
use crate::limits::MAX_MCP_MESSAGE_BYTES;

/// The longest top-level member that [`IdScanner`] examines.
const MAX_MEMBER_BYTES: usize = 4096;

/// A message whose arguments, if any, are left as text.
#[derive(Default, Deserialize)]
pub struct Envelope<'a> {
    pub id: Option<RequestId>,
    #[serde(borrow)]
    pub method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<Parameters<'a>>,
}

#[derive(Deserialize)]
struct Parameters<'a> {
    #[serde(borrow, default, deserialize_with = "deserialize_some")]
    arguments: Option<&'a RawValue>,
}

/// What a transport attaches to a request. It is dropped when the handler returns.
pub struct RequestData {
    /// The exact text of a call's arguments. A `serde_json::Value` would round large numbers.
    pub arguments: String,
    pub _reservation: Reservation,
}

/// Finds the top-level `id` of a message in constant memory, even if the message is invalid.
#[derive(Default)]
pub struct IdScanner {
    id: Option<RequestId>,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// The start of the current top-level member, without whitespace between tokens.
    member: Vec<u8>,
}

impl<'a> Envelope<'a> {
    /// Returns an empty envelope if `message` is invalid.
    pub fn parse(message: &'a [u8]) -> Self {
        serde_json::from_slice(message).unwrap_or_default()
    }

    /// Returns the text of the arguments of a `tools/call`.
    pub fn get_arguments(&self) -> Option<&'a str> {
        let arguments = self.params.as_ref()?.arguments?.get();
        (self.method.as_deref() == Some("tools/call")).then_some(arguments)
    }

    /// Returns `message`, from which `self` was parsed, with `{}` as the arguments of a call. The
    /// dispatcher then reports invalid arguments, under the request's id.
    pub fn strip_arguments(&self, message: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(arguments) = self.get_arguments() else { return message.into() };
        let Range { start, end } = arguments.as_bytes().as_ptr_range();
        let [start, end] = [start, end].map(|pointer| pointer.addr() - message.as_ptr().addr());
        [&message[..start], b"{}", &message[end..]].concat().into()
    }

    pub fn create_request_data(&self, reservation: Reservation) -> RequestData {
        let arguments = self.get_arguments().unwrap_or("{}").into();
        RequestData { arguments, _reservation: reservation }
    }
}

/// Unlike `Option`'s own implementation, it returns `Some` for `null`.
fn deserialize_some<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl IdScanner {
    /// Consumes the next part of the message.
    pub fn scan_bytes(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.is_in_string ^= byte == b'"' && !self.is_escaped;
            self.is_escaped = byte == b'\\' && !self.is_escaped;
            if !self.is_in_string {
                match (byte, self.depth) {
                    (b'{' | b'[', _) => self.depth += 1,
                    (b',' | b'}', 1) => {
                        self.finish_member();
                        continue;
                    }
                    (b'}' | b']', _) => self.depth = self.depth.saturating_sub(1),
                    _ if byte.is_ascii_whitespace() || self.depth == 0 => continue,
                    _ => {}
                }
            }
            if self.member.len() < MAX_MEMBER_BYTES {
                self.member.push(byte);
            }
        }
    }

    pub fn into_id(self) -> Option<RequestId> {
        self.id
    }

    fn finish_member(&mut self) {
        let member = self.member.strip_prefix(b"{").unwrap_or(&self.member);
        if let Some(Ok(id)) = member.strip_prefix(br#""id":"#).map(serde_json::from_slice) {
            self.id = Some(id);
        }
        self.member.clear();
    }
}

pub fn create_size_error() -> ErrorData {
    let message = format!("The message exceeds the size limit of {MAX_MCP_MESSAGE_BYTES}.");
    ErrorData::invalid_request(message, None)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn scanner_finds_only_top_level_id() {
        for (message, expected) in [
            (r#"{ "id" : 1, "params": {"id": 2}}"#, json!(1)),
            (r#"{"params": {"a": [{"id": 2}], "id": 3}, "id": "a, \"b\"}"}"#, json!("a, \"b\"}")),
            (r#"{"method": "\\", "x": "\",\"id\":5,", "id": 4, "y": nonsense"#, json!(4)),
            (r#"{"params": {"id": 2}}"#, Value::Null),
            (r#"[{"id": 2, "method": "ping"}]"#, Value::Null),
        ] {
            let mut scanner = IdScanner::default();
            message.as_bytes().chunks(3).for_each(|chunk| scanner.scan_bytes(chunk));
            assert_eq!(json!(scanner.into_id()), expected, "{message}");
        }
    }
}
