//! `llx plugin config`, and origins that come from a configuration key.

use serde_json::json;

use super::create_notes_environment;
use crate::support::{CommandOutput, KEY, TestEnvironment, assert_contains, read_fixture};

fn fetch_notes(environment: &TestEnvironment) -> CommandOutput {
    environment.call("fetch_notes", &json!({})).run()
}

fn configure_notes(environment: &TestEnvironment, arguments: &[&str]) -> CommandOutput {
    environment.llx(&["plugin", "config", "notes"]).args(arguments).run()
}

#[test]
fn missing_value_is_named_with_its_command() {
    let environment = TestEnvironment::with_catalog();
    environment.write("build/plugin.wasm", read_fixture("notes"));
    let command = "llx plugin config notes base_url=VALUE";
    let output = environment.llx(&["plugin", "add", "build/plugin.wasm"]).run();
    assert_contains(output.assert_exit_code(0).stderr, command);
    assert_contains(environment.llx(&["doctor"]).run().stdout, command);
    let error = fetch_notes(&environment).assert_call_error();
    assert_contains(&error, "base_url (The URL of the notes API)");

    let url = format!("{}/notes?page=1", environment.server.origin);
    environment.run_suggested_command(&error.replace("VALUE", &format!("'{url}'")));
    environment.run_suggested_command(&(fetch_notes(&environment).assert_call_error() + " --yes"));
    assert_eq!(fetch_notes(&environment).json(), json!({"status": 404, "language": "en"}));
    assert_eq!(environment.server.get_requests().last().unwrap().target, "/notes?page=1");
}

#[test]
fn doctor_names_missing_grant_and_secret() {
    let environment = create_notes_environment();
    let grant = ["plugin", "grant", "notes", "--secret", "NOTES_TOKEN@notes.example"];
    environment.llx(&grant).run().assert_exit_code(0);
    let report = environment.llx(&["doctor"]).run().stdout;
    assert_contains(&report, "requests: --storage. Run: llx plugin grant notes");
    assert_contains(&report, "until you set NOTES_TOKEN");
    let report = environment.llx(&["doctor"]).env("NOTES_TOKEN", "token-123").run().stdout;
    assert!(!report.contains("NOTES_TOKEN"), "{report}");
}

#[test]
fn new_origin_needs_new_grant() {
    let environment = create_notes_environment();
    environment.llx(&["plugin", "grant", "notes", "--yes"]).run().assert_exit_code(0);
    let output =
        configure_notes(&environment, &[&format!("base_url={}", environment.server.origin)]);
    assert_contains(&output.stderr, "llx plugin revoke notes --http https://notes.example");
    assert_contains(&output.stderr, "llx plugin grant notes");
    assert_contains(fetch_notes(&environment).assert_call_error(), "may not connect");
    assert!(environment.server.get_requests().is_empty());
}

#[test]
fn invalid_assignment_changes_nothing() {
    let environment = create_notes_environment();
    let values = configure_notes(&environment, &[]).assert_exit_code(0).stdout;
    for (argument, cause) in [
        ("colour=red".into(), "Its keys are: base_url, language"),
        ("base_url=notes.example".into(), "is not an http or https URL"),
        ("base_url=https://user:password@notes.example".into(), "is not an http or https URL"),
        (format!("base_url={KEY}"), "--secret"),
        (format!("base_url={}", "x".repeat(4097)), "limit of 4 KiB"),
        ("--unset=other".into(), "no value for \"other\""),
        ("language".into(), "expected KEY=VALUE"),
    ] {
        let output = configure_notes(&environment, &["language=fr", &argument]);
        assert_contains(output.assert_exit_code(3).stderr, cause);
    }
    assert_eq!(configure_notes(&environment, &[]).stdout, values);
}

#[test]
fn user_value_overrides_project_value_and_default() {
    let environment = TestEnvironment::with_catalog();
    environment.write("build/plugin.wasm", read_fixture("notes"));
    let origin = &environment.server.origin;
    let script = format!(
        "llx plugin add --project build/plugin.wasm --config base_url={origin} --config language=de \
         && llx plugin sync --yes"
    );
    environment.shell(&script).run().assert_exit_code(0);
    assert_contains(environment.shell("cat toolhost.toml").run().stdout, "\"http {base_url}\"");
    for (argument, language, source) in
        [("language=fr", "fr", "user"), ("--unset=language", "de", "toolhost.toml")]
    {
        let table = configure_notes(&environment, &[argument]).assert_exit_code(0).stdout;
        assert!(
            table
                .lines()
                .any(|it| it.split_whitespace().take(3).eq(["language", language, source]))
        );
        assert_eq!(fetch_notes(&environment).json()["language"], language);
    }
}

#[test]
fn values_belong_to_one_location_until_removal() {
    let environment = create_notes_environment();
    environment.write("other/notes.wasm", read_fixture("notes"));
    let call = environment.call("fetch_notes", &json!({})).args(&["--plugins", "other"]);
    assert_contains(call.run().assert_call_error(), "config notes --plugins other/notes.wasm");
    environment
        .shell("llx plugin remove notes && llx plugin add notes.wasm")
        .run()
        .assert_exit_code(0);
    assert_contains(fetch_notes(&environment).assert_call_error(), "no value for base_url");
}
