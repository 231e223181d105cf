//! Separates a leading `<think>…</think>` element from streamed content. Servers without a
//! reasoning parser leave it there.

pub const OPEN_TAG: &str = "<think>";
pub const CLOSE_TAG: &str = "</think>";

/// Bounds the content that is buffered and rescanned while it may still precede [`OPEN_TAG`].
const MAX_PREAMBLE_BYTES: usize = 64;

#[derive(Default)]
pub struct ThinkTagParser {
    state: State,
    /// Content that may be the start of a tag.
    buffer: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    InsideElement,
    /// Skips the whitespace between the element and the answer.
    AfterElement,
    Answer,
}

impl ThinkTagParser {
    /// Appends each part of `content` to `thinking` or to `text`.
    pub fn split_content(&mut self, content: &str, thinking: &mut String, text: &mut String) {
        if self.state == State::Answer {
            return text.push_str(content);
        }
        let input = std::mem::take(&mut self.buffer) + content;
        let mut rest = input.as_str();
        if self.state == State::Start {
            if let Some(inside) = rest.trim_start().strip_prefix(OPEN_TAG) {
                (self.state, rest) = (State::InsideElement, inside);
            } else if OPEN_TAG.starts_with(rest.trim_start()) && rest.len() < MAX_PREAMBLE_BYTES {
                return self.buffer.push_str(rest);
            }
        }
        if self.state == State::InsideElement {
            let Some((inside, after)) = rest.split_once(CLOSE_TAG) else {
                let tag_start = rest.rfind('<').filter(|&at| CLOSE_TAG.starts_with(&rest[at..]));
                let (inside, partial_tag) = rest.split_at(tag_start.unwrap_or(rest.len()));
                thinking.push_str(inside);
                return self.buffer.push_str(partial_tag);
            };
            thinking.push_str(inside);
            (self.state, rest) = (State::AfterElement, after);
        }
        if self.state == State::AfterElement {
            rest = rest.trim_start();
        }
        if !rest.is_empty() {
            self.state = State::Answer;
            text.push_str(rest);
        }
    }

    /// Appends the buffered content, at the end of the stream.
    pub fn flush_buffer(&mut self, thinking: &mut String, text: &mut String) {
        let output = if self.state == State::InsideElement { thinking } else { text };
        output.push_str(&std::mem::take(&mut self.buffer));
    }
}

#[cfg(test)]
#[test]
fn result_is_independent_of_chunk_size() {
    for (content, expected_thinking, expected_text) in [
        ("\n<think>a < b </t é</think>\n\nYes <think>", "a < b </t é", "Yes <think>"),
        ("<think>Unclosed </thi", "Unclosed </thi", ""),
        ("Use <think>a</think>", "", "Use <think>a</think>"),
        (" <thinker>", "", " <thinker>"),
        ("<", "", "<"),
    ] {
        let characters = Vec::from_iter(content.chars());
        for chunk_size in 1..=characters.len() {
            let mut parser = ThinkTagParser::default();
            let (mut thinking, mut text) = (String::new(), String::new());
            for chunk in characters.chunks(chunk_size) {
                parser.split_content(&String::from_iter(chunk), &mut thinking, &mut text);
            }
            parser.flush_buffer(&mut thinking, &mut text);
            assert_eq!([thinking, text], [expected_thinking, expected_text], "{chunk_size}");
        }
    }
}
