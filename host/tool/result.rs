//! The result of a tool call.

use serde_json::json;

/// What a call returns to the model.
#[derive(Clone, Debug)]
pub struct ToolResult {
    /// The text that the model reads; `{"error":"…"}` if the call failed.
    pub text: String,
    pub(crate) images: Vec<Image>,
    /// Replaces the previous state of the tool's owner in each request.
    pub(crate) state: Option<String>,
    pub(crate) failure: Option<Failure>,
    /// Whether the agent loop stops after this turn.
    pub(crate) ends_task: bool,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: String,
    pub data: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    /// The call was invalid, or the tool reported an error.
    Error,
    /// The tool trapped or exceeded a limit.
    Crash,
    /// The host failed.
    Host,
}

impl ToolResult {
    /// Creates a successful result.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), images: Vec::new(), state: None, failure: None, ends_task: false }
    }

    /// Creates a failed result. The model reads `message`, and the task continues.
    pub fn from_error(message: impl ToString) -> Self {
        Self::from_failure(message.to_string(), Severity::Error)
    }

    /// Returns true if the call failed.
    pub fn is_failure(&self) -> bool {
        self.failure.is_some()
    }

    pub(crate) fn from_failure(message: String, severity: Severity) -> Self {
        let text = json!({ "error": message }).to_string();
        Self { failure: Some(Failure { message, severity }), ..Self::from_text(text) }
    }

    /// Returns the text followed by the state.
    pub(crate) fn to_model_text(&self) -> String {
        match &self.state {
            Some(state) => format!("{}\n\n{state}", self.text),
            None => self.text.clone(),
        }
    }
}
