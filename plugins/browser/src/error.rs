//! The tool's errors. Their messages are written for the chat model.

use serde::Deserialize;
use toolhost_sdk::{browser, workspace};

use crate::outline::Quoted;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Host(String),
    #[error("The page navigated during the operation.")]
    ContextDestroyed,
    #[error(transparent)]
    Element(#[from] ElementError),
    #[error("Nothing was clicked, because the element moves away from the mouse. Try `press`.")]
    ClickMissed,
    #[error("An action failed.")]
    ActionFailed,
    #[error("The page has no element {0}. Use a ref from the latest outline.")]
    UnknownRef(String),
    #[error("This action needs {0}.")]
    MissingArgument(&'static str),
    #[error("{0:?} is not a viewport size, such as 390x844.")]
    InvalidSize(String),
    #[error("{keyword:?} is not a media keyword. Give any of {expected}.")]
    UnknownMedia { keyword: String, expected: String },
    #[error("There is no part {number}: the number of parts is {part_count}.")]
    NoSuchPart { number: usize, part_count: usize },
    #[error("The decision model failed, so use `actions` instead. {0}")]
    Decision(String),
    #[error("The page could not be read: {0}.")]
    InvalidScriptResult(#[from] serde_json::Error),
}

/// The errors that `bridge.js` returns.
#[derive(Debug, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum ElementError {
    #[error("The element was removed or changed since the page was read.")]
    Stale,
    #[error("The element is covered by {0}.")]
    Covered(String),
    #[error("The element is outside the viewport.")]
    OutsideViewport,
    #[error("The element is disabled.")]
    Disabled,
    #[error("The element does not support this action. Try clicking it.")]
    Unsupported,
    #[error("The field needs a valid value in its standard form, such as 2031-12-24 or 18:30.")]
    InvalidValue,
    #[error("The field accepts only a number, such as -1234.5.")]
    InvalidNumber,
    #[error("The field has one line, but the text has a line break.")]
    LineBreak,
    #[error("The field's maximum length is {0}, so it did not accept the end of the text.")]
    MaxLength(u32),
    #[error(
        "The editor has {0}, which `type` would delete. Use `insert`. \
         To replace everything, press ControlOrMeta+a first."
    )]
    UnseenContent(String),
    #[error(
        "Nothing was typed, because the outline did not show the editor's exact text. \
         The next `type` will replace that text, which is (untrusted): {}",
        Quoted(.0)
    )]
    UnseenText(String),
    #[error("The element did not accept the drop. Try `upload`.")]
    DropRejected,
    #[error("The list has no option {0:?}.")]
    UnknownOption(String),
    #[error("The text to select must occur exactly once, but it occurs {0} times.")]
    MatchCount(usize),
}

impl From<workspace::Error> for Error {
    fn from(error: workspace::Error) -> Self {
        Self::Host(error.message)
    }
}

impl From<browser::Error> for Error {
    fn from(error: browser::Error) -> Self {
        match error {
            browser::Error::Gone => Self::ContextDestroyed,
            browser::Error::Denied(message) | browser::Error::Failed(message) => {
                Self::Host(message)
            }
        }
    }
}
