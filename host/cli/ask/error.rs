//! The errors of `ask-openrouter`, with their contract codes and messages.

use clap::error::ErrorKind;

use crate::agent::AgentError;
use crate::cli::remedy::{describe_setup_error, describe_task_error};
use crate::runner::{SetupError, TaskError};
use crate::{config, net, openrouter, trace};

const NO_MODEL: &str = "No model chosen. Pass --model or set OPENROUTER_MODEL, as in: \
ask-openrouter --model openai/gpt-4o-mini -q \"What is a token?\"";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{}", match .0 {
        SetupError::Config(config::Error::NoModel) => NO_MODEL.into(),
        error => describe_setup_error(error),
    })]
    Setup(#[from] SetupError),
    #[error("{}", match .0 {
        TaskError::Agent(AgentError::TurnLimit(turn_count)) => format!(
            "The model kept calling tools after {} turns of tool calls. Ask for less at a time.",
            turn_count - 1
        ),
        error => describe_task_error(error),
    })]
    Task(TaskError),
    #[error(transparent)]
    Trace(#[from] trace::Error),
    #[error("Internal error in ask-openrouter: {0}.")]
    Internal(String),
}

impl Error {
    /// Returns the contract's `error.code` and exit code.
    pub fn get_codes(&self) -> (&'static str, u8) {
        use AgentError::*;
        use openrouter::Error::{Network, Timeout};
        match self {
            Self::Usage(_) => ("USAGE_ERROR", 1),
            Self::Setup(_) => ("CONFIG_ERROR", 1),
            Self::Task(TaskError::Agent(error)) => match error {
                Api(Timeout(_) | Network(net::Error::IncompleteRecording)) => ("TIMEOUT", 2),
                Api(_) | Truncated(_) | Empty | ToolCallAsText | MaxTokensTooLarge { .. } => {
                    ("API_ERROR", 2)
                }
                TurnLimit(_)
                | RepeatedFailure { .. }
                | BudgetExceeded { .. }
                | BudgetUnenforceable(_) => ("LIMIT_EXCEEDED", 3),
                Tool { .. } | Diverged { .. } | Output(_) => ("UNEXPECTED_ERROR", 2),
            },
            Self::Task(_) | Self::Internal(_) => ("UNEXPECTED_ERROR", 2),
            Self::Trace(_) => ("TRACE_FLUSH_FAILED", 2),
        }
    }
}

impl From<clap::Error> for Error {
    /// Keeps clap's diagnosis, without its usage line.
    fn from(error: clap::Error) -> Self {
        use clap::error::{ContextKind, ContextValue};
        let text = error.to_string();
        let diagnosis = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let is_positional = error.kind() == ErrorKind::UnknownArgument
            && matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::String(it)) if !it.starts_with('-'));
        let hint = if is_positional { " A question goes after -q." } else { "" };
        Self::Usage(format!("Bad arguments: {}.{hint}", diagnosis.trim()))
    }
}
