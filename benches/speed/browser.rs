//! The `browser` tool, compared with `agent-browser` and `playwright-mcp`, all in one Chromium.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::create_peer_invocation;
use crate::measure::print_row;
use crate::support::browsing::{find_ref, resolve_refs};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Response, Server, TestEnvironment, catalog};

const LAUNCH_COUNT: usize = 5;
const CLICK_COUNT: usize = 11;
const BUTTON: &str = "button \"More\"";

/// From launch to the first snapshot, and then each click with its new snapshot.
type Durations = Vec<Duration>;

pub fn measure_clicks() {
    let form = "<label>Name <input></label><label>Room <select><option>Small<option>Large</select></label>";
    let links: String = (0..2000).map(|n| format!("<li><a href=/{n}>Item {n}</a>")).collect();
    for (name, rest) in [("small form", form), ("2,000 links", &links)] {
        let page = format!(
            "<!doctype html><button onclick=\"count.textContent = `Clicked ${{++n}} times`\">More</button>
            <p id=count></p><script>let n = 0</script>{rest}"
        );
        let site = Server::raw(move |_| Response::new(200, "text/html").body(&*page));
        let drivers = [time_llx, time_agent_browser, time_playwright];
        let runs =
            Vec::from_iter((0..=LAUNCH_COUNT).map(|_| drivers.map(|drive| drive(&site.origin))));
        for (label, range) in
            [("Start to first snapshot", 0..1), ("Click and snapshot", 1..1 + CLICK_COUNT)]
        {
            let [own_median, peer_medians @ ..] = [0, 1, 2].map(|driver| {
                // The first run is a warm-up.
                let times = runs[1..].iter().flat_map(|run| &run[driver][range.clone()]);
                let mut times = Vec::from_iter(times.copied());
                times.sort();
                times[times.len() / 2]
            });
            for (peer, peer_median) in
                ["agent-browser", "playwright-mcp"].into_iter().zip(peer_medians)
            {
                print_row(&format!("{label}, {name}"), own_median, peer, peer_median);
            }
        }
    }
}

/// Timed from one of the model's requests to the next, so the whole loop is counted.
fn time_llx(url: &str) -> Durations {
    let (timestamps, start) = (Arc::new(Mutex::new(Vec::new())), json!({"url": url}));
    let arrivals = timestamps.clone();
    let environment = TestEnvironment::new(Server::raw(move |request| {
        if request.method == "GET" {
            return catalog::serve(request);
        }
        let (arrived, mut timestamps) = (Instant::now(), arrivals.lock().unwrap());
        let click = json!({"actions": [{"action": "click", "ref": BUTTON}]});
        let response = match timestamps.len() {
            0 => call_tools(&[("browser", start.clone())]),
            1..=CLICK_COUNT => call_tools(&[("browser", resolve_refs(click, request))]),
            _ => answer_with("Done."),
        };
        timestamps.push((arrived, Instant::now()));
        response
    }));
    let start_time = Instant::now();
    create_peer_invocation(&environment, env!("CARGO_BIN_EXE_llx"), &["exec", url])
        .run()
        .assert_exit_code(0);
    assert_all_clicked(&environment.server.get_chat_requests().last().unwrap().to_string());
    let timestamps = timestamps.lock().unwrap();
    let clicks = timestamps[1..].windows(2).map(|pair| pair[1].0 - pair[0].1);
    [timestamps[1].0 - start_time].into_iter().chain(clicks).collect()
}

fn time_agent_browser(url: &str) -> Durations {
    let environment = create_isolated_environment();
    let run = |arguments: &[&str]| {
        let command = create_peer_invocation(&environment, "agent-browser", arguments)
            .without_env("ALL_PROXY");
        command
            .env("AGENT_BROWSER_EXECUTABLE_PATH", environment.path("chromium"))
            .run()
            .assert_exit_code(0)
            .stdout
    };
    let mut snapshot = String::new();
    let times = (0..=CLICK_COUNT).map(|turn| {
        let start_time = Instant::now();
        match turn {
            0 => run(&["open", url]),
            _ => run(&["click", &format!("@{}", find_ref(&snapshot, BUTTON))]),
        };
        snapshot = run(&["snapshot"]);
        start_time.elapsed()
    });
    let times = times.collect();
    run(&["close"]);
    assert_all_clicked(&snapshot);
    times
}

fn time_playwright(url: &str) -> Durations {
    let environment = create_isolated_environment();
    let flags = ["--headless", "--isolated", "--timeout-settle", "0", "--executable-path"];
    let start_time = Instant::now();
    let mut server = create_peer_invocation(&environment, "playwright-mcp", &flags)
        .args(&[environment.path("chromium").to_str().unwrap()])
        .spawn();
    let mut requests = server.stdin.take().unwrap();
    let mut responses = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut send = |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(requests, "{request}").unwrap();
        let mut responses = responses.by_ref().map(|line| line.unwrap().parse::<Value>().unwrap());
        let response = responses.find(|response| response["id"] == 1).unwrap();
        assert!(
            response["result"].is_object() && response["result"]["isError"] != true,
            "{response}"
        );
        response["result"]["content"][0]["text"].as_str().unwrap_or_default().to_owned()
    };
    let client = json!({"name": "speed", "version": "0"});
    send(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );
    let mut call =
        |name, arguments| send("tools/call", json!({"name": name, "arguments": arguments}));

    // Each of its actions ends with a snapshot.
    call("browser_navigate", json!({"url": url}));
    let mut times = vec![start_time.elapsed()];
    let target = find_ref(&call("browser_snapshot", json!({})), BUTTON).to_owned();
    for _ in 0..CLICK_COUNT {
        let start_time = Instant::now();
        call("browser_click", json!({"target": target}));
        times.push(start_time.elapsed());
    }
    assert_all_clicked(&call("browser_snapshot", json!({})));
    drop(requests);
    server.wait().unwrap();
    times
}

/// The environment's `chromium` script can connect only to loopback.
fn create_isolated_environment() -> TestEnvironment {
    let environment = TestEnvironment::new(Server::raw(|_| Response::new(403, "text/plain")));
    let network_flags = format!(
        "--proxy-server={} '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'",
        environment.server.origin
    );
    let sandbox = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    environment
        .write("chromium", format!("#!/bin/sh\nexec chromium \"$@\" {network_flags} {sandbox}\n"));
    fs::set_permissions(environment.path("chromium"), fs::Permissions::from_mode(0o755)).unwrap();
    environment
}

#[track_caller]
fn assert_all_clicked(snapshot: &str) {
    crate::support::assert_contains(snapshot, &format!("Clicked {CLICK_COUNT} times"));
}
