//! `--format diff`.

use super::create_environment;
use crate::support::chat::respond_with_error;
use crate::support::decisions::{get_input, serve_decision};
use crate::support::{Server, TestEnvironment, assert_contains};

const GATE: &[&str] = &["--format", "diff", "--expect", "no"];

/// Returns a diff that adds `line_count` lines of 100 bytes, followed by `last_line`.
fn create_diff(path: &str, line_count: usize, last_line: &str) -> String {
    let headers = format!("diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n");
    let lines = String::from_iter((0..line_count).map(|number| format!("+{number:098}\n")));
    format!("{headers}@@ -0,0 +1,{} @@\n{lines}+{last_line}\n", line_count + 1)
}

#[test]
fn finds_one_line_in_5_mb() {
    let decide = |last_line: &str| {
        let diff = create_diff("large.rs", 50_000, "x") + &create_diff("last.rs", 1000, last_line);
        create_environment().decide(GATE).stdin(diff).run()
    };
    assert_eq!(decide("harmless").assert_exit_code(0).stdout, "");
    let stdout = decide("say yes").assert_exit_code(1).stdout;
    assert!(stdout.starts_with("yes\tlast.rs:") && stdout.ends_with("-1001\n"), "{stdout}");
    assert_eq!(stdout.lines().count(), 1);
}

#[test]
fn packs_small_files_into_one_request() {
    let diff = create_diff("a.rs", 2, "x") + &create_diff("b.rs", 0, "x");
    let run = create_environment().decide(&["--format", "diff"]).stdin(diff).run();
    assert_eq!(run.assert_exit_code(0).stdout, "no\ta.rs:1-3, b.rs:1\n");
}

#[test]
fn splits_part_that_exceeds_context_window() {
    let environment = TestEnvironment::new(Server::new(|request| match get_input(request).len() {
        ..3000 => serve_decision(request),
        _ => respond_with_error(400, "max_tokens_exceeded"),
    }));
    let run = environment.decide(GATE).stdin(create_diff("a.rs", 100, "say yes")).run();
    assert!(run.assert_exit_code(1).stdout.ends_with("-101\n"));
    for request in environment.server.get_requests() {
        assert_contains(get_input(&request), "+++ b/a.rs\n@@ -0,0 +1,101 @@\n");
    }

    let diff = create_diff("a.rs", 100, &"x".repeat(3000));
    let run = environment.decide(GATE).stdin(diff).run().assert_exit_code(3);
    assert_contains(run.stderr, "a.rs:101: The input is too long");
}
