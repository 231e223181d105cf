use serde_json::{Value, json};

use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Response, Server, TestEnvironment, assert_contains, catalog};

fn search(environment: &TestEnvironment, arguments: Value) -> Value {
    environment.call("search_models", &arguments).run().json()
}

fn join_ids(page: &Value) -> String {
    Vec::from_iter(
        page["models"].as_array().unwrap().iter().map(|model| model["id"].as_str().unwrap()),
    )
    .join(" ")
}

fn create_environment_with_models(models: Vec<Value>) -> TestEnvironment {
    TestEnvironment::new(Server::new(move |_| Response::json(200, &json!({"data": models}))))
}

#[test]
fn returns_page_of_rows() {
    let environment = TestEnvironment::with_catalog();
    let row = json!({
        "id": "acme/large", "name": "The acme/large", "context_length": 128_000, "max_completion_tokens": 8192,
        "prompt_price": 3, "completion_price": 15, "input_modalities": ["text", "image"],
        "output_modalities": ["text"], "supports_reasoning": true, "intelligence_index": 61.5,
        "legal_index": 40, "created": "2025-12-31",
    });
    let page = search(
        &environment,
        json!({"limit": "1", "offset": 1, "sort": "legal-high-to-low", "query": null}),
    );
    assert_eq!(page, json!({"total": 6, "offset": 1, "next_offset": 2, "models": [row]}));
    let first_page = search(&environment, json!({}));
    assert_eq!(
        [&first_page["next_offset"], &first_page["models"][0]["prompt_price"]],
        [&Value::Null; 2]
    );
    assert_eq!(first_page["models"][2]["prompt_price"], 0.07);
}

#[test]
fn sends_filters_as_query_parameters() {
    let environment = TestEnvironment::with_catalog();
    search(
        &environment,
        json!({
            "query": "a&b=c #1", "architecture": "GPT", "authors": ["acme", "zeta"], "input_modalities": ["text", "image"],
            "output_modalities": ["text"], "supported_parameters": ["tools"], "providers": ["Acme AI"],
            "min_intelligence_index": 40, "min_tool_success_rate": 0.9, "max_age_days": 30, "min_context_length": 8000,
            "min_prompt_price": 0, "max_prompt_price": 0.5, "min_completion_price": 1, "max_completion_price": 2,
            "zero_data_retention": "true", "sort": "pricing-low-to-high", "limit": 5, "offset": 2,
        }),
    );
    let expected = json!({
        "q": "a&b=c #1", "arch": "GPT", "model_authors": "acme,zeta", "input_modalities": "text,image",
        "output_modalities": "text", "supported_parameters": "tools", "providers": "Acme AI",
        "min_intelligence_index": "40", "min_tool_success_rate": "0.9", "max_age_days": "30", "context": "8000",
        "min_price": "0", "max_price": "0.5", "min_output_price": "1", "max_output_price": "2",
        "zdr": "true", "sort": "pricing-low-to-high",
    });
    assert_eq!(json!(catalog::parse_query(&environment.server.get_requests()[0])), expected);
}

#[test]
fn sorts_by_price_then_id_with_unpriced_last() {
    let environment = TestEnvironment::with_catalog();
    for (arguments, order) in [
        (
            json!({"sort": "input-price-low-to-high"}),
            "acme/small:free acme/small zeta/twin zeta/even acme/large acme/auto",
        ),
        (
            json!({"sort": "output-price-high-to-low"}),
            "acme/large acme/small zeta/twin zeta/even acme/small:free acme/auto",
        ),
        (
            json!({"sort": "blended-price-low-to-high", "paid_only": true}),
            "zeta/even acme/small zeta/twin acme/large",
        ),
        (
            json!({"sort": "blended-price-low-to-high", "input_per_output": 20, "offset": 1, "limit": 2}),
            "acme/small zeta/twin",
        ),
    ] {
        assert_eq!(join_ids(&search(&environment, arguments)), order);
    }
}

#[test]
fn reuses_response_for_other_pages_and_orders() {
    let create_call = |sort, offset| ("search_models", json!({"sort": sort, "offset": offset}));
    let parallel_calls = call_tools(&[
        create_call("input-price-low-to-high", 0),
        create_call("output-price-high-to-low", 0),
    ]);
    let environment = create_environment_with_responses([
        parallel_calls,
        call_tools(&[create_call("input-price-low-to-high", 3)]),
        answer_with("Done."),
    ]);
    assert_eq!(
        environment.ask_json(&[]).run().assert_json_success()["toolCalls"][2]["failed"],
        false
    );
    assert_eq!(
        environment.server.get_requests().iter().filter(|request| request.method == "GET").count(),
        1
    );
}

#[test]
fn paginates_and_filters_category_locally() {
    let environment = TestEnvironment::with_catalog();
    assert_eq!(
        join_ids(&search(&environment, json!({"category": "legal", "offset": 2, "limit": 1}))),
        "zeta/twin"
    );
    assert_eq!(
        join_ids(&search(
            &environment,
            json!({"category": "legal", "supported_parameters": ["tools"]})
        )),
        "acme/large"
    );
}

