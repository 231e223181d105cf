//! Adds to the library's errors the flag that remedies each.

use crate::agent::AgentError;
use crate::openrouter::ErrorKind;
use crate::runner::{SetupError, TaskError};
use crate::{config, openrouter, plugin};

pub fn describe_setup_error(error: &SetupError) -> String {
    let remedy = match error {
        SetupError::Config(config::Error::NoModel) => Some(
            "Pass -m, set LLX_MODEL, or save one with `llx login`; for example openai/gpt-4o-mini.",
        ),
        SetupError::Plugins(plugin::Error::DuplicateTool { .. }) => {
            Some("Remove one, or leave it out with --without.")
        }
        SetupError::Plugins(plugin::Error::UnknownExclusion(_)) => {
            Some("Check --without against `llx plugin list`.")
        }
        _ => None,
    };
    append_remedy(error, remedy)
}

pub fn describe_task_error(error: &TaskError) -> String {
    let remedy = match error {
        TaskError::Timeout(_) => Some("Raise --timeout, or resume it."),
        TaskError::Agent(AgentError::Api(error)) => return describe_api_error(error),
        TaskError::Agent(AgentError::MaxTokensTooLarge { .. }) => Some("Lower --max-tokens."),
        TaskError::Agent(AgentError::TurnLimit(_)) => Some("Raise --max-turns, or resume it."),
        TaskError::Agent(AgentError::BudgetExceeded { .. }) => Some("Raise --budget to go on."),
        TaskError::Agent(AgentError::BudgetUnenforceable(_)) => {
            Some("Leave out --budget to run without one.")
        }
        error if error.is_broken_pipe() => return "Stdout was closed.".into(),
        _ => None,
    };
    append_remedy(error, remedy)
}

pub fn describe_api_error(error: &openrouter::Error) -> String {
    let remedy = match error {
        openrouter::Error::Timeout(_) => Some(
            "Try again, or raise --idle-timeout: a local model can take minutes to read a prompt.",
        ),
        _ => match error.get_kind() {
            Some(ErrorKind::MaxTokensUnaffordable) => Some("Or set a lower --max-tokens."),
            Some(ErrorKind::InvalidMaxTokens) => Some("Set --max-tokens within the model's range."),
            Some(ErrorKind::InvalidEffort) => Some("Change --reasoning or LLX_REASONING."),
            _ => None,
        },
    };
    append_remedy(error, remedy)
}

fn append_remedy(error: &impl ToString, remedy: Option<&str>) -> String {
    remedy.into_iter().fold(error.to_string(), |message, remedy| message + " " + remedy)
}
