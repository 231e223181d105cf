//! `llx mcp --http` under 64 concurrent clients, beside ACT.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::runtime::Builder;

use crate::mcp::{create_act_command, create_environment, describe_resource_usage};
use crate::measure::{measure_medians_with, print_row};
use crate::support::{
    MCP_TOKEN, McpHttpClient, McpHttpServer, TestEnvironment, read_fixture, wait_until,
};

const CLIENT_COUNT: u64 = 64;

/// Reports the wall time per call, which is the inverse of the throughput.
pub fn measure_throughput() {
    let (environment, runtime) = (create_environment(), create_runtime());
    let servers = [start_llx(&environment), start_act(&environment)];
    for (label, has_sessions) in [("sessions", true), ("stateless", false)] {
        let clients =
            servers.each_ref().map(|it| runtime.block_on(connect_clients(it, |_| has_sessions)));
        let [ours, theirs] = measure_medians_with(11, |side| {
            let calls = run_calls(&clients[side], 20, async |client, id| {
                let result = client.call_tool(id, "words_add", r#"{"a":"x","b":"y"}"#).await;
                assert_eq!(result["content"][0]["text"], "xy");
            });
            runtime.block_on(calls)
        });
        let row_label =
            format!("MCP over HTTP, time per call with {CLIENT_COUNT} clients, {label}");
        print_row(&row_label, ours, "`act run --mcp --http`", theirs);
    }
}

/// 102,400 calls, one in ten of them crashing. It panics on a lost or wrong response.
pub fn run_soak() {
    let (environment, runtime) = (create_environment(), create_runtime());
    environment.write("~/.config/toolhost/plugins/probe.wasm", read_fixture("probe"));
    let server = start_llx(&environment);
    let clients = runtime.block_on(connect_clients(&server, |index| index % 2 == 0));
    let samples = [160, 720, 720].map(|call_count| {
        runtime.block_on(run_calls(&clients, call_count, async |client, id| {
            let (act, target) = (if id % 10 == 0 { "panic" } else { "echo" }, format!("<{id}>"));
            let result = client.call_tool(id, "probe", json!({"act": act, "target": target})).await;
            assert_eq!(result["isError"], act == "panic");
            assert!(result["content"][0]["text"].to_string().contains(&target), "{result}");
        }));
        describe_resource_usage(server.child.id())
    });
    println!("\nHTTP soak, after 10,240, 56,320 and 102,400 calls: {}", samples.join("; "));
}

/// Each client makes `call_count` calls in sequence. Returns the wall time per call.
async fn run_calls(
    clients: &[McpHttpClient],
    call_count: u64,
    call: impl AsyncFn(&McpHttpClient, u64),
) -> Duration {
    let start = Instant::now();
    join_all(clients.iter().zip(0..).map(async |(client, index)| {
        for id in index * call_count..(index + 1) * call_count {
            call(client, id + 1).await;
        }
    }))
    .await;
    start.elapsed() / (CLIENT_COUNT * call_count) as u32
}

async fn connect_clients(
    server: &McpHttpServer,
    has_session: impl Fn(u64) -> bool,
) -> Vec<McpHttpClient> {
    let connect = async |index| match has_session(index) {
        true => McpHttpClient::open_session(&server.url).await,
        false => McpHttpClient::new(&server.url, None),
    };
    join_all((0..CLIENT_COUNT).map(connect)).await
}

fn create_runtime() -> tokio::runtime::Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn start_llx(environment: &TestEnvironment) -> McpHttpServer {
    environment.llx(&["mcp", "--http", "0"]).env("LLX_MCP_TOKEN", MCP_TOKEN).serve_mcp_http()
}

fn start_act(environment: &TestEnvironment) -> McpHttpServer {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let flags = ["--mcp", "--http", "--no-audit", "--listen", &address];
    let mut child = create_act_command(environment, "run", &flags).spawn();
    wait_until(|| TcpStream::connect(&address).is_ok());
    let stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    McpHttpServer { child, url: format!("http://{address}/mcp"), stderr }
}
