//! The reasons why an item is not judged.

use std::io;

use super::{cache, jsonl, table};
use crate::{input_text, openrouter};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot read the input: {0}.")]
    Input(#[from] input_text::Error),
    #[error(transparent)]
    Table(#[from] table::Error),
    #[error(transparent)]
    Jsonl(#[from] jsonl::Error),
    #[error("The input is too long for the decision model. {0}")]
    ContextOverflow(openrouter::Error),
    #[error(transparent)]
    Api(openrouter::Error),
    #[error(transparent)]
    Cache(#[from] cache::Error),
    #[error("The budget of ${0} is exhausted, so the batch stops here.")]
    BudgetExhausted(f64),
    #[error("The server reports no cost, so the budget cannot be enforced. The batch stops here.")]
    CostUnknown,
    #[error("Reading stopped before the end of the input.")]
    ReadAborted,
}

impl Error {
    /// Returns true if the batch must stop at this error.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Cache(_) | Self::BudgetExhausted(_) | Self::CostUnknown)
    }

    /// Returns true if the cause may be common to all items: the server, the account or the format.
    pub fn is_systematic(&self) -> bool {
        match self {
            Self::Api(error) => {
                error.is_transient()
                    || matches!(error, openrouter::Error::Timeout(_))
                    || matches!(error.get_status().map(u16::from), Some(401 | 402 | 404))
            }
            Self::Jsonl(jsonl::Error::Syntax(_) | jsonl::Error::KeyConflict(_)) => true,
            _ => false,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Input(error.into())
    }
}

impl From<openrouter::Error> for Error {
    fn from(error: openrouter::Error) -> Self {
        let is_too_long = error.is_context_overflow()
            || error.get_status() == Some(http::StatusCode::PAYLOAD_TOO_LARGE);
        if is_too_long { Self::ContextOverflow(error) } else { Self::Api(error) }
    }
}
