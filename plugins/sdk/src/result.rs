//! The return types of a tool.

use serde::Serialize;

use crate::Output;
use crate::bindings::exports::toolhost::plugin::tools;

/// A tool's result. `T` is a `String`, a [`Json`] or an [`Output`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A value that the model receives as compact JSON.
#[derive(Debug)]
pub struct Json<T>(pub T);

impl<T: Serialize> TryFrom<Json<T>> for Output {
    type Error = serde_json::Error;

    fn try_from(Json(value): Json<T>) -> Result<Self, Self::Error> {
        serde_json::to_string(&value).map(Self::from)
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new(), state: None }
    }
}

/// The error of a failed call. `?` converts any error into one.
#[derive(Debug)]
pub struct Failure {
    /// The model reads it as `{"error":"<message>"}`.
    pub message: String,
    /// The external state after the call, as in [`Output`].
    pub state: Option<String>,
}

impl Failure {
    /// Creates a failure with `message` and no state.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), state: None }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Failure> for tools::Failure {
    fn from(Failure { message, state }: Failure) -> Self {
        Self { message, state }
    }
}
