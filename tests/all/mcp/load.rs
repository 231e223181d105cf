//! Scheduling, cancellation and back-pressure.

use std::time::Duration;
use std::{fs, mem, thread};

use serde_json::{Value, json};

use super::{create_probe_environment, get_text, start_server};
use crate::support::{McpClient, TestEnvironment, assert_contains, wait_until};

fn build_probe_call(act: &str, amount: u64) -> Value {
    json!({"name": "probe", "arguments": {"act": act, "amount": amount}})
}

/// Starts a server that aborts if it allocates more than 500 MB.
fn start_capped_server(environment: &TestEnvironment) -> McpClient {
    environment.shell("ulimit -c 0 -d 500000; exec llx mcp").connect_mcp()
}

/// Waits until the server's CPU time stops increasing.
fn wait_until_idle(client: &McpClient) {
    let mut cpu_time = String::new();
    wait_until(|| {
        thread::sleep(Duration::from_millis(300));
        let stat = fs::read_to_string(format!("/proc/{}/stat", client.child.id())).unwrap();
        let current: String = stat.split(' ').skip(13).take(2).collect();
        mem::replace(&mut cpu_time, current) == cpu_time
    });
}

#[test]
fn client_can_send_batch_before_reading() {
    let environment = create_probe_environment();
    let mut client = start_server(&environment, &[]);
    let arguments = json!({"act": "echo", "target": "x".repeat(100_000)});
    (0..20).for_each(|_| {
        _ = client.send_request("tools/call", json!({"name": "probe", "arguments": arguments}))
    });
    (0..20).for_each(|_| assert!(get_text(&client.receive_message()["result"]).len() >= 100_000));
}

#[test]
fn cancelled_call_releases_its_slot() {
    let environment = create_probe_environment();
    let mut client = start_server(&environment, &["--tool-timeout", "86400"]);
    let first = client.send_request("tools/call", build_probe_call("loop", 0));
    assert_eq!(client.get_result("tools/call", build_probe_call("return", 1))["isError"], false);
    (1..16)
        .for_each(|_| _ = client.send_request("tools/call", build_probe_call("sleep", 86_400_000)));
    let queued = client.send_request("tools/call", build_probe_call("return", 1));
    client.send_notification("notifications/cancelled", json!({"requestId": first}));
    assert_eq!(client.receive_message()["id"], queued);
    client.child.kill().and_then(|()| client.child.wait()).unwrap();
}

#[test]
fn sleeping_calls_do_not_block_other_plugins() {
    let environment = create_probe_environment();
    let mut client = start_server(&environment, &["--tool-timeout", "86400"]);
    for _ in 0..48 {
        client.send_request("tools/call", build_probe_call("sleep", 86_400_000));
    }
    assert_contains(get_text(&client.call("calculator", json!({"expression": "6 * 7"}))), "42");
    client.child.kill().and_then(|()| client.child.wait()).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn unread_responses_pause_calls_but_not_cancellation() {
    let environment = create_probe_environment();
    let mut client = start_capped_server(&environment);
    // The responses to these calls would total 1 GB.
    let call = build_probe_call("return", 250_000);
    let ids = Vec::from_iter((0..4000).map(|_| client.send_request("tools/call", call.clone())));
    wait_until_idle(&client);
    for id in ids {
        client.send_notification("notifications/cancelled", json!({"requestId": id}));
    }
    wait_until_idle(&client);
    let last_id = client.send_request("tools/call", build_probe_call("return", 1));
    let response_count = (0..).take_while(|_| client.receive_message()["id"] != last_id).count();
    assert!(response_count < 200, "{response_count}");
    client.close().assert_exit_code(0);
}

#[test]
#[cfg(target_os = "linux")]
fn full_request_queue_stops_reading() {
    let environment = create_probe_environment();
    let mut client = start_capped_server(&environment);
    let call = build_probe_call("sleep", 86_400_000);
    let request_count = 1_000_000;
    let mut stdin = client.child.stdin.take().unwrap();
    let writer = thread::spawn(move || {
        (2..request_count).try_for_each(|id| {
            let line = format!(
                "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{call}}}\n"
            );
            std::io::Write::write_all(&mut stdin, line.as_bytes())
        })
    });
    wait_until_idle(&client);
    assert!(!writer.is_finished() && client.child.try_wait().unwrap().is_none());
    client.child.kill().and_then(|()| client.child.wait()).unwrap();
}
