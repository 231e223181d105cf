//! Mocks of the chat and decision models for browser tests. They use only the request's content.

use std::sync::Mutex;

use serde_json::{Map, Value, json};

use super::{Request, Response};

/// The operation of each step, and a substring of its option's label.
pub type Plan<'a> = &'a [(&'a str, &'a str)];

/// Follows `plan`. If the next step is not offered, it picks `WAIT`, `SCROLL_DOWN` or `BLOCKED`.
pub fn create_decision_handler(plan: Plan) -> impl Fn(&Request) -> Response + use<> {
    let plan = plan.iter().rev().map(|&(operation, label)| (operation.into(), label.into()));
    let plan = Mutex::new(Vec::<(String, String)>::from_iter(plan));
    move |request| {
        let (body, mut plan) = (request.json(), plan.lock().unwrap());
        let questions = body["questions"].as_object().unwrap();
        let options = |id: &str| questions[id]["criteria"].as_object().unwrap();
        let find = |id: &str, part: &str| {
            let mut labels = options(id).iter();
            labels.find(|(_, label)| label.as_str().unwrap().contains(part)).map(|(key, _)| key)
        };
        assert!(questions.keys().all(|id| options(id).len() > 1), "a question has one option");
        // An operation with one target has no question, and names the target in its description.
        let is_offered = |operation: &str, part: &str| {
            let id = get_question_id(operation);
            options("operation").get(operation).is_some_and(|description| {
                match questions.contains_key(id) {
                    true => find(id, part).is_some(),
                    false => description.as_str().unwrap().contains(part),
                }
            })
        };
        let (operation, part) = match plan.pop_if(|(operation, part)| is_offered(operation, part)) {
            Some(step) => step,
            None if plan.is_empty() => ("DONE".into(), String::new()),
            None => {
                let fallback =
                    ["WAIT", "SCROLL_DOWN"].into_iter().find(|name| is_offered(name, ""));
                (fallback.unwrap_or("BLOCKED").into(), String::new())
            }
        };
        let answers = questions.keys().map(|id| {
            let choice = match id.as_str() {
                "operation" => &operation,
                id => find(id, if id == get_question_id(&operation) { &part } else { "" }).unwrap(),
            };
            (
                id.clone(),
                json!({"type": "choice", "choice": choice, "probabilities": {choice: 0.9}}),
            )
        });
        let usage = json!({"input_tokens": 400, "output_tokens": 60, "cost": 0.125});
        let answers = Map::from_iter(answers);
        Response::json(200, &json!({"model": "acme/judge-1", "answers": answers, "usage": usage}))
    }
}

fn get_question_id(operation: &str) -> &str {
    if ["DOUBLE_CLICK", "RIGHT_CLICK", "HOVER"].contains(&operation) { "CLICK" } else { operation }
}

/// Replaces the label of each action's target with its ref in the latest outline of `chat`.
pub fn resolve_refs(mut arguments: Value, chat: &Request) -> Value {
    let actions = arguments.get_mut("actions").and_then(Value::as_array_mut);
    for action in actions.into_iter().flatten() {
        let messages = chat.json()["messages"].to_string().replace("\\\"", "\"");
        let outline = messages.rsplit("### Page").next().unwrap();
        let drags_to_label =
            action["action"] == "drag" && !action["text"].to_string().contains(',');
        for key in ["ref"].into_iter().chain(drags_to_label.then_some("text")) {
            if let Some(label) = action.get_mut(key) {
                *label = find_ref(outline, label.as_str().unwrap()).into();
            }
        }
    }
    arguments
}

/// Returns the first ref after `label`.
#[track_caller]
pub fn find_ref<'a>(outline: &'a str, label: &str) -> &'a str {
    let (_, rest) = outline.split_once(label).unwrap_or_else(|| panic!("no {label} in {outline}"));
    rest.split_once("ref=").unwrap().1.split([']', ',']).next().unwrap()
}
