//! The errors of the MCP client.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::limits::{MAX_MCP_TOOL_LIST_BYTES, MCP_START_TIMEOUT};
use crate::redactor::Redactor;
use crate::tool::{Severity, ToolResult};
use crate::{config, store};

/// An error that ends a command.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("Invalid MCP configuration in {0}: {1}.")]
    InvalidFile(PathBuf, serde_json::Error),
    #[error("An MCP server named {0} already exists. Run `llx mcp remove {0}` first.")]
    DuplicateServer(String),
    #[error("There is no MCP server named {0}. `llx mcp list` shows the servers.")]
    UnknownServer(String),
    #[error("The excluded name {0} matches no tool of the MCP server {1}.")]
    UnknownExclusion(String, String),
}

/// An error that affects one server. It skips the server or fails a call.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ServerError {
    #[error("its entry must have either `command` or `url`")]
    AmbiguousEntry,
    #[error("its `type` is \"sse\", and only stdio and streamable HTTP are supported")]
    LegacySse,
    #[error("its entry uses the environment variable {0}, which is not set")]
    MissingVariable(String),
    #[error("its entry uses {0}, which is never passed to an MCP server")]
    ReservedVariable(String),
    #[error("its `url` {0:?} is not an http or https URL")]
    InvalidUrl(String),
    #[error("its header {0:?} has an invalid name or value")]
    InvalidHeader(String),
    #[error("its entry would send a secret to {0} without TLS; use an https URL")]
    UnencryptedSecret(String),
    #[error("cannot run {command} in {directory}: {cause}")]
    Spawn { command: String, directory: PathBuf, cause: Arc<io::Error> },
    #[error("it did not list its tools within {} s", MCP_START_TIMEOUT.as_secs())]
    StartTimeout,
    #[error("its last start timed out; `llx mcp list` tries again")]
    RecentTimeout,
    #[error("its tool list exceeds the size limit of {MAX_MCP_TOOL_LIST_BYTES}")]
    ToolListTooLarge,
    #[error(
        "it requires authorization, and OAuth is not supported; if it accepts a token, add it \
         with `llx mcp add NAME --url URL --secret VARIABLE`"
    )]
    AuthorizationRequired,
    #[error("it rejected the configured credentials, and OAuth is not supported")]
    CredentialsRejected,
    /// A JSON-RPC error, after which the connection is still usable.
    #[error("{message} (JSON-RPC error {code})")]
    Response { code: i32, message: String },
    #[error("{0}")]
    Disconnected(String),
    #[error("{0}")]
    Transport(String),
}

impl ServerError {
    pub(super) fn to_result(&self, server_name: &str, redactor: &Redactor) -> ToolResult {
        let severity = match self {
            Self::Disconnected(_) => Severity::Crash,
            _ => Severity::Error,
        };
        let message = format!("The MCP server {server_name} failed: {self}.");
        ToolResult::from_failure(redactor.redact_message(&message), severity)
    }
}
