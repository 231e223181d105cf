//! A plugin that is called often runs in a pool, with the same isolation and limits.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::create_probe_environment;
use crate::support::{McpClient, TestEnvironment, assert_contains, component, wait_until};

/// Starts a server, and calls `tool` until its plugin has a pool.
fn start_pooled_server(environment: &TestEnvironment, tool: &str, arguments: &Value) -> McpClient {
    let flags = ["mcp", "--plugins", "plugins", "--tool-timeout", "2"];
    let mut server = environment.llx(&flags).env("TOOLHOST_LOG", "toolhost::plugin=debug");
    server.command.stderr(File::create(environment.path("log")).unwrap());
    let mut client = server.connect_mcp();
    wait_until(|| {
        assert_eq!(client.call(tool, arguments.clone())["isError"], false);
        fs::read_to_string(environment.path("log")).unwrap().contains("is_created=true")
    });
    client
}

#[test]
fn reused_slot_keeps_nothing() {
    // In the data segment, in zeroed memory, and in grown memory on each side of the resident limit.
    let mark_address = |address| {
        format!(
            "(if (i32.load (i32.const {address})) (then unreachable))
             (i32.store (i32.const {address}) (i32.const 1))"
        )
    };
    let prelude = format!(
        "(if (i32.ne (memory.grow (i32.const 120)) (i32.const 8)) (then unreachable)) {}
         (if (i32.load (i32.const 6000000)) (then unreachable))
         (memory.fill (i32.const 3000000) (i32.const 1) (i32.const 4000000))",
        [124, 400_000, 1 << 20, 8_000_000].map(mark_address).concat()
    );
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/mark.wasm", component::build_with_call_prelude("mark", &prelude));
    let mut client = start_pooled_server(&environment, "mark", &json!({}));
    for _ in 0..50 {
        assert_eq!(client.call("mark", json!({}))["content"][0]["text"], "{}");
    }
}

#[test]
fn pooled_calls_keep_their_limits() {
    let (environment, echo) = (create_probe_environment(), json!({"act": "echo"}));
    let mut client = start_pooled_server(&environment, "probe", &echo);
    for (arguments, expected) in [
        (json!({"act": "allocate", "amount": 250 << 20}), "262144000"),
        (json!({"act": "allocate", "amount": 256 << 20}), "the limit is 256 MiB"),
        (json!({"act": "recurse"}), "stack"),
        (json!({"act": "get", "target": "https://catalog.invalid/models"}), "200"),
    ] {
        client.call("probe", echo.clone());
        assert_contains(
            client.call("probe", arguments)["content"][0]["text"].to_string(),
            expected,
        );
    }

    // More than a pool has slots, after a short call.
    client.call("probe", echo.clone());
    for _ in 0..17 {
        client.send_request("tools/call", json!({"name": "probe", "arguments": {"act": "loop"}}));
    }
    assert_eq!(client.get_result("ping", json!({})), json!({}));
    for _ in 0..17 {
        assert_contains(client.receive_message().to_string(), "time limit of 2 s");
    }
    assert_eq!(client.call("probe", echo)["isError"], false);
}
