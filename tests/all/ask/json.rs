//! The `--json` object of a run that succeeds.

use serde_json::{Value, json};

use super::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{KEY, load_schema};

fn create_calculator_response(usage: Value) -> crate::support::Response {
    respond_with_stream([
        build_call_delta(0, "calculator", r#"{"expression":"1"}"#),
        build_finish_chunk("tool_calls"),
        build_usage_from(usage),
    ])
}

#[test]
fn text_answer_has_only_required_fields() {
    let expected = json!({
        "question": "Why?",
        "answer": "Because.",
        "success": true,
        "model": SERVED_MODEL,
        "usage": {"promptTokens": 10, "completionTokens": 5, "totalTokens": 15, "cost": 0.25},
        "toolCalls": [],
        "args": {"verbose": false},
    });
    assert_eq!(
        create_environment_with_answer().ask_json(&[]).run().assert_json_success(),
        expected
    );
}

#[test]
fn display_flags_change_only_args() {
    for (flags, args) in [
        (&["--verbose", "--thinking"][..], json!({"verbose": true, "thinking": true})),
        (
            &["--no-thinking", "--model", "a/b"],
            json!({"verbose": false, "thinking": false, "model": "a/b"}),
        ),
        (
            &["--budget", "9", "--without", "get_model", "--fail-on-crash"],
            json!({"verbose": false}),
        ),
    ] {
        let first = respond_with_stream([
            build_thinking_delta("Hm"),
            build_thinking_delta("m."),
            build_call_delta(0, "nope", "{}"),
            build_usage_chunk(),
        ]);
        let environment = create_environment_with_responses([
            first,
            respond_with_stream([
                build_thinking_delta("So."),
                build_text_delta("Yes."),
                build_usage_chunk(),
            ]),
        ]);
        environment.write("plugins/broken.wasm", "");
        let report = environment.ask_json(flags).run().assert_json_success();
        assert_eq!((&report["args"], &report["thinking"]), (&args, &json!("Hmm.\nSo.")));
    }
}

#[test]
fn usage_is_summed_and_keeps_zero() {
    let first = json!({"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3, "cost": 0.1,
        "prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": null});
    let second = json!({"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 30, "cost": 0.2,
        "completion_tokens_details": {"reasoning_tokens": 7}});
    let environment = create_environment_with_responses([
        create_calculator_response(first),
        respond_with_stream([build_text_delta("Done."), build_usage_from(second)]),
    ]);
    let expected = json!({"promptTokens": 11, "completionTokens": 22, "totalTokens": 33,
        "reasoningTokens": 7, "cachedTokens": 0, "cost": 0.1 + 0.2});
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["usage"], expected);
}

#[test]
fn cost_is_omitted_if_any_request_lacks_it() {
    let environment = create_environment_with_responses([
        create_calculator_response(json!({"prompt_tokens": 1, "completion_tokens": 2})),
        answer_with("Done."),
    ]);
    let expected = json!({"promptTokens": 11, "completionTokens": 7, "totalTokens": 18});
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["usage"], expected);
}

#[test]
fn model_comes_from_last_response() {
    let mut last = build_usage_chunk();
    last["model"] = "acme/last".into();
    let environment = create_environment_with_responses([
        call_tools(&[("nope", json!({}))]),
        respond_with_stream([build_text_delta("Done."), last]),
    ]);
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["model"], "acme/last");
}

#[test]
fn answer_equals_stdout_without_final_newline() {
    let turn = |text| {
        respond_with_stream([
            build_text_delta(text),
            build_call_delta(0, "nope", "{}"),
            build_usage_chunk(),
        ])
    };
    let environment = || {
        create_environment_with_responses([
            turn("One."),
            turn(""),
            turn("Two.\n"),
            answer_with("Three.\n"),
        ])
    };
    assert_eq!(
        environment().ask_json(&[]).run().assert_json_success()["answer"],
        "One.\nTwo.\nThree.\n"
    );
    assert_eq!(environment().ask(&["-q", "Why?"]).run().stdout, "One.\nTwo.\nThree.\n\n");
}

