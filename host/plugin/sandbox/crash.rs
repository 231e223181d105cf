//! Classifies the error with which a guest was terminated.

use std::time::Duration;

use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use super::memory::MemoryBudget;
use crate::limits::{self, ByteSize};

/// In characters.
const MAX_STDERR_TAIL_LENGTH: usize = 1000;
const MAX_SECRET_LENGTH: usize = 256;

/// Each message completes a sentence whose subject is the plugin.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Crash {
    #[error("was stopped at the time limit of {} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("ran out of memory; the limit is {0}")]
    Memory(ByteSize),
    #[error("overflowed its stack")]
    StackOverflow,
    #[error("called exit with status {0}{1}")]
    Exit(i32, StderrTail),
    #[error("printed more than the limit of {}", limits::MAX_STDIO_BYTES)]
    StdioLimit,
    #[error("held more than the limit of {} handles", limits::MAX_HANDLE_COUNT)]
    HandleLimit,
    #[error(
        "exceeded the guest-to-host transfer limit of {transfer_limit}; the limit for a call's text is {text_limit}"
    )]
    TransferLimit { transfer_limit: ByteSize, text_limit: ByteSize },
    #[error("panicked at {0}")]
    Panic(String),
    #[error("crashed ({0}){1}")]
    Trap(Trap, StderrTail),
    #[error("failed: {0}")]
    Other(String),
}

/// The tail of a guest's stderr.
#[derive(Clone, Debug)]
pub struct StderrTail(String);

impl Crash {
    /// `transfer_crash` is the result if the guest exceeded the transfer limit.
    pub(super) fn from_error(
        error: &wasmtime::Error,
        memory: &MemoryBudget,
        transfer_crash: Self,
        stderr: &str,
    ) -> Self {
        let get_tail = || StderrTail(truncate_start(stderr.trim().trim_end_matches('.')).into());
        if let Some(crash) = error.downcast_ref::<Self>() {
            crash.clone()
        } else if memory.was_exceeded {
            Self::Memory(memory.limit)
        } else if let Some(exit) = error.downcast_ref::<I32Exit>() {
            Self::Exit(exit.0, get_tail())
        } else if let Some(trap) = error.downcast_ref::<Trap>() {
            match (trap, parse_rust_panic(stderr)) {
                (Trap::StackOverflow, _) => Self::StackOverflow,
                (Trap::HostcallFuelExhausted, _) => transfer_crash,
                (_, Some(panic)) => Self::Panic(panic),
                (trap, None) => Self::Trap(*trap, get_tail()),
            }
        } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            Self::HandleLimit
        } else {
            Self::Other(error.root_cause().to_string())
        }
    }
}

impl std::fmt::Display for StderrTail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(f, " after printing: {}", self.0) }
    }
}

/// Returns the location and message of a panic, as Rust's runtime prints them.
fn parse_rust_panic(stderr: &str) -> Option<String> {
    let (_, panic) = stderr.split_once(" panicked at ")?;
    let panic = panic.split("\nnote: run with").next()?.trim().replacen('\n', " ", 1);
    let truncate = |(end, _)| {
        format!("{}…", &panic[..end - get_partial_secret_length(panic[..end].bytes().rev())])
    };
    Some(
        panic
            .char_indices()
            .nth(MAX_STDERR_TAIL_LENGTH)
            .map(truncate)
            .unwrap_or_else(|| panic.clone()),
    )
}

fn truncate_start(text: &str) -> &str {
    let truncate = |(start, _)| &text[start + get_partial_secret_length(text[start..].bytes())..];
    text.char_indices().rev().nth(MAX_STDERR_TAIL_LENGTH).map_or(text, truncate)
}

/// Returns how many `bytes`, read from a truncation point, may be part of a secret. A partial
/// secret would escape redaction.
fn get_partial_secret_length(bytes: impl Iterator<Item = u8>) -> usize {
    bytes.take(MAX_SECRET_LENGTH).take_while(u8::is_ascii_graphic).count()
}
