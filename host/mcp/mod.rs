//! The Model Context Protocol, as a client and as a server.

pub mod client;
pub mod server;

/// The environment variable with the HTTP server's bearer token.
pub const TOKEN_VARIABLE: &str = "LLX_MCP_TOKEN";
