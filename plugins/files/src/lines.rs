//! Splits text into lines as an editor does, at LF, CRLF and CR.

use std::ops::Range;

/// Returns each line without its ending, and its byte range with the ending.
pub fn split_lines(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
        let (length, ending) = find_line_ending(rest).unwrap_or((rest.len(), ""));
        let range = start..start + length + ending.len();
        start = range.end;
        Some((&rest[..length], range))
    })
}

/// Returns the first line ending and its offset.
pub fn find_line_ending(text: &str) -> Option<(usize, &'static str)> {
    let offset = memchr::memchr2(b'\n', b'\r', text.as_bytes())?;
    let ending = ["\n", "\r\n", "\r"].into_iter().find(|it| text[offset..].starts_with(it))?;
    Some((offset, ending))
}

/// Replaces each LF and CRLF with `ending`.
pub fn convert_line_endings(text: &str, ending: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', ending)
}

/// Returns about `max_length` bytes of `line` from `start`, and notes what is omitted on each side.
pub fn create_excerpt(line: &str, start: usize, max_length: usize) -> String {
    let start = line.floor_char_boundary(start);
    let end = line.floor_char_boundary(start + max_length);
    let before = if start > 0 { format!("[after {start} bytes] ") } else { String::new() };
    match line.len() - end {
        0 => format!("{before}{}", &line[start..]),
        omitted => format!("{before}{} [and {omitted} more bytes]", &line[start..end]),
    }
}
