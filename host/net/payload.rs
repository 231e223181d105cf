//! Serializes an HTTP body for a recording, in the most readable lossless form.

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Payload {
    /// The body is the compact serialization of this value.
    Json(Value),
    /// The body is the concatenation of these chunks, such as the events of a stream.
    Text(Vec<String>),
    Base64(String),
}

/// With the recording's own nesting, this stays below serde_json's recursion limit.
const MAX_JSON_DEPTH: usize = 100;

pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    let is_exact = |json: &Value| {
        json.to_string().as_bytes() == bytes && compute_depth(json) <= MAX_JSON_DEPTH
    };
    let payload = match (serde_json::from_slice(bytes).ok().filter(is_exact), str::from_utf8(bytes))
    {
        (Some(json), _) => Payload::Json(json),
        (None, Ok(text)) => Payload::Text(text.split_inclusive("\n\n").map(String::from).collect()),
        (None, Err(_)) => Payload::Base64(BASE64_STANDARD.encode(bytes)),
    };
    payload.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    match Payload::deserialize(deserializer)? {
        Payload::Json(json) => Ok(json.to_string().into()),
        Payload::Text(chunks) => Ok(chunks.concat().into()),
        Payload::Base64(encoded) => BASE64_STANDARD.decode(encoded).map_err(de::Error::custom),
    }
}

fn compute_depth(json: &Value) -> usize {
    match json {
        Value::Array(items) => 1 + items.iter().map(compute_depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(compute_depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
#[test]
fn round_trips_every_payload_form() {
    for (body, form) in [
        (&br#"{"b":0.1,"a":[]}"#[..], "json"),
        (br#"{"a": 1.10}"#, "text"),
        (b"data: 1\n\ndata: 2\r\n", "text"),
        (b"\xff\x00", "base64"),
    ] {
        let stored = serialize(body, serde_json::value::Serializer).unwrap();
        assert!(stored.get(form).is_some(), "{stored}");
        assert_eq!(deserialize(stored).unwrap(), body);
    }
}
