//! Collects what a script logs and returns.

use std::cell::RefCell;
use std::rc::Rc;

use toolhost_sdk::{Failure, Result};

/// Escaped as JSON in a failure, this much text is normally within the host's limit.
const MAX_OUTPUT_BYTES: usize = 64 << 10;
/// How much of an output over the limit is shown.
const PREVIEW_BYTES: usize = 2 << 10;

/// Clones share the buffer.
#[derive(Clone, Default)]
pub struct Output(Rc<RefCell<Buffer>>);

#[derive(Default)]
struct Buffer {
    /// The first lines, up to [`MAX_OUTPUT_BYTES`].
    text: String,
    /// Includes the bytes that did not fit in `text`.
    byte_count: usize,
}

impl Output {
    pub fn write_line(&self, line: &str) {
        let Buffer { text, byte_count } = &mut *self.0.borrow_mut();
        if *byte_count <= MAX_OUTPUT_BYTES {
            text.extend([truncate_text(line, MAX_OUTPUT_BYTES - *byte_count), "\n"]);
        }
        *byte_count = byte_count.saturating_add(line.len() + 1);
    }

    /// Returns the output, or a failure with `error` followed by the output.
    pub fn into_result(self, error: Option<String>) -> Result<String> {
        let Buffer { mut text, byte_count } = self.0.take();
        text.pop();
        let size = byte_count.saturating_sub(1);
        let is_too_large = size > MAX_OUTPUT_BYTES;
        if is_too_large {
            let preview = truncate_text(&text, PREVIEW_BYTES);
            text = format!(
                "The output has {size} bytes; the limit is {MAX_OUTPUT_BYTES}. It starts:\n{preview}"
            );
        }
        let message = match error.as_deref().map(|error| truncate_text(error, PREVIEW_BYTES)) {
            Some(error) if byte_count == 0 => error.into(),
            Some(error) => format!("{error}\nOutput before the error:\n{text}"),
            None if is_too_large => format!("The script finished. {text}"),
            None if byte_count == 0 => return Ok("The script returned and logged nothing.".into()),
            None => return Ok(text),
        };
        Err(Failure::new(message))
    }
}

fn truncate_text(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
