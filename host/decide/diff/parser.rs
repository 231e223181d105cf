//! Locates each line of a unified diff in its file and hunk. Any other text is passed through.

use std::sync::{Arc, LazyLock};

use regex::bytes::{Captures, Regex};

/// The length at which a header line is truncated where it is repeated.
const MAX_REPEATED_HEADER_LENGTH: usize = 1024;

/// What starts at a line. A part preferably ends before a greater one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundary {
    /// The line directly follows a header.
    None,
    Line,
    Hunk,
    File,
}

pub struct Line {
    /// With the line ending.
    pub bytes: Vec<u8>,
    pub boundary: Boundary,
    /// The headers to repeat if a part starts at this line.
    pub headers: Arc<[u8]>,
    pub path: Option<Arc<str>>,
    /// The line number in the new version of the file, for a line inside a hunk.
    pub new_line_number: Option<u64>,
    /// The line number in the diff, counted from 1.
    pub input_line_number: u64,
}

#[derive(Default)]
pub struct Parser {
    state: State,
    path: Option<Arc<str>>,
    file_headers: Arc<[u8]>,
    line_count: u64,
}

#[derive(Default)]
enum State {
    /// Outside of any file, as in a commit message.
    #[default]
    Text,
    FileHeader {
        has_old_path: bool,
        has_new_path: bool,
    },
    Hunk(Hunk),
}

struct Hunk {
    /// The headers of the file and of the hunk.
    headers: Arc<[u8]>,
    /// The lines that remain. They distinguish a removed `-- x` from the header `--- x`.
    old_count: u64,
    new_count: u64,
    new_line_number: u64,
    /// The number of `+`, `-` or space columns that start a line: one for each parent of a merge.
    column_count: usize,
    is_started: bool,
}

impl Parser {
    pub fn parse_line(&mut self, bytes: Vec<u8>) -> Line {
        self.line_count += 1;
        let (boundary, headers, new_line_number) = if let State::Hunk(hunk) = &mut self.state
            && let Some((boundary, number)) = hunk.consume_line(&bytes)
        {
            (boundary, hunk.headers.clone(), Some(number))
        } else {
            let headers = self.file_headers.clone();
            let boundary = self.consume_header(&bytes);
            (boundary, if boundary == Boundary::File { Arc::default() } else { headers }, None)
        };
        let (path, input_line_number) = (self.path.clone(), self.line_count);
        Line { bytes, boundary, headers, path, new_line_number, input_line_number }
    }

    fn consume_header(&mut self, bytes: &[u8]) -> Boundary {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_REPEATED_HEADER_LENGTH)]);
        let text = text.trim_end();
        let headers: Arc<[u8]> = [&self.file_headers[..], text.as_bytes(), b"\n"].concat().into();
        let (marker, argument) = text.split_once(' ').unwrap_or((text, ""));
        match (marker, &mut self.state) {
            ("---", State::FileHeader { has_old_path: is_seen @ false, .. })
            | ("+++", State::FileHeader { has_new_path: is_seen @ false, .. }) => {
                *is_seen = true;
                self.file_headers = headers;
                self.path = parse_path(argument).or(self.path.take());
                Boundary::None
            }
            ("diff" | "---", _) => {
                let has_old_path = marker == "---";
                self.state = State::FileHeader { has_old_path, has_new_path: false };
                self.file_headers = format!("{text}\n").into_bytes().into();
                let separator = argument.rfind(" \"b/").or_else(|| argument.rfind(" b/"));
                self.path = parse_path(separator.map_or(argument, |index| &argument[index + 1..]));
                Boundary::File
            }
            ("@@" | "@@@", state) => {
                let is_first = matches!(state, State::FileHeader { .. });
                *state = State::Hunk(Hunk::parse(argument, headers));
                if is_first { Boundary::None } else { Boundary::Hunk }
            }
            (_, State::FileHeader { .. } | State::Text) => Boundary::Line,
            (_, State::Hunk(_)) => {
                *self = Self { line_count: self.line_count, ..Self::default() };
                Boundary::File
            }
        }
    }
}

impl Hunk {
    /// `ranges` starts with `-1,2 +3,4`. A combined diff has an old range for each parent, and only
    /// the start of its new range is used.
    fn parse(ranges: &str, headers: Arc<[u8]>) -> Self {
        let words = ranges.split(' ');
        let column_count = words.clone().take_while(|word| word.starts_with('-')).count();
        let parse_range = |index: usize, sign: char| -> Option<(u64, u64)> {
            let range = words.clone().nth(index)?.strip_prefix(sign)?;
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            let count = if column_count == 1 { count.parse().ok()? } else { u64::MAX };
            Some((start.parse().ok()?, count))
        };
        let ((old_start, old_count), (new_start, new_count)) = parse_range(0, '-')
            .zip(parse_range(column_count, '+'))
            .unwrap_or(((1, u64::MAX), (1, u64::MAX)));
        let new_line_number = if new_start == 0 { old_start } else { new_start };
        Self { headers, old_count, new_count, new_line_number, column_count, is_started: false }
    }

    /// Returns the line's boundary and number, or `None` if it is not part of the hunk.
    fn consume_line(&mut self, bytes: &[u8]) -> Option<(Boundary, u64)> {
        let (old_step, new_step) = match bytes.first()? {
            b' ' if bytes.iter().take(self.column_count).any(|&byte| byte == b'-') => (1, 0),
            b' ' | b'\n' | b'\r' => (1, 1),
            b'-' => (1, 0),
            b'+' => (0, 1),
            b'\\' => return Some((Boundary::None, self.new_line_number.saturating_sub(1))),
            _ => return None,
        };
        (self.old_count, self.new_count) =
            (self.old_count.checked_sub(old_step)?, self.new_count.checked_sub(new_step)?);
        let boundary = if self.is_started { Boundary::Line } else { Boundary::None };
        let number = self.new_line_number;
        (self.is_started, self.new_line_number) = (true, number.saturating_add(new_step));
        Some((boundary, number))
    }
}

/// Removes the timestamp, the quotes and Git's prefix.
fn parse_path(argument: &str) -> Option<Arc<str>> {
    let path = argument.split('\t').next()?;
    let unquoted = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map(unescape_path);
    let path = unquoted.as_deref().unwrap_or(path);
    let path = path.strip_prefix("a/").or(path.strip_prefix("b/")).unwrap_or(path);
    (!matches!(path, "" | "/dev/null")).then(|| path.into())
}

/// Decodes the escapes of a path that Git quoted. Control characters stay escaped, for display.
fn unescape_path(path: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\([23][0-7]{2}|["\\])"#).expect("the pattern is valid"));
    let bytes = ESCAPE.replace_all(path.as_bytes(), |escape: &Captures| match &escape[1] {
        &[character] => [character],
        digits => [digits.iter().fold(0, |byte, digit| byte * 8 + (digit - b'0'))],
    });
    String::from_utf8_lossy(&bytes).into()
}
