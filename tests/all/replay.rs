//! `--record` and `--replay`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{
    CommandOutput, KEY, Response, Server, TestEnvironment, assert_contains, component,
    read_fixture, send_signal, wait_until,
};
use crate::trace::{get_attribute, list_spans, start_langfuse};

fn record_run(environment: &TestEnvironment, flags: &[&str]) -> (CommandOutput, String) {
    let run = environment.ask_json(&["--record", "run.json"]).args(flags).run();
    (run, fs::read_to_string(environment.path("run.json")).unwrap())
}

/// Replays with no settings, and checks that neither server received a request.
fn replay_run(
    recording_environment: &TestEnvironment,
    recording: &str,
    plugins: &[(&str, Vec<u8>)],
) -> CommandOutput {
    let (environment, request_count) =
        (create_environment_with_answer(), recording_environment.server.get_requests().len());
    environment.write("run.json", recording).write(".env", "OPENROUTER_MODEL='broken");
    plugins
        .iter()
        .for_each(|(name, wasm)| _ = environment.write(&format!("plugins/{name}.wasm"), wasm));
    let ask =
        environment.ask(&["--json", "--replay", "run.json"]).with_langfuse(&environment.server);
    let run = ask.without_env("OPENROUTER_API_KEY").without_env("OPENROUTER_MODEL").run();
    assert_eq!(
        (
            environment.server.get_requests().len(),
            recording_environment.server.get_requests().len()
        ),
        (0, request_count)
    );
    assert_eq!(fs::read_to_string(environment.path("run.json")).unwrap(), recording);
    run
}

fn create_comparison_environment() -> TestEnvironment {
    let lookups = call_tools(&[
        ("get_model", json!({"slug": "acme/small"})),
        ("get_model", json!({"slug": "acme/nope"})),
        ("search_models", json!({"limit": 2})),
    ]);
    create_environment_with_responses([
        lookups,
        respond_with_error(503, "Busy"),
        call_tools(&[("calculator", json!({"expression": "2 * 0.07"}))]),
        answer_with("$0.14."),
    ])
}

