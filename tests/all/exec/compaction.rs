//! Tasks and sessions that outgrow the model's context window.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::chat::*;
use crate::support::{Request, Response, Server, TestEnvironment, assert_contains, catalog};
use crate::trace::{get_attribute, list_spans, start_langfuse};

const BYTES_PER_TOKEN: usize = 4;
const WINDOW_BYTES: usize = 64_000;
const TASK: &str = "Read every part of the ledger";
const SUMMARY: &str = "The earlier parts were read.";

/// A model that calls `probe` in each of `turn_count` turns. `acme/large` has no limit; any other
/// slug has a window of [`WINDOW_BYTES`], which the catalog lists only for `acme/listed`.
fn create_environment(turn_count: usize, result_size: usize, text_size: usize) -> TestEnvironment {
    let turn_index = AtomicUsize::new(0);
    let server = Server::new(move |request| {
        if request.target.ends_with("/model/acme/listed") {
            let model = json!({"context_length": WINDOW_BYTES / BYTES_PER_TOKEN});
            return Response::json(200, &json!({"data": model}));
        } else if request.method == "GET" {
            return catalog::serve(request);
        } else if is_too_long(request) {
            let error = json!({"code": 400, "message": "The prompt is too long.",
                "metadata": {"error_type": "context_length_exceeded"}});
            return Response::json(400, &json!({"error": error}));
        }
        let prompt_tokens = request.body.len() / BYTES_PER_TOKEN;
        let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 1, "cost": 1});
        let deltas = if is_summary_request(&request.json()) {
            vec![build_text_delta(SUMMARY)]
        } else if let index = turn_index.fetch_add(1, Ordering::SeqCst)
            && index < turn_count
        {
            let arguments =
                json!({"act": "return", "amount": result_size, "target": index.to_string()});
            let call = build_call_delta(0, "probe", &arguments.to_string());
            vec![build_text_delta(&"t".repeat(text_size)), call]
        } else {
            vec![build_text_delta("Done.")]
        };
        respond_with_stream(deltas.into_iter().chain([build_usage_from(usage)]))
    });
    TestEnvironment::new(server).with_plugin("probe")
}

fn is_too_long(request: &Request) -> bool {
    request.body.len() > WINDOW_BYTES && request.json()["model"] != "acme/large"
}

fn is_summary_request(request: &Value) -> bool {
    request["tools"].is_null()
}

fn count_rejections(environment: &TestEnvironment) -> usize {
    environment.server.get_requests().iter().filter(|request| is_too_long(request)).count()
}

fn get_last_request(environment: &TestEnvironment) -> Value {
    environment.server.get_chat_requests().pop().unwrap()
}

fn count_events(events: &[Value], kind: &str) -> usize {
    events.iter().filter(|event| event["type"] == kind).count()
}

#[test]
fn task_reads_ten_times_its_window() {
    for (model, max_rejection_count) in [("acme/listed", 0), ("acme/unlisted", 1)] {
        let environment = create_environment(80, 8000, 0);
        let exec = environment.llx(&["exec", TASK, "--json", "--max-turns", "99", "-m", model]);
        let events = exec.run().assert_exit_code(0).parse_events();
        assert_eq!(count_rejections(&environment), max_rejection_count);
        // Between compactions the prompt only grows, which is what a provider can cache.
        assert!((10..=30).contains(&count_events(&events, "compaction")), "{model}");

        let request = get_last_request(&environment);
        let messages = request["messages"].as_array().unwrap();
        assert_contains(&messages[1]["content"], TASK);
        assert_eq!(messages.last().unwrap()["content"].as_str().unwrap().len(), 8000);
        let session = environment.shell("cat ~/.local/state/toolhost/sessions/*").run().stdout;
        assert_eq!(session.lines().filter(|line| line.len() > 8000).count(), 80);
    }
}

#[test]
fn summary_replaces_old_turns_and_its_cost_is_counted() {
    let environment = create_environment(20, 10, 8000);
    let exec = environment.llx(&["exec", TASK, "--json", "-m", "acme/listed"]);
    let completed = exec.run().assert_completed("unstated", 0);
    let requests = environment.server.get_chat_requests();
    let summary_count = requests.iter().filter(|request| is_summary_request(request)).count();
    assert!((2..=6).contains(&summary_count), "{summary_count}");
    assert_eq!(completed["usage"]["cost_usd"], (21 + summary_count) as f64);

    // The resumed run starts from the stored summary, and pays for no other.
    environment
        .llx(&["exec", "resume", "--last", "Go on", "-m", "acme/large"])
        .run()
        .assert_exit_code(0);
    assert_eq!(environment.server.get_chat_requests().len(), requests.len() + 1);
    let request = get_last_request(&environment);

    [TASK, SUMMARY].into_iter().for_each(|text| assert_contains(&request["messages"], text));
}

