//! `llx mcp` over stdio: listing and calling tools.

use std::fs;

use serde_json::json;

use super::{BUILTINS, PNG, create_probe_environment, get_text, start_server};
use crate::support::{McpClient, TestEnvironment, assert_contains, component};

#[test]
fn lists_and_calls_tools_without_key() {
    let environment = TestEnvironment::with_catalog();
    let mut client = start_server(&environment, &[]);
    assert_eq!(client.list_tool_names(), BUILTINS);
    assert_eq!(
        client.get_result("tools/list", json!({}))["tools"][2]["inputSchema"]["required"],
        json!(["expression"])
    );
    let result = client.call("get_model", json!({"slug": "acme/small"}));
    assert_eq!(result["isError"], false);
    assert_contains(get_text(&result), "The acme/small");
    assert_eq!(client.close().assert_exit_code(0).stderr, "");
}

#[test]
fn failed_call_sets_is_error() {
    let environment = create_probe_environment();
    let mut client = start_server(&environment, &["--verbose"]);
    for (tool, arguments, cause) in [
        ("probe", json!({"act": "panic", "target": "bug"}), "bug"),
        (
            "probe",
            json!({"act": "get", "target": environment.server.origin}),
            "llx plugin grant probe --http",
        ),
        ("probe", json!({}), "missing field"),
    ] {
        let result = client.call(tool, arguments);
        assert_eq!(result["isError"], true);
        assert_contains(get_text(&result), cause);
    }
    assert_eq!(
        get_text(&client.call("probe", json!({"act": "print", "amount": 1, "target": "noise\n"}))),
        "printed"
    );
    assert_contains(client.close().stderr, "[probe] noise");
}

#[test]
fn unknown_tool_is_protocol_error() {
    let environment = TestEnvironment::with_catalog();
    let mut client = start_server(&environment, &[]);
    client.send_request("tools/call", json!({"name": "nope"}));
    let error = client.receive_message()["error"].take();
    assert_eq!(error["code"], -32602);
    assert_contains(&error["message"], "The tools are: search_models");
}

#[test]
fn read_only_hint_follows_grants() {
    let environment = create_probe_environment();
    let is_last_tool_read_only = |flags| {
        let result = start_server(&environment, flags).get_result("tools/list", json!({}));
        result["tools"].as_array().unwrap().last().unwrap()["annotations"]["readOnlyHint"] == true
    };
    assert!(is_last_tool_read_only(&[]));
    assert!(is_last_tool_read_only(&["--without", "probe", "--files"]));
    assert!(!is_last_tool_read_only(&["--without", "probe", "--allow-write"]));
    environment
        .llx(&["plugin", "grant", "probe", "--http", &environment.server.origin])
        .run()
        .assert_exit_code(0);
    assert!(!is_last_tool_read_only(&[]));
}

#[test]
fn serves_regular_files() {
    let environment = TestEnvironment::with_catalog();
    let params = McpClient::build_initialize_params();
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    environment.write("in", format!("{request}\n"));
    let (input, output) =
        (fs::File::open(environment.path("in")), fs::File::create(environment.path("out")));
    let mut invocation = environment.llx(&["mcp"]).stdout(output.unwrap());
    invocation.command.stdin(input.unwrap());
    invocation.run().assert_exit_code(0);
    assert_contains(fs::read_to_string(environment.path("out")).unwrap(), "serverInfo");
}

