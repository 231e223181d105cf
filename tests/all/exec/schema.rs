//! `--schema`.

use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{Response, assert_contains};

const SCHEMA: &str = r##"{"type": "array", "items": {"$ref": "#/$defs/Even"}, "$defs": {"Even": {"type": "integer", "multipleOf": 2}}}"##;

fn call_result(data: Value) -> Response {
    call_tools(&[("result", json!({"data": data, "summary": "Here."}))])
}

#[test]
fn prints_data_to_stdout_and_summary_to_stderr() {
    let environment = create_environment_with_responses([call_result(json!([2, 4]))]);
    environment.write("schema.json", format!("\u{feff}{SCHEMA}\r\n"));
    let run =
        environment.exec(&["--schema", "@schema.json", "-o", "out.json"]).run().assert_exit_code(0);
    assert_eq!(
        [run.stdout, std::fs::read_to_string(environment.path("out.json")).unwrap()],
        ["[2,4]\n"; 2]
    );
    assert_contains(run.stderr, "\nHere.\n");
    let tool = &environment.server.get_chat_requests()[0]["tools"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()["function"]
        .clone();
    assert_eq!(
        json!([tool["name"], tool["parameters"]["properties"]["data"]["items"]["multipleOf"]]),
        json!(["result", 2])
    );
}

#[test]
fn allows_two_repairs() {
    let send_odd = || call_result(json!([2, 3]));
    let environment =
        create_environment_with_responses([send_odd(), send_odd(), call_result(json!([2]))]);
    let completed =
        environment.exec(&["--json", "--schema", SCHEMA]).run().assert_completed("achieved", 0);
    assert_eq!(
        json!([completed["data"], completed["answer"], completed.get("data_error")]),
        json!([[2], "Here.", null])
    );
    assert_contains(
        environment.server.get_chat_requests()[1]["messages"][3]["content"].as_str().unwrap(),
        r#"data.1 must satisfy \"multipleOf\": 2; got 3"#,
    );

    let environment = create_environment_with_responses([send_odd()]);
    let completed =
        environment.exec(&["--json", "--schema", SCHEMA]).run().assert_completed("not_achieved", 1);
    assert_contains(&completed["data_error"], "multipleOf");
    assert_eq!((completed.get("data"), environment.server.get_chat_requests().len()), (None, 3));
    assert_eq!(environment.exec(&["--schema", SCHEMA]).run().assert_exit_code(1).stdout, "");
}

#[test]
fn text_answer_gets_one_reminder() {
    create_environment_with_responses([answer_with("Two."), call_result(json!([2]))])
        .exec(&["--json", "--schema", SCHEMA])
        .run()
        .assert_completed("achieved", 0);
    let environment = create_environment_with_answer();
    assert_contains(
        &environment
            .exec(&["--json", "--schema", SCHEMA])
            .run()
            .assert_completed("not_achieved", 1)["data_error"],
        "in text",
    );
    assert_eq!(environment.server.get_chat_requests().len(), 2);
}

#[test]
fn achieved_false_prints_data_and_exits_1() {
    let environment = create_environment_with_responses([call_tools(&[(
        "result",
        json!({"data": null, "summary": "", "achieved": false}),
    )])]);
    assert_eq!(
        environment.exec(&["--schema", r#"{"type": "null"}"#]).run().assert_exit_code(1).stdout,
        "null\n"
    );
}

#[test]
fn last_turn_requests_and_accepts_result() {
    let environment = create_environment_with_responses([call_result(json!([]))]);
    environment.exec(&["--schema", SCHEMA, "--max-turns", "1"]).run().assert_exit_code(0);
    let request = &environment.server.get_chat_requests()[0];
    assert_contains(&request["messages"][1]["content"], "last turn. Call result now");
    assert_eq!(request.get("tool_choice"), None);
}

#[test]
fn accepts_recursive_schema_and_refuses_remote_reference() {
    let tree = r##"{"type": "object", "additionalProperties": {"$ref": "#"}}"##;
    let environment = create_environment_with_responses([
        call_result(json!({"a": {"b": 1}})),
        call_result(json!({"a": {"b": {}}})),
    ]);
    let remote = json!({"$ref": format!("{}/schema.json", environment.server.origin)}).to_string();
    for invalid in [&remote, "true", r#"{"type": "text"}"#] {
        assert_contains(
            environment.exec(&["--schema", invalid]).run().assert_exit_code(3).stderr,
            "not a usable JSON Schema",
        );
    }
    assert!(environment.server.get_requests().is_empty());
    assert_eq!(environment.exec(&["--schema", tree]).run().json(), json!({"a": {"b": {}}}));
}

#[test]
fn data_preserves_digits_and_string_whitespace() {
    let arguments = r#"{"data": [ 18446744073709551617,
 "a \" b\\" , 1.10 ], "summary": ""}"#;
    let environment = create_environment_with_responses([respond_with_stream([
        build_call_delta(0, "result", arguments),
        build_usage_chunk(),
    ])]);
    assert_eq!(
        environment.exec(&["--schema", "{}"]).run().assert_exit_code(0).stdout.trim(),
        r#"[18446744073709551617,"a \" b\\",1.10]"#
    );
}

#[test]
fn decodes_data_and_arguments_encoded_as_strings() {
    let arguments = json!({"data": "[2, \"4\"]", "summary": null, "achieved": "true"});
    for arguments in [json!({"data": "[2, 4]"}), json!(arguments.to_string()), arguments] {
        let environment = create_environment_with_responses([call_tools(&[("result", arguments)])]);
        assert_eq!(environment.exec(&["--schema", SCHEMA]).run().json(), json!([2, 4]));
    }
}

#[test]
fn string_data_is_not_decoded_if_schema_allows_it() {
    let environment = create_environment_with_responses([call_result(json!("[2]"))]);
    let schema = r#"{"anyOf": [{"type": "array"}, {"maxLength": 3}]}"#;
    assert_eq!(environment.exec(&["--schema", schema]).run().json(), "[2]");
}
