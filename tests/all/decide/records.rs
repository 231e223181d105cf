//! `--format csv`, `tsv` and `jsonl`.

use serde_json::{Value, json};

use super::create_environment;
use crate::support::chat::respond_with_error;
use crate::support::decisions::{get_input, serve_decision};
use crate::support::{CommandOutput, Server, TestEnvironment, assert_contains, load_schema};

fn decide_records(format: &str, flags: &[&str], stdin: &str) -> CommandOutput {
    create_environment().decide(&["--format", format]).args(flags).stdin(stdin).run()
}

fn list_inputs(environment: &TestEnvironment) -> Vec<Value> {
    let requests = environment.server.get_requests();
    requests.iter().map(|request| request.json()["state"]["input"].clone()).collect()
}

#[test]
fn appends_column_and_preserves_values() {
    for (input, expected) in [
        (
            "id,text\n\"007\",\"a, \"\"b\"\"\nyes\"\n",
            "id,text,choice\n\"007\",\"a, \"\"b\"\"\nyes\",yes\n",
        ),
        (
            "\u{feff}id;text\r\n1,5;yes\r\n2,5;x",
            "\u{feff}id;text;choice\r\n1,5;yes;yes\r\n2,5;x;no\r\n",
        ),
        ("Report,\n,\n\nid,text\n1,yes\n,\n\n2,x\n", "id,text,choice\n1,yes,yes\n2,x,no\n"),
        ("sep=;\nid;text\n1;yes\n", "id;text;choice\n1;yes;yes\n"),
        ("id,text\n1\n2,yes,,\n", "id,text,choice\n1,,no\n2,yes,yes\n"),
        (",text,text\n0,yes,x\n", ",text,text,choice\n0,yes,x,yes\n"),
        ("text\nyes\na;b\nc\n", "text,choice\nyes,yes\na;b,no\nc,no\n"),
        ("id,text\n", "id,text,choice\n"),
        ("", ""),
    ] {
        assert_eq!(decide_records("csv", &[], input).assert_exit_code(0).stdout, expected);
    }
}

#[test]
fn tsv_accepts_literal_quotes() {
    let run = decide_records("tsv", &[], "id\ttext\n1\t\"open\n2\tyes\n");
    assert_eq!(run.assert_exit_code(0).stdout, "id\ttext\tchoice\n1\t\"open\tno\n2\tyes\tyes\n");
}

#[test]
fn field_limits_what_model_receives() {
    for (format, stdin) in
        [("csv", "Email, Text\na@example.com,hi\n"), ("jsonl", r#"{"Email":"a","Text":"hi"}"#)]
    {
        let environment = create_environment();
        let flags = ["--format", format, "--field", "text"];
        environment.decide(&flags).stdin(stdin).run().assert_exit_code(0);
        assert_eq!(list_inputs(&environment), [json!({"Text": "hi"})]);
    }
}

#[test]
fn invalid_input_names_cause() {
    for (format, flags, stdin, expected) in [
        ("csv", &[][..], "id,Choice\n1,x\n", "already has the column \"choice\""),
        ("csv", &[], "1,x\n2,y\n", "line 1 may hold column names or data"),
        ("csv", &[], "id,text\r\n\r\n1,a,b\r\n2,c\r\n", "line 3: The row has 3 values"),
        ("csv", &[], "id,text\n1,\"open\n2,x\n", "on line 2 is unterminated"),
        ("csv", &["--field", "body"], "id,text\n1,x\n", "no column \"body\""),
        ("csv", &["--field", "a"], "a,a\n1,x\n", "Several columns"),
        ("jsonl", &[], "{\"choice\":1}\n", "already has the key \"choice\""),
        ("jsonl", &[], "[{}]\n", "line 1: The line is not a JSON object"),
        ("jsonl", &["--field", "a", "--field", "b"], "{\"a\":1}\n", "No record has the key \"b\""),
    ] {
        assert_contains(decide_records(format, flags, stdin).assert_exit_code(3).stderr, expected);
    }
}

#[test]
fn added_cells_are_never_formulas() {
    let choices = ["--choices", "@a,-1,+b"];
    let run = decide_records("csv", &choices, "text\n@a\n-1\nc\n").assert_exit_code(0);
    assert_eq!(run.stdout, "text,choice\n@a,'@a\n-1,-1\nc,'+b\n");
}

#[test]
fn unjudged_record_has_empty_cell() {
    let environment = TestEnvironment::new(Server::new(|request| match &*get_input(request) {
        "bad" => respond_with_error(400, "Invalid input"),
        _ => serve_decision(request),
    }));
    let run = environment.decide(&["--format", "csv"]).stdin("text\nbad\nyes\n").run();
    assert_eq!(run.assert_exit_code(3).stdout, "text,choice\nbad,\nyes,yes\n");
}

#[test]
fn keep_prints_unchanged_records() {
    let run = decide_records("csv", &["--keep", "yes"], "id,choice\n1,x\n2,yes\n");
    assert_eq!(run.assert_exit_code(0).stdout, "id,choice\n2,yes\n");
}

#[test]
fn json_includes_whole_record() {
    let output = decide_records("csv", &["--json", "--field", "text"], "id,text\n\n1,yes\n").json();
    load_schema("decide").validate(&output).unwrap();
    assert_eq!(
        json!([output["choice"], output["line_number"], output["record"]]),
        json!(["yes", 3, {"id": "1", "text": "yes"}])
    );
}

#[test]
fn tables_share_one_header() {
    let environment = create_environment();
    environment.write("a", "text\nyes\n").write("b", "Text\nx\n").write("c", "other\nx\n");
    let run = environment.decide(&["--format", "csv", "a", "b", "c"]).run().assert_exit_code(3);
    assert_eq!(run.stdout, "text,choice\nyes,yes\nx,no\n");
    assert_contains(run.stderr, "c: Its columns or its delimiter differ");
}

#[test]
fn jsonl_preserves_number_literals() {
    let record = r#"{"id": 10000000000000000000000001, "text": "yes""#;
    let environment = create_environment();
    let stdin = format!("\u{feff}{record}}}\r\n\r\n{{ }}");
    let run = environment.decide(&["--format", "jsonl", "-j", "1"]).stdin(stdin).run();
    assert_eq!(
        run.assert_exit_code(0).stdout,
        format!("{record},\"choice\":\"yes\"}}\n{{ \"choice\":\"no\"}}\n")
    );
    assert_contains(String::from_utf8_lossy(&environment.server.get_requests()[0].body), record);
}
