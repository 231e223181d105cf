//! The limits on handles, tools, responses and recordings.

use serde_json::json;

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::{
    begin_stream, build_finish_chunk, build_text_delta, build_usage_chunk, format_events,
};
use crate::support::{TestEnvironment, assert_contains};

/// Its tool `hold` opens stdout `count` times, and never closes it.
const HANDLE_LEAK_WAT: &str = r#"(component
  (import "wasi:io/streams@0.2.0" (instance $streams (export "output-stream" (type (sub resource)))))
  (alias export $streams "output-stream" (type $stream))
  (import "wasi:cli/stdout@0.2.0" (instance $stdout
    (export "output-stream" (type $output (eq $stream)))
    (export "get-stdout" (func (result (own $output))))))
  (core func $open (canon lower (func $stdout "get-stdout")))
  (core module $m
    (import "host" "open" (func $open (result i32)))
    (func (export "hold") (param $count i32)
      (loop
        (drop (call $open))
        (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))))
  (core instance $i (instantiate $m (with "host" (instance (export "open" (func $open))))))
  (func (export "hold") (param "count" u32) (canon lift (core func $i "hold"))))"#;

#[test]
fn limits_call_to_1000_handles() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/handle_leak.wasm", wat::parse_str(HANDLE_LEAK_WAT).unwrap());
    let hold = |count: u32| environment.call("hold", &json!({"count": count})).run();
    hold(1000).assert_exit_code(0);
    assert_contains(hold(1001).assert_call_error(), "the limit of 1000 handles");
}

#[test]
fn limits_plugin_to_128_tools() {
    let environment = TestEnvironment::with_catalog();
    let call_last = |count: usize| {
        let export = |n| format!(r#"(func (export "tool{n}") (canon lift (core func $i "f")))"#);
        let exports = String::from_iter((1..=count).map(export));
        let component = format!(
            r#"(component (core module $m (func (export "f"))) (core instance $i (instantiate $m)) {exports})"#
        );
        environment
            .write("~/.config/toolhost/plugins/many.wasm", wat::parse_str(component).unwrap());
        environment.call(&format!("tool{count}"), &json!({})).run()
    };
    call_last(128).assert_exit_code(0);
    assert_contains(call_last(129).stderr, "it offers 129 tools, and must offer 1 to 128");
}

#[test]
fn limits_response_to_256_mib() {
    let mebibyte = format!(":{}\n", "x".repeat((1 << 20) - 2));
    let ask = |response| {
        create_environment_with_responses([response]).ask_json(&["--idle-timeout", "600"]).run()
    };
    let start = || begin_stream([build_text_delta("Because.")]);
    ask(start()
        .body(mebibyte.repeat(255))
        .body(format_events([build_finish_chunk("stop"), build_usage_chunk()]))
        .preserialize())
    .assert_json_success();
    assert_contains(
        ask(start().repeat(mebibyte, 0)).assert_error_message("API_ERROR"),
        "limit of 256 MiB",
    );
}

/// A recording just below the limit is not tested, as decoding 1 GiB is slow in a debug build.
#[test]
fn limits_recording_to_1_gib() {
    let replay =
        create_environment_with_answer().ask(&["--replay", "/dev/zero"]).run().assert_exit_code(1);
    assert_contains(replay.stderr, "exceeds the size limit of 1 GiB");
}
