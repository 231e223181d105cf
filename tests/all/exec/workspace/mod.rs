//! The rules that the host enforces in the workspace.

mod access;
#[cfg(target_os = "linux")]
mod concurrency;
mod git;
mod prompt;
mod released_interface;
mod secrets;
mod symlinks;
mod undo;
mod writes;

use std::fs;

use serde_json::{Value, json};

use crate::support::{CommandOutput, McpClient, TestEnvironment};

fn call_tool(environment: &TestEnvironment, tool: &str, arguments: Value) -> CommandOutput {
    environment.call(tool, &arguments).args(&["--allow-write"]).run()
}

fn read_file(environment: &TestEnvironment, path: &str) -> CommandOutput {
    environment.call("read_file", &json!({"path": path})).run()
}

fn overwrite_file(environment: &TestEnvironment, path: &str) -> CommandOutput {
    call_tool(environment, "write_file", json!({"path": path, "content": "new", "overwrite": true}))
}

fn create_edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

fn read_from_disk(environment: &TestEnvironment, path: &str) -> String {
    fs::read_to_string(environment.path(path)).unwrap()
}

/// One run in which the test makes the calls, and can act as the user between them.
struct Run(McpClient);

impl Run {
    fn start(environment: &TestEnvironment, flags: &[&str]) -> Self {
        Self(environment.llx(&["mcp", "--allow-write"]).args(flags).connect_mcp())
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.0.call(tool, arguments);
        let text = result["content"][0]["text"].as_str().unwrap().into();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}
