//! The human-readable output.

use std::io::Read;
use std::sync::{Arc, Barrier};

use rustix::process::Signal;
use serde_json::json;

use super::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{
    CommandOutput, KEY, TestEnvironment, assert_contains, send_signal, wait_until,
};

fn create_thinking_environment() -> TestEnvironment {
    create_environment_with_responses([respond_with_stream([
        build_thinking_delta("Hmm."),
        build_text_delta("Yes."),
        build_usage_chunk(),
    ])])
}

#[test]
fn prints_answer_to_stdout_and_summary_to_stderr() {
    let usage = json!({"prompt_tokens": 29, "completion_tokens": 2024, "total_tokens": 2053,
        "completion_tokens_details": {"reasoning_tokens": 11}});
    let environment = create_environment_with_responses([respond_with_stream([
        build_thinking_delta("Hmm."),
        build_text_delta("Be"),
        build_text_delta("cause."),
        build_usage_from(usage),
    ])]);
    let run = environment.ask(&["-q", "Why?"]).run().assert_exit_code(0);
    assert_eq!(run.stdout, "Because.\n");
    let (tracing, summary) = run.stderr.split_once('\n').unwrap();
    assert_contains(tracing, "Tracing is off");
    assert_eq!(
        summary,
        "model: acme/served\ntokens: 29 prompt, 2024 completion (11 reasoning), 2053 total\n"
    );
}

#[test]
fn streams_text_before_response_ends() {
    let barrier = Arc::new(Barrier::new(2));
    let server_barrier = barrier.clone();
    let response =
        begin_stream([build_text_delta("Be")]).wait_for(move || _ = server_barrier.wait());
    let environment = create_environment_with_responses([response.body(format_events([
        build_text_delta("cause."),
        build_finish_chunk("stop"),
        build_usage_chunk(),
    ]))]);
    let mut child = environment.ask(&["-q", "Why?"]).spawn();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).unwrap();
    barrier.wait();
    assert_eq!(CommandOutput::from(child).assert_exit_code(0).stdout, "cause.\n");
}

#[test]
fn thinking_defaults_to_terminal_only() {
    let environment = create_thinking_environment();
    let ask = |flags| environment.ask(&["-q", "Why?"]).args(flags);
    assert_contains(ask(&[]).on_terminal().assert_exit_code(0), "\x1b[2mHmm.\x1b[0m\nYes.\n");
    assert_contains(
        ask(&[]).env("NO_COLOR", "1").on_terminal().assert_exit_code(0),
        "\nHmm.\nYes.\n",
    );
    assert!(!ask(&["--no-thinking"]).on_terminal().assert_exit_code(0).contains("Hmm."));
    assert_contains(ask(&["--thinking"]).run().stderr, "\nHmm.\nmodel:");
}

#[test]
fn verbose_truncates_call_line_at_200_characters() {
    let arguments = format!("{{\n\"a\":\"{}{KEY}\"}}", "é".repeat(186));
    let environment = || {
        create_environment_with_responses([
            respond_with_stream([build_call_delta(0, "nope", &arguments), build_usage_chunk()]),
            answer_with("Done."),
        ])
    };
    let line = format!("\ntool: nope {{ \"a\":\"{}[redac…\n", "é".repeat(186));
    assert_contains(environment().ask(&["-q", "Why?", "--verbose"]).run().stderr, &line);
    assert!(!environment().ask(&["-q", "Why?"]).run().assert_exit_code(0).stderr.contains("tool:"));
}

#[test]
fn failure_keeps_partial_text_and_ends_line() {
    let run =
        create_environment_with_responses([begin_stream([build_text_delta("Bec")]).disconnect()])
            .ask(&["-q", "Why?"])
            .run()
            .assert_exit_code(2);
    assert_eq!(run.stdout, "Bec\n");
    assert_contains(&run.stderr, "connection closed");
    assert!(!run.stderr.contains("tokens:"));
}

#[test]
fn escapes_control_sequences_only_on_terminal() {
    let escape_sequences = "a\x1b]0;title\x07\u{9b}2J";
    let environment = create_environment_with_responses([respond_with_stream([
        build_thinking_delta(escape_sequences),
        build_text_delta(escape_sequences),
        build_usage_chunk(),
    ])]);
    let screen =
        environment.ask(&["-q", "Why?"]).env("NO_COLOR", "1").on_terminal().assert_exit_code(0);
    assert_eq!(screen.matches(r"a\u001b]0;title\u0007\u009b2J").count(), 2, "{screen}");
    assert_eq!(
        CommandOutput::parse_report(&environment.ask_json(&[]).on_terminal().assert_exit_code(0))["answer"],
        escape_sequences
    );
    assert_eq!(environment.ask(&["-q", "Why?"]).run().stdout, format!("{escape_sequences}\n"));
}

#[test]
fn broken_pipe_ends_run_silently() {
    let infinite_stream_environment = create_environment_with_responses([
        begin_stream([]).repeat(format_events([build_text_delta("more ")]), 1)
    ]);
    let run =
        infinite_stream_environment.ask(&["-q", "Why?"]).close_stdout().run().assert_exit_code(0);
    assert_eq!(run.stderr.lines().count(), 1, "{run:?}");
    assert_eq!(
        create_environment_with_answer()
            .ask_json(&[])
            .close_stdout()
            .run()
            .assert_exit_code(0)
            .stderr,
        ""
    );
}

#[test]
fn stdout_write_error_is_unexpected_error() {
    let full_device = std::fs::File::create("/dev/full").unwrap();
    assert_contains(
        create_environment_with_answer()
            .ask_json(&[])
            .stdout(full_device)
            .run()
            .assert_error_message("UNEXPECTED_ERROR"),
        "No space left",
    );
}

#[test]
fn signal_sets_exit_code_and_prints_no_json() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let stalled_response =
            create_environment_with_responses([begin_stream([build_text_delta("Bec")]).stall()]);
        // Calls start in order, so the second one's request shows that the first has started.
        let get_arguments = json!({"act": "get", "target": "https://catalog.invalid/models"});
        let turn = call_tools(&[("probe", json!({"act": "loop"})), ("probe", get_arguments)]);
        for (environment, request_count) in [
            (stalled_response, 1),
            (create_environment_with_responses([turn]).with_plugin("probe"), 2),
        ] {
            let child = environment.ask_json(&[]).spawn();
            wait_until(|| environment.server.get_requests().len() >= request_count);
            send_signal(&child, signal);
            let run = CommandOutput::from(child).assert_exit_code(code);
            assert_eq!(run.stdout + &run.stderr, "");
        }
    }
}

#[test]
fn ctrl_c_ends_terminal_line() {
    let environment =
        create_environment_with_responses([begin_stream([build_text_delta("Bec")]).stall()]);
    let mut terminal = environment.ask(&["-q", "Why?"]).on_terminal();
    terminal.answer_prompt("Bec", "\x03");
    assert!(terminal.assert_exit_code(130).ends_with('\n'));
}

#[test]
fn signal_with_blocked_stdout_saves_recording() {
    let environment = create_environment_with_responses([answer_with(&"x".repeat(1 << 20))]);
    let mut child = environment.ask(&["-q", "Why?", "--record", "run.json"]).spawn();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    send_signal(&child, Signal::TERM);
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(environment.path("run.json").exists());
}