#[test]
fn tool_calls_are_untruncated_and_ordered() {
    let long_arguments = json!({"act": "echo", "target": "é".repeat(100_000)});
    let first = call_tools(&[
        ("probe", json!({"act": "sleep", "amount": 200})),
        ("probe", long_arguments.clone()),
    ]);
    let second = respond_with_stream([
        build_call_delta(0, "get_model", r#"{ "slug": "acme/nope" }"#),
        build_usage_chunk(),
    ]);
    let environment = create_environment_with_responses([first, second, answer_with("Done.")])
        .with_plugin("probe");
    let calls = environment.ask_json(&[]).run().assert_json_success()["toolCalls"].take();
    assert_eq!(calls[0]["round"], 1);
    let echo = json!({"round": 1, "name": "probe", "arguments": long_arguments.to_string(), "output": long_arguments["target"], "failed": false});
    assert_eq!(calls[1], echo);
    let lookup = json!({"round": 2, "name": "get_model", "arguments": r#"{ "slug": "acme/nope" }"#,
        "output": r#"{"error":"Model not found: acme/nope"}"#, "failed": true});
    assert_eq!(calls[2], lookup);
}

#[test]
fn redacts_key_except_in_model_text() {
    let echo = call_tools(&[("probe", json!({"act": "echo", "target": format!("<{KEY}>")}))]);
    let environment = create_environment_with_responses([
        echo,
        respond_with_stream([
            build_thinking_delta(KEY),
            build_text_delta(KEY),
            build_usage_chunk(),
        ]),
    ])
    .with_plugin("probe");
    let report = environment
        .ask_json(&["--model", &format!("a/{KEY}"), "-q", KEY])
        .run()
        .assert_json_success();
    assert_eq!(report["toolCalls"][0]["arguments"], r#"{"act":"echo","target":"<[redacted]>"}"#);
    assert_eq!(report["toolCalls"][0]["output"], "<[redacted]>");
    assert_eq!(report["args"]["model"], "a/[redacted]");
    let sent_question = &environment.server.get_chat_requests()[0]["messages"][1]["content"];
    assert_eq!([&report["question"], sent_question], ["[redacted]"; 2]);
    assert_eq!([&report["answer"], &report["thinking"]], [KEY; 2]);
}

#[test]
fn placeholder_key_is_not_redacted_in_question() {
    let environment = create_environment_with_answer();
    let ask =
        environment.ask_json(&["-q", "Can I ask anything?"]).env("OPENROUTER_API_KEY", "anything");
    assert_eq!(ask.run().assert_json_success()["question"], "Can I ask anything?");
}

#[test]
fn redacts_langfuse_key_in_model_flag() {
    let environment = create_environment_with_answer();
    let run = environment
        .ask_json(&["--model", "sk-lf-123456"])
        .env("LANGFUSE_SECRET_KEY", "sk-lf-123456")
        .run();
    assert_eq!(run.assert_json_failure("CONFIG_ERROR")["args"]["model"], "[redacted]");
}

#[test]
fn schema_rejects_invalid_reports() {
    let environment = create_environment_with_answer();
    let success = environment.ask_json(&[]).run().assert_json_success();
    let failure = environment.ask_json(&["--bogus"]).run().assert_json_failure("USAGE_ERROR");
    for (valid, field, value) in [
        (&success, "error", failure["error"].clone()),
        (&success, "thinking", Value::Null),
        (&success, "extra", json!(1)),
        (&success, "success", json!(false)),
        (&failure, "usage", success["usage"].clone()),
        (&failure, "args", Value::Null),
        (&failure, "error", json!({"code": "E404", "message": ""})),
    ] {
        let mut invalid = valid.clone();
        invalid[field] = value;
        assert!(!load_schema("json-output").is_valid(&invalid), "{invalid}");
    }
}
