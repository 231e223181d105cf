//! One unit of input: what it is in the source, and what the model receives of it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};

use super::error::Error;
use super::{diff, table};
use crate::input_text::InputText;
use crate::limits::MAX_INPUT_BYTES;

/// An element of a batch. `T` is an item's [`Input`], and later its judgment.
pub enum Entry<T> {
    /// Precedes the rows of each table.
    Header(Subject, Arc<table::Header>),
    Item(Subject, Result<T, Error>),
}

/// Identifies an item, and holds what is needed to write it out again.
pub struct Subject {
    /// `None` for stdin.
    pub file: Option<Arc<Path>>,
    /// Counted from 1.
    pub line_number: Option<u64>,
    pub content: Content,
}

pub enum Content {
    /// A whole file, or a record that could not be parsed.
    None,
    Line(Vec<u8>),
    Row(table::Row),
    JsonRecord(Vec<u8>),
    DiffPart(diff::Part),
}

/// The JSON value that the model judges.
pub struct Input {
    pub json: Box<RawValue>,
    pub is_truncated: bool,
}

impl Input {
    /// Git diffs a file as text unless a NUL is near its start, so a NUL does not make a part binary.
    pub fn from_diff_part(part: &diff::Part, truncate: bool) -> Result<Self, Error> {
        let bytes = part.render().into_iter().map(|byte| if byte == 0 { b' ' } else { byte });
        Self::from_bytes(&Vec::from_iter(bytes), truncate)
    }

    pub fn from_bytes(bytes: &[u8], truncate: bool) -> Result<Self, Error> {
        Ok(InputText::from_bytes(bytes, truncate)?.into())
    }

    /// A truncated record is no longer JSON, so it is sent as text.
    pub fn from_record(json: Box<RawValue>, truncate: bool) -> Result<Self, Error> {
        if json.get().len() > MAX_INPUT_BYTES.0 {
            return Self::from_bytes(json.get().as_bytes(), truncate);
        }
        Ok(Self { json, is_truncated: false })
    }
}

impl From<InputText> for Input {
    fn from(InputText { content, is_truncated }: InputText) -> Self {
        Self { json: to_raw_value(&content).expect("a string is valid JSON"), is_truncated }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.content, &self.file, self.line_number) {
            (Content::DiffPart(part), ..) => write!(f, "{part}"),
            (_, Some(file), Some(number)) => write!(f, "{}, line {number}", file.display()),
            (_, Some(file), None) => write!(f, "{}", file.display()),
            (_, None, Some(number)) => write!(f, "line {number}"),
            (_, None, None) => f.write_str("stdin"),
        }
    }
}
