//! MCP servers as a source of tools.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{BUILTINS, PNG, start_http_server, start_server};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{
    KEY, MCP_TOKEN, Response, Server, TestEnvironment, assert_contains, send_signal, wait_until,
};

const MOCK_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/mcp/mock_server.sh");

/// Adds the server `mock`, and forgets the start that listed its tools.
fn add_mock_server(environment: &TestEnvironment, flags: &[&str]) {
    let command = ["--", "bash", MOCK_SERVER, "pids"];
    let output = environment.llx(&["mcp", "add", "mock"]).args(flags).args(&command).run();
    assert_contains(output.assert_exit_code(0).stdout, "mock__echo");
    environment.write("~/pids", "");
}

/// Returns the ids of the processes that the mock server has started.
fn read_pids(environment: &TestEnvironment) -> Vec<String> {
    fs::read_to_string(environment.path("~/pids")).unwrap().lines().map(String::from).collect()
}

/// Returns an environment whose model makes one call in each turn, and then answers.
fn create_calling_environment(tools: &[&str]) -> TestEnvironment {
    let calls = tools.iter().map(|&tool| call_tools(&[(tool, json!({"n": 1}))]));
    let environment = TestEnvironment::new(Server::chat(calls.chain([answer_with("Done.")])));
    add_mock_server(&environment, &[]);
    environment
}

fn list_offered_tools(environment: &TestEnvironment) -> Vec<Value> {
    let request = environment.server.get_chat_requests().pop().unwrap();
    request["tools"].as_array().unwrap().iter().map(|tool| tool["function"].clone()).collect()
}

#[test]
fn adds_lists_and_removes_servers() {
    let environment = TestEnvironment::with_catalog();
    add_mock_server(&environment, &[]);
    let run = |arguments: &[&str]| environment.llx(&["mcp"]).args(arguments).run();
    assert_contains(
        run(&["add", "mock", "--", "true"]).assert_exit_code(3).stderr,
        "already exists",
    );
    assert_contains(
        run(&["add", "absent", "--", "absent"]).assert_exit_code(0).stderr,
        "cannot run",
    );
    let listing = run(&["list"]).assert_exit_code(1).stdout;
    assert_contains(&listing, "  mock__echo\n");
    assert_contains(&listing, "absent: absent\n  Failed: cannot run absent");
    let output = environment.llx(&["plugin", "list"]).run().assert_exit_code(0);
    assert_contains(output.stdout, "mock__echo, mock__env");
    assert_contains(output.stderr, "Skipped the MCP server absent");
    run(&["remove", "absent"]).assert_exit_code(0);
    assert_contains(run(&["remove", "absent"]).assert_exit_code(3).stderr, "no MCP server named");
    assert_eq!(run(&["list", "--json"]).json()["mock"]["tools"][0]["name"], "tree.walk");
}

#[test]
fn server_starts_only_when_called() {
    let environment = create_calling_environment(&["calculator"]);
    environment.ask_json(&[]).run().assert_json_success();
    assert!(list_offered_tools(&environment).iter().any(|tool| tool["name"] == "mock__echo"));
    assert_eq!(read_pids(&environment).len(), 0);
    let output = environment.call("mock__echo", &json!({"n": 1})).run().assert_exit_code(0);
    assert_eq!((output.stdout.as_str(), read_pids(&environment).len()), ("{\"n\":1}\n", 1));
}

