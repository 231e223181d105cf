//! Schemas and data that would exhaust time or memory without limits. Each runs under a memory cap.

use serde_json::{Value, json};

use crate::ask::create_environment_with_responses;
use crate::support::chat::call_tools;
use crate::support::{CommandOutput, TestEnvironment, assert_contains, component};

/// Runs `command` with at most 500 MB of writable memory.
fn run_with_memory_cap(environment: &TestEnvironment, command: &str) -> CommandOutput {
    environment.shell(&format!("ulimit -d 488000; {command}")).run()
}

/// Runs `llx exec --schema`, with a model that delivers each of `attempts` in turn.
fn run_exec(schema: &Value, attempts: &[Value]) -> (TestEnvironment, CommandOutput) {
    let call_result_tool = |data| call_tools(&[("result", json!({"data": data, "summary": ""}))]);
    let environment = create_environment_with_responses(attempts.iter().map(call_result_tool));
    environment.write("schema.json", schema.to_string());
    let output = run_with_memory_cap(&environment, "llx exec Go --schema @schema.json");
    (environment, output)
}

fn get_repair_message(environment: &TestEnvironment) -> Value {
    environment.server.get_chat_requests()[1]["messages"][3]["content"].clone()
}

/// Calls a plugin whose parameter `text` must match all of `patterns`.
fn call_plugin(patterns: impl Iterator<Item = String>, text: &str, flags: &str) -> CommandOutput {
    let all_of = Vec::from_iter(patterns.map(|pattern| json!({"pattern": pattern})));
    let schema = json!({"properties": {"text": {"allOf": all_of}}}).to_string();
    let environment = TestEnvironment::with_catalog();
    environment.write("tools/patterns.wasm", component::echo("echo", &schema));
    environment.write("arguments.json", json!({"text": text}).to_string());
    let command = format!("llx plugin call echo - --plugins tools {flags} < arguments.json");
    run_with_memory_cap(&environment, &command)
}

/// Returns a schema in which each of `level_count` definitions refers `width` times to the next.
fn create_reference_chain(level_count: usize, width: usize, last: Value) -> Value {
    let create_reference = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let mut definitions = Value::from_iter((0..level_count).map(|index| {
        (index.to_string(), json!({"allOf": vec![create_reference(index + 1); width]}))
    }));
    definitions[level_count.to_string()] = last;
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

#[test]
fn recursive_union_reports_the_invalid_leaf() {
    let variants = ["and", "or", "not", "value"].map(|kind| {
        let children = json!({"type": "array", "items": {"$ref": "#"}});
        let properties =
            json!({"children": children, "kind": {"const": kind}, "size": {"type": "integer"}});
        json!({"type": "object", "properties": properties, "required": ["kind"]})
    });
    for depth in [2, 7, 10, 13, 50] {
        let create_tree = |size: Value| {
            let leaf = json!({"kind": "value", "size": size});
            (0..depth).fold(leaf, |child, _| json!({"children": [child], "kind": "not"}))
        };
        let attempts = [create_tree("big".into()), create_tree(1.into())];
        let (environment, output) = run_exec(&json!({"anyOf": variants}), &attempts);
        assert_eq!(output.json(), attempts[1]);
        let path = "children.0.".repeat(depth);
        let error =
            format!(r#"Invalid arguments: data.{path}size must be of type integer; got "big""#);
        assert_eq!(get_repair_message(&environment), json!({"error": error}).to_string());
    }
}

#[test]
fn multiplying_references_are_sent_as_text() {
    let schema = create_reference_chain(10, 2, json!({"description": "x".repeat(99_000)}));
    let (environment, output) = run_exec(&schema, &[json!(1)]);
    assert_eq!(output.json(), 1);
    assert!(environment.server.get_chat_requests()[0].to_string().len() < 120_000);
}

#[test]
fn exponential_error_count_is_bounded() {
    // An error costs more steps in a larger schema, so the title shortens the test.
    let schema =
        create_reference_chain(60, 2, json!({"type": "integer", "title": "x".repeat(200_000)}));
    let (environment, output) = run_exec(&schema, &[json!(true), json!(1)]);
    assert_eq!(output.json(), 1);
    assert_contains(get_repair_message(&environment), "limit of 100000000 steps");
}

#[test]
fn long_reference_chain_does_not_overflow_the_stack() {
    let schema = create_reference_chain(1000, 1, json!({"items": {"$ref": "#"}}));
    let nested = (0..100).fold(json!(1), |child, _| json!([child]));
    let (environment, output) = run_exec(&schema, &[nested, json!(1)]);
    assert_eq!(output.json(), 1);
    assert_contains(get_repair_message(&environment), "MiB of stack");
}

#[test]
fn plugin_with_large_patterns_is_skipped() {
    let patterns = (0..1400).map(|index| format!(r"^\p{{L}}{{1,200}}{index}$"));
    let output = call_plugin(patterns, "a", "");
    assert_contains(&output.stderr, "patterns.wasm");
    assert_contains(&output.stderr, "patterns exceed the limit of 250000 states");
}

#[test]
fn backtracking_patterns_match_in_linear_time() {
    let patterns = (0..300).map(|index| format!("^(?:(?=a)a+)+(?!{index})b"));
    let output = call_plugin(patterns, &"a".repeat(100), "");
    assert_contains(output.assert_call_error(), r#"text must satisfy "pattern""#);
}

#[test]
fn tool_timeout_covers_validation() {
    let patterns = (0..300).map(|index| format!("(?:a?){{100}}{index}|$"));
    let output = call_plugin(patterns, &"a".repeat(100_000), "--tool-timeout 0.1");
    assert_contains(output.assert_call_error(), "0.1 s");
}

#[test]
fn guest_receives_exact_numbers_and_allowed_nulls() {
    let properties = json!({"id": {"type": "integer"}, "parent": {"type": ["string", "null"]}});
    let environment = TestEnvironment::with_catalog();
    let schema = json!({"properties": properties}).to_string();
    environment.write("tools/echo.wasm", component::echo("echo", &schema));
    let arguments = r#"{"id": "10000000000000000000000001", "parent": null}"#;
    let output =
        environment.llx(&["plugin", "call", "echo", arguments, "--plugins", "tools"]).run();
    assert_eq!(output.stdout, "{\"id\":10000000000000000000000001,\"parent\":null}\n");
}
