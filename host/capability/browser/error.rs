//! The errors of browser operations. Their messages are written for the model.

use std::io;
use std::ops::RangeInclusive;

use super::keys::InvalidKey;
use super::launch::ExecutableNotFound;
use super::policy::PolicyError;
use super::profile::ProfileError;
use crate::limits;

/// In CSS pixels.
pub const VIEWPORT_SIDE_RANGE: RangeInclusive<u32> = 100..=4096;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Denied(#[from] PolicyError),
    #[error(transparent)]
    ExecutableNotFound(#[from] ExecutableNotFound),
    #[error("The browser could not be started: {0}")]
    Launch(#[from] io::Error),
    #[error("No page is open. Open a URL first.")]
    NotOpen,
    #[error("The browser has closed. Opening a URL starts a new one.")]
    Closed,
    #[error("The page's execution context was destroyed, or its frame was detached.")]
    ContextDestroyed,
    #[error("The page crashed. Open a URL to continue.")]
    Crashed,
    #[error(
        "The page did not respond within {} seconds.",
        limits::BROWSER_COMMAND_TIMEOUT.as_secs()
    )]
    Timeout,
    #[error("The page could not be loaded: {0}.")]
    Navigation(String),
    #[error("The script failed: {0}")]
    Script(String),
    #[error(transparent)]
    InvalidKey(#[from] InvalidKey),
    #[error("There is no such tab. The number of open tabs is {tab_count}.")]
    NoSuchTab { tab_count: usize },
    #[error("The tab's history has no page in that direction.")]
    NoHistoryEntry,
    #[error(
        "The viewport cannot be {width}x{height}: each side must be from {} to {}.",
        VIEWPORT_SIDE_RANGE.start(),
        VIEWPORT_SIDE_RANGE.end()
    )]
    InvalidViewport { width: u32, height: u32 },
    #[error("Pasting is disabled while the window is shown, because the clipboard is the user's.")]
    ClipboardShared,
    #[error("The last action opened no file chooser.")]
    NoFileChooser,
    #[error("The file chooser accepts one file, but {file_count} were given.")]
    TooManyFiles { file_count: usize },
    #[error("{0:?} is not a file name.")]
    InvalidFileName(String),
    #[error(
        "The browser's uploads exceed the total limit of {}.",
        limits::MAX_BROWSER_UPLOAD_BYTES
    )]
    UploadLimit,
    #[error("The last action started no download.")]
    NoDownload,
    #[error(
        "The download is still in progress after {} seconds. Any other input cancels it.",
        limits::BROWSER_COMMAND_TIMEOUT.as_secs()
    )]
    DownloadInProgress,
    #[error("The download exceeds the limit of {}.", limits::MAX_WORKSPACE_FILE_BYTES)]
    DownloadTooLarge,
    #[error("The download failed before it was complete.")]
    DownloadFailed,
    #[error("Cannot access the browser's temporary file: {0}.")]
    TemporaryFile(io::Error),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error("The DevTools command {method} failed: {message}.")]
    Protocol { method: &'static str, message: String },
}
