//! `--questions` and `--scale`.

use serde_json::json;

use super::create_environment;
use crate::support::decisions::{respond_with_answer, respond_with_answers};
use crate::support::{Invocation, Server, TestEnvironment, assert_contains, load_schema};

const QUESTIONS: &str = r#"{
    "spam": {"question": "Is it spam?", "expect": "no"},
    "team": {"question": "Whose is it?", "choices": ["web", "other=anything else, or unclear"]}
}"#;

fn decide_questions(environment: &TestEnvironment, questions: &str) -> Invocation {
    environment.write("q.json", questions).llx(&["decide", "--questions", "q.json"])
}

#[test]
fn asks_all_questions_in_one_request() {
    let environment = create_environment();
    environment.write("in.csv", "text\nweb\nyes\n");
    let decide = || decide_questions(&environment, QUESTIONS).args(&["--format", "csv", "in.csv"]);
    let run = decide().run().assert_exit_code(1);
    assert_eq!(run.stdout, "text,spam,team\nweb,no,web\nyes,yes,other\n");
    assert_contains(run.stderr, "in.csv, line 3: spam: The choice is \"yes\"");
    assert_eq!(environment.server.get_requests().len(), 2);
    assert_eq!(decide().args(&["--keep", "team=web"]).run().stdout, "text\nweb\n");
}

#[test]
fn names_answers_in_plain_and_json_output() {
    let environment = create_environment();
    let decide = || decide_questions(&environment, QUESTIONS).stdin("web");
    assert_eq!(decide().run().assert_exit_code(0).stdout, "spam\tteam\nno\tweb\n");
    let output = decide().args(&["--json"]).run().json();
    load_schema("decide").validate(&output).unwrap();
    assert_eq!(output["answers"]["team"]["choice"], "web");
}

#[test]
fn accepts_choices_as_string_array_or_object() {
    let environment = create_environment();
    for choices in [r#""1,b=B""#, r#"[1, "b=B"]"#, r#"{"1": null, "b": "B"}"#] {
        let questions =
            format!("\u{feff}{{\"q\": {{\"question\": \"Q\", \"choices\": {choices}}}}}");
        decide_questions(&environment, &questions).run().assert_exit_code(0);
        let body = environment.server.get_requests().pop().unwrap().json();
        assert_eq!(body["questions"]["q"]["criteria"], json!({"1": "1", "b": "B"}));
    }
}

#[test]
fn rejects_invalid_questions_file() {
    let environment = create_environment();
    for (questions, expected) in [
        ("{}", "no question"),
        ("[]", "an object such as"),
        (r#"{"a": {"question": "Q", "expected": "no"}}"#, "unknown field `expected`"),
        (r#"{"a": {"question": "Q", "expect": "maybe"}}"#, "\"a\", expect must be one of"),
        (r#"{"a": {"question": "Q", "expect": []}}"#, "expect must not be empty"),
        (r#"{"a": {"question": "Q"}, "a": {"question": "R"}}"#, "repeated"),
    ] {
        let run = decide_questions(&environment, questions).run();
        assert_contains(run.assert_exit_code(3).stderr, expected);
    }
}

#[test]
fn second_question_argument_suggests_questions_flag() {
    let run = create_environment().decide(&["Is it urgent?"]).run();
    assert_contains(run.assert_exit_code(3).stderr, "--questions");
}

#[test]
fn refusal_affects_only_its_question() {
    let environment = TestEnvironment::new(Server::new(|_| {
        respond_with_answers(&json!({"spam": {"type": "refusal"}, "team": {"choice": "web"}}))
    }));
    let run = decide_questions(&environment, QUESTIONS).args(&["--format", "jsonl"]).stdin("{}\n");
    let run = run.run().assert_exit_code(3);
    assert_eq!(run.stdout, "{\"spam\":null,\"team\":\"web\"}\n");
    assert_eq!(run.stderr, "line 1: spam: The model refused to answer.\n");
}

#[test]
fn scale_gates_on_score() {
    let environment = TestEnvironment::new(Server::new(|_| {
        let probabilities = json!({"1": 0.2, "2": 0.8});
        respond_with_answer(&json!({"type": "score", "score": 1.8, "probabilities": probabilities}))
    }));
    for (scale, flag, bound, stdout, code) in [
        ("low,medium,high", "--min-score", "1.8", "1.8\n", 0),
        ("low,medium,high", "--min-score", "high", "1.8\n", 1),
        ("low,medium,high", "--max-score", "1.5", "1.8\n", 1),
        ("1=poor,2,3=good", "--min-score", "2.5", "2.8\n", 0),
    ] {
        let run = environment.decide(&["--scale", scale, flag, bound]).run();
        assert_eq!(run.assert_exit_code(code).stdout, stdout);
    }
    let question = environment.server.get_requests()[3].json()["questions"]["answer"].take();
    assert_eq!(
        json!([question["type"], question["criteria"]]),
        json!(["score", ["poor", "2", "good"]])
    );

    let output = environment.decide(&["--scale", "a,b,c", "--json"]).run().json();
    assert_eq!(
        json!([output["choice"], output["score"], output["probabilities"]]),
        json!(["c", 1.8, {"b": 0.2, "c": 0.8}])
    );
    let run = environment.decide(&["--scale", "a,b"]).run();
    assert_contains(run.assert_exit_code(3).stderr, "outside of the scale");
}
