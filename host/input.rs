//! Reads bounded input.

use std::io::{self, Read};

use crate::limits::ByteSize;

/// Reads to the end, or fails with [`io::ErrorKind::FileTooLarge`] one byte past `limit`.
pub fn read(source: impl Read, limit: ByteSize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    source.take(limit.0 as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit.0 {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("input exceeds the size limit of {limit}"),
        ));
    }
    Ok(bytes)
}

/// As [`read`], decoded as text.
pub fn read_text(source: impl Read, limit: ByteSize) -> io::Result<String> {
    read(source, limit).map(|bytes| decode(&bytes))
}

/// Decodes UTF-8, or the encoding that a byte order mark specifies. Invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