#[test]
fn limits_page_to_50_rows() {
    let environment = TestEnvironment::with_catalog();
    search(&environment, json!({"limit": 50}));
    assert_contains(
        environment.call("search_models", &json!({"limit": 51})).run().assert_call_error(),
        "from 1 to 50; got 51",
    );
}

#[test]
fn fetches_every_page_of_catalog() {
    let environment = TestEnvironment::new(Server::new(|request| {
        let offset =
            catalog::parse_query(request).get("offset").map_or(0, |it| it.parse().unwrap());
        let models = catalog::build_models();
        Response::json(200, &json!({"data": models[offset..offset + 2], "total_count": 6}))
    }));
    assert_eq!(join_ids(&search(&environment, json!({"offset": 5}))), "zeta/even");
}

#[test]
fn omits_batch_and_expired_models_unless_requested() {
    let create_model = |id, price, expiration_date: Value| {
        let mut model = catalog::build_model(id, price, price);
        model["expiration_date"] = expiration_date;
        model
    };
    let environment = create_environment_with_models(vec![
        create_model("acme/a:batch", "0.00000005", Value::Null),
        create_model("acme/expired", "0.00000006", json!("2020-01-01")),
        create_model("acme/a", "0.0000001", json!("2998-12-31")),
    ]);
    for sort in [json!("input-price-low-to-high"), json!("pricing-low-to-high"), Value::Null] {
        let page = search(&environment, json!({"sort": sort, "limit": 1}));
        assert_eq!((join_ids(&page), &page["total"]), ("acme/a".into(), &json!(1)));
        assert_eq!(page["models"][0]["expiration_date"], "2998-12-31");
    }
    let page = search(&environment, json!({"include_uncallable": true}));
    assert_eq!(join_ids(&page), "acme/a:batch acme/expired acme/a");
}

#[test]
fn ignores_zeros_only_beside_other_placeholders() {
    let environment = TestEnvironment::with_catalog();
    let placeholders = json!({
        "query": "", "architecture": "", "authors": [], "providers": [], "min_intelligence_index": 0,
        "min_tool_success_rate": 0, "max_age_days": 0, "min_context_length": 0, "min_prompt_price": 0,
        "max_prompt_price": 0, "min_completion_price": 0, "max_completion_price": 0.0,
        "workload": {"input_tokens": 0, "output_tokens": 0, "tokens_per_request": 0},
    });
    assert_eq!(search(&environment, placeholders), search(&environment, json!({})));
    search(&environment, json!({"max_prompt_price": 0}));
    let requests = environment.server.get_requests();
    let targets = Vec::from_iter(requests.iter().map(|request| request.target.as_str()));
    assert_eq!(targets, ["/api/v1/models", "/api/v1/models", "/api/v1/models?max_price=0"]);
}

#[test]
fn computes_workload_cost_with_cache_prices_and_tiers() {
    let create_model = |id, context_length: u32, pricing: Value| {
        let mut model = catalog::build_model(id, "0", "0");
        model["context_length"] = context_length.into();
        model["pricing"] = pricing;
        model
    };
    let tiers = json!([
        {"min_prompt_tokens": 1000, "prompt": "0.000002", "input_cache_read": "0.0000002"},
        {"min_prompt_tokens": 2000, "completion": "0.00001"},
        {"utc_start": 0, "utc_end": 2400, "prompt": "1"},
    ]);
    let environment = create_environment_with_models(vec![
        create_model("a/router", 4000, json!({"prompt": "-1", "completion": "-1"})),
        create_model("a/fee", 4000, json!({"prompt": "0", "completion": "0", "request": "0.01"})),
        create_model("a/uncached", 2000, json!({"prompt": "0.0000007", "completion": "0.000001"})),
        create_model(
            "a/tiered",
            4000,
            json!({"prompt": "0.000001", "completion": "0.000003", "input_cache_read": "0.0000001", "overrides": tiers}),
        ),
    ]);
    let list_costs = |tokens_per_request: u32, sort: Value| {
        let workload = json!({"input_tokens": 1_000_000, "output_tokens": 100_000, "cached_fraction": 0.9, "tokens_per_request": tokens_per_request});
        let page = search(&environment, json!({"workload": workload, "sort": sort}));
        let rows = page["models"].as_array().unwrap().iter();
        let format_row =
            |row: &Value| format!("{}={}", row["id"].as_str().unwrap(), row["workload_cost"]);
        Vec::from_iter(rows.map(format_row)).join(" ")
    };
    for (tokens_per_request, expected) in [
        (0, "a/tiered=0.49 a/uncached=0.8 a/fee=null a/router=null"),
        (1000, "a/tiered=0.49 a/uncached=0.8 a/fee=10 a/router=null"),
        (2000, "a/tiered=0.68 a/uncached=0.8 a/fee=5 a/router=null"),
        (2001, "a/tiered=1.38 a/fee=5 a/router=null"),
    ] {
        assert_eq!(list_costs(tokens_per_request, Value::Null), expected);
    }
    assert_eq!(list_costs(2001, json!("newest")), "a/router=null a/fee=5 a/tiered=1.38");
}