#[test]
fn replay_needs_no_key_model_or_server() {
    let environment = create_comparison_environment();
    let (run, recording) = record_run(&environment, &[]);
    assert_eq!(
        replay_run(&environment, &recording, &[]).assert_json_success(),
        run.assert_json_success()
    );
    assert_eq!(
        fs::metadata(environment.path("run.json")).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn concurrent_requests_match_in_any_order() {
    let environment = create_comparison_environment();
    let mut recording: Value = serde_json::from_str(&record_run(&environment, &[]).1).unwrap();
    recording["exchanges"].as_array_mut().unwrap()[1..4].reverse();
    replay_run(&environment, &recording.to_string(), &[]).assert_json_success();
}

#[test]
fn changed_tool_result_fails_with_diff() {
    let environment = create_comparison_environment();
    let changed = [("calculator", component::echo("calculator", "{}"))];
    let report = replay_run(&environment, &record_run(&environment, &[]).1, &changed)
        .assert_json_failure("UNEXPECTED_ERROR");
    let message = report["error"]["message"].as_str().unwrap();
    assert_contains(message, "The result of calculator in turn 2 differs");
    assert_contains(message, "\n-  \"result\": 0.14\n+  \"expression\": \"2 * 0.07\"\n");
    assert_eq!(report.get("answer"), None);
}

#[test]
fn unrecorded_request_is_not_sent() {
    let environment = create_comparison_environment();
    let recording =
        record_run(&environment, &[]).1.replace("/model/acme/small", "/model/acme/other");
    assert_contains(
        replay_run(&environment, &recording, &[]).assert_error_message("UNEXPECTED_ERROR"),
        "the recording has no response to GET",
    );
}

#[test]
fn guests_get_recorded_clock_and_rng() {
    let sample = ("probe", json!({"act": "sample_clock_and_rng"}));
    let turn =
        call_tools(&[sample.clone(), sample, ("probe", json!({"act": "sleep", "amount": 50}))]);
    let environment =
        create_environment_with_responses([turn, answer_with("Done.")]).with_plugin("probe");
    let (run, recording) = record_run(&environment, &[]);
    let recorded = run.assert_json_success();
    let list_words = |index: usize| {
        Vec::from_iter(recorded["toolCalls"][index]["output"].as_str().unwrap().rsplit(' '))
    };
    assert!(list_words(0)[0] != list_words(1)[0] && list_words(0)[1] != list_words(1)[1]);
    assert!(
        list_words(2)[0].parse::<u64>().unwrap() >= list_words(2)[1].parse::<u64>().unwrap() + 50
    );
    assert_eq!(
        replay_run(&environment, &recording, &[("probe", read_fixture("probe"))])
            .assert_json_success(),
        recorded
    );
}

#[test]
fn failed_run_replays_its_failure() {
    for (response, code) in [
        (respond_with_error(402, "Broke"), "API_ERROR"),
        (begin_stream([build_text_delta("Bec")]).disconnect(), "API_ERROR"),
        (begin_stream([]).stall(), "TIMEOUT"),
    ] {
        let environment = create_environment_with_responses([response]);
        let seconds = if code == "TIMEOUT" { "1" } else { "60" };
        let (run, recording) = record_run(&environment, &["--idle-timeout", seconds]);
        assert_eq!(
            replay_run(&environment, &recording, &[]).assert_json_failure(code).get("answer"),
            run.assert_json_failure(code).get("answer")
        );
    }
}

#[test]
fn records_interrupted_run() {
    let environment = create_environment_with_responses([begin_stream([]).stall()]);
    let child = environment.ask_json(&["--record", "run.json"]).spawn();
    wait_until(|| !environment.server.get_chat_requests().is_empty());
    send_signal(&child, rustix::process::Signal::INT);
    CommandOutput::from(child).assert_exit_code(130);
    assert_contains(fs::read_to_string(environment.path("run.json")).unwrap(), "/chat/completions");
}

#[test]
fn redacts_key_echoed_across_chunks() {
    let get = (
        "probe",
        json!({"act": "get", "target": format!("https://catalog.invalid/models?q={KEY}")}),
    );
    let chat = serve_in_order(vec![
        call_tools(&[get]),
        respond_with_stream([
            build_text_delta(&KEY[..9]),
            build_text_delta(&KEY[9..]),
            build_usage_chunk(),
        ]),
    ]);
    let echo = Response::new(200, "text/plain")
        .header("x-echo", KEY)
        .body(&KEY[..9])
        .pause(20)
        .body(&KEY[9..]);
    let environment = TestEnvironment::new(Server::raw(move |request| {
        if request.method == "GET" { echo.clone() } else { chat(request) }
    }));
    let environment = environment.with_plugin("probe");
    let (_, recording) = record_run(&environment, &["-q", &format!("Is {KEY} mine?")]);
    assert!(!recording.contains(&KEY[9..]));
    replay_run(&environment, &recording, &[("probe", read_fixture("probe"))]).assert_json_success();
}

#[test]
fn rejects_invalid_file_before_any_request() {
    let environment = create_environment_with_answer();
    environment
        .write("newer.json", r#"{"version": 99}"#)
        .write("half.json", r#"{"version": 1, "prom"#);
    for (flags, cause) in [
        (["--replay", "missing.json"], "Cannot read missing.json"),
        (["--replay", "newer.json"], "format version 99"),
        (["--replay", "half.json"], "Invalid JSON in half.json"),
        (["--record", "."], "not a regular file"),
        (["--record", "half.json/run.json"], "Cannot write half.json/run.json"),
    ] {
        assert_contains(
            environment.ask_json(&flags).run().assert_error_message("CONFIG_ERROR"),
            cause,
        );
    }
    assert!(environment.server.get_requests().is_empty());
}

#[test]
fn readme_example_calls_three_builtins() {
    let (environment, example) =
        (create_environment_with_answer(), include_str!("../../examples/price-comparison.json"));
    let report = replay_run(&environment, example, &[]).assert_json_success();
    let tool_names =
        Vec::from_iter(report["toolCalls"].as_array().unwrap().iter().map(|call| &call["name"]));
    assert_eq!(tool_names, ["search_models", "get_model", "get_model", "calculator", "calculator"]);
    let other = environment.write("run.json", example).ask_json(&["--replay", "run.json"]).run();
    assert_contains(other.assert_error_message("USAGE_ERROR"), "another question");
}

#[test]
fn long_run_has_linear_recording_and_trace() {
    const TURN_COUNT: usize = 40;
    const TURN_BYTES: usize = 20_000;
    let build_turn = |number: usize| {
        let arguments = json!({"expression": number.to_string()}).to_string();
        let text = build_text_delta(&"word ".repeat(TURN_BYTES / 5));
        respond_with_stream([
            text,
            build_call_delta(0, "calculator", &arguments),
            build_usage_chunk(),
        ])
    };
    let responses = (0..TURN_COUNT).map(build_turn).chain([answer_with("Done.")]);
    let (environment, langfuse) = (create_environment_with_responses(responses), start_langfuse());
    let script = "ulimit -d 500000; exec llx exec Count --record run.json";
    environment.shell(script).with_langfuse(&langfuse).run().assert_exit_code(0);

    // The requests total 16 MB. A log has 4 MiB of repeats, and each turn as input and as output.
    let max_bytes = (4 << 20) + 3 * TURN_COUNT * TURN_BYTES + (2 << 20);
    let recording = fs::read_to_string(environment.path("run.json")).unwrap();
    let trace_bytes: usize = langfuse.get_requests().iter().map(|it| it.body.len()).sum();
    assert!(recording.len().max(trace_bytes) < max_bytes, "{} {trace_bytes}", recording.len());

    let last_request = environment.server.get_requests().pop().unwrap().json();
    let new_messages = json!(last_request["messages"].as_array().unwrap()[2 * TURN_COUNT..]);
    let recording = recording.parse::<Value>().unwrap();
    let exchange = recording["exchanges"].as_array().unwrap().last().unwrap();
    assert_eq!(exchange["omitted"]["messages"], 2 * TURN_COUNT);
    assert_eq!(exchange["request"]["json"]["messages"], new_messages);
    let generation = list_spans(&langfuse).pop().unwrap();
    let omitted_count = get_attribute(&generation, "observation.metadata.omitted_messages");
    assert_eq!(omitted_count, (2 * TURN_COUNT).to_string());
    assert_eq!(get_attribute(&generation, "observation.input"), new_messages.to_string());

    let replay = environment.llx(&["exec", "--replay", "run.json"]).run();
    assert_eq!(replay.assert_exit_code(0).stdout, "Done.\n");
}
