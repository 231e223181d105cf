//! Every command and every sink, run with an API key and a granted secret.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::chat::*;
use crate::support::{Invocation, KEY, Response, Server, TestEnvironment, assert_contains};

const TOKEN: &str = "swordfish-token";

/// The model passes both secrets through each output of a tool, and then repeats them.
fn create_environment() -> TestEnvironment {
    let secrets = format!("{KEY} {TOKEN}");
    let calls = ["echo", "fail", "panic", "print", "progress", "step"]
        .map(|act| ("probe", json!({"act": act, "amount": 1, "target": secrets})));
    let server = Server::new(move |request| match request.target.rsplit('/').next().unwrap() {
        "traces" => Response::json(200, &json!({})),
        "completions" if request.json()["messages"].as_array().unwrap().len() == 2 => {
            call_tools(&calls)
        }
        // The contract of ask-openrouter passes the answer through.
        "completions" if request.json()["model"] == "acme/adviser" => answer_with("Done."),
        "completions" => answer_with(&secrets),
        _ => respond_with_error(400, &secrets),
    });
    let environment = TestEnvironment::new(server).with_plugin("probe");
    let grant = format!("TOKEN@{}", environment.server.origin);
    environment.llx(&["plugin", "grant", "probe", "--secret", &grant]).run().assert_exit_code(0);
    environment
}

fn add_secrets(environment: &TestEnvironment, command: Invocation) -> Invocation {
    command.with_langfuse(&environment.server).env("TOKEN", TOKEN).env("TOOLHOST_LOG", "trace")
}

#[track_caller]
fn assert_redacted(output: &str, source: &str) {
    assert!(!output.contains(KEY) && !output.contains(TOKEN), "{source} leaks: {output}");
}

fn read_files(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| read_files(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
    }
}

#[test]
fn no_command_or_sink_shows_secrets() {
    let environment = create_environment();
    for command in [
        r#"ask-openrouter --model acme/adviser -q "$S" --verbose --thinking --record ask.json"#,
        r#"ask-openrouter --model acme/adviser --json <<< "$S""#,
        r#"ask-openrouter "$S""#,
        r#"llx exec "$S" -v -o answer.txt --record exec.json"#,
        r#"llx exec "$S" --json --system "$S""#,
        "llx exec --replay exec.json -v",
        "llx exec resume --last",
        "llx sessions && llx sessions --json",
        r#"llx decide "$S" <<< input"#,
        r#"llx doctor -m "$S""#,
        "llx login <<< $OPENROUTER_API_KEY",
        r#"llx plugin call -v probe "{\"act\": \"print\", \"amount\": 1, \"target\": \"$S\"}""#,
        r#"llx plugin call -v probe "{\"act\": \"echo\", \"target\": \"$S\"}""#,
        r#"llx plugin inspect "$S""#,
        r#"llx plugin add "$S""#,
        r#"llx plugin grant "$S""#,
        r#"llx plugin revoke "$S""#,
        r#"llx plugin remove "$S""#,
        r#"llx plugin new "$S""#,
        r#"llx plugin build "$S""#,
        r#"llx plugin list --plugins "$S""#,
        r#"llx trust "$S""#,
        r#"llx "$S""#,
    ] {
        let shell = environment.shell(command).env("S", format!("{KEY} {TOKEN}"));
        let run = add_secrets(&environment, shell).run();
        let output = run.stdout + &run.stderr;
        assert_redacted(&output, command);
        assert!(output.contains("[redacted]"), "no secret reached {command}: {output}");
    }

    let mcp = environment.llx(&["mcp", "--plugins", "plugins", "-v"]);
    let mut client = add_secrets(&environment, mcp).connect_mcp();
    let result = client.call("probe", json!({"act": "echo", "target": format!("{KEY} {TOKEN}")}));
    assert_eq!(result["content"][0]["text"], "[redacted] [redacted]");
    assert_redacted(&client.close().stderr, "the MCP log");

    let mut terminal = environment.llx(&[]).env("TOKEN", TOKEN).on_terminal();
    terminal.answer_prompt("❯", &format!("{KEY} {TOKEN}\r")).answer_prompt("in all", "");
    terminal.answer_prompt("❯", "\x04");
    terminal.assert_exit_code(0);

    let history = "~/.local/state/toolhost/sessions/history.json";
    for path in ["ask.json", "exec.json", "answer.txt", history, "~/.local/state"] {
        let contents = read_files(&environment.path(path));
        assert_redacted(&contents, path);
        assert_contains(contents, "[redacted]");
    }
    let requests = environment.server.get_requests();
    let traces = Vec::from_iter(requests.iter().filter(|it| it.target.ends_with("traces")));
    assert!(traces.len() > 3);
    traces.iter().for_each(|it| assert_redacted(&String::from_utf8_lossy(&it.body), "a trace"));
}

#[test]
fn placeholder_key_changes_nothing() {
    let read = call_tools(&[("read_file", json!({"path": "notes.txt"}))]);
    let server = Server::chat([read, answer_with("Ask me anything.")]);
    let environment = TestEnvironment::new(server);
    environment.write("notes.txt", "anything goes");
    let exec = environment.exec(&["--json"]).env("OPENROUTER_API_KEY", "anything");
    assert_eq!(exec.run().assert_completed("unstated", 0)["answer"], "Ask me anything.");
    let session = read_files(&environment.path("~/.local/state"));
    assert!(session.contains("anything goes") && !session.contains("[redacted]"), "{session}");
}
