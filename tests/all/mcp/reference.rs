//! A model's calls to the protocol's reference servers.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::chat::{answer_with, call_tools};
use crate::support::{McpHttpServer, Server, TestEnvironment, assert_contains};

/// Returns the messages that hold the results of `calls`, with the three servers configured.
fn run_calls(calls: &[(&str, Value)]) -> String {
    let environment = TestEnvironment::new(Server::chat([call_tools(calls), answer_with("Done.")]));
    let server = start_everything_over_http(&environment);
    let script = format!(
        "set -e
        llx mcp add everything -- mcp-server-everything stdio
        llx mcp add remote --url {}
        llx mcp add time -- mcp-server-time --local-timezone UTC
        llx exec Go",
        server.url
    );
    environment.shell(&script).run().assert_exit_code(0);
    let request = environment.server.get_chat_requests().pop().unwrap();
    let messages = request["messages"].as_array().unwrap().iter();
    messages.skip_while(|message| message["role"] != "tool").map(Value::to_string).collect()
}

fn start_everything_over_http(environment: &TestEnvironment) -> McpHttpServer {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = format!("PORT={port} exec mcp-server-everything streamableHttp >/dev/null");
    let mut child = environment.shell(&script).spawn();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    stderr.find(|line| line.as_ref().unwrap().contains("listening")).unwrap().unwrap();
    McpHttpServer { child, url: format!("http://127.0.0.1:{port}/mcp"), stderr }
}

fn build_time_arguments() -> Value {
    json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"})
}

#[test]
#[ignore = "needs the reference servers everything and time"]
fn model_calls_reference_servers() {
    let results = run_calls(&[
        ("everything__get-sum", json!({"a": 40, "b": 2})),
        ("remote__echo", json!({"message": "over HTTP"})),
        ("time__convert_time", build_time_arguments()),
        ("everything__get-tiny-image", json!({})),
    ]);
    for expected in ["is 42", "Echo: over HTTP", "T21:00:00+09:00", "data:image/png;base64,"] {
        assert_contains(&results, expected);
    }
}

#[test]
#[ignore = "needs the reference servers everything and time"]
fn script_calls_reference_servers() {
    let code = format!(
        "const [sum, time] = await Promise.all([
            tools['everything__get-sum']({{a: 40, b: 2}}),
            tools.time__convert_time({}),
        ]);
        await tools.remote__echo({{message: `${{sum}} ${{time.time_difference}}`}})",
        build_time_arguments()
    );
    let results = run_calls(&[("run_script", json!({"code": code}))]);
    assert_contains(results, "Echo: The sum of 40 and 2 is 42. +9.0h");
}
