//! Reads CSV and TSV as spreadsheets save them, and appends columns without changing a value.

mod layout;
mod row_reader;

use std::io::{Chain, Cursor, Read};
use std::iter;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use self::layout::Sample;
use self::row_reader::{RawRow, RowReader, quote_cell};
use super::field_name::find_matches;

/// A line number, and the row that starts there or the reason why it is invalid.
type NumberedRow = (u64, Result<Row, Error>);

/// The bytes from which the layout is inferred.
const SAMPLE_LENGTH: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot read the table: {0}.")]
    Read(#[from] csv::Error),
    #[error("The header is ambiguous: line {0} may hold column names or data.")]
    AmbiguousHeader(u64),
    #[error("There is no column {field:?}. The columns are {names:?}.")]
    UnknownColumn { field: String, names: Vec<String> },
    #[error("Several columns are named {0:?}.")]
    AmbiguousColumn(String),
    #[error("The table already has the column {0:?}, which the output would add.")]
    ColumnConflict(String),
    #[error("Its columns or its delimiter differ from those of the first table.")]
    HeaderMismatch,
    #[error("A quoted value in the row on line {0} is unterminated, or contains a lone quote.")]
    InvalidQuotes(u64),
    #[error(
        "The row has {actual} values, but the header has {expected}. Quote any value that contains {delimiter:?}."
    )]
    TooManyCells { actual: usize, expected: usize, delimiter: char },
}

pub struct Header {
    /// The number of non-blank rows above it, which are skipped.
    pub title_count: usize,
    pub line_number: u64,
    bytes: Vec<u8>,
    /// Trimmed, unique and never empty, for use as JSON keys.
    keys: Vec<String>,
    /// The indices of the columns that the model receives.
    selected_columns: Vec<usize>,
    delimiter: u8,
    has_bom: bool,
    has_crlf: bool,
}

/// A row with one cell for each column. It serializes as an object.
pub struct Row {
    header: Arc<Header>,
    bytes: Vec<u8>,
    cells: Vec<String>,
}

pub struct TableOptions<'a> {
    /// With a comma, other delimiters are detected too.
    pub default_delimiter: u8,
    /// The columns that the model receives; all if empty.
    pub fields: &'a [String],
    /// The columns that the output appends.
    pub added_names: &'a [String],
    /// Whether a byte order mark was removed from the source.
    pub has_bom: bool,
}

pub struct TableReader<R> {
    pub header: Arc<Header>,
    rows: RowReader<Chain<Cursor<Vec<u8>>, R>>,
}

impl<R: Read> TableReader<R> {
    /// Reads up to the header. Returns `None` if the source is blank.
    pub fn open(mut source: R, options: &TableOptions<'_>) -> Result<Option<Self>, Error> {
        let mut bytes = Vec::new();
        let mut head = source.by_ref().take(SAMPLE_LENGTH as u64);
        head.read_to_end(&mut bytes).map_err(csv::Error::from)?;
        let sample = Sample { bytes: &bytes, is_complete: bytes.len() < SAMPLE_LENGTH };
        let layout = sample.infer_layout(options.default_delimiter, options.fields);
        let first_line = bytes.split_inclusive(|&byte| byte == b'\n').next();
        let has_crlf = first_line.is_some_and(|line| line.ends_with(b"\r\n"));

        let mut rows = RowReader::new(Cursor::new(bytes).chain(source), layout.dialect);
        for _ in 0..layout.header_index {
            if let Some(title) = rows.read_row()?.filter(|title| title.is_misquoted) {
                return Err(Error::InvalidQuotes(title.line_number));
            }
        }
        let Some(RawRow { line_number, bytes, cells, is_misquoted }) = rows.read_row()? else {
            return Ok(None);
        };
        if is_misquoted {
            return Err(Error::InvalidQuotes(line_number));
        }
        if layout.is_ambiguous {
            return Err(Error::AmbiguousHeader(line_number));
        }
        let exists = |name: &&String| !find_matches(&cells, name).is_empty();
        if let Some(name) = options.added_names.iter().find(exists) {
            return Err(Error::ColumnConflict(name.clone()));
        }
        let header = Header {
            title_count: layout.header_index,
            line_number,
            bytes,
            keys: create_keys(&cells),
            selected_columns: select_columns(&cells, options.fields)?,
            delimiter: layout.dialect.delimiter,
            has_bom: options.has_bom,
            has_crlf,
        };
        Ok(Some(Self { header: header.into(), rows }))
    }

