//! Recovery from invalid model output, server responses and session files.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{CommandOutput, assert_contains, send_signal, wait_until};

const MARKUP: [&str; 3] = ["\n<tool", r#"_call>{"name": "calculator"}"#, "</tool_call>"];

#[test]
fn tool_call_written_as_text_is_corrected() {
    let markup = || {
        let deltas = MARKUP.map(build_text_delta).into_iter();
        respond_with_stream(deltas.chain([build_usage_chunk()]))
    };
    let environment = create_environment_with_responses([markup(), answer_with("<b>Two.</b>")]);
    assert_eq!(environment.ask(&["-q", "Why?"]).run().assert_exit_code(0).stdout, "<b>Two.</b>\n");
    assert_contains(&environment.server.get_chat_requests()[1], "written as text");

    let environment = create_environment_with_responses([markup()]);
    let completed = environment.exec(&["--json"]).run().assert_completed("error", 3);
    assert_contains(&completed["error"], "writing tool calls as text");
    assert_eq!(environment.server.get_chat_requests().len(), 3);
}

#[test]
fn repeated_failure_adds_reminder_then_ends_run() {
    let environment = create_environment_with_responses([call_tools(&[("missing", json!({}))])]);
    let completed = environment.exec(&["--json"]).run().assert_completed("exhausted", 2);
    assert_contains(&completed["error"], "missing failed 9 times");
    let requests = environment.server.get_chat_requests();
    let is_reminded = requests.iter().map(|request| request.to_string().contains("Do not repeat"));
    assert_eq!(Vec::from_iter(is_reminded), [[false; 3], [true; 3], [true; 3]].concat());
}

#[test]
fn only_new_results_reset_failure_count() {
    for (step, exit_code) in [(1, 0), (0, 2)] {
        let turns = (0..12).flat_map(|index| {
            let arguments = json!({"expression": (index * step).to_string()});
            [call_tools(&[("missing", json!({}))]), call_tools(&[("calculator", arguments)])]
        });
        let environment = create_environment_with_responses(turns.chain([answer_with("Done.")]));
        environment.exec(&[]).run().assert_exit_code(exit_code);
    }
}

#[test]
fn budget_without_reported_cost_stops_run() {
    let usage = build_usage_from(json!({"prompt_tokens": 1, "completion_tokens": 1}));
    let turn = respond_with_stream([build_call_delta(0, "calculator", "{}"), usage]);
    let environment = create_environment_with_responses([turn]);
    let ask = environment.ask_json(&["--budget", "1"]).run();
    assert_contains(ask.assert_error_message("LIMIT_EXCEEDED"), "cannot be enforced");
    let exec = environment.exec(&["--budget", "1"]).run().assert_exit_code(3);
    assert_contains(exec.stderr, "cannot be enforced");
    assert_eq!(environment.server.get_chat_requests().len(), 2);
}

#[test]
fn failed_task_keeps_output_file() {
    let environment = create_environment_with_responses([respond_with_error(401, "No auth")]);
    environment.write("report.md", "old").exec(&["-o", "report.md"]).run().assert_exit_code(3);
    assert_eq!(fs::read_to_string(environment.path("report.md")).unwrap(), "old");
}

#[test]
fn sighup_saves_recording_and_completes_events() {
    let environment = create_environment_with_responses([begin_stream([]).stall()]);
    let mut child = environment.exec(&["--json", "--record", "run.json"]).spawn();
    drop(child.stdin.take());
    wait_until(|| !environment.server.get_chat_requests().is_empty());
    send_signal(&child, Signal::HUP);
    CommandOutput::from(child).assert_completed("interrupted", 130);
    assert_contains(fs::read_to_string(environment.path("run.json")).unwrap(), "Do it");
}

#[test]
fn resume_last_never_leaves_workspace() {
    let environment = create_environment_with_answer();
    environment.write("other/a", "").exec(&["-C", "other"]).run().assert_exit_code(0);
    let resume = environment.llx(&["exec", "resume", "--last", "--allow-write"]).run();
    assert_contains(resume.assert_exit_code(3).stderr, "llx sessions");
}

#[test]
fn corrupt_session_line_is_skipped_with_message() {
    let environment = create_environment_with_answer();
    environment.exec(&["-m", "first/model"]).run().assert_exit_code(0);
    let listed: Value = environment.llx(&["sessions", "--json"]).run().json();
    assert_eq!(
        json!([listed["model"], listed["tasks"], listed["status"]]),
        json!(["first/model", ["Do it"], "unstated"])
    );
    let directory = "~/.local/state/toolhost/sessions";
    let path = format!("{directory}/{}.jsonl", listed["id"].as_str().unwrap());
    let session = fs::read_to_string(environment.path(&path)).unwrap();
    environment
        .write(&path, session + "\0\0\0\0\n")
        .write(&format!("{directory}/z.jsonl"), "\0\0\n");

    let stderr = environment.llx(&["exec", "resume", "--last"]).run().assert_exit_code(0).stderr;
    ["z.jsonl", "Skipped 1 corrupt line"].into_iter().for_each(|it| assert_contains(&stderr, it));
    let request = environment.server.get_chat_requests().pop().unwrap();
    assert_eq!(
        json!([request["model"], request["messages"][2]["content"]]),
        json!(["first/model", "Because."])
    );
}
