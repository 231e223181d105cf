//! Messages that are invalid, oversized, or beyond what `serde_json::Value` represents.

use serde_json::{Value, json};

use super::{BUILTINS, get_plugin_path, get_text, start_server};
use crate::support::{McpClient, TestEnvironment, assert_contains, component};

fn call_echo(client: &mut McpClient, params: &[u8]) -> Value {
    let start = br#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo","#;
    client.send_line([start, params, br#"},"id":"last"}"#].concat());
    let response = client.receive_message();
    assert_eq!(response["id"], "last", "{response}");
    response
}

fn create_echo_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write(&get_plugin_path("echo"), component::echo("echo", "{}"));
    environment
}

#[test]
fn invalid_json_values_get_error_under_their_id() {
    let environment = create_echo_environment();
    let mut client = start_server(&environment, &[]);
    let nested = format!("{}{}", "[".repeat(130), "]".repeat(130));
    for value in [br#""\ud83d""#, b"1e999".as_slice(), nested.as_bytes(), b"\"\xff\"", b"NaN"] {
        for field in [br#""arguments":{"a":"#.as_slice(), br#""_meta":{"a":"#] {
            let response = call_echo(&mut client, &[field, value, b"}"].concat());
            let is_error = response["result"]["isError"] == true || response["error"].is_object();
            assert!(is_error, "{response}");
        }
    }
    assert_eq!(get_text(&call_echo(&mut client, br#""arguments":null"#)["result"]), "{}");
}

#[test]
fn large_integer_keeps_its_digits() {
    let environment = create_echo_environment();
    let mut client = start_server(&environment, &[]);
    let response = call_echo(&mut client, br#""arguments":{"n":10000000000000000000000001}"#);
    assert_eq!(get_text(&response["result"]), r#"{"n":10000000000000000000000001}"#);
}

#[test]
fn oversized_message_gets_error_under_its_id() {
    let environment = TestEnvironment::with_catalog();
    let mut client = start_server(&environment, &[]);
    // `length` includes the line ending.
    let mut send_padded = |start: &str, end: &str, length: usize| {
        client.send_line([start, &" ".repeat(length - start.len() - end.len() - 1), end].concat());
        client.receive_message()
    };
    let ping = r#"{"jsonrpc": "2.0", "id": 101, "method": "ping","#;
    assert_eq!(send_padded(ping, r#""params": {}}"#, 16 << 20)["result"], json!({}));
    for (start, end) in [
        (ping, r#""params": {}}"#),
        (r#"{"jsonrpc": "2.0", "method": "ping", "params": {"id": 7, "a": ""#, r#""}, "id": 101}"#),
    ] {
        let response = send_padded(start, end, (16 << 20) + 1);
        assert_eq!((&response["id"], &response["error"]["code"]), (&json!(101), &json!(-32600)));
        assert_contains(&response["error"]["message"], "16 MiB");
    }
    assert_eq!(client.list_tool_names(), BUILTINS);
    assert_eq!(
        client.close().assert_exit_code(0).stderr,
        "Dropped a message over the limit of 16 MiB.\n".repeat(2)
    );
}