#[test]
fn end_of_stdin_completes_subscription() {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"notifications": {"toolsListChanged": true}, "_meta": meta});
    let listen =
        json!({"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params});
    let environment = TestEnvironment::with_catalog();
    let output = environment.llx(&["mcp"]).stdin(format!("{listen}\n")).run().assert_exit_code(0);
    assert_contains(output.stdout, r#""resultType":"complete""#);
}

#[test]
fn sends_images_and_progress() {
    let environment = create_probe_environment();
    let mut client = start_server(&environment, &[]);
    let result =
        client.call("probe", json!({"act": "return_image", "amount": 67, "target": "image/png"}));
    assert_eq!(
        result["content"][1],
        json!({"type": "image", "data": PNG, "mimeType": "image/png"})
    );

    let arguments = json!({"act": "progress", "amount": 2, "target": "Busy"});
    client.send_request(
        "tools/call",
        json!({"name": "probe", "arguments": arguments, "_meta": {"progressToken": "t"}}),
    );
    for count in [1.0, 2.0] {
        assert_eq!(
            client.receive_message()["params"],
            json!({"progressToken": "t", "progress": count, "message": "Busy"})
        );
    }
    assert_eq!(get_text(&client.receive_message()["result"]), "reported");
}

#[test]
fn sends_printed_lines_only_at_requested_level() {
    let environment = create_probe_environment();
    let mut client = start_server(&environment, &[]);
    let arguments = json!({"act": "print", "amount": 1, "target": "one\ntwo"});
    for (level, expected_lines) in
        [(None, &[][..]), (Some("info"), &["one", "two"]), (Some("warning"), &[])]
    {
        if let Some(level) = level {
            client.get_result("logging/setLevel", json!({"level": level}));
        }
        let id =
            client.send_request("tools/call", json!({"name": "probe", "arguments": arguments}));
        for line in expected_lines {
            assert_eq!(client.receive_message()["params"], json!({"level": "info", "data": line}));
        }
        assert_eq!(client.receive_message()["id"], id);
    }
}

#[test]
fn optional_tools_require_flag_or_trust() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    let list_extra_tools = |flags| {
        start_server(&environment, flags).list_tool_names().split_off(BUILTINS.len()).join(" ")
    };
    assert_eq!(list_extra_tools(&[]), "");
    assert_eq!(list_extra_tools(&["--files"]), "read_file list_files search_files");
    assert_contains(list_extra_tools(&["--allow-write"]), "edit_file");
    assert_eq!(list_extra_tools(&["--browser"]), "browser");
    environment.llx(&["trust"]).run().assert_exit_code(0);
    assert_eq!(list_extra_tools(&[]), "probe");
}

#[test]
#[ignore = "needs the Python package mcp"]
fn python_sdk_lists_calls_cancels_and_reloads() {
    let environment = create_probe_environment();
    environment.write("fresh.wasm", component::echo("fresh", "{}"));
    let script = format!("python3 {}/tests/mcp_client.py", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(
        environment.shell(&script).run().assert_exit_code(0).stdout,
        "legacy passed\nauto passed\n"
    );
}

#[test]
fn redacts_granted_secret_in_results_progress_and_logs() {
    const TOKEN: &str = "swordfish-token";
    let environment = create_probe_environment();
    let grant = format!("TOKEN@{}", environment.server.origin);
    environment.llx(&["plugin", "grant", "probe", "--secret", &grant]).run().assert_exit_code(0);
    let mut client = environment
        .llx(&["mcp", "-v"])
        .env("TOKEN", TOKEN)
        .env("TOOLHOST_LOG", "trace")
        .connect_mcp();
    let stderr = client.child.stderr.take().unwrap();
    let stderr = std::thread::spawn(|| std::io::read_to_string(stderr).unwrap());
    client.get_result("logging/setLevel", json!({"level": "debug"}));
    let mut messages = Vec::new();
    for act in ["echo", "fail", "panic", "progress", "step", "print"] {
        let arguments = json!({"act": act, "amount": 1, "target": TOKEN});
        let params =
            json!({"name": "probe", "arguments": arguments, "_meta": {"progressToken": 1}});
        let id = client.send_request("tools/call", params);
        messages.push(client.receive_message());
        while messages.last().unwrap()["id"] != id {
            messages.push(client.receive_message());
        }
    }
    client.send_request("tools/call", json!({"name": TOKEN}));
    messages.push(client.receive_message());
    client.close().assert_exit_code(0);
    let (stdout, stderr) = (json!(messages).to_string(), stderr.join().unwrap());
    assert_eq!(stdout.matches("[redacted]").count(), 8, "{stdout}");
    assert_contains(&stderr, "[probe] [redacted]");
    assert!(!stdout.contains(TOKEN) && !stderr.contains(TOKEN), "{stdout}{stderr}");
}
