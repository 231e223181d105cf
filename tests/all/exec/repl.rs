//! The REPL, on a pseudo-terminal.

use serde_json::json;

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{KEY, assert_contains, component, wait_until};

const PROMPT: &str = "❯";

#[test]
fn tasks_share_history_until_new_command() {
    let environment = create_environment_with_responses([
        call_tools(&[("calculator", json!({"expression": "1"}))]),
        answer_with("One.\nRESULT: achieved"),
        answer_with("More."),
    ]);
    let mut terminal = environment.llx(&[]).on_terminal();
    for (expected, line) in [
        ("/help", "First"),
        ("$0.5000 in all", "/model other/m"),
        ("is other/m", "Second"),
        ("$0.7500 in all", "/new"),
        ("new conversation", "Third"),
        ("$1.0000 in all", "/usage"),
        ("In all: $1.0000", "/bogus"),
        ("no command /bogus", "/help"),
        ("/exit", "/exit"),
    ] {
        terminal.answer_prompt(expected, "").answer_prompt(PROMPT, &format!("{line}\r"));
    }
    assert_contains(terminal.assert_exit_code(0), "→ calculator {\"expression\":\"1\"}");
    let chats = environment.server.get_chat_requests();
    assert_eq!(
        Vec::from_iter(chats.iter().map(|chat| chat["messages"].as_array().unwrap().len())),
        [2, 4, 6, 2]
    );
    assert_eq!(chats[2]["model"], "other/m");
}

#[test]
fn ctrl_c_cancels_only_current_task() {
    let environment =
        create_environment_with_responses([begin_stream([]).stall(), answer_with("Again.")]);
    let mut terminal = environment.llx(&[]).on_terminal();
    terminal.answer_prompt(PROMPT, "Wait\r");
    wait_until(|| !environment.server.get_chat_requests().is_empty());
    terminal
        .answer_prompt("", "\x03")
        .answer_prompt("interrupted", "")
        .answer_prompt(PROMPT, "Retry\r")
        .answer_prompt("in all", "")
        .answer_prompt(PROMPT, "\x04");
    assert_contains(terminal.assert_exit_code(0), "Again.");
}

#[test]
fn reloads_plugins_and_persists_line_history() {
    let environment = create_environment_with_answer();
    let mut terminal = environment.llx(&[]).on_terminal();
    terminal.answer_prompt(PROMPT, "Before\r").answer_prompt("in all", "");
    environment.write("plugins/fresh.wasm", component::echo("fresh_tool", "{}"));
    terminal
        .answer_prompt(PROMPT, "/plugins\r")
        .answer_prompt("fresh_tool", "")
        .answer_prompt(PROMPT, "After\r")
        .answer_prompt("in all", "")
        .answer_prompt(PROMPT, "\x04");
    terminal.assert_exit_code(0);
    assert_eq!(
        Vec::from_iter(
            environment
                .server
                .get_chat_requests()
                .iter()
                .map(|chat| chat.to_string().contains("fresh_tool"))
        ),
        [false, true]
    );

    let mut terminal = environment.llx(&[]).on_terminal();
    terminal
        .answer_prompt(PROMPT, "\x1b[A\r")
        .answer_prompt("in all", "")
        .answer_prompt(PROMPT, "\x04");
    terminal.assert_exit_code(0);
    assert_eq!(environment.server.get_chat_requests()[2]["messages"][1]["content"], "After");
}

#[test]
fn starts_without_key_and_accepts_login() {
    let environment = create_environment_with_answer();
    let mut terminal = environment.llx(&[]).without_env("OPENROUTER_API_KEY").on_terminal();
    terminal
        .answer_prompt(PROMPT, "Early\r")
        .answer_prompt("No OpenRouter key", "")
        .answer_prompt(PROMPT, "/login\r");
    terminal
        .answer_prompt("Paste your key", &format!("{KEY}\n"))
        .answer_prompt("Default model", "a/b\n")
        .answer_prompt("model is a/b", "");
    terminal
        .answer_prompt(PROMPT, "Now\r")
        .answer_prompt("in all", "")
        .answer_prompt(PROMPT, "\x04");
    assert_contains(terminal.assert_exit_code(0), "Because.");
}

#[test]
fn new_key_applies_to_model_and_plugins() {
    let lookup = call_tools(&[("get_model", json!({"slug": "acme/small"}))]);
    let environment =
        create_environment_with_responses([answer_with("One."), lookup, answer_with("Two.")]);
    environment.write("~/.config/llx/credentials", "an-older-key");
    let mut terminal = environment.llx(&[]).without_env("OPENROUTER_API_KEY").on_terminal();
    terminal.answer_prompt(PROMPT, "First\r").answer_prompt("in all", "");
    environment.llx(&["login"]).stdin(KEY).run().assert_exit_code(0);
    terminal
        .answer_prompt(PROMPT, "Second\r")
        .answer_prompt("in all", "")
        .answer_prompt(PROMPT, "\x04");
    terminal.assert_exit_code(0);
    let later_requests = environment.server.get_requests().split_off(1);
    assert!(later_requests.iter().any(|request| request.target.ends_with("acme/small")));
    assert!(later_requests.iter().all(|request| request.headers["authorization"].ends_with(KEY)));
    assert_eq!(environment.server.get_chat_requests()[1]["messages"][1]["content"], "First");
}
