//! Each limit, at its value and just above it.

use serde_json::json;

use super::create_probe_environment;
use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Response, Server, TestEnvironment, assert_contains, component, read_fixture};

const MODELS_URL: &str = "https://catalog.invalid/models";

#[test]
fn call_limits_are_exact() {
    let environment = create_probe_environment();
    for (act, target, at_limit, above_limit, expected) in [
        ("return", "", 256 << 10, (256 << 10) + 1, "262145 bytes of text; the limit is 256 KiB"),
        ("return_image", "image/png", 16 << 20, (16 << 20) + 1, "the limit is 16 MiB"),
        ("allocate", "", 250 << 20, 256 << 20, "the limit is 256 MiB"),
        ("print", "x", 1 << 20, (1 << 20) + 1, "the limit of 1 MiB"),
        ("progress", &"x".repeat(1023), 1024, 1025, "the limit of 1 MiB"),
        ("get_many", MODELS_URL, 256, 257, "at most 256 HTTP requests"),
    ] {
        environment.call_probe(act, at_limit, target).run().assert_exit_code(0);
        assert_contains(
            environment.call_probe(act, above_limit, target).run().assert_call_error(),
            expected,
        );
    }
}

#[test]
fn unsupported_image_fails_call() {
    for (size, media_type, expected) in [
        (1, "image/bmp", "not one of image/png"),
        (67, "image/jpeg", "its data is image/png"),
        (66, "image/png", "truncated"),
    ] {
        let run = create_probe_environment().call_probe("return_image", size, media_type).run();
        assert_contains(run.assert_call_error(), expected);
    }
}

#[test]
fn sleeping_call_times_out() {
    let environment = create_probe_environment();
    let sleep =
        |millis| environment.call_probe("sleep", millis, "").args(&["--tool-timeout", "2"]).run();
    sleep(100).assert_exit_code(0);
    assert_contains(sleep(600_000).assert_call_error(), "time limit of 2 s");
}

#[test]
fn guest_response_size_is_limited() {
    let fetch = |size| {
        let server =
            Server::new(move |_| Response::new(200, "application/json").body(vec![b' '; size]));
        TestEnvironment::new(server).with_plugin("probe").call_probe("get", 0, MODELS_URL).run()
    };
    assert_contains(fetch(32 << 20).assert_exit_code(0).stdout, "200 33554432");
    assert_contains(fetch((32 << 20) + 1).assert_call_error(), "32 MiB");
}

#[test]
fn queued_call_time_is_not_counted() {
    let sleeps = vec![("probe", json!({"act": "sleep", "amount": 3000})); 17];
    let environment =
        create_environment_with_responses([call_tools(&sleeps), answer_with("Done.")])
            .with_plugin("probe");
    let report = environment.ask_json(&["--tool-timeout", "5.9"]).run().assert_json_success();
    let parse_span = |call: &serde_json::Value| {
        let (start, end) = call["output"].as_str().unwrap().split_once(' ').unwrap();
        start.parse::<u64>().unwrap()..end.parse().unwrap()
    };
    let spans: Vec<_> = report["toolCalls"].as_array().unwrap().iter().map(parse_span).collect();
    let count_running_calls = |time| spans.iter().filter(|span| span.contains(&time)).count();
    assert_eq!(spans.iter().map(|span| count_running_calls(span.start)).max(), Some(16));
}

#[test]
fn plugin_file_size_is_limited() {
    let environment = TestEnvironment::with_catalog();
    let list = |size| {
        std::fs::File::create(environment.write("plugins/big.wasm", "").path("plugins/big.wasm"))
            .unwrap()
            .set_len(size)
            .unwrap();
        environment.llx(&["plugin", "list"]).run().stdout
    };
    assert_contains(list(256 << 20), "not WebAssembly");
    assert_contains(list((256 << 20) + 1), "larger than the limit of 256 MiB");
}

#[test]
fn tool_definition_size_is_limited() {
    let environment = TestEnvironment::with_catalog();
    let call = |size: usize| {
        let empty = json!({"type": "object", "properties": {}, "description": ""}).to_string();
        let schema = empty.replace("\"\"", &format!("\"{}\"", "x".repeat(size - empty.len())));
        environment
            .write("plugins/large.wasm", component::echo("large", &schema))
            .call("large", &json!({}))
            .run()
    };
    call(64 << 10).assert_exit_code(0);
    assert_contains(call((64 << 10) + 1).stderr, "the limit of 64 KiB");
}

#[test]
fn looping_describe_times_out() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/looping.wasm", component::build("looping", "{}", "(loop (br 0))"));
    let list =
        environment.llx(&["plugin", "list", "--tool-timeout", "0.2"]).run().assert_exit_code(0);
    assert_contains(list.stdout, "did not describe itself within 0.2 s");
}

#[test]
fn tools_work_under_address_space_limit() {
    let environment = TestEnvironment::with_catalog();
    environment.write("probe.wasm", read_fixture("probe"));
    let script = r#"ulimit -v 4000000; llx plugin call probe '{"act":"allocate","amount":200000000}' --plugins ."#;
    assert_eq!(environment.shell(script).run().assert_exit_code(0).stdout, "200000000\n");
}
