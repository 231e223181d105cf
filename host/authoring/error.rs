//! The errors that prevent creating or building a source project.

use std::io;
use std::path::PathBuf;

use crate::store;

/// The same limit as for a tool name.
pub const MAX_NAME_LENGTH: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "Invalid plugin name {0:?}: expected up to {MAX_NAME_LENGTH} letters, digits, - and _, \
         starting with a letter."
    )]
    InvalidName(String),
    #[error("{0} already exists. Choose another name.")]
    AlreadyExists(PathBuf),
    #[error("Cannot open {0}: {1}.")]
    Open(PathBuf, io::Error),
    #[error(
        "{0} has no Cargo.toml, plugin.py, plugin.js or plugin.ts. Create a project with `llx plugin new NAME`."
    )]
    NotAProject(PathBuf),
    #[error("The project has both {0} and {1}.")]
    AmbiguousLanguage(&'static str, &'static str),
    #[error(
        "This project needs {name}, which is not installed. Install it with:\n  {install_command}"
    )]
    MissingToolchain { name: &'static str, install_command: &'static str },
    #[error("Cannot run {0}: {1}.")]
    Spawn(&'static str, io::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}
