//! Reads the rows of a table together with their original bytes.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

use crate::limits::MAX_RECORD_BYTES;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// False if quotes are ordinary characters, as in the TSV of most programs.
    pub has_quoting: bool,
}

pub struct RawRow {
    /// The line on which the row starts, counted from 1.
    pub line_number: u64,
    /// Without the line ending.
    pub bytes: Vec<u8>,
    pub cells: Vec<String>,
    /// Whether a quoted cell is unterminated or followed by text, which `csv` accepts silently.
    pub is_misquoted: bool,
}

pub struct RowReader<R> {
    reader: csv::Reader<Tee<R>>,
    record: ByteRecord,
    has_quoting: bool,
    line_counter: LineCounter,
}

impl<R: Read> RowReader<R> {
    pub fn new(source: R, Dialect { delimiter, has_quoting }: Dialect) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .quoting(has_quoting)
            .has_headers(false)
            .flexible(true)
            .from_reader(Tee { source, copy: VecDeque::new() });
        let line_counter = LineCounter { line_number: 1, is_after_cr: false };
        Self { reader, record: ByteRecord::new(), has_quoting, line_counter }
    }

    /// Returns the next row that is not blank.
    pub fn read_row(&mut self) -> csv::Result<Option<RawRow>> {
        loop {
            let start_offset = self.reader.position().byte();
            if !self.reader.read_byte_record(&mut self.record)? {
                return Ok(None);
            }
            let length = (self.reader.position().byte() - start_offset) as usize;
            let mut bytes = Vec::from_iter(self.reader.get_mut().copy.drain(..length));

            let is_line_ending = |byte: &u8| matches!(byte, b'\r' | b'\n');
            let prefix_length = bytes.iter().take_while(|byte| is_line_ending(byte)).count();
            let line_number = self.line_counter.advance(bytes.drain(..prefix_length));
            self.line_counter.advance(bytes.iter().copied());
            while bytes.pop_if(|byte| is_line_ending(byte)).is_some() {}

            if !self.record.as_slice().trim_ascii().is_empty() {
                let cells = self.record.iter().map(|cell| String::from_utf8_lossy(cell).into());
                let is_misquoted = self.has_quoting && !has_valid_quotes(&bytes, &self.record);
                return Ok(Some(RawRow {
                    line_number,
                    bytes,
                    cells: cells.collect(),
                    is_misquoted,
                }));
            }
        }
    }
}

impl RawRow {
    /// Returns the number of cells, without the trailing blank ones.
    pub fn get_used_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |index| index + 1)
    }
}

pub fn quote_cell(cell: &[u8]) -> Vec<u8> {
    let segments = Vec::from_iter(cell.split(|&byte| byte == b'"'));
    [&b"\""[..], &segments.join(&b"\"\""[..]), b"\""].concat()
}

fn has_valid_quotes(mut bytes: &[u8], record: &ByteRecord) -> bool {
    record.iter().all(|cell| {
        let quoted = bytes.starts_with(b"\"").then(|| quote_cell(cell));
        let rest = bytes.strip_prefix(quoted.as_deref().unwrap_or(cell));
        bytes = rest.and_then(|rest| rest.get(1..)).unwrap_or_default();
        rest.is_some()
    })
}

struct LineCounter {
    line_number: u64,
    is_after_cr: bool,
}

impl LineCounter {
    /// Returns the line number after `bytes`.
    fn advance(&mut self, bytes: impl Iterator<Item = u8>) -> u64 {
        for byte in bytes {
            self.line_number += u64::from(byte == b'\r' || (byte == b'\n' && !self.is_after_cr));
            self.is_after_cr = byte == b'\r';
        }
        self.line_number
    }
}

/// Copies the bytes that the parser reads, and fails if one row has too many.
struct Tee<R> {
    source: R,
    copy: VecDeque<u8>,
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.copy.len() > MAX_RECORD_BYTES.0 {
            return Err(io::Error::other(format!(
                "a row exceeds the size limit of {MAX_RECORD_BYTES}, or has an unterminated quote"
            )));
        }
        let length = self.source.read(buffer)?;
        self.copy.extend(&buffer[..length]);
        Ok(length)
    }
}
