//! Requests that a server would reject are rebuilt, so that no history blocks a session.

use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{Response, Server, TestEnvironment, assert_contains};

/// Its server responds with `error` to a request that contains `text`, and otherwise with
/// `responses` in order.
fn create_rejecting_environment(
    text: &'static str,
    error: Response,
    responses: Vec<Response>,
) -> TestEnvironment {
    let serve = serve_in_order(responses);
    TestEnvironment::new(Server::new(move |request| {
        let is_rejected = String::from_utf8_lossy(&request.body).contains(text);
        if is_rejected { error.clone() } else { serve(request) }
    }))
}

/// Saves `messages` as the version 1 session `old`.
fn write_session(environment: &TestEnvironment, messages: &[Value]) {
    let header = json!({"version": 1, "workspace": environment.path("")});
    let records = messages.iter().map(|message| json!({"message": message}));
    let lines = [header].into_iter().chain(records).map(|record| format!("{record}\n"));
    environment.write("~/.local/state/toolhost/sessions/old.jsonl", String::from_iter(lines));
}

/// Returns the last request of the resumed run.
fn resume_session(environment: &TestEnvironment, arguments: &[&str]) -> Value {
    environment.llx(&["exec", "resume"]).args(arguments).run().assert_exit_code(0);
    environment.server.get_chat_requests().pop().unwrap()
}

fn build_image_message(data: &str) -> Value {
    let image =
        json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}});
    json!({"role": "user", "content": [{"type": "text", "text": "Look."}, image]})
}

fn list_roles(request: &Value) -> String {
    let messages = request["messages"].as_array().unwrap().iter();
    Vec::from_iter(messages.map(|message| message["role"].as_str().unwrap())).join(" ")
}

#[test]
fn note_replaces_unsupported_image_in_run_and_on_resume() {
    let image_arguments = json!({"act": "return_image", "amount": 100, "target": "image/png"});
    for error in [
        respond_with_error(404, "No endpoints found that support image input"),
        respond_with_error(500, "image input is not supported - hint: provide the mmproj"),
    ] {
        let call = call_tools(&[("probe", image_arguments.clone())]);
        let responses = vec![call.clone(), call, answer_with("Done.")];
        let environment =
            create_rejecting_environment("image_url", error, responses).with_plugin("probe");
        environment.exec(&[]).run().assert_exit_code(0);
        // Only the first image costs a rejected request.
        assert_eq!(environment.server.get_chat_requests().len(), 4);
        let request = resume_session(&environment, &["--last"]);
        assert_eq!(request.to_string().matches("An image was omitted").count(), 2);
    }
}

#[test]
fn invalid_new_image_does_not_remove_earlier_images() {
    let error = respond_with_error(400, "Could not process image");
    let environment = create_rejecting_environment("CORRUPT", error, vec![answer_with("Done.")]);
    let answer = json!({"role": "assistant", "content": "A cat."});
    let messages = [build_image_message("VALID"), answer, build_image_message("CORRUPT")];
    write_session(&environment, &messages);
    let request = resume_session(&environment, &["old"]);
    assert_eq!(request["messages"][1], messages[0]);
    assert_contains(&request["messages"][3]["content"], "An image was omitted");
    // The image now precedes a response.
    resume_session(&environment, &["old"]);
}

fn answer_with_encrypted_reasoning() -> Response {
    let block = json!({"type": "reasoning.encrypted", "data": "CIPHERTEXT"});
    let delta = build_delta(json!({"content": "One.", "reasoning_details": [block]}));
    respond_with_stream([delta, build_usage_chunk()])
}

#[test]
fn reasoning_goes_only_to_its_own_model() {
    let environment =
        create_environment_with_responses([answer_with_encrypted_reasoning(), answer_with("Two.")]);
    environment.exec(&["-m", "acme/first"]).run().assert_exit_code(0);
    for (model, expected) in [("acme/second", false), ("acme/first", true)] {
        let request = resume_session(&environment, &["--last", "-m", model]);
        assert_eq!(request.to_string().contains("CIPHERTEXT"), expected, "{model}");
    }
}

#[test]
fn rejected_reasoning_is_omitted() {
    let error = respond_with_error(400, "The encrypted content could not be verified.");
    let responses = vec![answer_with_encrypted_reasoning(), answer_with("Two.")];
    let environment = create_rejecting_environment("CIPHERTEXT", error, responses);
    environment.exec(&[]).run().assert_exit_code(0);
    let request = resume_session(&environment, &["--last"]);
    assert_eq!(request["messages"][2], json!({"role": "assistant", "content": "One."}));
}

#[test]
fn mistral_gets_alternating_roles_under_any_slug() {
    let function = json!({"name": "calculator", "arguments": "{}"});
    let call = json!({"type": "function", "id": "call_0", "function": function});
    let messages = [
        json!({"role": "user", "content": "One"}),
        json!({"role": "user", "content": "Two"}),
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "call_0", "content": "1"}),
    ];
    for (model, request_count) in [("mistralai/devstral", 1), ("local", 2)] {
        let error = respond_with_error(500, "Conversation roles must alternate user/assistant");
        let environment = create_rejecting_environment("call_0", error, vec![answer_with("Done.")]);
        write_session(&environment, &messages);
        let request = resume_session(&environment, &["old", "-m", model]);
        assert_eq!(list_roles(&request), "system user assistant tool assistant user");
        assert_eq!(request["messages"][1]["content"], "One\n\nTwo");
        assert_eq!(environment.server.get_chat_requests().len(), request_count);
    }
}

#[test]
fn openai_gets_non_strict_tools_and_effort_in_both_fields() {
    let environment = create_environment_with_answer();
    environment.exec(&["-m", "openai/gpt-6", "--reasoning", "low"]).run().assert_exit_code(0);
    let request = &environment.server.get_chat_requests()[0];
    assert_eq!(request["tools"][0]["function"]["strict"], false);
    assert_eq!([&request["reasoning"]["effort"], &request["reasoning_effort"]], ["low"; 2]);
}
