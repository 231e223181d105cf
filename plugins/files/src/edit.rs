//! The `edit_file` tool.

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::workspace::{self, ErrorKind, Precondition};
use toolhost_sdk::{Failure, Result};

use crate::error::to_failure;
use crate::lines::{convert_line_endings, find_line_ending, split_lines};
use crate::mismatch::describe_mismatch;

/// An edit is applied again if another process writes between its read and its write.
const MAX_ATTEMPT_COUNT: usize = 20;

/// Replaces exact text in a file. It must occur once, unless replace_all is set.
#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    #[schemars(length(min = 1))]
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    encoding: Option<String>,
}

pub fn edit_file(arguments: Arguments) -> Result<String> {
    let (path, encoding) = (&arguments.path, arguments.encoding.as_deref());
    let mut attempt_count = 0;
    loop {
        attempt_count += 1;
        let text = workspace::read_text(path, encoding).map_err(to_failure)?;
        if text.is_malformed {
            return Err(Failure::new(format!(
                "{path} is not valid {}; set `encoding` to its encoding, such as windows-1252 or \
                 shift_jis",
                text.encoding
            )));
        }
        let (edited, count) = replace_text(&text.contents, &arguments)?;
        match workspace::write_text(path, &edited, encoding, Precondition::Version(text.version)) {
            Err(error) if error.kind == ErrorKind::Changed && attempt_count < MAX_ATTEMPT_COUNT => {
            }
            Err(error) => return Err(to_failure(error)),
            Ok(()) => return Ok(format!("Replaced {count} occurrence(s) in {path}")),
        }
    }
}

/// Returns the new text and the number of replacements. All line endings match each other, since
/// `read_file` shows no difference between them.
fn replace_text(text: &str, arguments: &Arguments) -> Result<(String, usize)> {
    let Arguments { path, old_string, new_string, replace_all, .. } = arguments;
    let (normalized, crlf_offsets) = normalize_line_endings(text);
    let (old, new) = (normalize_line_endings(old_string).0, new_string.replace("\r\n", "\n"));
    let finder = memmem::Finder::new(&old);
    let starts = Vec::from_iter(finder.find_iter(normalized.as_bytes()));
    let Some(&first_start) = starts.first() else {
        let cause = describe_mismatch(&normalized, &old);
        return Err(Failure::new(format!("old_string is not in {path}. {cause}")));
    };
    if *replace_all != Some(true)
        && finder.find(&normalized.as_bytes()[first_start + 1..]).is_some()
    {
        return Err(Failure::new(format!(
            "old_string is in {path} more than once; include more context, or set replace_all"
        )));
    }

    // The common prefix and suffix stay as they are, with their own line endings.
    let prefix_length = count_common_bytes(old.chars(), new.chars());
    let (old_rest, new_rest) = (&old[prefix_length..], &new[prefix_length..]);
    let suffix_length = count_common_bytes(old_rest.chars().rev(), new_rest.chars().rev());
    let replacement = &new_rest[..new_rest.len() - suffix_length];

    let to_original = |offset| offset + crlf_offsets.partition_point(|&crlf| crlf < offset);
    let default_ending = find_line_ending(text).map(|(_, ending)| ending);
    let mut lines =
        split_lines(text).map(|(line, range)| (range.start + line.len(), range.end)).peekable();
    let (mut edited, mut copied_length) = (String::with_capacity(text.len()), 0);
    for &start in &starts {
        edited += &text[copied_length..to_original(start + prefix_length)];
        copied_length = to_original(start + old.len() - suffix_length);
        // New lines get the ending of the line in which the match starts.
        let original_start = to_original(start);
        while lines.next_if(|&(_, end)| end <= original_start).is_some() {}
        let ending =
            lines.peek().map(|&(start, end)| &text[start..end]).filter(|it| !it.is_empty());
        match ending.or(default_ending) {
            Some("\n") => edited += replacement,
            Some(ending) => edited += &convert_line_endings(replacement, ending),
            None if new_string.contains("\r\n") => {
                edited += &convert_line_endings(replacement, "\r\n")
            }
            None => edited += replacement,
        }
    }
    edited += &text[copied_length..];
    if edited == text {
        return Err(Failure::new("new_string equals old_string, apart from any line endings"));
    }
    Ok((edited, starts.len()))
}

/// Returns `text` with LF line endings, and the offsets in it of those that were CRLF.
fn normalize_line_endings(text: &str) -> (String, Vec<usize>) {
    let crlf_offsets = memmem::find_iter(text.as_bytes(), "\r\n").enumerate();
    let crlf_offsets = crlf_offsets.map(|(index, offset)| offset - index).collect();
    (text.replace("\r\n", "\n").replace('\r', "\n"), crlf_offsets)
}

fn count_common_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(character, _)| character.len_utf8()).sum()
}
