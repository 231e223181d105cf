//! `llx login` and `llx logout`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::chat::{answer_with, respond_with_error};
use crate::support::{
    Invocation, KEY, Response, Server, TestEnvironment, assert_contains, decisions,
};

const CREDENTIALS: &str = "~/.config/llx/credentials";

/// Its server accepts only `KEY`.
fn create_authenticating_environment() -> TestEnvironment {
    TestEnvironment::new(Server::new(|request| match request.target.as_str() {
        _ if request.headers["authorization"] != format!("Bearer {KEY}") => {
            respond_with_error(401, "User not found")
        }
        "/api/v1/key" => Response::json(200, &json!({"data": {"label": "mine", "limit": null}})),
        "/api/alpha/decisions" => decisions::serve_decision(request),
        _ => answer_with("Because."),
    }))
}

fn remove_key_and_model(invocation: Invocation) -> Invocation {
    invocation.without_env("OPENROUTER_API_KEY").without_env("OPENROUTER_MODEL")
}

#[test]
fn piped_key_is_saved_privately_until_logout() {
    let environment = create_authenticating_environment();
    remove_key_and_model(environment.llx(&["login", "--model", "saved/model"]))
        .stdin(format!("\u{feff}{KEY}\r\n"))
        .run()
        .assert_exit_code(0);
    assert_eq!(fs::read_to_string(environment.path(CREDENTIALS)).unwrap(), format!("{KEY}\n"));
    assert_eq!(
        fs::metadata(environment.path(CREDENTIALS)).unwrap().permissions().mode() & 0o777,
        0o600
    );
    remove_key_and_model(environment.llx(&["decide", "Is it?"])).run().assert_exit_code(0);
    remove_key_and_model(environment.ask_json(&[])).run().assert_json_success();
    assert_eq!(environment.server.get_chat_requests()[0]["model"], "saved/model");

    for expected in ["Deleted the saved key.\n", "There was no saved key.\n"] {
        assert_eq!(
            remove_key_and_model(environment.llx(&["logout"])).run().assert_exit_code(0).stderr,
            expected
        );
    }
    remove_key_and_model(environment.llx(&["decide", "--check"])).run().assert_exit_code(3);
}

#[test]
fn rejected_key_preserves_saved_key() {
    let environment = create_authenticating_environment();
    environment.write(CREDENTIALS, KEY);
    for (key_input, reason) in
        [("sk-or-wrong", "User not found"), ("\n", "No key was given"), ("two words", "a space")]
    {
        assert_contains(
            environment.llx(&["login"]).stdin(key_input).run().assert_exit_code(3).stderr,
            reason,
        );
        assert_eq!(fs::read_to_string(environment.path(CREDENTIALS)).unwrap(), KEY);
    }
}

#[test]
fn reports_server_without_key_endpoint() {
    let environment = TestEnvironment::with_catalog();
    let stderr = environment
        .llx(&["login"])
        .env("XDG_CONFIG_HOME", environment.path("~/xdg"))
        .stdin("any")
        .run()
        .assert_exit_code(0)
        .stderr;
    assert_contains(&stderr, "unchecked");
    assert_contains(&stderr, "OPENROUTER_API_KEY is set");
    assert!(environment.path("~/xdg/llx/credentials").exists());
}

#[test]
fn terminal_login_hides_key_and_prompts_for_model() {
    let environment = create_authenticating_environment();
    let mut terminal = remove_key_and_model(environment.llx(&["login"])).on_terminal();
    terminal
        .answer_prompt("Paste your key", &format!("{KEY}\n"))
        .answer_prompt("Default model", "typed/model\n");
    let screen = terminal.assert_exit_code(0);
    assert!(!screen.contains(KEY));
    assert_contains(screen, "skip): typed/model\nThe default model is typed/model.");
}

#[test]
fn ctrl_c_at_prompt_restores_echo() {
    let environment = create_authenticating_environment();
    let mut terminal =
        environment.shell("trap : INT; llx login; echo exit $?; stty -a").on_terminal();
    terminal.answer_prompt("Paste your key", "\x03");
    let screen = terminal.assert_exit_code(0);
    assert_contains(&screen, "exit 130");
    assert_contains(&screen, " echo ");
}

#[test]
fn rejects_html_response_and_management_key() {
    for (response, expected_error) in [
        (Response::new(200, "text/html").body("<html>"), "does not describe a key"),
        (Response::json(200, &json!({"data": {"is_management_key": true}})), "cannot call models"),
    ] {
        let environment = TestEnvironment::new(Server::new(move |_| response.clone()));
        assert_contains(
            environment.llx(&["login"]).stdin(KEY).run().assert_exit_code(3).stderr,
            expected_error,
        );
        assert!(!environment.path(CREDENTIALS).exists());
    }
}

#[test]
fn logout_removes_leftover_temporary_file() {
    let environment = create_authenticating_environment();
    environment
        .shell(&format!("ulimit -c 0 -f 0; llx login <<< {KEY}; ls -A ~/.config/llx | grep -q ."))
        .run()
        .assert_exit_code(0);
    environment.llx(&["logout"]).run().assert_exit_code(0);
    assert_eq!(fs::read_dir(environment.path("~/.config/llx")).unwrap().count(), 0);
}
