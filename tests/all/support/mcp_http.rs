//! `llx mcp --http`, and a client for it.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr};

use reqwest::{Certificate, Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Invocation, McpClient};

pub const MCP_TOKEN: &str = "test-bearer-token";

/// Dropping it kills the server.
pub struct McpHttpServer {
    pub child: Child,
    pub url: String,
    pub stderr: Lines<BufReader<ChildStderr>>,
}

#[derive(Clone)]
pub struct McpHttpClient {
    pub http: Client,
    url: String,
    /// `None` for revision 2026-07-28, which has no sessions.
    session_id: Option<String>,
}

impl Invocation {
    /// Starts the server, and reads its URL from the first line of stderr.
    pub fn serve_mcp_http(self) -> McpHttpServer {
        let mut child = self.spawn();
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        let line = stderr.next().unwrap().unwrap();
        let url = line.strip_prefix("Serving MCP at ").unwrap_or_else(|| panic!("{line}")).into();
        McpHttpServer { child, url, stderr }
    }
}

impl Drop for McpHttpServer {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl McpHttpClient {
    /// Creates a client without a session, which trusts only `root_pem`.
    pub fn new(url: &str, root_pem: Option<&str>) -> Self {
        #[allow(deprecated, reason = "ring is the provider that the host is built with")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let roots = root_pem.map(|pem| Certificate::from_pem(pem.as_bytes()).unwrap());
        let http = Client::builder().no_proxy().tls_certs_only(roots).build().unwrap();
        Self { http, url: url.into(), session_id: None }
    }

    pub async fn open_session(url: &str) -> Self {
        let mut client = Self::new(url, None);
        let params = McpClient::build_initialize_params();
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        let response = client.build_request(Method::POST).body(request.to_string()).send().await;
        let response = response.unwrap().error_for_status().unwrap();
        client.session_id = Some(response.headers()["mcp-session-id"].to_str().unwrap().into());
        response.text().await.unwrap();
        client.send_notification("notifications/initialized", json!({})).await;
        client
    }

    pub fn build_request(&self, method: Method) -> RequestBuilder {
        let request = (self.http.request(method, &self.url).bearer_auth(MCP_TOKEN))
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        self.session_id.iter().fold(request, |request, id| request.header("mcp-session-id", id))
    }

    /// `arguments` is inserted as it is, so it need not be valid JSON.
    pub fn build_call(&self, id: u64, tool: &str, arguments: impl ToString) -> RequestBuilder {
        let (mut request, mut meta) = (self.build_request(Method::POST), json!({}));
        if self.session_id.is_none() {
            meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
            request = request
                .header("mcp-protocol-version", "2026-07-28")
                .header("mcp-method", "tools/call")
                .header("mcp-name", tool);
        }
        let arguments = arguments.to_string();
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments},"_meta":{meta}}}"#);
        request.body(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#
        ))
    }

    pub async fn send_notification(&self, method: &str, params: Value) {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        let response = self.build_request(Method::POST).body(message.to_string()).send().await;
        assert_eq!(response.unwrap().status(), 202);
    }

    /// Returns the call's result.
    pub async fn call_tool(&self, id: u64, tool: &str, arguments: impl ToString) -> Value {
        let mut response = Self::fetch_response(self.build_call(id, tool, arguments)).await;
        assert_eq!(response["id"], id, "{response}");
        response["result"].take()
    }

    /// Returns the JSON body, or the last event of a stream.
    pub async fn fetch_response(request: RequestBuilder) -> Value {
        let body = request.send().await.unwrap().text().await.unwrap();
        let message = body.lines().rev().find_map(|line| line.strip_prefix("data:"));
        serde_json::from_str(message.unwrap_or(&body)).unwrap_or_else(|_| panic!("{body}"))
    }
}
