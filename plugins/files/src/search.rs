//! The `search_files` tool.

use std::ops::Range;

use memchr::memmem;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::Result;
use toolhost_sdk::workspace::{self, ErrorKind, WalkKind};

use crate::error::to_failure;
use crate::lines::{create_excerpt, split_lines};
use crate::page::Page;
use crate::walk::{Omission, format_path, walk_files};

const MAX_EXCERPT_BYTES: usize = 400;
/// The bytes shown before a match that is far into its line.
const CONTEXT_BYTES: usize = 100;
const DEFAULT_RESULT_COUNT: usize = 100;

/// Finds lines that match a regex, except in files that Git ignores.
#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    /// Only count per file
    count: Option<bool>,
    offset: Option<usize>,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    encoding: Option<String>,
}

struct LineMatcher {
    regex: Regex,
    /// Whether the pattern has `\A` or `\z`, which match in a line where they would not in a file.
    has_text_anchor: bool,
}

pub fn search_files(arguments: Arguments) -> Result<String> {
    let Arguments { pattern, path: start, glob, count, offset, limit, encoding } = arguments;
    let (matcher, is_counting) = (LineMatcher::new(&pattern)?, count == Some(true));
    let mut page = Page::new(offset.unwrap_or(0), 0, limit.unwrap_or(DEFAULT_RESULT_COUNT));
    let literal_finder =
        (regex::escape(&pattern) != pattern).then(|| memmem::Finder::new(&pattern));
    let (mut file_count, mut line_count, mut literal_path, mut fatal_error) = (0, 0, None, None);

    let omissions = walk_files(start.as_deref(), glob.as_deref(), |path, kind, omissions| {
        file_count += 1;
        let is_named = start.as_deref().map(|it| it.trim_start_matches("./")) == Some(path);
        let text = match (kind == WalkKind::File)
            .then(|| workspace::read_text(path, encoding.as_deref()))
        {
            Some(Ok(text)) => text,
            Some(Err(error)) if is_named || error.kind == ErrorKind::UnknownEncoding => {
                fatal_error = Some(error);
                return false;
            }
            unread => {
                let omission = match unread {
                    Some(Err(error)) if error.kind == ErrorKind::Binary => Omission::Binary,
                    Some(_) => Omission::Unreadable,
                    None => Omission::Symlink,
                };
                omissions.add(omission, path);
                return true;
            }
        };
        if text.is_malformed {
            omissions.add(Omission::Malformed, path);
        }
        if let Some(finder) = &literal_finder
            && page.item_count == 0
            && literal_path.is_none()
        {
            literal_path = finder.find(text.contents.as_bytes()).map(|_| format_path(path));
        }
        let mut matches = matcher.find_lines(&text.contents);
        if !is_counting {
            return matches.all(|found| page.offer_item(|| format_match(path, found)));
        }
        // The total includes the files after this page.
        if let count @ 1.. = matches.count() {
            line_count += count;
            page.offer_item(|| format!("{}:{count}", format_path(path)));
        }
        true
    })?;
    fatal_error.map_or(Ok(()), |error| Err(to_failure(error)))?;

    let result_count = page.item_count;
    let mut output = page.into_text().unwrap_or_else(|| match (result_count, file_count) {
        (0, 0) => "[No files to search]".into(),
        (0, _) => describe_no_matches(&pattern, literal_path),
        _ => format!("[The offset is past the last of {result_count} results]"),
    });
    if is_counting && result_count > 0 {
        output += &format!("\n[Total: {line_count} lines in {result_count} files]");
    }
    Ok(omissions.append_notes(output, "searched", result_count == 0))
}

impl LineMatcher {
    fn new(pattern: &str) -> Result<Self> {
        let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build()?;
        let syntax = regex_syntax::ParserBuilder::new().multi_line(true).build().parse(pattern)?;
        let has_text_anchor = syntax.properties().look_set().contains_anchor_haystack();
        Ok(Self { regex, has_text_anchor })
    }

    /// Returns the number, text and first match of each matching line.
    ///
    /// Most files have no match, which one search of the whole text shows fastest. After that the
    /// search is by line, or a pattern such as `a[^;]*;` could scan to the end from every line.
    fn find_lines<'a>(
        &self,
        text: &'a str,
    ) -> impl Iterator<Item = (usize, &'a str, Range<usize>)> {
        let first_start =
            if self.has_text_anchor { Some(0) } else { self.regex.find(text).map(|it| it.start()) };
        let lines = first_start.into_iter().flat_map(move |start| {
            (1..).zip(split_lines(text)).skip_while(move |(_, (_, range))| range.end <= start)
        });
        lines.filter_map(|(number, (line, _))| Some((number, line, self.regex.find(line)?.range())))
    }
}

fn format_match(path: &str, (number, line, range): (usize, &str, Range<usize>)) -> String {
    let start =
        if range.end <= MAX_EXCERPT_BYTES { 0 } else { range.start.saturating_sub(CONTEXT_BYTES) };
    format!("{}:{number}:{}", format_path(path), create_excerpt(line, start, MAX_EXCERPT_BYTES))
}

/// `literal_path` is a file that contains `pattern` as plain text.
fn describe_no_matches(pattern: &str, literal_path: Option<String>) -> String {
    let hint = match literal_path {
        _ if pattern.contains('\n') => ": a pattern matches within one line".into(),
        Some(path) => format!(" for the regex, but {path} has that literal text; escape it"),
        None if pattern.contains(r"\n") => ": a pattern matches within one line".into(),
        None if pattern.contains(r"\|") => {
            r": \| is a literal, and | separates alternatives".into()
        }
        None => String::new(),
    };
    format!("[No matches{hint}]")
}
