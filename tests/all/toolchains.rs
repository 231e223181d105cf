//! Creates, builds and calls plugins with the real toolchains. `.ci/run toolchains` runs these.

mod javascript;
mod python;

use std::fs;

use serde_json::{Value, json};

use crate::support::chat::{answer_with, call_tools};
use crate::support::{Server, TestEnvironment, assert_contains, catalog};

const CATALOG_URL: &str = "https://catalog.invalid";

fn assert_template_works(language: &str) {
    let arguments = json!({"text": "one twö  three"});
    let environment = TestEnvironment::new(Server::chat([
        call_tools(&[("count_words", arguments.clone())]),
        answer_with("3"),
    ]));
    environment.llx(&["plugin", "new", "my-words", "--lang", language]).run().assert_exit_code(0);
    environment.build("my-words").run().assert_exit_code(0);

    assert_eq!(environment.call("count_words", &arguments).run().json(), 3);
    let output = environment.call("count_words", &json!({"text": " "})).run();
    assert_eq!(output.assert_call_error(), "The text is empty.");

    environment.ask_json(&[]).run().assert_json_success();
    let requests = environment.server.get_chat_requests();
    let expected_definition = json!({
        "name": "count_words",
        "description": "Counts the words in a text.",
        "parameters": {
            "type": "object",
            "properties": {"text": {"type": "string", "description": "The text to count."}},
            "required": ["text"],
            "additionalProperties": false,
        },
    });
    assert_eq!(get_last_item(&requests[0]["tools"])["function"], expected_definition);
    assert_eq!(get_last_item(&requests[1]["messages"])["content"], "3");
}

fn get_last_item(array: &Value) -> &Value {
    array.as_array().unwrap().last().unwrap()
}

/// Builds a new project after replacing `source_path` with the same-named file in `tests/guests`.
fn build_guest(language: &str, source_path: &str) -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.llx(&["plugin", "new", "guest", "--lang", language]).run().assert_exit_code(0);
    let file_name = source_path.trim_start_matches("src/");
    let text =
        fs::read(format!("{}/tests/guests/{file_name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    environment
        .write(&format!("guest/{source_path}"), text)
        .build("guest")
        .run()
        .assert_exit_code(0);
    environment
}

fn assert_sends_requests(environment: &TestEnvironment) {
    let get = json!({"method": "GET", "url": format!("{CATALOG_URL}/model/acme/large")});
    let expected = json!([200, "application/json", {"data": catalog::build_models()[1]}]);
    assert_eq!(environment.call("request", &get).run().json(), expected);

    let post =
        json!({"method": "POST", "url": environment.server.origin, "body": "x".repeat(20_000)});
    assert_contains(
        environment.call("request", &post).run().assert_call_error(),
        &environment.server.origin,
    );
    assert_eq!(environment.server.get_requests().len(), 1);

    environment
        .llx(&["plugin", "grant", "guest", "--http", &environment.server.origin])
        .run()
        .assert_exit_code(0);
    assert_eq!(environment.call("request", &post).run().json()[0], 404);
    let request = &environment.server.get_requests()[1];
    assert_eq!(
        (&*request.method, &*request.headers["x-trial"], request.body.len()),
        ("POST", "yes", 20_000)
    );
}

fn assert_reports_results(environment: &TestEnvironment) {
    let call = |how: &str| environment.call("act", &json!({"how": how})).args(&["--verbose"]).run();
    let output = call("draw").assert_exit_code(0);
    assert_eq!(output.stdout, "Drawn.\n");
    assert_contains(&output.stderr, "[act] Acting");
    assert_contains(&output.stderr, "image/png, 67 bytes");
    assert_eq!(call("refuse").assert_call_error(), "No.");
    assert_eq!(call("throw").assert_call_error(), "TypeError: a bug");
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn rust_template_works() {
    assert_template_works("rust");
}

#[test]
#[ignore = "needs componentize-py and uv"]
fn python_template_works() {
    assert_template_works("python");
}

#[test]
#[ignore = "needs jco"]
fn js_template_works() {
    assert_template_works("js");
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn rust_sdk_sends_requests() {
    assert_sends_requests(&build_guest("rust", "src/lib.rs"));
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn rust_example_handles_month_ends_and_leap_years() {
    let environment = TestEnvironment::with_catalog().with_example("dates");
    let add =
        |date| environment.call("add_to_date", &json!({"date": date, "span": "1 month"})).run();
    assert_eq!(add("2024-01-31").assert_exit_code(0).stdout, "2024-02-29 (Thursday)\n");
    assert_contains(add("2023-02-29").assert_call_error(), "2023-02-29 is not a");
    assert_eq!(
        environment
            .call("between_dates", &json!({"from": "2024-01-15", "to": "2025-03-01"}))
            .run()
            .json(),
        json!({"total_days": 411, "years": 1, "months": 1, "days": 14})
    );
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn rebuild_keeps_grants_for_same_directory_and_needs() {
    let environment = TestEnvironment::with_catalog();
    environment
        .shell("llx plugin new words && mkdir other && cp -r words other/")
        .run()
        .assert_exit_code(0);
    let source = fs::read_to_string(environment.path("words/src/lib.rs")).unwrap();
    let grant =
        || environment.llx(&["plugin", "grant", "words", "--env", "A"]).run().assert_exit_code(0);
    let rebuild_keeps_grants = |project: &str, source: &str| {
        environment
            .write(&format!("{project}/src/lib.rs"), source)
            .build(project)
            .run()
            .assert_exit_code(0);
        environment.llx(&["plugin", "inspect", "words", "--json"]).run().json()["grants"]
            == json!(["--env A"])
    };
    assert!(!rebuild_keeps_grants("words", &source));
    grant();
    assert!(rebuild_keeps_grants("words", &source.replace("is empty", "is blank")));
    assert!(!rebuild_keeps_grants(
        "words",
        &source.replace("[count_words]", "[count_words], needs: [toolhost_sdk::Need::Browser]")
    ));
    grant();
    assert!(!rebuild_keeps_grants("other/words", &source));
}
