//! An MCP client, over the stdio of a child process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use super::{CommandOutput, Invocation};

pub struct McpClient {
    pub child: Child,
    stdout: BufReader<ChildStdout>,
    request_count: u64,
}

impl Invocation {
    /// Starts the server and completes the handshake.
    pub fn connect_mcp(self) -> McpClient {
        let mut child = self.spawn();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut client = McpClient { child, stdout, request_count: 0 };
        client.get_result("initialize", McpClient::build_initialize_params());
        client.send_notification("notifications/initialized", json!({}));
        client
    }
}

impl McpClient {
    pub fn build_initialize_params() -> Value {
        let client_info = json!({"name": "test", "version": "1"});
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info})
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// Returns the request's id.
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.request_count += 1;
        let id = self.request_count;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send_line(request.to_string());
        id
    }

    pub fn send_notification(&mut self, method: &str, params: Value) {
        self.send_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Every line of stdout must be a message.
    pub fn receive_message(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Sends a request, whose response must be the next message.
    pub fn get_result(&mut self, method: &str, params: Value) -> Value {
        let (id, mut response) = (self.send_request(method, params), self.receive_message());
        assert_eq!(response["id"], id, "{response}");
        response["result"].take()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.get_result("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn list_tool_names(&mut self) -> Vec<String> {
        let result = self.get_result("tools/list", json!({}));
        let tools = result["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// Closes stdin and waits for the server to exit.
    pub fn close(self) -> CommandOutput {
        self.child.into()
    }
}