#[test]
fn result_larger_than_window_is_truncated_with_note() {
    for model in ["acme/listed", "acme/unlisted"] {
        let environment = create_environment(1, 250_000, 0);
        let ask = environment.ask_json(&["--model", model]).run().assert_json_success();
        assert_eq!(ask["toolCalls"][0]["output"].as_str().unwrap().len(), 250_000);
        assert_eq!(ask["answer"], "Done.");
        assert_contains(get_last_request(&environment), "does not fit the context window");
    }
}

#[test]
fn session_resumes_on_model_with_smaller_window() {
    let environment = create_environment(6, 50_000, 50_000);
    environment.llx(&["exec", TASK, "-m", "acme/large"]).run().assert_exit_code(0);
    let resume = environment.llx(&["exec", "resume", "--last", "-m", "acme/unlisted"]);
    assert_eq!(resume.run().assert_exit_code(0).stdout, "Done.\n");
    assert_contains(get_last_request(&environment), TASK);
}

#[test]
fn task_larger_than_window_fails_and_its_session_resumes() {
    let environment = create_environment(0, 0, 0);
    let run = environment.exec(&[]).stdin("x".repeat(WINDOW_BYTES)).run().assert_exit_code(3);
    assert_contains(run.stderr, "too long");
    assert_eq!(environment.server.get_chat_requests().len(), 1);
    environment.llx(&["exec", "resume", "--last"]).run().assert_exit_code(0);
}

#[test]
fn resumed_task_stays_verbatim_after_summary() {
    let (environment, task) = (create_environment(12, 10, 6000), "q".repeat(20_000));
    environment
        .llx(&["exec", &task, "--max-turns", "2", "-m", "acme/listed"])
        .run()
        .assert_exit_code(2);
    environment.llx(&["exec", "resume", "--last"]).run().assert_exit_code(0);
    let messages = get_last_request(&environment)["messages"].to_string();
    assert!(messages.contains(SUMMARY) && messages.contains(&task));
}

#[test]
fn oversized_max_tokens_fails_without_compaction() {
    let overflow = "This endpoint's maximum context length is 30000 tokens. However, you requested about 79000 tokens.";
    let server = Server::chat([answer_with(&"a".repeat(9000)), respond_with_error(400, overflow)]);
    let environment = TestEnvironment::new(server);
    environment.exec(&[]).run().assert_exit_code(0);
    let resume = environment.llx(&["exec", "resume", "--last", "--max-tokens", "64000"]).run();
    assert_contains(resume.assert_exit_code(3).stderr, "Lower --max-tokens");
    assert_eq!(environment.server.get_chat_requests().len(), 2);
}

#[test]
fn compact_command_summarizes_on_demand() {
    let environment = create_environment(1, 5000, 0);
    let mut terminal = environment.llx(&[]).on_terminal();
    for (line, expected) in
        [(TASK, "in all"), ("/compact", "Compacted"), ("Next", "$4.0000 in all")]
    {
        terminal.answer_prompt("❯", &format!("{line}\r")).answer_prompt(expected, "");
    }
    terminal.answer_prompt("❯", "\x04");
    terminal.assert_exit_code(0);
    let messages = get_last_request(&environment)["messages"].to_string();
    assert!(messages.contains(SUMMARY) && messages.len() < 5000, "{messages}");
}

#[test]
fn trace_has_rejected_request_and_summary() {
    let (environment, langfuse) = (create_environment(10, 10, 8000), start_langfuse());
    environment.exec(&["-m", "acme/unlisted"]).with_langfuse(&langfuse).run().assert_exit_code(0);
    let spans = list_spans(&langfuse);
    let index = spans.iter().position(|span| span.name == "summarize-history").unwrap();
    assert_eq!(get_attribute(&spans[index - 1], "observation.level"), "ERROR");
    assert_contains(get_attribute(&spans[index], "observation.output"), SUMMARY);
    assert_contains(get_attribute(&spans[index], "observation.cost_details"), "1");
}