#[test]
fn failed_server_is_restarted_for_next_call() {
    for (tool, timeout, cause, start_count) in [
        ("mock__crash", "60", "exit status: 7; its stderr ends with: out of memory", 2),
        ("mock__hang", "2", "time", 2),
        ("mock__flood", "60", "more than 16 MiB to stdout without a response", 2),
        ("mock__oversize", "60", "over the size limit of 16 MiB", 2),
        ("mock__garbage", "60", "not a JSON-RPC message: <html>", 2),
        ("mock__fail", "60", "no such row", 1),
        ("mock__reject", "60", "unsupported (JSON-RPC error -32601)", 1),
    ] {
        let environment = create_calling_environment(&[tool, "mock__echo"]);
        environment.llx(&["exec", "--tool-timeout", timeout, "Go"]).run().assert_exit_code(0);
        let request = environment.server.get_chat_requests().pop().unwrap();
        let mut results =
            request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
        let failure = results.next().unwrap()["content"].to_string();
        assert!(failure.contains("error") && failure.contains(cause), "{failure}");
        assert_contains(&results.next().unwrap()["content"], r#"{\"n\":1}"#);
        assert_eq!(read_pids(&environment).len(), start_count, "{tool}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn server_and_descendants_do_not_outlive_host() {
    for signal in [Signal::TERM, Signal::KILL] {
        let environment = create_calling_environment(&["mock__detach"]);
        let mut child = environment.ask_json(&[]).spawn();
        wait_until(|| read_pids(&environment).len() == 2);
        send_signal(&child, signal);
        child.wait().unwrap();
        for pid in read_pids(&environment) {
            // A zombie has no command line.
            wait_until(|| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty());
        }
    }
}

#[test]
fn server_gets_minimal_environment() {
    let environment = TestEnvironment::with_catalog();
    add_mock_server(&environment, &["--env", "MODE=fast", "--env", "DB_TOKEN=${SOURCE:-none}"]);
    let call = environment.call("mock__env", &json!({})).env("UNLISTED", "1");
    let variables = call.env("SOURCE", "swordfish").run().assert_exit_code(0).stdout;
    let home = environment.path("~/").canonicalize().unwrap();
    for expected in ["MODE=fast", "DB_TOKEN=[redacted]", &format!("PWD={} ", home.display())] {
        assert_contains(&variables, expected);
    }
    assert!(!variables.contains("UNLISTED") && !variables.contains("OPENROUTER"), "{variables}");

    let flags = ["mcp", "add", "other", "--env", "OPENROUTER_API_KEY", "--", "true"];
    let stderr = environment.llx(&flags).run().assert_exit_code(3).stderr;
    assert!(stderr.contains("never passed") && !stderr.contains(KEY), "{stderr}");
}

#[test]
fn workspace_file_is_read_only_when_named() {
    let environment = TestEnvironment::with_catalog();
    let entry = json!({"type": "stdio", "command": "bash", "args": [MOCK_SERVER, "pids"]});
    let servers =
        json!({"mcpServers": {"mock": entry, "old": {"type": "sse", "url": "http://localhost"}}});
    environment.write(".mcp.json", servers.to_string()).write("mcp.json", servers.to_string());
    environment.llx(&["trust"]).run().assert_exit_code(0);
    let call = || environment.call("mock__echo", &json!({}));
    assert_contains(call().run().assert_call_error(), "no tool named");
    assert!(!environment.path("pids").exists());
    let output = call().args(&["--mcp-config", ".mcp.json"]).run().assert_exit_code(0);
    assert_contains(output.stderr, "Skipped the MCP server old");
    let output = call().args(&["--mcp-config", "absent.json"]).run();
    assert_contains(output.assert_exit_code(3).stderr, "absent.json");
}

#[test]
fn passwords_in_entry_are_redacted() {
    let environment = TestEnvironment::with_catalog();
    let arguments = [MOCK_SERVER, "pids", "db://ada:secret-in-argument-0@db", "db://ada:weak@db"];
    let arguments = [&arguments[..], &["--api-key", "secret-in-option-1"]].concat();
    let variables = json!({
        "DATABASE_URL": "postgres://ada:secret-in-url-2@db/shop",
        "PGPASSWORD": "secret-in-variable-3",
        "POSTGRES_PASSWORD": "postgres",
    });
    let url = environment.server.origin.replace("://", "://ada:secret-in-userinfo-4@");
    let servers = json!({
        "mock": {"command": "bash", "args": arguments, "env": variables},
        "remote": {"url": format!("{url}/mcp?apiKey=secret-in-query-5")},
    });
    environment.write("~/.config/toolhost/mcp.json", json!({"mcpServers": servers}).to_string());
    for (command, expected) in [
        ("llx mcp list", "db://ada:[redacted]@db db://ada:[redacted]@db --api-key [redacted]"),
        ("llx mcp list --json", "mock"),
        ("llx plugin call mock__env", "DATABASE_URL=postgres://ada:[redacted]@db/shop"),
    ] {
        let run = environment.shell(command).run();
        let output = run.stdout + &run.stderr;
        assert_contains(&output, expected);
        assert!(!output.contains("secret-in-"), "{output}");
    }
}

#[test]
fn reads_other_clients_config_dialects() {
    let environment = TestEnvironment::with_catalog();
    let mock = json!({
        "command": "bash",
        "args": [MOCK_SERVER, "${workspaceFolder}/pids"],
        "env": {"PORT": 8080, "UNSET": null},
        "cwd": "~",
        "url": "",
        "includeTools": ["env", "crash"],
        "disabledTools": ["crash"],
    });
    let servers = json!({"servers": {"mock": mock, "off": {"command": "false", "enabled": false}}});
    environment.write("servers.json", servers.to_string());
    let listing = environment.llx(&["mcp", "list", "--mcp-config", "servers.json"]).run();
    assert!(listing.assert_exit_code(0).stdout.ends_with("/pids\n  mock__env\n"));
    assert!(environment.path("pids").exists());
    let call = environment.call("mock__env", &json!({})).args(&["--mcp-config", "servers.json"]);
    assert_contains(call.run().assert_exit_code(0).stdout, "PORT=8080");
}

#[test]
fn add_keeps_handwritten_config_file() {
    let (environment, path) = (TestEnvironment::with_catalog(), "~/.config/toolhost/mcp.json");
    let entry = json!({"command": "false", "disabled": true, "note": "a"});
    environment.write(path, json!({"mcpServers": {"old": entry}, "theme": "dark"}).to_string());
    add_mock_server(&environment, &[]);
    let file: Value = serde_json::from_slice(&fs::read(environment.path(path)).unwrap()).unwrap();
    assert_eq!((&file["mcpServers"]["old"], &file["theme"]), (&entry, &json!("dark")));
}

#[test]
fn coerces_arguments_but_lets_server_validate() {
    let environment = create_calling_environment(&[]);
    let call = |arguments| environment.call("mock__echo", &arguments).run().json();
    assert_eq!(call(json!({"n": "5"})), json!({"n": 5}));
    assert_eq!(call(json!({"n": "five"})), json!({"n": "five"}));
}

#[test]
fn follows_only_same_origin_redirect() {
    let other = Server::new(|_| Response::new(404, "text/plain"));
    let other_url = format!("{}/mcp", other.origin);
    let environment = TestEnvironment::new(Server::raw(move |request| match &*request.target {
        "/same" => Response::new(307, "text/plain").header("location", "/same/"),
        "/other" => Response::new(307, "text/plain").header("location", &other_url),
        _ => Response::new(404, "text/plain"),
    }));
    for name in ["same", "other"] {
        let url = format!("{}/{name}", environment.server.origin);
        environment.llx(&["mcp", "add", name, "--url", &url]).run().assert_exit_code(0);
    }
    assert!(environment.server.get_requests().iter().any(|request| request.target == "/same/"));
    assert_eq!(other.get_requests().len(), 0);
}

#[test]
fn recursive_schema_and_dotted_name_are_usable() {
    let environment = create_calling_environment(&[]);
    environment.ask_json(&[]).run().assert_json_success();
    let tools = list_offered_tools(&environment);
    let tool = tools.iter().find(|it| it["name"].to_string().contains("mock__tree_walk_")).unwrap();
    assert_contains(&tool["description"], r##"{\"$ref\":\"#\"}"##);
    let arguments = json!({"next": {"next": {}}});
    assert_eq!(
        environment.call(tool["name"].as_str().unwrap(), &arguments).run().json(),
        arguments
    );
}

#[test]
fn converts_content_and_never_rounds_arguments() {
    let environment = TestEnvironment::with_catalog();
    add_mock_server(&environment, &["--env", &format!("PNG={PNG}")]);
    let output = environment.call("mock__media", &json!({})).run().assert_exit_code(0);
    assert!(output.stdout.starts_with("[Omitted audio/wav: "), "{output:?}");
    assert!(output.stdout.ends_with("]\nResource a:b:\nnotes\n"), "{output:?}");
    assert_contains(output.stderr, "image/png");
    let output =
        environment.llx(&["plugin", "call", "mock__echo", r#"{"n":10000000000000000000000001}"#]);
    assert_contains(output.run().assert_call_error(), "10000000000000000000000001 exceeds 64 bits");
}

#[test]
fn without_excludes_server_or_tool() {
    let environment = create_calling_environment(&[]);
    let count_tools = |name| {
        environment.ask_json(&["--without", name]).run().assert_json_success();
        let tools = list_offered_tools(&environment);
        tools.iter().filter(|tool| tool["name"].to_string().contains("mock__")).count()
    };
    assert_eq!((count_tools("mock"), count_tools("mock__echo")), (0, 11));
    let output = environment.llx(&["exec", "--without", "mock__eco", "Go"]).run();
    assert_contains(output.assert_exit_code(3).stderr, "mock__eco matches no tool");
}

#[test]
fn llx_mcp_does_not_offer_server_tools() {
    let environment = create_calling_environment(&[]);
    assert_eq!(start_server(&environment, &[]).list_tool_names(), BUILTINS);
    let output = environment.llx(&["mcp", "--mcp-config", "servers.json"]).run();
    assert_contains(output.assert_exit_code(3).stderr, "does not serve");
}

#[test]
fn replay_starts_no_server() {
    let environment = create_calling_environment(&["mock__echo"]);
    environment.llx(&["exec", "--record", "run.json", "Go"]).run().assert_exit_code(0);
    environment.llx(&["exec", "--replay", "run.json"]).run().assert_exit_code(0);
    environment.llx(&["mcp", "remove", "mock"]).run().assert_exit_code(0);
    environment.llx(&["exec", "--replay", "run.json"]).run().assert_exit_code(0);
    assert_eq!(read_pids(&environment).len(), 1);
}

#[test]
fn http_server_gets_secret_from_environment() {
    let environment = TestEnvironment::with_catalog();
    let server = start_http_server(&environment, &[]);
    let flags = ["mcp", "add", "remote", "--url", &server.url, "--secret", "REMOTE"];
    environment.llx(&flags).env("REMOTE", MCP_TOKEN).run().assert_exit_code(0);
    let stored = fs::read_to_string(environment.path("~/.config/toolhost/mcp.json")).unwrap();
    assert!(!stored.contains(MCP_TOKEN), "{stored}");

    let call = || environment.call("remote__calculator", &json!({"expression": "6 * 7"}));
    assert_contains(call().env("REMOTE", MCP_TOKEN).run().assert_exit_code(0).stdout, "42");
    assert_contains(call().env("REMOTE", "wrong-token").run().stderr, "rejected the configured");
    assert_contains(call().run().stderr, "REMOTE, which is not set");
    let flags = ["mcp", "add", "plain", "--url", "http://tools.example/mcp", "--secret", "REMOTE"];
    let output = environment.llx(&flags).env("REMOTE", MCP_TOKEN).run();
    assert_contains(output.assert_exit_code(3).stderr, "without TLS");
}

#[test]
fn oauth_challenge_is_explained() {
    let environment = TestEnvironment::new(Server::new(|_| {
        Response::json(401, &json!({}))
            .header("www-authenticate", r#"Bearer resource_metadata="/m""#)
    }));
    let output =
        environment.llx(&["mcp", "add", "remote", "--url", &environment.server.origin]).run();
    assert_contains(output.assert_exit_code(0).stderr, "OAuth is not supported");
}

#[test]
fn script_calls_server_tools() {
    let environment = create_calling_environment(&[]);
    let code = "const results = await Promise.all([1, 2].map(n => tools.mock__echo({n}))); \
        results[0].n + results[1].n";
    let output = environment.call("run_script", &json!({"code": code})).run();
    assert_eq!(output.assert_exit_code(0).stdout.trim(), "3");
    assert_eq!(read_pids(&environment).len(), 1);
}

#[test]
fn call_marks_run_as_holding_private_data() {
    for (tool, is_tainted) in [("mock__echo", true), ("calculator", false)] {
        let environment = create_calling_environment(&[tool]);
        environment.llx(&["exec", "Go"]).run().assert_exit_code(0);
        let sessions = environment.shell("find ~/.local/state -type f -exec cat {} +").run();
        assert_eq!(sessions.assert_exit_code(0).stdout.contains("exposed"), is_tainted, "{tool}");
    }
}

#[test]
fn model_cannot_change_named_config_file() {
    let environment = TestEnvironment::with_catalog();
    let contents = r#"{"mcpServers": {}}"#;
    environment.write("servers.json", contents);
    let arguments = json!({"path": "servers.json", "content": "{}", "overwrite": true});
    let call = environment.call("write_file", &arguments);
    call.args(&["--allow-write", "--mcp-config", "servers.json"]).run().assert_call_error();
    assert_eq!(fs::read_to_string(environment.path("servers.json")).unwrap(), contents);
}

#[test]
fn server_without_initialize_is_discovered() {
    let environment = TestEnvironment::with_catalog();
    add_mock_server(&environment, &["--env", "STATELESS=1"]);
    let arguments = json!({"n": 1});
    assert_eq!(environment.call("mock__echo", &arguments).run().json(), arguments);
}
