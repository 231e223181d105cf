//! Responses that fail a run.

use serde_json::json;

use super::create_environment_with_responses;
use crate::support::chat::*;
use crate::support::{KEY, Response, assert_contains};

#[test]
fn api_error_has_remedy_and_is_not_retried() {
    for (status, reason, remedy) in [
        (400, "a/b is not a valid model ID", "Check the model slug"),
        (401, "No auth credentials found", "Check OPENROUTER_API_KEY."),
        (402, "Insufficient credits", "Add credits"),
        (404, "No endpoints found", "Check the model slug"),
        (404, "No endpoints found that support tool use", "Choose a model that can call tools"),
        (500, "tools param requires --jinja flag", "Choose a model that can call tools"),
        (400, "This model's maximum context length is 8192 tokens", "Shorten the input"),
        (400, "Reasoning is mandatory for this model", "Change --reasoning"),
        (400, "max_tokens is too large for this model", "Set --max-tokens"),
        (
            402,
            "It requires more credits, or fewer max_tokens",
            "Add credits at https://openrouter.ai/credits. Or set a lower --max-tokens.",
        ),
        (403, "Key limit exceeded", "Raise the spending limit"),
    ] {
        let environment = create_environment_with_responses([respond_with_error(status, reason)]);
        let report = environment.ask_json(&[]).run().assert_json_failure("API_ERROR");
        assert_contains(
            &report["error"]["message"],
            &format!("API error {status}: {reason}. {remedy}"),
        );
        let expected = json!({"question": "Why?", "success": false, "toolCalls": [], "args": {"verbose": false}, "error": report["error"]});
        assert_eq!((report, environment.server.get_requests().len()), (expected, 1));
    }
}

#[test]
fn error_message_matches_plain_mode_and_has_no_key() {
    let environment =
        create_environment_with_responses([respond_with_error(401, &format!("Bad key {KEY}"))]);
    let message = environment.ask_json(&[]).run().assert_error_message("API_ERROR");
    assert_eq!(message, "API error 401: Bad key [redacted]. Check OPENROUTER_API_KEY.");
    assert_eq!(
        environment.ask(&["-q", "Why?"]).run().assert_exit_code(2).stderr.lines().last(),
        Some(&*message)
    );
}

#[test]
fn incomplete_answer_keeps_text_and_is_not_retried() {
    let build_start = || [build_thinking_delta("Hmm."), build_text_delta("Bec")];
    let end_with = |chunks: Vec<_>| respond_with_stream(build_start().into_iter().chain(chunks));
    let error = json!({"error": {"code": 502, "message": "Provider returned error", "metadata": {"raw": "Overheated"}}});
    for (response, cause) in [
        (end_with(vec![build_finish_chunk("length"), build_usage_chunk()]), "token limit"),
        (
            end_with(vec![
                build_finish_chunk("length"),
                build_finish_chunk("stop"),
                build_usage_chunk(),
            ]),
            "token limit",
        ),
        (
            end_with(vec![build_finish_chunk("content_filter"), build_usage_chunk()]),
            "content filter",
        ),
        (end_with(vec![build_finish_chunk("error"), build_usage_chunk()]), "provider failed"),
        (end_with(vec![build_finish_chunk("stop")]), "no token counts"),
        (end_with(vec![error]), "API error 502: Provider returned error: Overheated."),
        (
            end_with(vec![json!({"error": {"code": "server_error", "message": "Oops"}})]),
            "API error: Oops.",
        ),
        (end_with(vec![json!("not a chunk")]), "not a chat completion"),
        (begin_stream(build_start()), "ended before the response was complete"),
        (
            begin_stream(build_start()).body("data: {\"choi"),
            "ended before the response was complete",
        ),
        (begin_stream(build_start()).disconnect(), "connection closed"),
    ] {
        let environment = create_environment_with_responses([response]);
        let report = environment.ask_json(&[]).run().assert_json_failure("API_ERROR");
        assert_contains(&report["error"]["message"], cause);
        assert_eq!((&report["answer"], &report["thinking"]), (&json!("Bec"), &json!("Hmm.")));
        assert_eq!(environment.server.get_requests().len(), 1);
    }
}

