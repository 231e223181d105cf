//! Redacts a secret that a model streamed across several events.

use std::collections::HashMap;
use std::iter;
use std::num::NonZeroUsize;

use bytes::Buf;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use crate::redactor::{REDACTED, Redactor};

/// In bytes. A truncated stream can end in a secret's prefix; a longer one than this is redacted.
const MAX_UNREDACTED_PREFIX_LENGTH: usize = 15;

/// Concatenates the strings that have the same JSON path in the events of `body`. Where they
/// contain a secret, the first event gets the whole redacted string and the others an empty one.
///
/// Returns `None` if `body` needs no change.
pub fn redact_across_events(body: &[u8], redactor: &Redactor) -> Option<Vec<u8>> {
    let mut strings_by_path = HashMap::<String, String>::new();
    let mut is_truncated = false;
    for data in decode_events(body) {
        let event = serde_json::from_str(data.trim());
        is_truncated = event.as_ref().is_err_and(|error| error.is_eof()) && !body.ends_with(b"\n");
        visit_strings(&mut event.unwrap_or_default(), "", &mut |path, text| {
            strings_by_path.entry(path.into()).or_default().push_str(text);
        });
    }
    strings_by_path.retain(|_, text| redact_text(text, redactor));
    if strings_by_path.is_empty() && !is_truncated {
        return None;
    }

    let rewrite_event = |data: String| {
        let Ok(mut event) = serde_json::from_str(data.trim()) else {
            return format!("data: {}", data.replace('\n', "\ndata: "));
        };
        visit_strings(&mut event, "", &mut |path, text| {
            if let Some(redacted) = strings_by_path.get_mut(path) {
                *text = std::mem::take(redacted);
            }
        });
        format!("data: {event}")
    };
    let mut events = Vec::from_iter(decode_events(body).map(rewrite_event));
    // A truncated event cannot be checked, and a replay never reads its contents.
    if let Some(last_event) = events.last_mut().filter(|_| is_truncated) {
        *last_event = "data: {".into();
    }
    // The original trailing whitespace keeps a truncated stream truncated.
    Some([events.join("\n\n").as_bytes(), &body[body.trim_ascii_end().len()..]].concat())
}

/// Returns the data of each event.
fn decode_events(body: &[u8]) -> impl Iterator<Item = String> {
    let mut decoder = SseDecoder::with_limit(NonZeroUsize::MAX);
    // The last event may lack its blank line.
    let mut unread = body.chain(&b"\n\n"[..]);
    iter::from_fn(move || decoder.next(&mut unread)).filter_map(|event| match event {
        Ok(SseEvent::Message(event)) => Some(event.data),
        _ => None,
    })
}

/// Returns true if `text` changed.
fn redact_text(text: &mut String, redactor: &Redactor) -> bool {
    let mut redacted = redactor.redact(text);
    let prefix_length = redactor.find_partial_match_length(&redacted);
    if prefix_length > MAX_UNREDACTED_PREFIX_LENGTH {
        redacted.replace_range(redacted.len() - prefix_length.., REDACTED);
    }
    std::mem::replace(text, redacted) != *text
}

/// An array item's path segment is its `index` field, if it has one.
fn visit_strings(value: &mut Value, path: &str, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => visit(path, text),
        Value::Array(items) => {
            for (position, item) in (0..).zip(items) {
                let index = item["index"].as_u64().unwrap_or(position);
                visit_strings(item, &format!("{path}/{index}"), visit);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                visit_strings(field, &format!("{path}/{name}"), visit);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::redactor::Secret;

    fn redact_key(body: &[u8]) -> Vec<u8> {
        redact_across_events(body, &Redactor::for_echoes([Secret::new("sk-or-123")])).unwrap()
    }

    #[test]
    fn redacts_stream_truncated_inside_character() {
        assert_eq!(
            redact_key(b"data: \"sk-or\"\n\ndata: \"-123\"\n\ndata: \"\xc3"),
            b"data: \"[redacted]\"\n\ndata: \"\"\n\ndata: {"
        );
    }

    #[test]
    fn redacts_multiline_events() {
        assert_eq!(
            redact_key(
                b"data: [\ndata: \"sk-or\"]\n\ndata: [\ndata: \"-123\"]\n\ndata: [DONE]\n\n"
            ),
            b"data: [\"[redacted]\"]\n\ndata: [\"\"]\n\ndata: [DONE]\n\n"
        );
    }

    #[test]
    fn redacts_with_any_line_ending_or_byte_order_mark() {
        for (start, end) in [("", "\r\r"), ("", "\r\n\r\n"), ("\u{feff}", "\n\n")] {
            let body = format!("{start}data: \"sk-or\"{end}data: \"-123\"{end}");
            let expected = format!("data: \"[redacted]\"\n\ndata: \"\"{end}");
            assert_eq!(redact_key(body.as_bytes()), expected.as_bytes(), "{body:?}");
        }
    }
}
