//! Any error of a plugin fails only its own call.

use serde_json::json;

use super::create_probe_environment;
use crate::ask::create_environment_with_responses;
use crate::support::assert_contains;
use crate::support::chat::{answer_with, call_tools};

#[test]
fn each_guest_error_fails_only_its_call() {
    let cases = [
        (json!({"act": "fail", "target": "No such city"}), r#"{"error":"No such city"}"#),
        (json!({"act": "panic", "target": "invalid state"}), ": invalid state"),
        (json!({"act": "loop"}), "time limit of 5 s"),
        (json!({"act": "sleep", "amount": 600_000}), "time limit of 5 s"),
        (json!({"act": "allocate", "amount": 1 << 30}), "out of memory; the limit is 256 MiB"),
        (json!({"act": "recurse"}), "overflowed its stack"),
        (json!({"act": "exit", "amount": 0}), "called exit"),
        (
            json!({"act": "print", "target": "flood ", "amount": 200_000}),
            "printed more than the limit of 1 MiB",
        ),
        (json!({"act": "return", "amount": 20_000_000}), "256 KiB"),
    ];
    let valid_call = ("calculator", json!({"expression": "6 * 7"}));
    let first_turn_calls: Vec<_> =
        cases.iter().map(|(act, _)| ("probe", act.clone())).chain([valid_call]).collect();
    let second_turn = call_tools(&[("probe", json!({"act": "echo", "target": "alive"}))]);
    let environment = create_environment_with_responses([
        call_tools(&first_turn_calls),
        second_turn,
        answer_with("Done."),
    ])
    .with_plugin("probe");

    let report = environment.ask_json(&["--tool-timeout", "5"]).run().assert_json_success();
    let calls = report["toolCalls"].as_array().unwrap();
    for ((act, cause), entry) in cases.iter().zip(calls) {
        assert_eq!(entry["failed"], true, "{act}");
        assert_contains(entry["output"].as_str().unwrap(), cause);
    }
    assert_eq!(calls[cases.len()]["output"], r#"{"formula":"6 * 7 = 42","result":42}"#);
    assert_eq!(calls[cases.len() + 1]["output"], "alive");
    assert_eq!(report["answer"], "Done.");
}

/// Wasmtime reports this limit as `Trap::HostcallFuelExhausted`.
#[test]
fn oversized_transfer_names_transfer_limit() {
    let error =
        create_probe_environment().call_probe("return", 20_000_000, "").run().assert_call_error();
    assert_contains(error, "exceeded the guest-to-host transfer limit of 17664 KiB");
}

#[test]
fn fail_on_crash_ignores_reported_errors() {
    let error = call_tools(&[("probe", json!({"act": "fail", "target": "no"}))]);
    let crash = call_tools(&[
        ("probe", json!({"act": "loop"})),
        ("probe", json!({"act": "panic", "target": "bug"})),
    ]);
    let environment = create_environment_with_responses([error, crash]).with_plugin("probe");
    let report =
        environment.ask_json(&["--fail-on-crash"]).run().assert_json_failure("UNEXPECTED_ERROR");
    assert_contains(&report["error"]["message"], ": bug");
    assert_eq!(
        report["toolCalls"][1]["output"],
        "[TOOL_CALL_NOT_COMPLETED] Tool call did not complete"
    );
    assert_eq!(report["toolCalls"][1]["failed"], true);
    assert_contains(&report["toolCalls"][2]["output"], ": bug");
}

#[test]
fn plugin_call_exit_codes_without_key_or_model() {
    let environment = create_probe_environment();
    let llx = |arguments: &[&str]| {
        let command = environment
            .llx(&["plugin", "call"])
            .args(arguments)
            .stdin(r#"{"act":"echo","target":"piped"}"#);
        command.without_env("OPENROUTER_API_KEY").without_env("OPENROUTER_MODEL").run()
    };
    assert_eq!(llx(&["probe", "-"]).assert_exit_code(0).stdout, "piped\n");
    assert_eq!(llx(&["search_models"]).json()["total"], 6);
    assert_contains(llx(&["nope"]).assert_call_error(), "no tool named \"nope\"");
    assert_contains(llx(&["probe", "{"]).assert_call_error(), "not valid JSON");
    assert_contains(llx(&[]).assert_exit_code(3).stderr, "<TOOL>");
    assert_contains(llx(&["probe", "--plugins", "missing"]).assert_exit_code(3).stderr, "missing");
}

#[test]
fn guest_output_is_shown_only_on_verbose_stderr() {
    let environment = create_probe_environment();
    let quiet = environment.call_probe("print", 2, "hi\x1b[2J\n").run().assert_exit_code(0);
    assert_eq!((quiet.stdout.as_str(), quiet.stderr.as_str()), ("printed\n", ""));
    let verbose = environment.call_probe("print", 2, "hi\x1b[2J\n").args(&["--verbose"]).run();
    assert_eq!(
        (verbose.stdout, verbose.stderr),
        (quiet.stdout, "[probe] hi\\u001b[2J\n".repeat(2))
    );
}

#[test]
fn progress_is_shown_only_on_terminal() {
    let environment = create_probe_environment();
    assert_contains(
        environment.call_probe("progress", 1, "Halfway").on_terminal().assert_exit_code(0),
        "[probe] Halfway\n",
    );
    assert_eq!(
        environment.call_probe("progress", 1, "Halfway").run().assert_exit_code(0).stderr,
        ""
    );
}