    /// Returns the next row with its line number. Only the outer error ends the table.
    pub fn read_row(&mut self) -> Result<Option<NumberedRow>, Error> {
        Ok(self.rows.read_row()?.map(|row| (row.line_number, Row::new(&self.header, row))))
    }
}

impl Header {
    /// Returns true if the rows of both tables can be written under one header.
    pub fn is_compatible(&self, other: &Self) -> bool {
        let fold_case = |key: &String| key.to_lowercase();
        self.delimiter == other.delimiter
            && self.keys.iter().map(fold_case).eq(other.keys.iter().map(fold_case))
    }

    /// Returns the header with `names` appended, without the final LF.
    pub fn render(&self, names: &[String]) -> Vec<u8> {
        let bom = if self.has_bom { "\u{feff}" } else { "" };
        [bom.as_bytes(), &self.append_cells(&self.bytes, names)].concat()
    }

    fn append_cells(&self, row: &[u8], cells: &[String]) -> Vec<u8> {
        let mut output = row.to_vec();
        for cell in cells {
            let prefix = if is_formula(cell) { "'" } else { "" };
            let cell = [prefix, cell.as_str()].concat().into_bytes();
            // A spreadsheet may split at a delimiter other than the table's.
            let needs_quotes = cell.iter().any(|byte| b",;|\t\"".contains(byte));
            output.push(self.delimiter);
            output.extend(if needs_quotes { quote_cell(&cell) } else { cell });
        }
        output.extend(self.has_crlf.then_some(b'\r'));
        output
    }
}

impl Row {
    /// Pads a short row, and removes the trailing delimiters of a long one.
    fn new(header: &Arc<Header>, row: RawRow) -> Result<Self, Error> {
        let RawRow { line_number, mut bytes, mut cells, is_misquoted } = row;
        if is_misquoted {
            return Err(Error::InvalidQuotes(line_number));
        }
        let (actual, expected, delimiter) = (cells.len(), header.keys.len(), header.delimiter);
        for _ in expected..actual {
            if bytes.pop() != Some(delimiter) {
                return Err(Error::TooManyCells { actual, expected, delimiter: delimiter.into() });
            }
        }
        bytes.extend(iter::repeat_n(delimiter, expected.saturating_sub(actual)));
        cells.resize(expected, String::new());
        Ok(Self { header: header.clone(), bytes, cells })
    }

    /// Returns the selected columns as a JSON object.
    pub fn select_fields(&self) -> Box<RawValue> {
        let Header { keys, selected_columns, .. } = &*self.header;
        let members = selected_columns.iter().map(|&index| (&keys[index], &self.cells[index]));
        to_raw_value(&IndexMap::<_, _>::from_iter(members)).expect("object keys are strings")
    }

    /// Returns the row with `cells` appended, without the final LF.
    pub fn render(&self, cells: &[String]) -> Vec<u8> {
        self.header.append_cells(&self.bytes, cells)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.header.keys.iter().zip(&self.cells))
    }
}

fn create_keys(names: &[String]) -> Vec<String> {
    let mut keys = IndexSet::<String>::new();
    for (number, name) in (1..).zip(names) {
        let mut key = name.trim().to_owned();
        while key.is_empty() || keys.contains(&key) {
            key = format!("{key} (column {number})").trim_start().into();
        }
        keys.insert(key);
    }
    keys.into_iter().collect()
}

fn select_columns(names: &[String], fields: &[String]) -> Result<Vec<usize>, Error> {
    if fields.is_empty() {
        return Ok((0..names.len()).collect());
    }
    let find_column = |field: &String| match find_matches(names, field)[..] {
        [index] => Ok(index),
        [] => Err(Error::UnknownColumn { field: field.clone(), names: names.to_vec() }),
        _ => Err(Error::AmbiguousColumn(field.clone())),
    };
    fields.iter().map(find_column).collect()
}

/// Returns true if a spreadsheet would evaluate `cell`. A signed number is a value.
fn is_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        && !cell.parse().is_ok_and(f64::is_finite)
}
