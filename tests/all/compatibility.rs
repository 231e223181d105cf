//! What release 0.1.0 stored, and a plugin that was built with its SDK.
//!
//! That release's own binaries wrote the files in `tests/fixtures/v1`, and only the path of the
//! home directory was replaced. Never regenerate them.

use std::fs;

use serde_json::{Value, json};

use crate::support::chat::answer_with;
use crate::support::{Invocation, Server, TestEnvironment, assert_contains, read_fixture};

const FIXTURE_HOME: &str = "/home/user";
const PLUGIN_PATH: &str = "~/.config/toolhost/plugins/probe.wasm";
const SESSION_ID: &str = "1799406764-0cbd";

/// Installs the plugin, and copies each fixture to its path.
fn create_environment(fixtures: &[(&str, &str)]) -> TestEnvironment {
    let environment = TestEnvironment::new(Server::chat([answer_with("Done.")]));
    for (name, path) in fixtures {
        let fixture_path = format!("{}/tests/fixtures/v1/{name}", env!("CARGO_MANIFEST_DIR"));
        let text = fs::read_to_string(fixture_path).unwrap();
        environment.write(path, text.replace(FIXTURE_HOME, &get_home(&environment)));
    }
    environment.write(PLUGIN_PATH, read_fixture("v1/probe"));
    environment
}

fn get_home(environment: &TestEnvironment) -> String {
    environment.path("~/").canonicalize().unwrap().to_str().unwrap().into()
}

fn create_environment_with_grants() -> TestEnvironment {
    let environment = create_environment(&[("grants.json", "~/.config/toolhost/grants.json")]);
    environment.write("data/input.txt", "input").write("output/.keep", "");
    environment
}

fn get_grants(environment: &TestEnvironment, plugin: &str) -> Value {
    environment.llx(&["plugin", "inspect", plugin, "--json"]).run().json()["grants"].take()
}

fn call_probe(environment: &TestEnvironment, act: &str, target: &str) -> Invocation {
    environment.call("probe", &json!({"act": act, "target": target}))
}

#[test]
fn credentials_and_settings_are_used() {
    let environment = create_environment(&[
        ("credentials", "~/.config/llx/credentials"),
        ("settings.json", "~/.config/toolhost/settings.json"),
    ]);
    let exec = environment.llx(&["exec", "Go"]);
    exec.without_env("OPENROUTER_API_KEY")
        .without_env("OPENROUTER_MODEL")
        .run()
        .assert_exit_code(0);
    let request =
        environment.server.get_requests().into_iter().find(|it| it.method == "POST").unwrap();
    assert_eq!(request.headers["authorization"], "Bearer sk-or-v1-fedcba9876543210");
    assert_eq!(request.json()["model"], "acme/saved");
}

#[test]
fn trust_is_honoured() {
    let environment = create_environment(&[("trusted.json", "~/.config/toolhost/trusted.json")]);
    let output = environment.llx(&["trust", "--list"]).run().assert_exit_code(0);
    assert_eq!(output.stdout, format!("{}/work\n", get_home(&environment)));
    // Only a trusted directory may choose the server for the user's key.
    environment.write(".env", format!("OPENROUTER_BASE_URL={}", environment.get_base_url()));
    environment.ask_json(&[]).without_env("OPENROUTER_BASE_URL").run().assert_json_success();
}

#[test]
fn grants_load_and_survive_rewrite() {
    let environment = create_environment_with_grants();
    let home = get_home(&environment);
    let expected_grants = json!([
        "--http https://a.example",
        format!("--read {home}/work/data"),
        format!("--write {home}/work/output"),
        "--secret 'x-key=API_TOKEN@https://b.example'",
        "--secret BEARER_TOKEN@https://c.example",
        "--env COLOUR",
        "--decisions",
        "--workspace",
        "--browser",
        "--time-limit 30",
        "--memory-limit 64",
        "--text-limit 512",
    ]);
    assert_eq!(get_grants(&environment, "probe"), expected_grants);
    assert_eq!(get_grants(&environment, "calculator"), json!(["--env COLOUR"]));
    environment.llx(&["plugin", "revoke", "calculator"]).run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "probe"), expected_grants);
}

#[test]
fn rebuild_of_recorded_project_keeps_grants() {
    let environment = create_environment_with_grants();
    let expected_grants = get_grants(&environment, "probe");
    environment
        .write("probe/plugin.js", "")
        .write("probe/toolhost-sdk/wit/world.wit", "")
        .write("~/next.wasm", read_fixture("probe"))
        .write("~/bin/jco", "#!/bin/sh\ncp ~/next.wasm build/plugin.wasm\n")
        .shell("chmod +x ~/bin/jco && PATH=~/bin:$PATH llx plugin build probe")
        .run()
        .assert_exit_code(0);
    assert_ne!(fs::read(environment.path(PLUGIN_PATH)).unwrap(), read_fixture("v1/probe"));
    assert_eq!(get_grants(&environment, "probe"), expected_grants);
}

