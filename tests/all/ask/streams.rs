//! The variations in the streams of real providers.

use std::iter::repeat_n;

use serde_json::{Value, json};

use super::create_environment_with_responses;
use crate::support::chat::*;
use crate::support::{CommandOutput, Response, assert_contains};

/// Streams `deltas`, and returns the report's calls and the messages that follow the question.
fn run_turn(deltas: impl IntoIterator<Item = Value>) -> (Value, Vec<Value>) {
    let first = respond_with_stream(
        deltas
            .into_iter()
            .map(build_delta)
            .chain([build_finish_chunk("stop"), build_usage_chunk()]),
    );
    let environment = create_environment_with_responses([first, answer_with("Done.")]);
    let calls = environment.ask_json(&[]).run().assert_json_success()["toolCalls"].take();
    (calls, environment.server.get_chat_requests()[1]["messages"].as_array().unwrap()[2..].into())
}

fn wrap_call_delta(call: Value) -> Value {
    json!({"tool_calls": [call]})
}

fn build_function(expression: &str) -> Value {
    json!({"name": "calculator", "arguments": json!({"expression": expression}).to_string()})
}

fn list_field(calls: &Value, field: &str) -> Vec<Value> {
    calls.as_array().unwrap().iter().map(|call| call[field].clone()).collect()
}

