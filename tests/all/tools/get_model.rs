use serde_json::json;

use crate::support::chat::respond_with_error;
use crate::support::{Response, Server, TestEnvironment, assert_contains, catalog};

#[test]
fn returns_prices_per_million_tokens() {
    let expected = json!({
        "id": "acme/large", "name": "The acme/large", "description": "A made-up model.",
        "created": "2025-12-31", "knowledge_cutoff": "2025-06-30", "expiration_date": null,
        "context_length": 128_000, "max_completion_tokens": 8192,
        "input_modalities": ["text", "image"], "output_modalities": ["text"], "tokenizer": "Other",
        "supported_parameters": ["tools", "reasoning"],
        "pricing": {"prompt": 3, "completion": 15, "input_cache_read": 0.3,
            "overrides": [{"min_prompt_tokens": 200_000, "prompt": 6}]},
        "reasoning": {"mandatory": false},
        "benchmarks": {"artificial_analysis": {"intelligence_index": 61.5, "legal_index": 40}},
    });
    assert_eq!(
        TestEnvironment::with_catalog()
            .call("get_model", &json!({"slug": "acme/large"}))
            .run()
            .json(),
        expected
    );
}

#[test]
fn accepts_variants_and_rejects_other_paths() {
    let environment = TestEnvironment::with_catalog();
    let get_model = |slug| environment.call("get_model", &json!({"slug": slug})).run();
    for slug in ["../key", "a/b/endpoints", "a/b?x=1", "a/%2e%2e", "small"] {
        assert_contains(get_model(slug).assert_call_error(), "slug must be author/name");
    }
    assert!(environment.server.get_requests().is_empty());
    assert_eq!(
        get_model("acme/small:free").json()["pricing"],
        json!({"prompt": 0, "completion": 0})
    );
    assert_eq!(get_model("~acme/latest").assert_call_error(), "Model not found: ~acme/latest");
}

#[test]
fn reports_server_without_catalog() {
    let environment = TestEnvironment::new(Server::new(|request| {
        match request.target.starts_with("/api/v1/models") {
            true => Response::json(200, &json!({"object": "list", "data": [{"id": "local.gguf"}]})),
            false => respond_with_error(404, "File Not Found"),
        }
    }));
    for (tool, arguments) in [("get_model", json!({"slug": "a/b"})), ("search_models", json!({}))] {
        assert_contains(
            environment.call(tool, &arguments).run().assert_call_error(),
            "does not serve OpenRouter's model catalog",
        );
    }
}

#[test]
fn attempts_catalog_request_five_times() {
    let environment = TestEnvironment::new(Server::new(|_| respond_with_error(503, "Busy")));
    assert_eq!(
        environment.call("get_model", &json!({"slug": "a/b"})).run().assert_call_error(),
        "The catalog returned status 503: Busy"
    );
    assert_eq!(environment.server.get_requests().len(), 5);
}

#[test]
fn lists_endpoints_of_alias_target() {
    let mut alias = catalog::build_model("~acme/latest", "0.000001", "0.000002");
    alias["alias_target"] = json!({"slug": "acme/large"});
    let endpoint = json!({
        "provider_name": "Acme AI", "tag": "acme/fp8", "context_length": 64_000, "quantization": "fp8",
        "max_completion_tokens": 4096, "supported_parameters": ["tools"], "uptime_last_30m": 99.5,
        "pricing": {"prompt": "0.00000024", "completion": "0.0000022", "discount": 0},
    });
    let environment = TestEnvironment::new(Server::new(move |request| match &*request.target {
        "/api/v1/model/~acme/latest" => Response::json(200, &json!({"data": alias})),
        "/api/v1/models/acme/large/endpoints" => {
            Response::json(200, &json!({"data": {"endpoints": [endpoint]}}))
        }
        _ => respond_with_error(404, "Not Found"),
    }));
    let arguments = json!({"slug": "~acme/latest", "endpoints": true});
    let expected = json!([{
        "provider": "Acme AI", "tag": "acme/fp8", "context_length": 64_000, "max_prompt_tokens": null,
        "max_completion_tokens": 4096, "quantization": "fp8", "supports_tools": true,
        "uptime_last_30m": 99.5, "pricing": {"prompt": 0.24, "completion": 2.2},
    }]);
    assert_eq!(environment.call("get_model", &arguments).run().json()["endpoints"], expected);
}
