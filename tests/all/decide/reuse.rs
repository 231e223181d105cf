//! Identical items, `--cache` and `--budget`.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use super::{create_environment, format_numbers};
use crate::support::{Response, Server, TestEnvironment, assert_contains};

const CACHED_LINES: &[&str] = &["--lines", "--cache", "cache"];

#[test]
fn identical_items_share_one_request() {
    let environment = create_environment();
    let run = environment.decide(&["--lines"]).stdin("yes\nx\n".repeat(50)).run();
    assert_eq!(run.assert_exit_code(0).stdout, "yes\tyes\nno\tx\n".repeat(50));
    assert_eq!(environment.server.get_requests().len(), 2);
}

#[test]
fn cache_is_keyed_by_model_question_and_input() {
    let environment = create_environment();
    for (flags, stdin, total_request_count) in [
        (&[][..], "yes", 1),
        (&["--expect", "yes"], "yes", 1),
        (&[], "other", 2),
        (&["-m", "acme/other"], "yes", 3),
        (&["--choices", "yes,maybe"], "yes", 4),
    ] {
        environment.decide(CACHED_LINES).args(flags).stdin(stdin).run().assert_exit_code(0);
        assert_eq!(environment.server.get_requests().len(), total_request_count);
    }
    let output = environment.decide(CACHED_LINES).args(&["--json"]).stdin("yes").run().json();
    assert_eq!(
        json!([output["choice"], output["model"], output["cached"], output["cost_usd"]]),
        json!(["yes", "acme/judge-1", true, 0.0])
    );
}

#[test]
fn added_question_is_requested_alone() {
    let environment = create_environment();
    let decide = |questions: &str| {
        let arguments = ["decide", "--questions", "q.json", "--cache", "cache"];
        environment.write("q.json", questions).llx(&arguments).run().assert_exit_code(0).stdout
    };
    decide(r#"{"b": {"question": "B"}}"#);
    let stdout = decide(r#"{"a": {"question": "A", "choices": "x,y"}, "b": {"question": "B"}}"#);
    assert_eq!(stdout, "a\tb\ny\tno\n");
    let body = environment.server.get_requests()[1].json();
    assert_eq!(Vec::from_iter(body["questions"].as_object().unwrap().keys()), ["a"]);
}

#[test]
fn cache_survives_kill_and_partial_write() {
    let environment = create_environment();
    let mut child = environment.decide(CACHED_LINES).spawn();
    child.stdin.as_mut().unwrap().write_all(format_numbers(3).as_bytes()).unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().take(3).count(), 3);
    child.kill().unwrap();
    child.wait().unwrap();
    let bytes = fs::read(environment.path("cache")).unwrap();
    environment.write("cache", &bytes[..bytes.len() - 5]);

    for _ in 0..2 {
        environment.decide(CACHED_LINES).stdin(format_numbers(5)).run().assert_exit_code(0);
        assert_eq!(environment.server.get_requests().len(), 3 + 1 + 2);
    }
}

#[test]
fn cache_refuses_unrelated_file() {
    let environment = create_environment();
    let run = environment.write("cache", "id,text").decide(CACHED_LINES).stdin("x").run();
    assert_contains(run.assert_exit_code(3).stderr, "not a cache file");
    assert_eq!(fs::read_to_string(environment.path("cache")).unwrap(), "id,text");
}

#[test]
fn budget_stops_batch() {
    let flags = ["--lines", "--jobs", "1", "--budget", "0.00005"];
    let environment = create_environment();
    let run = environment.decide(&flags).stdin(format_numbers(100)).run().assert_exit_code(2);
    assert_eq!((run.stdout.lines().count(), environment.server.get_requests().len()), (3, 3));
    assert_contains(run.stderr, "line 4: The budget of $0.00005 is exhausted");

    let environment = TestEnvironment::new(Server::new(|_| {
        Response::json(200, &json!({"answers": {"answer": {"choice": "no"}}}))
    }));
    let run = environment.decide(&flags).stdin(format_numbers(100)).run().assert_exit_code(3);
    assert_contains(run.stderr, "the budget cannot be enforced");
    assert_eq!(environment.server.get_requests().len(), 1);
}
