//! Components that do not export the `tools` interface.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, assert_contains, read_fixture};

fn create_plain_environment() -> TestEnvironment {
    TestEnvironment::with_catalog().with_plugin("plain")
}

fn inspect_tool(environment: &TestEnvironment, name: &str) -> Value {
    let tools =
        environment.llx(&["plugin", "inspect", "plain", "--json"]).run().json()["tools"].take();
    tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap().clone()
}

#[test]
fn functions_become_tools_and_duplicates_are_qualified() {
    let inspected =
        create_plain_environment().llx(&["plugin", "inspect", "plain", "--json"]).run().json();
    let mut names = Vec::from_iter(
        inspected["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()),
    );
    names.sort_unstable();
    assert_eq!(names, ["crash", "mirror", "read_text", "shapes_add", "words_add"]);
    assert_contains(&inspected["skipped"], "[constructor]pen: it takes or returns a resource");
}

#[test]
fn values_round_trip_as_json() {
    let environment = create_plain_environment();
    let mut shape = json!({"full_name": "Ö", "unit": "light_year", "style": ["struck_out"], "outline": {"dashed": [3, 0.1]}, "tags": ["é"]});
    assert_eq!(environment.call("mirror", &json!({"the_shape": shape})).run().json(), shape);
    (shape["outline"], shape["tags"]) = (json!("none"), Value::Null);
    assert_eq!(environment.call("mirror", &json!({"the_shape": shape})).run().json(), shape);
}

#[test]
fn string_result_is_verbatim_and_err_fails_call() {
    let environment = create_plain_environment();
    assert_eq!(
        environment
            .call("words_add", &json!({"a": "\"x", "b": "y"}))
            .run()
            .assert_exit_code(0)
            .stdout,
        "\"xy\n"
    );
    assert_eq!(environment.call("shapes_add", &json!({"a": 255, "b": "0"})).run().json(), 255);
    assert_eq!(
        environment.call("shapes_add", &json!({"a": 255, "b": 1})).run().assert_call_error(),
        "light_year"
    );
    assert_contains(
        environment.call("shapes_add", &json!({"a": 256, "b": 0})).run().assert_call_error(),
        "from 0 to 255; got 256",
    );
    assert_contains(environment.call("crash", &json!({})).run().assert_call_error(), "as asked");
}

#[test]
fn integer_arguments_are_exact() {
    let component = r#"(component
      (core module $m (func (export "identity") (param i64) (result i64) (local.get 0)))
      (core instance $i (instantiate $m))
      (func (export "unsigned") (param "x" u64) (result u64) (canon lift (core func $i "identity")))
      (func (export "signed") (param "x" s64) (result s64) (canon lift (core func $i "identity"))))"#;
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/identity.wasm", wat::parse_str(component).unwrap());
    let call = |tool: &str, literal: &str| {
        environment.llx(&["plugin", "call", tool, &format!(r#"{{"x": {literal}}}"#)]).run()
    };
    for (tool, literal, expected) in [
        ("unsigned", "18446744073709551615", "18446744073709551615\n"),
        ("unsigned", "9007199254740993.0", "9007199254740993\n"),
        ("unsigned", r#""9007199254740993""#, "9007199254740993\n"),
        ("signed", "-9.223372036854775807e18", "-9223372036854775807\n"),
    ] {
        assert_eq!(call(tool, literal).assert_exit_code(0).stdout, expected);
    }
    for (tool, literal) in [
        ("unsigned", "18446744073709551616"),
        ("signed", "-9223372036854775809"),
        ("signed", "5.0000000000000000001"),
    ] {
        assert_contains(call(tool, literal).assert_call_error(), literal);
    }
}

/// Exports `function_count` functions that take `parameters`, which may use the type `$choice`.
fn build_component(function_count: usize, case_name: &str, parameters: &str) -> Vec<u8> {
    let core_parameters = " i32".repeat(parameters.matches("(param").count());
    let exports = String::from_iter((0..function_count).map(|index| {
        format!(r#"(func (export "f{index}") (type $signature) (canon lift (core func $i "f")))"#)
    }));
    wat::parse_str(format!(
        r#"(component
          (core module $m (func (export "f") (param{core_parameters})))
          (core instance $i (instantiate $m))
          (type $enum (enum "{case_name}"))
          (export $choice "choice" (type $enum))
          (type $signature (func {parameters}))
          {exports})"#
    ))
    .unwrap()
}

#[test]
fn function_count_and_expanded_type_size_are_limited() {
    let environment = TestEnvironment::with_catalog();
    let parameters = r#"(param "a" $choice) (param "b" $choice)"#;
    environment
        .write("plugins/many.wasm", build_component(1001, "a", ""))
        .write("plugins/large.wasm", build_component(1, &"a".repeat(40_000), parameters));
    let list = environment.llx(&["plugin", "list"]).run().assert_exit_code(0).stdout;
    assert_contains(&list, "it exports more than the limit of 1000 functions");
    assert_contains(&list, "more than 64 KiB of names and comments");
}

#[test]
fn embedded_wit_comments_become_descriptions() {
    let shapes = json!({"funcs": {"mirror": {"docs": "Gives it back."}},
        "types": {"shape": {"docs": "A figure.", "items": {"full-name": "What it is called."}}}});
    let docs = json!({"worlds": {"plain": {"funcs": {"read-text": "Reads a file."}}}, "interfaces": {"shapes": shapes}});
    let section = format!("\x0cpackage-docs\x01{docs}");
    let header = [0, section.len() as u8 | 0x80, (section.len() >> 7) as u8];
    let environment = TestEnvironment::with_catalog();
    environment.write(
        "plugins/plain.wasm",
        [&read_fixture("plain"), &header[..], section.as_bytes()].concat(),
    );

    assert_eq!(inspect_tool(&environment, "read_text")["description"], "Reads a file.");
    let mirror = inspect_tool(&environment, "mirror");
    let shape = &mirror["parameters"]["properties"]["the_shape"];
    let descriptions =
        [&mirror, shape, &shape["properties"]["full_name"]].map(|part| &part["description"]);
    assert_eq!(descriptions, ["Gives it back.", "A figure.", "What it is called."]);
}

#[test]
fn denial_suggests_grant_command() {
    let environment = create_plain_environment();
    let path = environment.write("it's $HOME/a.txt", "text").path("it's $HOME/a.txt");
    let read = || environment.call("read_text", &json!({"path": path})).run();
    let error = read().assert_call_error();
    assert_contains(&error, "Something went wrong. The plugin may not read");
    environment.run_suggested_command(&error);
    assert_eq!(read().assert_exit_code(0).stdout, "text\n");
}
