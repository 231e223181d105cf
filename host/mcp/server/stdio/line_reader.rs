//! Splits a stream into lines of bounded length.

use std::mem;

use memchr::memchr;
use rmcp::model::RequestId;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::limits::MAX_MCP_MESSAGE_BYTES;
use crate::mcp::server::message::IdScanner;

/// The default capacity of a pipe on Linux.
const READ_BUFFER_BYTES: usize = 64 << 10;

pub struct LineReader<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// Replaces `line` once that exceeds the limit.
    scanner: Option<IdScanner>,
}

pub enum Line {
    Complete(Vec<u8>),
    /// A line over [`MAX_MCP_MESSAGE_BYTES`], of which only the id is kept.
    Oversized(Option<RequestId>),
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(stream: R) -> Self {
        let reader = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        Self { reader, line: Vec::new(), scanner: None }
    }

    /// Returns `None` at the end of the stream or after a read error. It is cancel safe.
    pub async fn read_line(&mut self) -> Option<Line> {
        loop {
            let buffer = self.reader.fill_buf().await.ok()?;
            if buffer.is_empty() && self.line.is_empty() && self.scanner.is_none() {
                return None;
            }
            let newline_index = memchr(b'\n', buffer);
            let length = newline_index.map_or(buffer.len(), |index| index + 1);
            self.line.extend_from_slice(&buffer[..length]);
            self.reader.consume(length);
            if self.scanner.is_some() || self.line.len() > MAX_MCP_MESSAGE_BYTES.0 {
                self.scanner.get_or_insert_default().scan_bytes(&mem::take(&mut self.line));
            }
            if newline_index.is_some() || length == 0 {
                return Some(match self.scanner.take() {
                    Some(scanner) => Line::Oversized(scanner.into_id()),
                    None => Line::Complete(mem::take(&mut self.line)),
                });
            }
        }
    }
}