#[test]
fn empty_answer_is_api_error() {
    for reason in ["stop", "tool_calls"] {
        let report = create_environment_with_responses([respond_with_stream([
            build_finish_chunk(reason),
            build_usage_chunk(),
        ])])
        .ask_json(&[])
        .run()
        .assert_json_failure("API_ERROR");
        assert_contains(&report["error"]["message"], "empty");
        assert_eq!(report.get("answer"), None);
    }
}

#[test]
fn failure_reports_earlier_calls() {
    let environment = create_environment_with_responses([
        call_tools(&[("calculator", json!({"expression": "1"}))]),
        respond_with_error(402, "Broke"),
    ]);
    assert_eq!(
        environment.ask_json(&[]).run().assert_json_failure("API_ERROR")["toolCalls"][0]["failed"],
        false
    );
}

#[test]
fn idle_timeout_ignores_comments_and_is_not_retried() {
    for response in [
        Response::default().stall(),
        begin_stream([build_text_delta("Bec")]).stall(),
        begin_stream([]).repeat(": wait\n\n", 20),
    ] {
        let environment = create_environment_with_responses([response]);
        assert_contains(
            environment.ask_json(&["--idle-timeout", "1"]).run().assert_error_message("TIMEOUT"),
            "1 s",
        );
        assert_eq!(environment.server.get_requests().len(), 1);
    }
}

#[test]
fn slow_stream_has_no_total_timeout() {
    let slow = (0..25).fold(begin_stream([]), |response, _| {
        response.pause(100).body(format_events([build_text_delta(".")]))
    });
    let environment = create_environment_with_responses([
        slow.body(format_events([build_finish_chunk("stop"), build_usage_chunk()]))
    ]);
    environment.ask_json(&["--idle-timeout", "2"]).run().assert_json_success();
}

#[test]
fn limits_event_to_16_mib() {
    create_environment_with_responses([answer_with(&"x".repeat((16 << 20) - 1000))])
        .ask(&["-q", "Why?"])
        .run()
        .assert_exit_code(0);
    let environment = create_environment_with_responses([begin_stream([])
        .body("data: ")
        .repeat(vec![b'x'; 1 << 20], 0)]);
    assert_contains(environment.ask_json(&[]).run().assert_error_message("API_ERROR"), "16 MiB");
}

#[test]
fn html_response_suggests_base_url() {
    let environment = create_environment_with_responses([
        Response::new(200, "text/html").body("<html>Sign in</html>")
    ]);
    assert_contains(
        environment.ask_json(&[]).run().assert_error_message("API_ERROR"),
        "Check OPENROUTER_BASE_URL",
    );
    assert_eq!(environment.server.get_requests().len(), 1);
}

#[test]
fn blocked_stdout_pauses_idle_timeout() {
    let long =
        begin_stream([build_text_delta(&"x".repeat(200_000))]).pause(100).body(format_events([
            build_text_delta("y"),
            build_finish_chunk("stop"),
            build_usage_chunk(),
        ]));
    let script = "ask-openrouter -q Why --idle-timeout 2 | (sleep 4; wc -c)";
    assert_eq!(
        create_environment_with_responses([long])
            .shell(script)
            .run()
            .assert_exit_code(0)
            .stdout
            .trim(),
        "200002"
    );
}

#[test]
fn daily_limit_reports_reset_time_and_is_not_retried() {
    let response = Response::json(429, &json!({"error": {"message": "Rate limit exceeded"}}))
        .header("date", "Fri, 01 Jan 2027 15:00:00 GMT")
        .header("x-ratelimit-reset", "1798848000000");
    let environment = create_environment_with_responses([response]);
    assert_contains(
        environment.ask_json(&[]).run().assert_error_message("API_ERROR"),
        "Rate limit exceeded. The limit resets at 2027-01-02 00:00 UTC. Raise",
    );
    assert_eq!(environment.server.get_requests().len(), 1);
}
