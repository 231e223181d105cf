//! Many files or lines.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{create_environment, format_numbers};
use crate::support::chat::respond_with_error;
use crate::support::decisions::{get_input, serve_decision};
use crate::support::{
    CommandOutput, Response, Server, TestEnvironment, assert_contains, load_schema,
};

#[test]
fn prints_files_in_order_and_names_failures() {
    let environment =
        TestEnvironment::new(Server::raw(|request| match get_input(request).as_str() {
            "slow yes" => serve_decision(request).delay_head(200),
            "refused" => respond_with_error(400, "Bad input"),
            _ => serve_decision(request),
        }));
    environment
        .write("a b", "slow yes")
        .write("bad", "refused")
        .write("c", "")
        .write("big", vec![0; 1 << 20]);
    let run = environment
        .decide(&["a b", "missing", "bad", "big", ".", "c", "--expect", "yes"])
        .run()
        .assert_exit_code(3);
    assert_eq!(run.stdout, "yes\ta b\nno\tc\n");
    let subjects = Vec::from_iter(run.stderr.lines().map(|line| line.split(':').next().unwrap()));
    assert_eq!(subjects, ["missing", "bad", "big", "."]);

    environment.decide(&["a b", "c", "--expect", "yes"]).run().assert_exit_code(1);
    assert_eq!(environment.decide(&["c", "--json"]).run().json()["file"], "c");
}

#[test]
fn quotes_file_name_with_line_break() {
    let environment = create_environment();
    environment.write("a\nyes\tb", "");
    assert_eq!(environment.decide(&["a\nyes\tb"]).run().stdout, "no\t\"a\\nyes\\tb\"\n");
}

#[test]
fn lines_accept_any_line_ending_and_bom() {
    let windows_text = "\u{feff}café yes\r\n\r\n  two";
    for stdin in [
        "café yes\n\n  two\n".into(),
        windows_text.into(),
        "café yes\r\r  two\r".into(),
        Vec::from_iter(windows_text.encode_utf16().flat_map(u16::to_le_bytes)),
    ] {
        assert_eq!(
            create_environment().decide(&["--lines"]).stdin(stdin).run().assert_exit_code(0).stdout,
            "yes\tcafé yes\nno\t  two\n"
        );
    }
}

#[test]
fn json_includes_line_and_line_number() {
    let run = create_environment()
        .decide(&["--lines", "--json"])
        .stdin("a\n\nyes\n")
        .run()
        .assert_exit_code(0);
    let rows =
        Vec::from_iter(run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    rows.iter().for_each(|row| load_schema("decide").validate(row).unwrap());
    assert_eq!(
        json!([rows.len(), rows[1]["choice"], rows[1]["line"], rows[1]["line_number"]]),
        json!([2, "yes", "yes", 3])
    );
}

#[test]
fn keep_preserves_line_bytes() {
    let environment = create_environment();
    let mut child = environment.decide(&["--lines", "--keep", "yes"]).spawn();
    child.stdin.take().unwrap().write_all(b"caf\xe9 yes\nother\nyes\n").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"caf\xe9 yes\nyes\n");
    assert_eq!(
        environment
            .decide(&["--lines", "--keep", "yes"])
            .stdin("other")
            .run()
            .assert_exit_code(0)
            .stdout,
        ""
    );
    assert_eq!(
        environment
            .decide(&["--lines", "--keep", "yes", "--min-confidence", "0.9"])
            .stdin("yes")
            .run()
            .assert_exit_code(1)
            .stdout,
        ""
    );
}

#[test]
fn oversized_line_fails_independently() {
    let (longest, oversized) = ("x".repeat(256 << 10), "x".repeat((256 << 10) + 1));
    let stdin = format!("{longest}\r\n{oversized}\n{oversized}{oversized} yes\nyes\n");
    let run = create_environment().decide(&["--lines"]).stdin(stdin).run().assert_exit_code(3);
    assert!(run.stdout == format!("no\t{longest}\nyes\tyes\n"));
    assert_eq!(Vec::from_iter(run.stderr.lines().map(|line| &line[..7])), ["line 2:", "line 3:"]);
}