#[test]
fn plugin_runs_with_its_grants() {
    let environment = create_environment_with_grants();
    let directory = format!("{}/work", get_home(&environment));
    for (act, target, expected_output) in [
        ("echo", "text", "text"),
        ("read_environment", "", r#"("COLOUR", "red")"#),
        ("read_file", &format!("{directory}/data/input.txt"), "input"),
        ("write_file", &format!("{directory}/output/new.txt"), "wrote"),
        ("read_workspace", "output/new.txt", "written"),
        ("get", "https://catalog.invalid/model/acme/large", "acme/large"),
        ("step", "button", "stepped"),
    ] {
        let output = call_probe(&environment, act, target).env("COLOUR", "red").run();
        assert_contains(output.assert_exit_code(0).stdout, expected_output);
    }
    assert_eq!(call_probe(&environment, "fail", "No.").run().assert_call_error(), "No.");
}

#[test]
fn session_resumes_with_all_messages() {
    let path = format!("~/.local/state/toolhost/sessions/{SESSION_ID}.jsonl");
    let environment = create_environment(&[("session.jsonl", &path)]);
    let listing = environment.llx(&["sessions"]).run().assert_exit_code(0).stdout;
    for expected in [SESSION_ID, "achieved", "What should I buy?"] {
        assert_contains(&listing, expected);
    }

    let output = environment.llx(&["exec", "resume", "--last", "Anything else?"]).run();
    assert!(!output.assert_exit_code(0).stderr.to_lowercase().contains("skipped"));
    let messages = environment.server.get_chat_requests()[0]["messages"].to_string();
    let mut remainder = messages.as_str();
    for expected in
        ["What should I buy?", "notes.txt", "Buy milk.", "a picture", "Milk.", "Anything else?"]
    {
        assert_contains(remainder, expected);
        remainder = remainder.split_once(expected).unwrap().1;
    }
}

#[test]
fn line_history_is_recalled() {
    let environment =
        create_environment(&[("history.json", "~/.local/state/toolhost/sessions/history.json")]);
    let mut terminal = environment.llx(&[]).on_terminal();
    // The up arrow twice, past `/exit`.
    terminal
        .answer_prompt("❯", "\x1b[A\x1b[A\r")
        .answer_prompt("Done.", "")
        .answer_prompt("❯", "\x04");
    terminal.assert_exit_code(0);
    assert_contains(&environment.server.get_chat_requests()[0]["messages"], "What should I buy?");
}

#[test]
fn recordings_replay() {
    let environment = create_environment(&[
        ("ask-recording.json", "ask.json"),
        ("exec-recording.json", "exec.json"),
    ]);
    let replay_both = || {
        [
            environment.ask(&["--replay", "ask.json"]),
            environment.llx(&["exec", "--replay", "exec.json"]),
        ]
        .map(|replay| replay.without_env("OPENROUTER_API_KEY").run())
    };
    for output in replay_both() {
        assert_contains(output.assert_exit_code(0).stdout, "It is 42.");
    }
    assert!(environment.server.get_requests().is_empty());

    // The recorded results are compared with real calls, so a missing plugin is detected.
    fs::remove_file(environment.path(PLUGIN_PATH)).unwrap();
    assert_eq!(replay_both().map(|output| output.code), [2, 3]);
}

#[test]
fn recording_replays_though_builtins_have_changed() {
    let environment = TestEnvironment::with_catalog();
    let example = include_str!("../../examples/price-comparison.json");
    let mut recording: serde_json::Value = example.parse().unwrap();
    // The recorded built-in made other catalog requests than today's does.
    recording["exchanges"].as_array_mut().unwrap().retain(|it| it["method"] != "GET");
    let replay = |recording: &serde_json::Value| {
        environment
            .write("run.json", recording.to_string())
            .ask(&["--json", "--replay", "run.json"])
            .run()
    };
    assert_contains(replay(&recording).assert_error_message("UNEXPECTED_ERROR"), "differs");
    recording.as_object_mut().unwrap().remove("builtin_revision").unwrap();
    let report = replay(&recording).assert_json_success();
    assert_eq!(report["toolCalls"][0]["output"], recording["calls"][0]["result"]["output"]);
}