#[test]
fn groups_interleaved_deltas_by_index() {
    let (calls, _) = run_turn([
        wrap_call_delta(
            json!({"index": 1, "id": "b", "function": {"name": "second", "arguments": ""}}),
        ),
        wrap_call_delta(
            json!({"index": 0, "id": "a", "function": {"name": "first", "arguments": "{\"n\""}}),
        ),
        wrap_call_delta(json!({"index": 1, "id": "", "function": {"name": "", "arguments": "{}"}})),
        wrap_call_delta(
            json!({"index": 0, "id": "a", "function": {"name": "first", "arguments": ":1}"}}),
        ),
    ]);
    assert_eq!(list_field(&calls, "name"), ["first", "second"]);
    assert_eq!(list_field(&calls, "arguments"), [r#"{"n":1}"#, "{}"]);
}

#[test]
fn separates_calls_by_id_and_echoes_extra_content() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    for index in [Value::Null, json!(0)] {
        let (calls, messages) = run_turn([
            wrap_call_delta(
                json!({"index": index, "id": "a", "function": build_function("1"), "extra_content": signature}),
            ),
            wrap_call_delta(json!({"index": index, "id": "b", "function": build_function("2")})),
        ]);
        assert_eq!(list_field(&calls, "failed"), [false, false]);
        assert_eq!(
            list_field(&messages[0]["tool_calls"], "extra_content"),
            [signature.clone(), Value::Null]
        );
    }
}

#[test]
fn generates_missing_call_ids() {
    let (_, messages) = run_turn([
        wrap_call_delta(json!({"id": "", "function": build_function("1")})),
        wrap_call_delta(json!({"function": build_function("2")})),
    ]);
    let ids = list_field(&messages[0]["tool_calls"], "id");
    assert!(ids[0] != "" && ids[0] != ids[1]);
    assert_eq!(list_field(&messages[1..].into(), "tool_call_id"), ids);
}

#[test]
fn generated_id_differs_from_server_ids() {
    let build_call = |index, id| {
        wrap_call_delta(json!({"index": index, "id": id, "function": build_function("1")}))
    };
    let (_, messages) = run_turn([build_call(0, "t0001c001"), build_call(1, "")]);
    assert_eq!(list_field(&messages[0]["tool_calls"], "id"), ["t0001c001", "t0001c002"]);
}

#[test]
fn separates_calls_with_same_index_and_no_id() {
    let build_call =
        |function| wrap_call_delta(json!({"index": 0, "id": "", "function": function}));
    let (calls, _) = run_turn([
        build_call(build_function("1")),
        build_call(build_function("2")),
        build_call(json!({"name": "search_models", "arguments": ""})),
    ]);
    assert_eq!(list_field(&calls, "failed"), [false, false, false]);
}

#[test]
fn tolerates_unexpected_types_and_abrupt_close() {
    let usage = json!({"prompt_tokens": 1.0, "completion_tokens": 2, "cost": {"usd": 1}});
    let parts = build_delta(json!({"content": [{"type": "text", "text": "Yes."}]}));
    let report = create_environment_with_responses([begin_stream([
        parts,
        build_finish_chunk("stop"),
        build_usage_from(usage),
    ])
    .disconnect()])
    .ask_json(&[])
    .run()
    .assert_json_success();
    assert_eq!(
        json!([report["answer"], report["usage"]]),
        json!(["Yes.", {"promptTokens": 1, "completionTokens": 2, "totalTokens": 3}])
    );
}

#[test]
fn echoes_invalid_arguments_as_empty_object() {
    let (calls, messages) = run_turn([
        wrap_call_delta(
            json!({"index": 0, "id": "a", "function": {"name": "search_models", "arguments": null}}),
        ),
        wrap_call_delta(json!({"index": 0, "function": {"arguments": ""}})),
        wrap_call_delta(
            json!({"index": 1, "id": "b", "function": {"name": "search_models", "arguments": "{\"city\":\"Os"}}),
        ),
    ]);
    assert_eq!(list_field(&calls, "arguments"), ["", "{\"city\":\"Os"]);
    assert_eq!(list_field(&calls, "failed"), [false, true]);
    let echoed = json!({"name": "search_models", "arguments": "{}"});
    assert_eq!(list_field(&messages[0]["tool_calls"], "function"), [echoed.clone(), echoed]);
}

#[test]
fn merges_reasoning_blocks_by_type_and_index() {
    let wrap_block = |block: Value| json!({"reasoning_details": [block]});
    let (_, messages) = run_turn([
        wrap_block(
            json!({"type": "reasoning.text", "index": 0, "text": "Let ", "signature": "", "format": "f"}),
        ),
        json!({"reasoning": "me.", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "me."}]}),
        wrap_block(
            json!({"type": "reasoning.text", "index": 0, "signature": "c2ln", "format": null}),
        ),
        wrap_block(json!({"type": "reasoning.encrypted", "index": 0, "id": "r1", "data": "AA"})),
        wrap_block(json!({"type": "reasoning.encrypted", "index": 0, "id": "r2", "data": "BB"})),
        wrap_block(json!({"type": "reasoning.novel", "payload": [1]})),
        wrap_call_delta(json!({"index": 0, "id": "a", "function": build_function("1")})),
    ]);
    let expected = json!([
        {"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "c2ln", "format": "f"},
        {"type": "reasoning.encrypted", "index": 0, "id": "r1", "data": "AA"},
        {"type": "reasoning.encrypted", "index": 0, "id": "r2", "data": "BB"},
        {"type": "reasoning.novel", "payload": [1]},
    ]);
    assert_eq!(
        (&messages[0]["reasoning_details"], messages[0].get("reasoning")),
        (&expected, None)
    );
}

#[test]
fn omits_unsigned_reasoning() {
    let build_block = |index, format, signature| json!({"type": "reasoning.text", "index": index, "text": "Hm.", "format": format, "signature": signature});
    let blocks = [
        build_block(0, "google-gemini-v1", ""),
        build_block(1, "anthropic-claude-v1", "c2ln"),
        build_block(2, "unknown", ""),
    ];
    let (_, messages) = run_turn([
        json!({"reasoning_details": blocks}),
        wrap_call_delta(json!({"function": build_function("1")})),
    ]);
    assert_eq!(messages[0]["reasoning_details"], json!(blocks[1..]));
}

#[test]
fn runs_call_despite_stop_finish_reason() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let (calls, messages) = run_turn([
        json!({"content": "Let me see."}),
        wrap_call_delta(
            json!({"id": "a", "function": build_function("6*7"), "extra_content": signature}),
        ),
    ]);
    assert_contains(&calls[0]["output"], "42");
    assert_eq!(messages[0]["content"], "Let me see.");
    assert_eq!(messages[0]["tool_calls"][0]["extra_content"], signature);
}

