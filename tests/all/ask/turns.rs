//! The agent loop's requests and limits.

use serde_json::{Value, json};

use super::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{KEY, Response, assert_contains};

const LIMIT_EXCEEDED_OUTPUT: &str = "[LIMIT_EXCEEDED] Tool calls limit exceeded";

fn create_calculator_response() -> Response {
    call_tools(&[("calculator", json!({"expression": "0.1 + 0.2"}))])
}

fn list_tool_names(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

#[test]
fn request_has_key_tools_and_usage_option() {
    let environment = create_environment_with_answer();
    environment.ask_json(&[]).run().assert_json_success();
    let request = &environment.server.get_requests()[0];
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(request.headers["content-type"], "application/json");
    let body = request.json();
    assert_eq!(
        (&body["stream"], &body["stream_options"]),
        (&json!(true), &json!({"include_usage": true}))
    );
    assert_eq!(list_tool_names(&body), ["search_models", "get_model", "calculator"]);
    assert_eq!(body["tools"][2]["type"], "function");
    assert_eq!(body["tools"][2]["function"]["parameters"]["required"], json!(["expression"]));
    assert_contains(&body["messages"][0]["content"], "calculator");
}

#[test]
fn request_omits_empty_tool_list() {
    let environment = create_environment_with_responses([create_calculator_response()]);
    let exclusion_flags =
        ["--without", "calculator", "--without", "get_model", "--without", "search_models"];
    environment.ask_json(&exclusion_flags).run().assert_json_failure("LIMIT_EXCEEDED");
    let chats = environment.server.get_chat_requests();
    assert_eq!((chats[8].get("tools"), chats[8].get("tool_choice")), (None, None));
    assert!(!chats[0].to_string().contains("calculator"));
}

#[test]
fn results_follow_null_content_turn_in_call_order() {
    let sleep_arguments = json!({"act": "sleep", "amount": 200});
    let first = call_tools(&[
        ("probe", sleep_arguments.clone()),
        ("calculator", json!({"expression": "0.1 + 0.2"})),
    ]);
    let environment =
        create_environment_with_responses([first, answer_with("Done.")]).with_plugin("probe");
    environment.ask_json(&[]).run().assert_json_success();
    let messages = &environment.server.get_chat_requests()[1]["messages"];
    assert_eq!(messages[2].get("content"), Some(&Value::Null));
    let echoed = json!({"type": "function", "id": "call_0", "function": {"name": "probe", "arguments": sleep_arguments.to_string()}});
    assert_eq!(messages[2]["tool_calls"][0], echoed);
    assert_eq!(messages[3]["tool_call_id"], "call_0");
    let content = r#"{"formula":"0.1 + 0.2 = 0.3","result":0.3}"#;
    assert_eq!(messages[4], json!({"role": "tool", "tool_call_id": "call_1", "content": content}));
}

#[test]
fn invalid_call_returns_error_to_model() {
    let invalid_calls = [
        ("nope", "{}", "The tools are: search_models, get_model, calculator"),
        ("calculator", "1 + 1", "not valid JSON"),
        ("calculator", "{}", "missing field"),
        ("calculator", r#"{"expression":"two"}"#, "position 1"),
    ];
    let chunks = invalid_calls
        .iter()
        .enumerate()
        .map(|(index, (name, arguments, _))| build_call_delta(index, name, arguments));
    let environment = create_environment_with_responses([
        respond_with_stream(chunks.chain([build_usage_chunk()])),
        answer_with("Sorry."),
    ]);
    let report = environment.ask_json(&[]).run().assert_json_success();
    for (index, (.., expected_error)) in invalid_calls.into_iter().enumerate() {
        let entry = &report["toolCalls"][index];
        assert_eq!(entry["failed"], true);
        assert_contains(&entry["output"], expected_error);
        assert_eq!(
            environment.server.get_chat_requests()[1]["messages"][3 + index]["content"],
            entry["output"]
        );
    }
}

#[test]
fn ninth_request_forbids_tools() {
    let environment = create_environment_with_responses(
        std::iter::repeat_n(create_calculator_response(), 8).chain([answer_with("Done.")]),
    );
    assert_eq!(
        environment.ask_json(&[]).run().assert_json_success()["toolCalls"][7]["failed"],
        false
    );
    let chats = environment.server.get_chat_requests();
    assert!(chats[..8].iter().all(|chat| chat.get("tool_choice").is_none()));
    assert_eq!((&chats[8]["tool_choice"], list_tool_names(&chats[8]).len()), (&json!("none"), 3));
}

#[test]
fn ninth_turn_calls_are_reported_but_not_run() {
    let environment = create_environment_with_responses(
        std::iter::repeat_n(create_calculator_response(), 8)
            .chain([call_tools(&[("search_models", json!({}))])]),
    );
    let report = environment.ask_json(&[]).run().assert_json_failure("LIMIT_EXCEEDED");
    let expected = json!({"round": 9, "name": "search_models", "arguments": "{}", "output": LIMIT_EXCEEDED_OUTPUT, "failed": true});
    assert_eq!(report["toolCalls"][8], expected);
    assert_eq!(environment.server.get_requests().len(), 9);
}

#[test]
fn exceeded_budget_stops_run_and_keeps_answer() {
    let environment = create_environment_with_responses([create_calculator_response()]);
    let report =
        environment.ask_json(&["--budget", "0.5"]).run().assert_json_failure("LIMIT_EXCEEDED");
    assert_contains(&report["error"]["message"], "--budget");
    assert_eq!(
        (&report["toolCalls"][1]["failed"], &report["toolCalls"][2]["output"]),
        (&json!(false), &json!(LIMIT_EXCEEDED_OUTPUT))
    );
    create_environment_with_answer().ask_json(&["--budget", "0.1"]).run().assert_json_success();
}

#[test]
fn images_follow_results_as_user_message() {
    let image_arguments = json!({"act": "return_image", "amount": 67, "target": "image/png"});
    let environment = create_environment_with_responses([
        call_tools(&[("probe", image_arguments), ("nope", json!({}))]),
        answer_with("Nice."),
    ])
    .with_plugin("probe");
    environment.ask_json(&[]).run().assert_json_success();
    let last_message = &environment.server.get_chat_requests()[1]["messages"][5];
    assert_eq!(last_message["role"], "user");
    assert_eq!(
        last_message["content"][1],
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg=="}})
    );
}
