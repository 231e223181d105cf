//! Test fixtures, mocks and helpers.

pub mod browsing;
pub mod catalog;
pub mod chat;
mod command_output;
pub mod component;
pub mod decisions;
mod environment;
mod mcp;
mod mcp_http;
pub mod oci_registry;
mod project;
mod pty;
mod raw_server;
mod response;
mod server;

pub use self::command_output::{CommandOutput, assert_contains, load_schema};
pub use self::environment::{
    Invocation, KEY, TestEnvironment, read_fixture, send_signal, wait_until,
};
pub use self::mcp::McpClient;
pub use self::mcp_http::{MCP_TOKEN, McpHttpClient, McpHttpServer};
pub use self::response::Response;
pub use self::server::{Request, Server};