#[test]
fn echoes_reasoning_in_its_original_field() {
    for (field, delta, expected) in [
        ("reasoning_content", json!("hm"), json!("hmhm")),
        ("reasoning", json!("hm"), json!("hmhm")),
        ("reasoning_details", json!([]), json!([])),
    ] {
        let (_, messages) = run_turn([
            json!({field: delta}),
            json!({field: delta}),
            wrap_call_delta(json!({"function": build_function("1")})),
        ]);
        assert_eq!((&messages[0][field], messages[0].as_object().unwrap().len()), (&expected, 4));
    }
}

#[test]
fn counts_repeated_usage_once() {
    let mut last = build_usage_chunk();
    (last["choices"], last["novel"]) = (Value::Null, json!({"x": 1}));
    let early = build_usage_from(json!({"prompt_tokens": 10, "completion_tokens": 1}));
    let environment = create_environment_with_responses([respond_with_stream([
        build_text_delta("Yes."),
        early,
        build_finish_chunk("novel_reason"),
        last,
    ])]);
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["usage"]["totalTokens"], 15);
}

#[test]
fn refusal_is_answer() {
    let environment = create_environment_with_responses([respond_with_stream([
        build_delta(json!({"content": null, "refusal": "No."})),
        build_finish_chunk("stop"),
        build_usage_chunk(),
    ])]);
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["answer"], "No.");
}

#[test]
fn reads_unstreamed_json_response() {
    let build_response = |message| {
        Response::json(
            200,
            &json!({"choices": [{"message": message}], "usage": build_usage_chunk()["usage"]}),
        )
    };
    let both = json!({"tool_calls": [{"id": "a", "function": build_function("1")}, {"id": "b", "function": build_function("2")}]});
    let report = create_environment_with_responses([
        build_response(both),
        build_response(json!({"content": "Yes."})),
    ])
    .ask_json(&[])
    .run()
    .assert_json_success();
    assert_eq!((&report["answer"], &report["model"]), (&json!("Yes."), &json!("acme/asked")));
    assert_eq!(list_field(&report["toolCalls"], "failed"), [false, false]);
}

#[test]
fn reads_single_bytes_with_crlf_and_no_done_event() {
    let body =
        format_events([build_text_delta("Ça 🙂"), build_finish_chunk("stop"), build_usage_chunk()])
            .replace('\n', "\r\n");
    let response =
        body.trim_end().bytes().fold(begin_stream([]), |response, byte| response.body([byte]));
    assert_eq!(
        create_environment_with_responses([response]).ask_json(&[]).run().assert_json_success()["answer"],
        "Ça 🙂"
    );
}

#[test]
fn keeps_encrypted_items_with_one_id_separate() {
    let build_block =
        |data| json!({"type": "reasoning.encrypted", "index": 0, "id": "r1", "data": data});
    let blocks = ["AA", "BB"].map(build_block);
    let deltas = blocks.iter().map(|block| json!({"reasoning_details": [block]}));
    let (_, messages) =
        run_turn(deltas.chain([wrap_call_delta(json!({"function": build_function("1")}))]));
    assert_eq!(messages[0]["reasoning_details"], json!(blocks));
}