#[test]
fn streams_results_before_end_of_input() {
    let environment = create_environment();
    let mut child = environment.decide(&["--lines"]).spawn();
    child.stdin.as_mut().unwrap().write_all(b"yes\n").unwrap();
    let mut row = String::new();
    BufReader::new(child.stdout.as_mut().unwrap().by_ref()).read_line(&mut row).unwrap();
    assert_eq!(row, "yes\tyes\n");
    CommandOutput::from(child).assert_exit_code(0);
}

#[test]
fn jobs_limits_concurrency_and_connections() {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static MAX_RUNNING: AtomicUsize = AtomicUsize::new(0);
    let barrier = Barrier::new(4);
    let environment = TestEnvironment::new(Server::raw(move |request| {
        MAX_RUNNING.fetch_max(RUNNING.fetch_add(1, SeqCst) + 1, SeqCst);
        barrier.wait();
        RUNNING.fetch_sub(1, SeqCst);
        serve_decision(request)
    }));
    let run = environment
        .decide(&["--lines", "--jobs", "4", "--keep", "no"])
        .stdin(format_numbers(200))
        .run()
        .assert_exit_code(0);
    assert_eq!((run.stdout, MAX_RUNNING.load(SeqCst)), (format_numbers(200), 4));
    assert!(
        HashSet::<usize>::from_iter(
            environment.server.get_requests().iter().map(|request| request.connection.unwrap())
        )
        .len()
            <= 8
    );
}

#[test]
fn rate_limit_loses_no_item() {
    let request_count = AtomicUsize::new(0);
    let environment = TestEnvironment::new(Server::new(move |request| {
        match request_count.fetch_add(1, SeqCst) {
            1..6 => respond_with_error(429, "Slow down"),
            6 => Response::json(200, &json!({"error": {"code": 429, "message": "Slow down"}})),
            _ => serve_decision(request),
        }
    }));
    assert_eq!(
        environment
            .decide(&["--lines", "--jobs", "1", "--keep", "no"])
            .stdin(format_numbers(2))
            .run()
            .assert_exit_code(0)
            .stdout,
        format_numbers(2)
    );
}

#[test]
fn stops_after_20_consecutive_errors() {
    let environment = TestEnvironment::new(Server::new(|_| respond_with_error(401, "Bad key")));
    let run =
        environment.decide(&["--lines"]).stdin(format_numbers(1000)).run().assert_exit_code(3);
    assert_contains(
        run.stderr.lines().last().unwrap(),
        "line 20: The batch stops after 20 consecutive errors",
    );
    assert!(environment.server.get_requests().len() < 100);
}

#[test]
fn closed_stdout_stops_filter_but_not_gate() {
    let stdin = || format_numbers(300) + "yes\n";
    let environment = create_environment();
    environment.decide(&["--lines"]).stdin(stdin()).close_stdout().run().assert_exit_code(0);
    assert!(environment.server.get_requests().len() < 100);
    environment
        .decide(&["--lines", "--expect", "no"])
        .stdin(stdin())
        .close_stdout()
        .run()
        .assert_exit_code(1);
}

#[test]
fn terminal_shows_progress_and_summary() {
    let environment = create_environment();
    let screen = environment.write("a", "").decide(&["a", "a"]).on_terminal().assert_exit_code(0);
    assert_contains(&screen, "/2 files judged");
    assert_contains(&screen, "2 judged (2 no); 1 request, $0.000017");
}

#[test]
fn repeated_keep_and_expect_accumulate() {
    let environment = create_environment();
    let decide = |flag: &str, stdin: &str| {
        environment
            .decide(&["--lines", "--choices", "a,b,c", flag, "a", flag, "b"])
            .stdin(stdin)
            .run()
    };
    assert_eq!(decide("--keep", "a\nc\nb\n").assert_exit_code(0).stdout, "a\nb\n");
    decide("--expect", "a\nb\n").assert_exit_code(0);
    decide("--expect", "a\nc\n").assert_exit_code(1);
}

#[test]
fn refuses_binary_input() {
    let environment = create_environment();
    for flags in [&[][..], &["--lines"], &["--format", "csv"], &["--format", "diff"]] {
        let run = environment.decide(flags).stdin(*b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").run();
        assert_contains(run.assert_exit_code(3).stderr, "binary data");
    }
    assert!(environment.server.get_requests().is_empty());
}
