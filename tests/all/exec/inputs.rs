//! What `llx exec` adds to a request: instructions, images and a token limit.

use std::os::unix::fs::symlink;

use base64::prelude::*;
use serde_json::Value;

use crate::ask::create_environment_with_answer;
use crate::support::{TestEnvironment, assert_contains};

/// A black square of 16 by 16 pixels.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAABAAAAAQCAAAAAA6mKC9AAAADUlEQVR4nGNgGAXIAAABEAABoJMRpQAAAABJRU5ErkJggg==";

fn get_last_request(environment: &TestEnvironment) -> Value {
    environment.server.get_chat_requests().pop().unwrap()
}

fn get_system_prompt(environment: &TestEnvironment) -> String {
    get_last_request(environment)["messages"][0]["content"].as_str().unwrap().into()
}

#[test]
fn system_prompt_has_agents_files_of_repository_then_flag() {
    let environment = create_environment_with_answer();
    environment.write("AGENTS.md", "rule-outside").write("repo/.git/HEAD", "");
    environment.write("repo/AGENTS.md", "\u{feff}rule-root\r\n").write("extra.txt", "rule-flag");
    environment.write("repo/web/CLAUDE.md", "rule-web");
    symlink("CLAUDE.md", environment.path("repo/web/AGENTS.md")).unwrap();
    environment.exec(&["-C", "repo/web", "--system", "@extra.txt"]).run().assert_exit_code(0);
    let prompt = get_system_prompt(&environment);
    let rules = Vec::from_iter(prompt.lines().filter(|line| line.contains("rule-")));
    assert_eq!(rules, ["rule-root", "rule-web", "rule-flag"]);

    // Outside a repository, only the workspace's own file applies.
    environment
        .write("plain/a", "")
        .exec(&["-C", "plain", "--system", "Be brief."])
        .run()
        .assert_exit_code(0);
    let prompt = get_system_prompt(&environment);
    assert!(prompt.ends_with("Be brief.") && !prompt.contains("rule-"), "{prompt}");
}

#[test]
fn token_in_agents_file_is_masked() {
    let environment = create_environment_with_answer();
    environment.write("AGENTS.md", format!("Push with ghp_{}.", "Zq7x".repeat(9)));
    environment.exec(&[]).run().assert_exit_code(0);
    let prompt = get_system_prompt(&environment);
    assert!(prompt.contains("Push with [redacted:") && !prompt.contains("Zq7x"), "{prompt}");
}

#[test]
fn unusable_agents_file_is_skipped_by_name() {
    let environment = create_environment_with_answer();
    environment.write("~/notes.md", "zzz").write("dotenv/.env", "zzz");
    environment.write("outside/a", "").write("fifo/a", "");
    environment.write("large/AGENTS.md", "z".repeat((32 << 10) + 1));
    symlink(environment.path("~/notes.md"), environment.path("outside/AGENTS.md")).unwrap();
    symlink(".env", environment.path("dotenv/AGENTS.md")).unwrap();
    environment.write("key/AGENTS.md", format!("-----BEGIN PRIVATE KEY-----\n{}", "z".repeat(64)));
    environment.shell("mkfifo fifo/AGENTS.md").run().assert_exit_code(0);
    for (workspace, cause) in [
        ("outside", "symlink"),
        ("dotenv", "symlink"),
        ("fifo", "regular file"),
        ("key", "private key"),
        ("large", "32 KiB"),
    ] {
        let stderr = environment.exec(&["-C", workspace]).run().assert_exit_code(0).stderr;
        assert!(stderr.contains("AGENTS.md") && stderr.contains(cause), "{stderr}");
        assert!(!get_system_prompt(&environment).contains("zzz"));
    }
    environment.write("large/AGENTS.md", "z".repeat(32 << 10));
    environment.exec(&["-C", "large"]).run().assert_exit_code(0);
    assert_contains(get_system_prompt(&environment), "zzz");
}

#[test]
fn image_is_attached_by_flag_and_refused_on_stdin() {
    let environment = create_environment_with_answer();
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    environment.write("shot.png", &png).write("notes.png", "text");
    assert_contains(environment.exec(&[]).stdin(png).run().assert_exit_code(3).stderr, "--image");
    assert_contains(
        environment.exec(&["-i", "notes.png"]).run().assert_exit_code(3).stderr,
        "notes.png",
    );
    assert!(environment.server.get_requests().is_empty());

    environment.exec(&["-i", "shot.png"]).run().assert_exit_code(0);
    let parts = &get_last_request(&environment)["messages"][1]["content"];
    assert_eq!(parts[0]["text"], "Do it");
    assert_eq!(parts[1]["image_url"]["url"], format!("data:image/png;base64,{PNG}"));
}

#[test]
fn both_commands_send_max_tokens() {
    let environment = create_environment_with_answer();
    let flags = ["--max-tokens", "300"];
    for command in [environment.exec(&flags), environment.ask_json(&flags)] {
        command.run().assert_exit_code(0);
        assert_eq!(get_last_request(&environment)["max_tokens"], 300);
    }
}
