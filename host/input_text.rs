//! Text for a model, within the size limit or visibly truncated to it.

use std::io::{self, Read};

use crate::input;
use crate::limits::MAX_INPUT_BYTES;

/// The bytes that are read and discarded after truncation, so that the writer does not get
/// SIGPIPE, which `pipefail` would report.
const MAX_DRAINED_BYTES: u64 = 256 << 20;

pub struct InputText {
    pub content: String,
    pub is_truncated: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it exceeds the size limit of {MAX_INPUT_BYTES}")]
    TooLarge,
    #[error("it is binary data, not text")]
    Binary,
}

impl InputText {
    pub fn read(mut source: impl Read, truncate: bool) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        source.by_ref().take(MAX_INPUT_BYTES.0 as u64 + 1).read_to_end(&mut bytes)?;
        let text = Self::from_bytes(&bytes, truncate)?;
        if text.is_truncated {
            io::copy(&mut source.take(MAX_DRAINED_BYTES), &mut io::sink())?;
        }
        Ok(text)
    }

    /// Truncated text ends with a marker, so that the model knows that it is incomplete.
    pub fn from_bytes(bytes: &[u8], truncate: bool) -> Result<Self, Error> {
        let is_truncated = bytes.len() > MAX_INPUT_BYTES.0;
        if is_truncated && !truncate {
            return Err(Error::TooLarge);
        }
        let mut content = input::decode(&bytes[..bytes.len().min(MAX_INPUT_BYTES.0)]);
        if content.contains('\0') {
            return Err(Error::Binary);
        }
        if is_truncated {
            content += &format!("\n[Truncated at {MAX_INPUT_BYTES}.]");
        }
        Ok(Self { content, is_truncated })
    }
}