#[test]
fn leading_think_element_is_thinking() {
    let build_response = |last_delta| {
        let deltas = ["<thi", "nk>Hm.</th", "ink>\n\n"].map(build_text_delta);
        respond_with_stream(deltas.into_iter().chain([last_delta, build_usage_chunk()]))
    };
    let environment = create_environment_with_responses([
        build_response(build_call_delta(0, "calculator", r#"{"expression":"1"}"#)),
        build_response(build_text_delta("Yes.")),
    ]);
    let report = environment.ask_json(&[]).run().assert_json_success();
    assert_eq!(report["answer"], "Yes.");
    assert_contains(&report["thinking"], "Hm.");
    let echoed = &environment.server.get_chat_requests()[1]["messages"][2];
    assert_eq!(echoed["content"], "<think>Hm.</think>\n\n");
    assert_eq!(environment.ask(&["-q", "Why?"]).run().assert_exit_code(0).stdout, "Yes.\n");
}

#[test]
fn joins_surrogate_pair_across_events() {
    let events = [
        r#"{"reasoning":"a\ud83d","reasoning_details":[{"index":0,"text":"a\ud83d"}]}"#,
        r#"{"reasoning":"\ude42","reasoning_details":[{"index":0,"text":"\ude42"}]}"#,
        r#"{"content":"\\ud83d \ud83d\ude00 \uD83D"}"#,
        r#"{"content":""}"#,
        r#"{"content":"\uDE42\ud83e"}"#,
        r#"{"content":"\udd80 \ud83d \ude42"}"#,
    ];
    let body = events.map(|delta| format!("data: {{\"choices\":[{{\"delta\":{delta}}}]}}\n\n"));
    let end = format_events([build_finish_chunk("stop"), build_usage_chunk()]);
    let environment =
        create_environment_with_responses([begin_stream([]).body(body.concat()).body(end)]);
    let report = environment.ask_json(&[]).run().assert_json_success();
    assert_eq!(report["thinking"], "a🙂");
    assert_eq!(report["answer"], "\\ud83d 😀 🙂🦀 \u{fffd} \u{fffd}");
}

/// Streams one event whose delta has an array `field` with `items`, under a memory limit.
fn run_large_event(field: &str, items: impl Iterator<Item = String>) -> CommandOutput {
    let items = Vec::from_iter(items).join(",");
    let response = begin_stream([])
        .body(format!("data: {{\"choices\":[{{\"delta\":{{\"{field}\":[{items}]}}}}]}}\n\n"))
        .body(format_events([build_finish_chunk("stop"), build_usage_chunk()]));
    let environment = create_environment_with_responses([response, answer_with("Done.")]);
    environment.ask_json_with_memory_limit("").run()
}

#[test]
fn assembles_one_call_from_160000_deltas() {
    let build_delta =
        |text| format!(r#"{{"index":0,"function":{{"name":"f","arguments":"{text}"}}}}"#);
    let texts = [r#"{\"a\":\""#].into_iter().chain(repeat_n("{}", 160_000)).chain([r#"\"}"#]);
    let report = run_large_event("tool_calls", texts.map(build_delta)).assert_json_success();
    let expected = json!({"a": "{}".repeat(160_000)}).to_string();
    assert!(list_field(&report["toolCalls"], "arguments") == [expected]);
}

#[test]
fn rejects_response_past_item_limits() {
    for (field, item, count, expected) in [
        ("tool_calls", r#"{"index":N,"id":"cN"}"#, 160_000, "limit of 1024 tool calls"),
        ("reasoning_details", r#"{"index":N}"#, 160_000, "limit of 65536 reasoning blocks"),
        ("tool_calls", "{},{},{},{},{},{},{},{},{},{}", 500_000, "limit of 2000000 JSON values"),
    ] {
        let items = (0..count).map(|number| item.replace('N', &number.to_string()));
        assert_contains(run_large_event(field, items).assert_error_message("API_ERROR"), expected);
    }
}

#[test]
fn endless_empty_deltas_time_out() {
    let events = format_events([
        build_text_delta(""),
        build_thinking_delta(""),
        build_call_delta(0, "calculator", ""),
        build_finish_chunk("stop"),
        build_usage_chunk(),
    ]);
    for interval_millis in [0, 20] {
        let response = begin_stream([]).repeat(events.clone(), interval_millis);
        let environment = create_environment_with_responses([response]);
        let run = environment.ask_json_with_memory_limit("--idle-timeout 1").run();
        assert_contains(run.assert_error_message("TIMEOUT"), "raise --idle-timeout");
    }
}
