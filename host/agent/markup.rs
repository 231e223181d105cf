//! Recognizes a tool call that the model wrote as text, because its server did not parse it.

/// How the chat templates of open models start a tool call.
const MARKERS: [&str; 7] = [
    "<tool_call>",
    "<function=",
    "<function_calls>",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁calls▁begin｜>",
    "[TOOL_CALLS]",
];

pub const CORRECTION: &str = "That tool call was written as text, so it did not run. Call the tool \
through the tool-calling interface, with valid JSON arguments, or answer in plain words.";

/// Holds back streamed text for as long as it may be markup, which must not appear in the answer.
#[derive(Default)]
pub struct MarkupFilter {
    held_text: String,
    /// The leading whitespace of `held_text`, which is not scanned again for each delta.
    whitespace_length: usize,
    is_prose: bool,
}

impl MarkupFilter {
    /// Calls `emit` with the text that `delta` releases, if any.
    pub fn push_delta<E>(
        &mut self,
        delta: &str,
        emit: impl FnOnce(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.is_prose {
            return emit(delta);
        }
        self.held_text.push_str(delta);
        let start = self.held_text[self.whitespace_length..].trim_start();
        self.whitespace_length = self.held_text.len() - start.len();
        if MARKERS.iter().any(|marker| marker.starts_with(start) || start.starts_with(marker)) {
            return Ok(());
        }
        self.is_prose = true;
        emit(&std::mem::take(&mut self.held_text))
    }

    /// Returns the held text, unless it is empty or markup.
    pub fn into_remainder(self) -> Option<String> {
        Some(self.held_text).filter(|text| !text.is_empty() && !is_tool_call_markup(text))
    }
}

pub fn is_tool_call_markup(text: &str) -> bool {
    let text = text.trim();
    MARKERS.iter().any(|marker| text.starts_with(marker)) && text.ends_with(['>', '}', ']'])
}

#[test]
fn releases_held_whitespace_with_prose() {
    let (mut filter, mut output) = (MarkupFilter::default(), Vec::new());
    for delta in ["\n", "\u{a0} <", "tool", "s>", "!"] {
        let emit = |text: &str| {
            output.push(text.to_owned());
            Ok::<_, ()>(())
        };
        filter.push_delta(delta, emit).unwrap();
    }
    assert_eq!(output, ["\n\u{a0} <tools>", "!"]);
}
