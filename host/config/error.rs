//! Missing or invalid configuration.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::{API_KEY, langfuse};
use crate::store;

/// Cloneable, because [`super::Config`] stores an error until its setting is needed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "No OpenRouter key. Create one at https://openrouter.ai/keys, then set {API_KEY} or run \
         `llx login`. Only ask-openrouter reads a key from ./.env."
    )]
    NoKey,
    #[error("{0} contains a space or a character that is not printable ASCII. Copy the key again.")]
    MalformedKey(&'static str),
    #[error("No model chosen.")]
    NoModel,
    #[error("{name} must be an http or https URL with no user or query, such as {example}")]
    MalformedUrl { name: &'static str, example: &'static str },
    #[error(
        "./.env sets {name}, but not the key that would be sent there. Put {keys} in that file \
         too, or run `llx trust` if this directory is yours."
    )]
    UntrustedUrl { name: &'static str, keys: String },
    #[error(
        "./.env sets {0}, but you have your own API key and this directory is not trusted. Run \
         `llx trust` if the directory is yours, or remove {0} from the file."
    )]
    UntrustedSetting(&'static str),
    #[error("The value of {name} on line {line} of ./.env has no closing quote.")]
    UnclosedQuote { name: &'static str, line: usize },
    #[error("{missing} is not set, but {present} is. Set both to trace to Langfuse, or neither.")]
    PartialLangfuse { missing: &'static str, present: &'static str },
    #[error(
        "{} must be up to 40 of a-z, 0-9, _ and -, and not start with \"langfuse\"; got {:?}.",
        langfuse::ENVIRONMENT, .0
    )]
    MalformedEnvironment(String),
    #[error("LLX_REASONING must be one of {}; got {:?}.", super::REASONING_EFFORTS.join(", "), .0)]
    MalformedEffort(String),
    #[error(
        "There is no configuration directory. Set HOME or XDG_CONFIG_HOME to an absolute path."
    )]
    NoHome,
    #[error("Cannot find the directory {0}: {1}.")]
    NoDirectory(PathBuf, Arc<io::Error>),
    #[error(transparent)]
    Store(Arc<store::Error>),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Store(error.into())
    }
}
