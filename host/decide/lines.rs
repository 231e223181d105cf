//! Reads lines in bounded memory.

use std::io::{self, BufRead};
use std::mem;

use crate::limits::ByteSize;

/// Splits at LF, CRLF or CR, and yields each line as soon as it is complete. Of a line that exceeds
/// the limit, it yields only one byte more than the limit.
pub struct Lines<R> {
    source: R,
    limit: ByteSize,
    /// Whether the remainder of a line that was already yielded is being skipped.
    is_skipping: bool,
    is_after_cr: bool,
    /// A terminal would block if it were read again after the end of input.
    is_finished: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R, limit: ByteSize) -> Self {
        Self { source, limit, is_skipping: false, is_after_cr: false, is_finished: false }
    }

    pub fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.is_finished {
            return Ok(None);
        }
        let mut line = Vec::new();
        for byte in io::Read::bytes(&mut self.source) {
            let byte = byte?;
            match (byte, mem::replace(&mut self.is_after_cr, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n' | b'\r', _) if self.is_skipping => self.is_skipping = false,
                (b'\n' | b'\r', _) => return Ok(Some(line)),
                _ if self.is_skipping => {}
                _ => line.push(byte),
            }
            if line.len() > self.limit.0 {
                self.is_skipping = true;
                return Ok(Some(line));
            }
        }
        self.is_finished = true;
        Ok((!line.is_empty()).then_some(line))
    }
}
