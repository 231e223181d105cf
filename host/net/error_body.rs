//! Extracts a message from the body of an error response, which may be JSON, HTML or text.

use http::StatusCode;
use serde_json::Value;

/// In characters. Some servers quote the whole request.
const MAX_MESSAGE_LENGTH: usize = 500;

/// A body that is not JSON becomes a string.
pub fn parse_error_body(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
}

/// Finds the message in the error formats of OpenRouter, its providers, TypeSafe and Langfuse.
pub fn find_error_message(error: &Value) -> Option<String> {
    match error {
        // A provider's own body arrives as JSON inside a string.
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => {
                find_error_message(&inner).or_else(|| Some(text.clone()))
            }
            _ => summarize_page(text),
        },
        Value::Array(errors) => errors.iter().find_map(find_error_message),
        Value::Object(fields) => {
            let keys = ["error", "message", "detail", "msg"];
            let message = keys.iter().find_map(|key| find_error_message(fields.get(*key)?));
            match (message, find_error_message(&error["metadata"]["raw"])) {
                (Some(message), Some(raw)) if !message.contains(&raw) => {
                    Some(format!("{}: {raw}", message.trim_end_matches('.')))
                }
                (message, raw) => message.or(raw),
            }
        }
        _ => None,
    }
}

/// Returns `message` as one line of bounded length, or else the name of `status`.
pub fn format_error_message(message: Option<&str>, status: Option<StatusCode>) -> String {
    let message = message.or_else(|| status?.canonical_reason()).unwrap_or("no message");
    let mut line = Vec::from_iter(message.split_whitespace()).join(" ");
    if let Some((limit, _)) = line.char_indices().nth(MAX_MESSAGE_LENGTH) {
        // Truncates at a character that no key contains, since part of a key escapes redaction.
        let end = line[..limit].rfind(|c: char| !c.is_ascii_graphic());
        line.replace_range(end.unwrap_or(0).., "…");
    }
    line
}

/// Returns the title of an HTML page, or plain text unchanged.
fn summarize_page(text: &str) -> Option<String> {
    let mut text = text.trim();
    if text.starts_with('<') {
        let title = &text[text.to_ascii_lowercase().find("<title")?..];
        text = title.split(['>', '<']).nth(2)?.trim();
    }
    (!text.is_empty()).then(|| text.into())
}
