//! `llx mcp` and `llx plugin call`, compared with ACT.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{measure_mean, measure_medians, measure_medians_with, print_row};
use crate::support::{Invocation, McpClient, TestEnvironment, component, read_fixture};
use crate::{PEERS, create_peer_invocation};

/// `benches/act` has the same tool as our fixture: `words_add(a, b)`, which joins two strings.
pub fn create_act_command(
    environment: &TestEnvironment,
    command: &str,
    arguments: &[&str],
) -> Invocation {
    create_peer_invocation(environment, "act", &[command, &format!("{PEERS}/act.wasm")])
        .args(arguments)
        .env("RUST_LOG", "off")
}

pub fn create_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write("~/.config/toolhost/plugins/plain.wasm", read_fixture("plain"));
    environment
}

pub fn measure_call() {
    let (environment, arguments) = (create_environment(), json!({"a": "x", "b": "y"}));
    let theirs = || {
        create_act_command(&environment, "call", &["words_add", "--args", &arguments.to_string()])
    };
    let [ours, theirs] =
        measure_medians(101, [&|| environment.call("words_add", &arguments), &theirs]);
    print_row("`llx plugin call`, warm", ours, "`act call`", theirs);
}

pub fn measure_server() {
    let environment = create_environment();
    let commands: [&dyn Fn() -> Invocation; 2] = [&|| environment.llx(&["mcp"]), &|| {
        create_act_command(&environment, "run", &["--mcp", "--no-audit"])
    }];
    let [ours, theirs] = measure_medians_with(51, |side| {
        let started = Instant::now();
        let mut client = commands[side]().connect_mcp();
        assert!(client.list_tool_names().contains(&"words_add".into()));
        let elapsed = started.elapsed();
        client.close();
        elapsed
    });
    print_row("MCP, from spawn to the tool list", ours, "`act run --mcp`", theirs);

    let mut clients = commands.map(|command| command().connect_mcp());
    let [ours, theirs, our_ping, their_ping] = measure_medians_with(51, |side| {
        let client = &mut clients[side % 2];
        measure_mean(100, || match side {
            0 | 1 => {
                let result = client.call("words_add", json!({"a": "x", "b": "y"}));
                assert_eq!(result["content"][0]["text"], "xy");
            }
            _ => assert_eq!(client.get_result("ping", json!({})), json!({})),
        })
    });
    print_row("MCP, a call's round trip", ours, "`act run --mcp`", theirs);
    print_row("MCP, a ping's round trip", our_ping, "`act run --mcp`", their_ping);

    let [ours, theirs] = measure_medians_with(21, |side| time_concurrent_calls(&mut clients[side]));
    print_row("MCP, time per call with 16 in flight", ours, "`act run --mcp`", theirs);
}

/// Returns the mean time per call, while each response is followed by a new request.
fn time_concurrent_calls(client: &mut McpClient) -> Duration {
    const IN_FLIGHT_COUNT: u32 = 16;
    const CALL_COUNT: u32 = 1000;
    let start_time = Instant::now();
    for index in 0..CALL_COUNT + IN_FLIGHT_COUNT {
        if index >= IN_FLIGHT_COUNT {
            assert_eq!(client.receive_message()["result"]["content"][0]["text"], "xy");
        }
        if index < CALL_COUNT {
            client.send_request(
                "tools/call",
                json!({"name": "words_add", "arguments": {"a": "x", "b": "y"}}),
            );
        }
    }
    start_time.elapsed() / CALL_COUNT
}

/// 100,000 calls, one in ten of them crashing, across 200 reloads. It panics at a lost or wrong response.
pub fn run_soak_test() {
    let environment = TestEnvironment::with_catalog();
    environment.write("~/.config/toolhost/plugins/probe.wasm", read_fixture("probe"));
    let mut client = environment.llx(&["mcp"]).connect_mcp();
    let mut samples = Vec::new();
    for reload in 1..=200 {
        environment.write(
            "~/.config/toolhost/plugins/echo.wasm",
            component::echo("echo", &json!({"title": reload.to_string()}).to_string()),
        );
        let mut is_reloaded =
            (0..10).fold(false, |is_reloaded, _| send_burst(&mut client, reload > 1) | is_reloaded);
        while !is_reloaded {
            is_reloaded = client.receive_message().get("id").is_none();
        }
        if [20, 110, 200].contains(&reload) {
            std::thread::sleep(Duration::from_millis(200));
            samples.push(describe_resource_usage(client.child.id()));
        }
    }
    println!("\nSoak, after 10,000, 55,000 and 100,000 calls: {}", samples.join("; "));
}

/// Sends 50 concurrent calls. Returns whether a reload was announced meanwhile.
fn send_burst(client: &mut McpClient, has_echo: bool) -> bool {
    let (mut pending, mut crashing, mut is_reloaded) = (HashSet::new(), HashSet::new(), false);
    for index in 0..50 {
        let (tool, act) = match index % 10 {
            0 => ("probe", "panic"),
            1 if has_echo => ("echo", ""),
            _ => ("probe", "echo"),
        };
        let id =
            client.send_request("tools/call", json!({"name": tool, "arguments": {"act": act}}));
        pending.insert(id);
        crashing.extend((act == "panic").then_some(id));
    }
    while !pending.is_empty() {
        let message = client.receive_message();
        match message["id"].as_u64() {
            Some(id) => assert!(
                pending.remove(&id) && message["result"]["isError"] == crashing.contains(&id),
                "{message}"
            ),
            None => is_reloaded = true,
        }
    }
    is_reloaded
}

pub fn describe_resource_usage(pid: u32) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim();
    format!(
        "{resident} resident and {} descriptors",
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
    )
}
