//! The errors of `llx`, all of which exit with code 3.

use std::io;

use crate::cli::remedy::describe_setup_error;
use crate::runner::{SchemaError, SetupError};
use crate::{config, mcp, plugin, session, store};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{}", describe_setup_error(.0))]
    Setup(#[from] SetupError),
    #[error("--schema {0}. It takes a JSON object, or @ and the path of a file that holds one.")]
    Schema(#[from] SchemaError),
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("Cannot read stdin: {0}.")]
    Stdin(io::Error),
    #[error("Cannot write the output: {0}.")]
    Output(io::Error),
    #[error("Cannot start: {0}.")]
    Start(io::Error),
}

impl From<config::Error> for Error {
    fn from(error: config::Error) -> Self {
        Self::Setup(error.into())
    }
}

impl From<mcp::client::ConfigError> for Error {
    fn from(error: mcp::client::ConfigError) -> Self {
        Self::Setup(error.into())
    }
}

impl From<plugin::Error> for Error {
    fn from(error: plugin::Error) -> Self {
        Self::Setup(error.into())
    }
}
