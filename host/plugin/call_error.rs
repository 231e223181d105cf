//! The ways in which a plugin's call fails, and their conversion to a [`ToolResult`].

use super::load_error::LoadError;
use super::sandbox::{Crash, Denials, GuestError, HostError, wit};
use crate::capability::Denial;
use crate::tool::{Image, Severity, ToolResult};

#[derive(Debug, thiserror::Error)]
pub enum ToolCallError {
    #[error("The plugin {plugin} did not load: {cause}.")]
    Unloadable { plugin: String, cause: String },
    /// The message names the missing configuration keys.
    #[error("{0}")]
    Unconfigured(String),
    #[error("The plugin was denied access, so its result was dropped.")]
    Denied,
    /// The plugin returned an error.
    #[error("{}", .0.message)]
    Reported(wit::Failure),
    #[error("The plugin {plugin} {crash}.")]
    Crashed { plugin: String, crash: Crash },
    #[error("{}.", .0)]
    Host(#[from] HostError),
}

impl ToolCallError {
    pub fn from_guest_error(plugin: &str, error: GuestError) -> Self {
        match error {
            GuestError::Crash(crash) => Self::Crashed { plugin: plugin.into(), crash },
            GuestError::Host(error) => error.into(),
        }
    }

    pub fn from_load_error(plugin: &str, error: &LoadError) -> Self {
        match error {
            LoadError::Host(error) => error.clone().into(),
            error => Self::Unloadable { plugin: plugin.into(), cause: error.to_string() },
        }
    }
}

/// A denial fails the call and is appended to the message, because guests often report a denial
/// vaguely or not at all. A request's error is appended too, unless the guest has quoted it.
pub fn build_result(
    result: Result<wit::Output, ToolCallError>,
    mut denials: Denials,
    build_grant_hint: impl FnOnce(Option<&Denial>) -> Option<String>,
) -> ToolResult {
    let error = match result {
        Ok(_) if denials.fatal.is_some() => ToolCallError::Denied,
        Ok(wit::Output { text, images, state }) => {
            let convert = |wit::Image { media_type, data }| Image { media_type, data };
            let images = images.into_iter().map(convert).collect();
            return ToolResult { images, state, ..ToolResult::from_text(text) };
        }
        Err(error) => error,
    };
    let mut message = error.to_string();
    let request_error =
        denials.request_error.take().filter(|it| !message.contains(it.trim_end_matches('.')));
    let denial = denials.select_denial();
    let has_run = !matches!(
        error,
        ToolCallError::Unloadable { .. } | ToolCallError::Unconfigured(_) | ToolCallError::Host(_)
    );
    let hint = has_run.then(|| build_grant_hint(denial.as_ref())).flatten();
    for sentence in
        request_error.into_iter().chain(denial.iter().map(Denial::to_string)).chain(hint)
    {
        message = format!("{}. {sentence}", message.trim_end_matches('.'));
    }
    let (severity, state) = match error {
        ToolCallError::Host(_) => (Severity::Host, None),
        ToolCallError::Crashed { .. } => (Severity::Crash, None),
        ToolCallError::Reported(failure) => (Severity::Error, failure.state),
        _ => (Severity::Error, None),
    };
    ToolResult { state, ..ToolResult::from_failure(message, severity) }
}
