//! The command line, and the sources of the question.

use serde_json::json;

use super::create_environment_with_answer;
use crate::support::{CommandOutput, KEY, assert_contains, wait_until};

#[test]
fn help_then_version_take_precedence() {
    let environment = create_environment_with_answer();
    let run = |arguments| {
        environment.ask(arguments).without_env("OPENROUTER_API_KEY").run().assert_exit_code(0)
    };
    for arguments in [&["-h"][..], &["--version", "--bogus", "--json", "--help"]] {
        assert_contains(run(arguments).stdout, "Usage: ask-openrouter");
    }
    for arguments in [&["-v"][..], &["-vq", "-h"], &["stray", "--json", "--version"]] {
        let version = run(arguments);
        assert_eq!(
            (version.stdout.as_str(), version.stderr.as_str()),
            (concat!(env!("CARGO_PKG_VERSION"), "\n"), "")
        );
    }
}

#[test]
fn q_accepts_any_next_argument() {
    for question in ["--json", "-5 degrees", "--help", "-v", "-q", "--"] {
        let environment = create_environment_with_answer();
        assert_eq!(
            environment.ask(&["-q", question]).run().assert_exit_code(0).stdout,
            "Because.\n"
        );
        assert_eq!(
            environment.server.get_chat_requests()[0]["messages"][1],
            json!({"role": "user", "content": question})
        );
    }
}

#[test]
fn usage_error_json_omits_args_and_question() {
    let environment = create_environment_with_answer();
    for (invalid_arguments, expected_text) in [
        (&["--bogus"][..], "--bogus"),
        (&["stray"], "stray"),
        (&["--model", "--verbose"], "--model"),
        (&["--model", " "], "--model"),
        (&["--thinking", "--no-thinking"], "--no-thinking"),
        (&["--budget", "NaN"], "--budget"),
        (&["--tool-timeout", "0"], "--tool-timeout"),
        (&["--idle-timeout", "1e99"], "--idle-timeout"),
        (&["-q"], "-q"),
    ] {
        let report =
            environment.ask_json(invalid_arguments).run().assert_json_failure("USAGE_ERROR");
        assert_contains(&report["error"]["message"], expected_text);
        assert!(!report.to_string().contains("Usage:"));
        assert_eq!(report, json!({"success": false, "error": report["error"]}));
    }
    assert!(environment.server.get_requests().is_empty());
}

#[test]
fn usage_error_prints_help_and_redacts_key() {
    let run = create_environment_with_answer().ask(&[KEY]).run().assert_exit_code(1);
    let (message, help) = run.stderr.split_once("\n\n").unwrap();
    assert_contains(message, "'[redacted]'");
    assert_contains(help, "Usage: ask-openrouter");
    assert_eq!(run.stdout, "");
}

#[test]
fn repeated_flag_uses_last_value() {
    let environment = create_environment_with_answer();
    let flags = ["--model", "a/a", "--model=b/b", "-q", "How?", "--verbose", "--verbose"];
    assert_eq!(environment.ask_json(&flags).run().assert_json_success()["question"], "How?");
    assert_eq!(environment.server.get_chat_requests()[0]["model"], "b/b");
}

#[test]
fn stdin_question_is_trimmed_and_decoded() {
    let utf16 = "\u{feff}Café?\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (stdin, question) in [
        (b"\n  Two\nlines? \n".to_vec(), "Two\nlines?"),
        (b"\xef\xbb\xbfWhy?".to_vec(), "Why?"),
        (b"Caf\xe9?".to_vec(), "Caf\u{fffd}?"),
        (utf16, "Café?"),
    ] {
        assert_eq!(
            create_environment_with_answer()
                .ask(&["--json"])
                .stdin(stdin)
                .run()
                .assert_json_success()["question"],
            question
        );
    }
}

#[test]
fn with_q_stdin_is_not_read() {
    let environment = create_environment_with_answer();
    let mut child = environment.ask_json(&[]).spawn();
    wait_until(|| child.try_wait().unwrap().is_some());
    CommandOutput::from(child).assert_json_success();
}

#[test]
fn empty_question_or_terminal_stdin_is_usage_error() {
    let environment = create_environment_with_answer();
    for arguments in [&["--json"][..], &["--json", "-q", " \n"]] {
        let report =
            environment.ask(arguments).stdin("  ").run().assert_json_failure("USAGE_ERROR");
        assert_eq!((report.get("question"), &report["args"]), (None, &json!({"verbose": false})));
    }
    assert_contains(environment.ask(&[]).on_terminal().assert_exit_code(1), "No question");
}

#[test]
fn limits_stdin_to_8_mib() {
    let environment = create_environment_with_answer();
    let build_padded_question = |length: usize| format!("Why?{}", " ".repeat(length - 4));
    environment.ask(&["--json"]).stdin(build_padded_question(8 << 20)).run().assert_json_success();
    assert_contains(
        environment
            .ask(&["--json"])
            .stdin(build_padded_question((8 << 20) + 1))
            .run()
            .assert_error_message("USAGE_ERROR"),
        "8 MiB",
    );
}

#[test]
fn positional_question_suggests_q_flag() {
    let get_error_message = |word| {
        create_environment_with_answer()
            .ask(&["--json", word])
            .run()
            .assert_error_message("USAGE_ERROR")
    };
    assert_contains(get_error_message("What is a token?"), "goes after -q");
    assert!(!get_error_message("--bogus").to_string().contains("-q"));
}
