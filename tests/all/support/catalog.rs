//! A mock catalog, with OpenRouter's response format and query validation.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Request, Response};

pub fn build_model(id: &str, prompt: &str, completion: &str) -> Value {
    json!({
        "id": id,
        "name": format!("The {id}"),
        "description": "A made-up model.",
        "created": 1_767_225_599,
        "context_length": 128_000,
        "architecture": {"input_modalities": ["text", "image"], "output_modalities": ["text"], "tokenizer": "Other"},
        "pricing": {"prompt": prompt, "completion": completion},
        "top_provider": {"context_length": 128_000, "max_completion_tokens": 8192, "is_moderated": false},
        "supported_parameters": ["max_tokens"],
    })
}

pub fn build_models() -> Vec<Value> {
    let mut large = build_model("acme/large", "0.000003", "0.000015");
    large["supported_parameters"] = json!(["tools", "reasoning"]);
    large["knowledge_cutoff"] = json!("2025-06-30");
    large["reasoning"] = json!({"mandatory": false});
    large["benchmarks"] =
        json!({"artificial_analysis": {"intelligence_index": 61.5, "legal_index": 40}});
    large["pricing"]["input_cache_read"] = json!("0.0000003");
    large["pricing"]["web_search"] = json!("0.01");
    large["pricing"]["overrides"] = json!([{"min_prompt_tokens": 200_000, "prompt": "0.000006"}]);
    vec![
        build_model("acme/auto", "-1", "-1"),
        large,
        build_model("zeta/twin", "0.00000007", "0.0000009"),
        build_model("acme/small", "0.00000007", "0.0000009"),
        build_model("acme/small:free", "0", "0"),
        build_model("zeta/even", "0.0000002", "0.0000002"),
    ]
}

pub fn serve(request: &Request) -> Response {
    let models = build_models();
    let respond_with_error = |code: u16, message: &str| {
        Response::json(code, &json!({"error": {"code": code, "message": message}}))
    };
    if let Some(slug) = request.target.strip_prefix("/api/v1/model/") {
        return match models.iter().find(|model| model["id"] == slug) {
            Some(model) => Response::json(200, &json!({"data": model})),
            None => respond_with_error(404, &format!("Model not found: {slug}")),
        };
    }
    if request.target.split('?').next() != Some("/api/v1/models") {
        return respond_with_error(404, "Not Found");
    }
    let query = parse_query(request);
    let has_parameter = |name: &str| query.contains_key(name);
    if has_parameter("category")
        && ["limit", "offset", "supported_parameters"].into_iter().any(has_parameter)
    {
        return respond_with_error(400, "category cannot be combined with that");
    }
    let get_number = |name: &str| query.get(name).map(|value| value.parse().unwrap());
    let page = models
        .iter()
        .skip(get_number("offset").unwrap_or(0))
        .take(get_number("limit").unwrap_or(usize::MAX));
    Response::json(
        200,
        &json!({"data": Vec::from_iter(page), "total_count": models.len(), "links": {"next": null}}),
    )
}

pub fn parse_query(request: &Request) -> HashMap<String, String> {
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}
