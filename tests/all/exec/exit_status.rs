//! Each status and exit code.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{CommandOutput, Response, assert_contains, send_signal, wait_until};

fn create_calculator_response() -> Response {
    call_tools(&[("calculator", json!({"expression": "1"}))])
}

#[test]
fn result_line_sets_status_and_is_removed() {
    for (line, status, code) in [
        ("\nRESULT: achieved", "achieved", 0),
        ("\n\n**RESULT: not achieved**", "not_achieved", 1),
        ("", "unstated", 0),
    ] {
        let environment =
            create_environment_with_responses([answer_with(&format!("So it is.{line}"))]);
        let completed = environment.exec(&["--json"]).run().assert_completed(status, code);
        assert_eq!(json!([completed["answer"], completed["error"]]), json!(["So it is.", null]));
        assert_eq!(
            environment.exec(&["-o", "out.txt"]).run().assert_exit_code(code).stdout,
            "So it is.\n"
        );
        assert_eq!(fs::read_to_string(environment.path("out.txt")).unwrap(), "So it is.\n");
    }
}

#[test]
fn prints_answer_to_stdout_and_progress_to_stderr() {
    let first = respond_with_stream([
        build_text_delta("Let me see."),
        build_call_delta(0, "nope", "{}"),
        build_usage_chunk(),
    ]);
    let run = create_environment_with_responses([first, answer_with("Done.")])
        .exec(&[])
        .run()
        .assert_exit_code(0);
    assert_eq!(run.stdout, "Done.\n");
    assert_contains(&run.stderr, "Let me see.\n→ nope {}\n✗ nope: There is no tool");
    assert_contains(&run.stderr, "unstated: 2 turns, 20 tokens in, 10 out, $0.5000; session ");
}

#[test]
fn last_turn_forbids_tools_and_keeps_answer() {
    let environment = create_environment_with_responses([
        create_calculator_response(),
        answer_with("Done.\nRESULT: achieved"),
    ]);
    environment.exec(&["--json", "--max-turns", "2"]).run().assert_completed("achieved", 0);
    assert_eq!(environment.server.get_chat_requests()[1]["tool_choice"], "none");
}

#[test]
fn turn_cost_and_time_limits_report_exhausted() {
    let infinite_loop_call = call_tools(&[("probe", json!({"act": "loop"}))]);
    for (response, flags) in [
        (create_calculator_response(), ["--max-turns", "2"]),
        (create_calculator_response(), ["--budget", "0.3"]),
        (begin_stream([]).stall(), ["--timeout", "1"]),
        (infinite_loop_call, ["--timeout", "1"]),
    ] {
        let completed = create_environment_with_responses([response])
            .with_plugin("probe")
            .exec(&["--json"])
            .args(&flags)
            .run()
            .assert_completed("exhausted", 2);
        assert_contains(&completed["error"], flags[0]);
        assert_eq!(completed["answer"], "");
    }
}

#[test]
fn model_error_exits_3() {
    let environment = create_environment_with_responses([respond_with_error(402, "Broke")]);
    assert_contains(
        &environment.exec(&["--json"]).run().assert_completed("error", 3)["error"],
        "API error 402: Broke",
    );
    let plain = environment.exec(&[]).run().assert_exit_code(3);
    assert_eq!(plain.stdout, "");
    assert_contains(plain.stderr, "API error 402");
}

#[test]
fn signal_exits_130_with_completed_event() {
    for signal in [Signal::INT, Signal::TERM] {
        let environment = create_environment_with_responses([begin_stream([]).stall()]);
        let mut child = environment.exec(&["--json"]).spawn();
        drop(child.stdin.take());
        wait_until(|| !environment.server.get_chat_requests().is_empty());
        send_signal(&child, signal);
        CommandOutput::from(child).assert_completed("interrupted", 130);
        assert_contains(environment.llx(&["sessions"]).run().stdout, "interrupted");
    }
}

#[test]
fn closed_stdout_ends_json_run_early_and_text_run_at_end() {
    let script = || {
        create_environment_with_responses([
            create_calculator_response(),
            create_calculator_response(),
            answer_with("No.\nRESULT: not achieved"),
        ])
    };
    let environment = script();
    assert_eq!(environment.exec(&["--json"]).close_stdout().run().assert_exit_code(0).stderr, "");
    assert_eq!(environment.server.get_chat_requests().len(), 0);
    let environment = script();
    environment.exec(&[]).close_stdout().run().assert_exit_code(0);
    assert_eq!(environment.server.get_chat_requests().len(), 3);
}

#[test]
fn setup_errors_exit_3_in_contract_order_without_events() {
    let environment = create_environment_with_answer();
    let run = |arguments: &[&str], key, model| {
        let command = environment.llx(&["exec", "--json"]).args(arguments);
        let run = command
            .env("OPENROUTER_API_KEY", key)
            .env("OPENROUTER_MODEL", model)
            .run()
            .assert_exit_code(3);
        assert_eq!(run.stdout, "");
        run.stderr
    };
    assert_contains(run(&["--max-turns", "0"], "", ""), "--max-turns");
    assert_contains(run(&["-C", "missing", "--schema", "{"], "", ""), "directory missing");
    assert_contains(run(&["--schema", "{"], "", ""), "--schema is not JSON");
    assert_contains(run(&["-o", "missing/out"], "", ""), "Cannot write missing/out");
    assert_contains(run(&[], "", ""), "No OpenRouter key");
    assert_contains(run(&[], "key", ""), "No model chosen");
    assert_contains(run(&[" "], "key", "a/b"), "No task");
    assert!(environment.server.get_requests().is_empty() && !environment.path("~/.local").exists());
}

#[test]
fn unwritable_output_file_exits_3_and_keeps_answer() {
    let completed = create_environment_with_answer()
        .exec(&["--json", "-o", "/dev/full"])
        .run()
        .assert_completed("error", 3);
    assert_eq!(completed["answer"], "Because.");
}

#[test]
fn print_flag_runs_exec_and_json_requires_task() {
    let environment = create_environment_with_answer();
    for arguments in [
        &["-p", "decide", "it", "--json"][..],
        &["--json", "-p", "decide it"],
        &["--json", "exec", "decide it"],
        &["e", "decide it", "--json"],
    ] {
        assert_eq!(environment.llx(arguments).run().parse_events()[0]["goal"], "decide it");
    }
    for (arguments, reason) in [
        (&["--json"][..], "llx exec"),
        (&["exce"], "no command \"exce\""),
        (&[], "needs a terminal"),
    ] {
        assert_contains(environment.llx(arguments).run().assert_exit_code(3).stderr, reason);
    }
}
