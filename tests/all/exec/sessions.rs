//! Saving and resuming.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{
    CommandOutput, KEY, TestEnvironment, assert_contains, send_signal, wait_until,
};

const DIRECTORY: &str = "~/.local/state/toolhost/sessions";

fn find_session_file(environment: &TestEnvironment) -> Option<PathBuf> {
    Some(fs::read_dir(environment.path(DIRECTORY)).ok()?.next()?.unwrap().path())
}

fn get_history(chat: &Value) -> &[Value] {
    &chat["messages"].as_array().unwrap()[1..]
}

#[test]
fn resume_restores_history_and_workspace() {
    let first = respond_with_stream([
        build_thinking_delta("Hmm."),
        build_call_delta(0, "calculator", r#"{"expression":"1"}"#),
        build_usage_chunk(),
    ]);
    let environment =
        create_environment_with_responses([first, answer_with("One."), answer_with("Two.")]);
    environment.write("repo/a", "");
    let started = environment.exec(&["--json", "-C", "repo"]).run().parse_events().remove(0);
    let resumed = environment
        .llx(&["exec", "resume", started["session"].as_str().unwrap(), "Go", "on", "--json"])
        .run()
        .parse_events()
        .remove(0);
    assert_eq!(
        [&resumed["session"], &resumed["workspace"]],
        [&started["session"], &started["workspace"]]
    );

    let chats = environment.server.get_chat_requests();
    let added = [
        json!({"role": "assistant", "content": "One."}),
        json!({"role": "user", "content": "Go on"}),
    ];
    assert_eq!(get_history(&chats[2]), [get_history(&chats[1]), &added].concat());
}

#[test]
fn lists_newest_first_and_last_uses_workspace() {
    let environment = create_environment_with_answer();
    assert_contains(
        environment.llx(&["exec", "resume", "--last"]).run().assert_exit_code(3).stderr,
        "no session",
    );
    assert_contains(
        environment.llx(&["exec", "resume", "../x"]).run().assert_exit_code(3).stderr,
        "no session ../x",
    );
    environment.write("other/a", "");
    environment.llx(&["exec", "Here"]).run().assert_exit_code(0);
    environment.llx(&["exec", "There", "-C", "other"]).run().assert_exit_code(0);
    let listed = environment.llx(&["sessions"]).run().assert_exit_code(0).stdout;
    assert_eq!(
        Vec::from_iter(listed.lines().map(|line| line.rsplit(' ').next().unwrap())),
        ["TASK", "There", "Here"]
    );
    environment.llx(&["exec", "resume", "--last"]).run().assert_exit_code(0);
    assert_eq!(get_history(&environment.server.get_chat_requests()[2])[0]["content"], "Here");
}

#[test]
fn session_file_is_private_and_has_no_key() {
    let environment = create_environment_with_responses([answer_with(KEY)]);
    environment.llx(&["exec", KEY]).run().assert_exit_code(0);
    let file = find_session_file(&environment).unwrap();
    assert_eq!(
        [&file, &environment.path(DIRECTORY)].map(|path| fs::metadata(path)
            .unwrap()
            .permissions()
            .mode()
            & 0o777),
        [0o600, 0o700]
    );
    assert_eq!(fs::read_to_string(file).unwrap().matches("[redacted]").count(), 3);
}

#[test]
fn resumes_after_sigkill_but_not_while_locked() {
    let environment = create_environment_with_responses([
        call_tools(&[("probe", json!({"act": "loop"}))]),
        answer_with("Done."),
    ])
    .with_plugin("probe");
    let mut child = environment.exec(&[]).spawn();
    drop(child.stdin.take());
    wait_until(|| {
        find_session_file(&environment)
            .is_some_and(|file| fs::read_to_string(file).unwrap().contains("tool_calls"))
    });
    let resume = || environment.llx(&["exec", "resume", "--last"]).run();
    assert_contains(resume().assert_exit_code(3).stderr, "in use");
    child.kill().and_then(|()| child.wait()).unwrap();
    fs::File::options()
        .append(true)
        .open(find_session_file(&environment).unwrap())
        .unwrap()
        .write_all(b"{\"message\":{\"ro\xc3")
        .unwrap();

    assert_contains(environment.llx(&["sessions"]).run().stdout, "unfinished");
    resume().assert_exit_code(0);
    let chat = &environment.server.get_chat_requests()[1];
    assert_eq!(
        Vec::from_iter(get_history(chat).iter().map(|message| &message["role"])),
        ["user", "assistant", "tool", "user"]
    );
    resume().assert_exit_code(0);
}

#[test]
fn opens_version_1_and_preserves_newer_version() {
    let environment = create_environment_with_answer();
    let messages = [
        json!({"role": "user", "content": "Hi"}),
        json!({"role": "assistant", "content": "Hello", "reasoning_details": [{"type": "x"}]}),
    ];
    let lines = [
        json!({"version": 1, "workspace": environment.path("")}),
        json!({"task": "Hi"}),
        json!("exposed"),
        json!({"message": messages[0]}),
        json!({"message": messages[1]}),
        json!({"status": "achieved"}),
    ];
    environment
        .write(&format!("{DIRECTORY}/old.jsonl"), lines.map(|line| format!("{line}\n")).concat());
    environment.write(&format!("{DIRECTORY}/new.jsonl"), "{\"version\": 2}\ntorn");
    environment.llx(&["exec", "resume", "old"]).run().assert_exit_code(0);
    assert_eq!(get_history(&environment.server.get_chat_requests()[0])[..2], messages);
    assert_contains(
        environment.llx(&["exec", "resume", "new"]).run().assert_exit_code(3).stderr,
        "format version 2",
    );
    assert!(
        fs::read_to_string(environment.path(&format!("{DIRECTORY}/new.jsonl")))
            .unwrap()
            .ends_with("torn")
    );
}

#[test]
fn session_write_error_does_not_fail_task() {
    assert_contains(
        create_environment_with_answer()
            .exec(&[])
            .without_env("HOME")
            .run()
            .assert_exit_code(0)
            .stderr,
        "The session is not saved",
    );
}

#[test]
fn interruption_keeps_completed_results() {
    let turn =
        call_tools(&[("probe", json!({"act": "sleep", "amount": 600_000})), ("nope", json!({}))]);
    let environment =
        create_environment_with_responses([turn, answer_with("Done.")]).with_plugin("probe");
    let mut llx = environment.exec(&["--json"]).spawn();
    drop(llx.stdin.take());
    let mut events = BufReader::new(llx.stdout.as_mut().unwrap()).lines();
    assert!(events.any(|event| event.unwrap().contains("no tool named")));
    send_signal(&llx, Signal::INT);
    CommandOutput::from(llx).assert_exit_code(130);
    environment.llx(&["exec", "resume", "--last"]).run().assert_exit_code(0);
    let chat = &environment.server.get_chat_requests()[1];
    assert_contains(&get_history(chat)[2]["content"], "stopped before this call returned");
    assert_contains(&get_history(chat)[3]["content"], "no tool named");
}
