//! A mock of the Decisions API.

use serde_json::{Map, Value, json};

use super::{Request, Response};

/// Returns the input as text. Of a record, it returns the string values, one on each line.
pub fn get_input(request: &Request) -> String {
    match &request.json()["state"]["input"] {
        Value::Object(record) => {
            Vec::from_iter(record.values().filter_map(Value::as_str)).join("\n")
        }
        text => text.as_str().unwrap().into(),
    }
}

/// For each question, selects the first option or level that is a word of the input, or else the
/// last one.
pub fn serve_decision(request: &Request) -> Response {
    let (body, input) = (request.json(), get_input(request));
    let select_index = |names: &[&str]| {
        let is_in_input = |name: &&str| input.split_whitespace().any(|word| word == *name);
        names.iter().position(is_in_input).unwrap_or(names.len() - 1)
    };
    let answers = body["questions"].as_object().unwrap().iter().map(|(id, question)| {
        let answer = match &question["criteria"] {
            Value::Array(levels) => {
                let index = select_index(&Vec::from_iter(levels.iter().filter_map(Value::as_str)));
                json!({"type": "score", "score": index, "probabilities": {index.to_string(): 1}})
            }
            options => {
                let names = Vec::from_iter(options.as_object().unwrap().keys().map(String::as_str));
                let choice = names[select_index(&names)];
                json!({"type": "choice", "choice": choice, "probabilities": {choice: 0.9}, "confidence": 0.8})
            }
        };
        (id.clone(), answer)
    });
    respond_with_answers(&Value::Object(Map::from_iter(answers)))
}

pub fn respond_with_answer(answer: &Value) -> Response {
    respond_with_answers(&json!({"answer": answer}))
}

/// `answers` is keyed by question id.
pub fn respond_with_answers(answers: &Value) -> Response {
    let usage = json!({"input_tokens": 400, "output_tokens": 60, "cost": 0.0000168});
    Response::json(
        200,
        &json!({"id": "gen-1", "model": "acme/judge-1", "answers": answers, "usage": usage}),
    )
}
