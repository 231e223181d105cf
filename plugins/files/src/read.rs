//! The `read_file` tool.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::workspace::{self, Text};
use toolhost_sdk::{Failure, Image, Output, Result};

use crate::error::to_failure;
use crate::lines::split_lines;
use crate::page::Page;

const MAX_LINE_BYTES: usize = 16 << 10;
const DEFAULT_LINE_COUNT: usize = 2000;

/// The byte ranges that have been shown of each text, by its version and encoding.
type ShownRanges = BTreeMap<(u64, String), Vec<Range<usize>>>;
static SHOWN_RANGES: Mutex<ShownRanges> = Mutex::new(BTreeMap::new());

/// Reads a workspace file as numbered lines, or as an image.
#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// First line
    offset: Option<usize>,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    column: Option<usize>,
    encoding: Option<String>,
}

pub fn read_file(Arguments { path, offset, limit, column, encoding }: Arguments) -> Result<Output> {
    let text = match workspace::read_text(&path, encoding.as_deref()) {
        Ok(text) => text,
        Err(workspace::Error { image_type: Some(media_type), .. }) => {
            return read_image(&path, media_type);
        }
        Err(error) => return Err(to_failure(error)),
    };
    let first_number = offset.unwrap_or(1).max(1);
    let mut page = Page::new(first_number, 1, limit.unwrap_or(DEFAULT_LINE_COUNT));
    let mut shown_ranges = Vec::new();
    (1..).zip(split_lines(&text.contents)).all(|(number, (line, range))| {
        page.offer_item(|| {
            let column = column.filter(|_| number == first_number).unwrap_or(1);
            let start = line.floor_char_boundary(column.saturating_sub(1));
            let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
            let shown = format!("{number}\t{}", &line[start..end]);
            if end == line.len() {
                shown_ranges.push(range.start + start..range.end);
                return shown;
            }
            shown_ranges.push(range.start + start..range.start + end);
            let (omitted, column) = (line.len() - end, end + 1);
            format!(
                "{shown} [{omitted} more bytes: call again with offset {number}, column {column}]"
            )
        })
    });
    let is_complete = record_shown_ranges(&text, shown_ranges) && !text.is_malformed;
    workspace::mark_read(&path, text.version, is_complete).map_err(to_failure)?;

    let line_count = page.item_count;
    let mut output = page.into_text().unwrap_or(format!("[The file has {line_count} lines]"));
    if text.is_malformed {
        output += &format!(
            "\n[The file is not valid {}, so \u{fffd} replaces some bytes. Set `encoding` to its \
             encoding, such as windows-1252 or shift_jis]",
            text.encoding
        );
    }
    Ok(output.into())
}

fn read_image(path: &str, media_type: String) -> Result<Output> {
    let data = workspace::read(path).map_err(Failure::new)?;
    let data = data.ok_or_else(|| Failure::new(format!("{path} does not exist")))?;
    let text = format!("[{path}: {media_type}, {} bytes]", data.len());
    Ok(Output { images: vec![Image { media_type, data }], ..text.into() })
}

/// Returns true if the ranges of this and earlier calls cover `text`.
fn record_shown_ranges(text: &Text, new_ranges: Vec<Range<usize>>) -> bool {
    let mut shown = SHOWN_RANGES.lock().expect("a panic ends the instance");
    let ranges = shown.entry((text.version, text.encoding.clone())).or_default();
    ranges.extend(new_ranges);
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, merged| {
        let is_adjacent = next.start <= merged.end;
        if is_adjacent {
            merged.end = merged.end.max(next.end);
        }
        is_adjacent
    });
    ranges.shrink_to_fit();
    let is_complete = text.contents.is_empty() || ranges.first() == Some(&(0..text.contents.len()));
    // The host remembers a complete read, until the history is truncated.
    if is_complete {
        ranges.clear();
    }
    is_complete
}
