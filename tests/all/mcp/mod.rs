//! `llx mcp`, and MCP servers as a source of tools.

mod client;
mod conformance;
mod http;
mod load;
mod messages;
mod reference;
mod reload;
mod stdio;

use serde_json::Value;

use crate::support::{MCP_TOKEN, McpClient, McpHttpServer, TestEnvironment, read_fixture};

const BUILTINS: [&str; 3] = ["search_models", "get_model", "calculator"];
/// One pixel, in Base64.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg==";

fn start_server(environment: &TestEnvironment, flags: &[&str]) -> McpClient {
    environment.llx(&["mcp"]).args(flags).without_env("OPENROUTER_API_KEY").connect_mcp()
}

fn start_http_server(environment: &TestEnvironment, flags: &[&str]) -> McpHttpServer {
    let invocation = environment.llx(&["mcp", "--http", "127.0.0.1:0"]).args(flags);
    invocation.env("LLX_MCP_TOKEN", MCP_TOKEN).serve_mcp_http()
}

fn get_plugin_path(name: &str) -> String {
    format!("~/.config/toolhost/plugins/{name}.wasm")
}

fn create_probe_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write(&get_plugin_path("probe"), read_fixture("probe"));
    environment
}

#[track_caller]
fn get_text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}
