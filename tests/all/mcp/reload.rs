//! Live reloading of plugins and grants.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::json;

use super::{BUILTINS, create_probe_environment, get_plugin_path, get_text, start_server};
use crate::support::{
    McpClient, Server, TestEnvironment, assert_contains, catalog, component, read_fixture,
};

#[track_caller]
fn wait_for_tool_change(client: &mut McpClient) {
    assert_eq!(client.receive_message()["method"], "notifications/tools/list_changed");
}

#[test]
fn reloads_added_replaced_and_removed_files() {
    let environment = TestEnvironment::with_catalog();
    let mut client = start_server(&environment, &[]);
    for tool in ["first", "second"] {
        environment.write(&get_plugin_path("a"), component::echo(tool, "{}"));
        wait_for_tool_change(&mut client);
        assert_eq!(client.list_tool_names()[BUILTINS.len()..], [tool]);
        assert_eq!(get_text(&client.call(tool, json!({"n": 1}))), r#"{"n":1}"#);
    }
    fs::remove_file(environment.path(&get_plugin_path("a"))).unwrap();
    wait_for_tool_change(&mut client);
    assert_eq!(client.list_tool_names(), BUILTINS);
}

#[test]
fn invalid_file_keeps_previous_tools_and_state() {
    let environment = TestEnvironment::with_catalog();
    environment.write(&get_plugin_path("swap"), read_fixture("swap"));
    let mut client = start_server(&environment, &[]);
    let mut stderr = BufReader::new(client.child.stderr.take().unwrap()).lines();
    assert_contains(get_text(&client.call("count", json!({}))), "at 1");

    for name in ["calculator", "swap"] {
        environment.write(&get_plugin_path(name), &read_fixture("swap")[..1000]);
        stderr
            .find(|line| line.as_ref().unwrap().contains(&format!("{name}.wasm")))
            .unwrap()
            .unwrap();
    }
    environment.write(&get_plugin_path("duplicate"), component::echo("count", "{}"));
    stderr
        .find(|line| line.as_ref().unwrap().contains("both offer the tool count"))
        .unwrap()
        .unwrap();
    environment.write(&get_plugin_path("duplicate"), component::echo("other", "{}"));
    wait_for_tool_change(&mut client);
    assert_contains(get_text(&client.call("count", json!({}))), "at 2");
    assert_eq!(client.call("calculator", json!({"expression": "1"}))["isError"], false);
}

#[test]
fn running_call_finishes_on_previous_code() {
    let (arrived, release) =
        (std::sync::mpsc::channel(), std::sync::Arc::new(std::sync::Barrier::new(2)));
    let barrier = release.clone();
    let environment = TestEnvironment::new(Server::raw(move |request| {
        arrived.0.send(()).unwrap();
        barrier.wait();
        catalog::serve(request)
    }));
    environment.write(&get_plugin_path("a"), read_fixture("swap"));
    let mut client = start_server(&environment, &[]);
    client.send_request(
        "tools/call",
        json!({"name": "get_model", "arguments": {"slug": "acme/small"}}),
    );
    arrived.1.recv().unwrap();
    environment.write(&get_plugin_path("a"), component::echo("get_model", "{}"));
    wait_for_tool_change(&mut client);
    assert_eq!(get_text(&client.call("get_model", json!({}))), "{}");
    release.wait();
    assert_contains(get_text(&client.receive_message()["result"]), "swapped");
}

#[test]
fn reloads_grants() {
    let environment = create_probe_environment();
    let mut client = environment.llx(&["mcp"]).env("COLOUR", "red").connect_mcp();
    for (command, is_visible) in [("grant", true), ("revoke", false)] {
        environment.llx(&["plugin", command, "probe", "--env", "COLOUR"]).run().assert_exit_code(0);
        wait_for_tool_change(&mut client);
        assert_eq!(
            get_text(&client.call("probe", json!({"act": "read_environment"}))).contains("red"),
            is_visible
        );
        // Neither a duplicate tool nor an invalid file delays the revocation.
        environment
            .write(&get_plugin_path("a copy"), read_fixture("probe"))
            .write(&get_plugin_path("probe"), "");
    }
}
