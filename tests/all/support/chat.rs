//! A mock of OpenRouter's chat endpoint, and builders for its responses.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Request, Response, Server, catalog};

pub const SERVED_MODEL: &str = "acme/served";

impl Server {
    /// Sends `responses` in order, and then repeats the last one. Also serves the catalog.
    pub fn chat(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses = Vec::from_iter(responses);
        let start = if responses.iter().all(Response::is_plain) { Self::new } else { Self::raw };
        start(serve_in_order(responses))
    }

    /// Returns the bodies of the chat requests so far.
    pub fn get_chat_requests(&self) -> Vec<Value> {
        let requests = self.get_requests();
        requests.iter().filter(|request| is_chat_request(request)).map(Request::json).collect()
    }
}

pub fn serve_in_order(responses: Vec<Response>) -> impl Fn(&Request) -> Response {
    let sent_count = AtomicUsize::new(0);
    move |request| match is_chat_request(request) {
        true => {
            responses[sent_count.fetch_add(1, Ordering::SeqCst).min(responses.len() - 1)].clone()
        }
        false => catalog::serve(request),
    }
}

fn is_chat_request(request: &Request) -> bool {
    request.method == "POST" && request.target.ends_with("/api/v1/chat/completions")
}

pub fn answer_with(text: &str) -> Response {
    respond_with_stream([build_text_delta(text), build_finish_chunk("stop"), build_usage_chunk()])
}

/// Returns a response that calls each tool with its arguments.
pub fn call_tools(calls: &[(&str, Value)]) -> Response {
    let chunks = calls
        .iter()
        .enumerate()
        .map(|(index, (name, arguments))| build_call_delta(index, name, &arguments.to_string()));
    respond_with_stream(chunks.chain([build_finish_chunk("tool_calls"), build_usage_chunk()]))
}

/// Returns a complete event stream.
pub fn respond_with_stream(chunks: impl IntoIterator<Item = Value>) -> Response {
    begin_stream(chunks).body("data: [DONE]\n\n")
}

/// Returns an event stream without its `[DONE]` event.
pub fn begin_stream(chunks: impl IntoIterator<Item = Value>) -> Response {
    Response::new(200, "text/event-stream")
        .body(": OPENROUTER PROCESSING\n\n")
        .body(format_events(chunks))
}

pub fn format_events(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
}

/// The response has `Retry-After: 0`, which keeps retry tests fast.
pub fn respond_with_error(status: u16, message: &str) -> Response {
    let response = Response::json(status, &json!({"error": {"code": status, "message": message}}));
    // On a 402, the header would mean that the error is transient, not a lack of credit.
    if status == 402 { response } else { response.header("retry-after", "0") }
}

pub fn build_delta(delta: Value) -> Value {
    json!({
        "id": "gen-1", "object": "chat.completion.chunk", "model": SERVED_MODEL, "provider": "Acme",
        "choices": [{"index": 0, "delta": delta, "finish_reason": null}],
    })
}

pub fn build_text_delta(text: &str) -> Value {
    build_delta(json!({"role": "assistant", "content": text}))
}

pub fn build_thinking_delta(text: &str) -> Value {
    let block = json!({"type": "reasoning.text", "index": 0, "text": text});
    build_delta(json!({"content": "", "reasoning": text, "reasoning_details": [block]}))
}

pub fn build_call_delta(index: usize, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    build_delta(
        json!({"tool_calls": [{"index": index, "id": format!("call_{index}"), "type": "function", "function": function}]}),
    )
}

pub fn build_finish_chunk(reason: &str) -> Value {
    let mut chunk = build_delta(json!({}));
    chunk["choices"][0]["finish_reason"] = reason.into();
    chunk
}

pub fn build_usage_chunk() -> Value {
    build_usage_from(
        json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15, "cost": 0.25}),
    )
}

pub fn build_usage_from(usage: Value) -> Value {
    json!({"id": "gen-1", "model": SERVED_MODEL, "choices": [], "usage": usage})
}
