//! The approval of changes at a terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::{create_edit, read_from_disk};
use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools, respond_with_error};
use crate::support::{Server, TestEnvironment, assert_contains, wait_until};

#[test]
fn prompts_for_each_write_and_pauses_timeout() {
    let create = |path| ("write_file", json!({"path": path, "content": "new"}));
    let environment = create_environment_with_responses([
        call_tools(&[create("no.txt"), create("yes.txt")]),
        answer_with("Done."),
    ]);
    let mut terminal = environment.exec(&["--tool-timeout", "2"]).on_terminal();
    terminal.answer_prompt("Create no.txt?", "n\n").answer_prompt("Create yes.txt?", "");
    std::thread::sleep(std::time::Duration::from_secs(3));
    terminal.answer_prompt("", "y\n");
    terminal.assert_exit_code(0);
    assert_eq!(["no.txt", "yes.txt"].map(|name| environment.path(name).exists()), [false, true]);
}

#[test]
fn buffers_other_output_during_prompt() {
    let is_asked = Arc::new(AtomicBool::new(false));
    let (asked, turn) = (is_asked.clone(), AtomicBool::new(false));
    let environment =
        TestEnvironment::new(Server::raw(move |request| match request.method.as_str() {
            "GET" => {
                wait_until(|| asked.load(Ordering::SeqCst));
                respond_with_error(400, "Create harmless.txt?")
            }
            _ if turn.swap(true, Ordering::SeqCst) => answer_with("Done."),
            _ => call_tools(&[
                ("write_file", json!({"path": "a.txt", "content": ""})),
                ("search_models", json!({})),
            ]),
        }));
    let mut terminal = environment.exec(&[]).on_terminal();
    terminal.answer_prompt("Create a.txt?", "");
    is_asked.store(true, Ordering::SeqCst);
    wait_until(|| environment.server.get_requests().len() == 2);
    // Time for the failure to be shown, if it is going to be.
    std::thread::sleep(std::time::Duration::from_secs(1));
    terminal.answer_prompt("", "n\n");
    let screen = terminal.assert_exit_code(0);
    let (_, after) = screen.split_once("[y/N/a] n\n").unwrap_or_else(|| panic!("{screen}"));
    assert_contains(after, "harmless.txt");
}

#[test]
fn save_during_prompt_is_preserved() {
    for (tool, arguments) in [
        ("edit_file", create_edit("notes.txt", "one", "two")),
        ("write_file", json!({"path": "notes.txt", "content": "two\n", "overwrite": true})),
        ("delete_file", json!({"path": "notes.txt", "force": true})),
        ("write_file", json!({"path": "new.txt", "content": "two\n"})),
    ] {
        let path = arguments["path"].as_str().unwrap().to_owned();
        let responses = [call_tools(&[(tool, arguments)]), answer_with("Done.")];
        let environment = create_environment_with_responses(responses);
        let mut terminal = environment.write("notes.txt", "one\n").exec(&[]).on_terminal();
        terminal.answer_prompt("[y/N/a]", "");
        environment.write(&path, "one\nparagraph\n");
        terminal.answer_prompt("", "y\n");
        terminal.assert_exit_code(0);
        assert_eq!(read_from_disk(&environment, &path), "one\nparagraph\n");
        assert_contains(&environment.server.get_chat_requests()[1], "has changed while");
    }
}

#[test]
fn shows_diff_and_all_of_long_one_on_request() {
    let content = format!("{}last\u{1b}[2J\n", "line\n".repeat(300));
    let environment = create_environment_with_responses([
        call_tools(&[
            ("edit_file", create_edit("a.txt", "two", "2")),
            ("write_file", json!({"path": "b.txt", "content": content})),
        ]),
        answer_with("Done."),
    ]);
    let mut terminal = environment.write("a.txt", "one\ntwo\n").exec(&[]).on_terminal();
    terminal
        .answer_prompt("[y/N/a]", "y\n")
        .answer_prompt("[102 more lines]", "")
        .answer_prompt("[y/N/a/d]", "d\n")
        .answer_prompt("[y/N/a]", "n\n");
    let screen = terminal.assert_exit_code(0);
    assert_contains(&screen, "@@ -1,2 +1,2 @@\n one\n-two\n+2\nChange a.txt?");
    assert_contains(&screen, "+last\\u001b[2J\nCreate b.txt?");
    assert!(!environment.path("b.txt").exists());
}

#[test]
fn approval_of_all_ends_with_task() {
    let create = |path| ("write_file", json!({"path": path, "content": "new"}));
    let environment = create_environment_with_responses([
        call_tools(&[create("a"), create("b")]),
        answer_with("First."),
        call_tools(&[create("c")]),
        answer_with("Second."),
    ]);
    let mut terminal = environment.llx(&[]).on_terminal();
    terminal
        .answer_prompt("❯", "One\r")
        .answer_prompt("Create a?", "a\n")
        .answer_prompt("First.", "")
        .answer_prompt("❯", "Two\r")
        .answer_prompt("Create c?", "n\n")
        .answer_prompt("Second.", "");
    let list_existing = || ["a", "b", "c"].map(|name| environment.path(name).exists());
    assert_eq!(list_existing(), [true, true, false]);
    terminal
        .answer_prompt("❯", "/undo\r")
        .answer_prompt("Removed b", "")
        .answer_prompt("❯", "\x04");
    terminal.assert_exit_code(0);
    assert_eq!(list_existing(), [false; 3]);
}
