//! Splits a unified diff into parts: between files if possible, then between hunks, then between
//! lines. Every line is in exactly one part.

mod parser;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::io::{self, BufRead, Read};
use std::{fmt, mem};

use self::parser::{Boundary, Line, Parser};
use crate::limits::{ByteSize, MAX_INPUT_BYTES};

/// A shorter part is not split again, because its length is not why the model rejects it.
const MIN_SPLIT_LENGTH: usize = 512;

/// One or more consecutive lines of a diff.
pub struct Part(Vec<Line>);

pub struct DiffReader<R> {
    source: R,
    parser: Parser,
    max_part_size: ByteSize,
    pending_lines: Vec<Line>,
    pending_length: usize,
    is_finished: bool,
}

impl<R: BufRead> DiffReader<R> {
    pub fn new(source: R, max_part_size: ByteSize) -> Self {
        Self {
            source,
            parser: Parser::default(),
            max_part_size,
            pending_lines: Vec::new(),
            pending_length: 0,
            is_finished: false,
        }
    }

    /// A part exceeds the maximum size only if it is a single line.
    pub fn read_part(&mut self) -> io::Result<Option<Part>> {
        while !self.is_finished && !self.is_over_limit() {
            self.read_line()?;
        }
        let lines = &self.pending_lines;
        // Only the last line exceeds the limit, so the lines before any boundary fit.
        let end = (1..lines.len())
            .max_by_key(|&index| lines[index].boundary)
            .filter(|_| self.is_over_limit())
            .unwrap_or(lines.len());
        let remainder = self.pending_lines.split_off(end);
        self.pending_length = sum_lengths(&remainder);
        let lines = mem::replace(&mut self.pending_lines, remainder);
        Ok((!lines.is_empty()).then_some(Part(lines)))
    }

    fn is_over_limit(&self) -> bool {
        let header_length = self.pending_lines.first().map_or(0, |line| line.headers.len());
        header_length + self.pending_length > self.max_part_size.0
    }

    /// Of a line that exceeds the input limit, it keeps only one byte more than the limit.
    fn read_line(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        (&mut self.source).take(MAX_INPUT_BYTES.0 as u64 + 1).read_until(b'\n', &mut bytes)?;
        match bytes.last() {
            None => self.is_finished = true,
            Some(&last_byte) => {
                if last_byte != b'\n' {
                    self.source.skip_until(b'\n')?;
                }
                self.pending_length += bytes.len();
                self.pending_lines.push(self.parser.parse_line(bytes));
            }
        }
        Ok(())
    }
}

impl Part {
    /// Returns its lines, after the headers of the file and the hunk in which it starts.
    pub fn render(&self) -> Vec<u8> {
        let mut bytes = self.0[0].headers.to_vec();
        self.0.iter().for_each(|line| bytes.extend(&line.bytes));
        bytes
    }

    /// Splits at the greatest boundary that is nearest to the middle, and returns the second half.
    pub fn split_off_half(&mut self) -> Option<Self> {
        let length = sum_lengths(&self.0);
        let mut offset = 0_usize;
        let boundaries = (1..self.0.len()).map(|index| {
            offset += self.0[index - 1].bytes.len();
            (self.0[index].boundary, Reverse(offset.abs_diff(length / 2)), index)
        });
        let (boundary, _, index) = boundaries.max()?;
        (boundary > Boundary::None && length >= MIN_SPLIT_LENGTH)
            .then(|| Self(self.0.split_off(index)))
    }
}

/// Lists its files, each with a range of lines in the new version.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe_file = |lines: &[Line]| {
            let path = lines.last()?.path.as_ref()?;
            let numbers = lines.iter().filter_map(|line| line.new_line_number);
            Some(match numbers.clone().min().zip(numbers.max()) {
                Some((first, last)) if first == last => format!("{path}:{first}"),
                Some((first, last)) => format!("{path}:{first}-{last}"),
                None => path.to_string(),
            })
        };
        let files = self.0.chunk_by(|_, next| next.boundary != Boundary::File);
        let names = Vec::from_iter(files.filter_map(describe_file));
        if names.is_empty() {
            let first = self.0[0].input_line_number;
            return write!(f, "input lines {first}-{}", first + self.0.len() as u64 - 1);
        }
        f.write_str(&names.join(", "))
    }
}

fn sum_lengths(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.bytes.len()).sum()
}
