//! The environment, `./.env`, saved settings and trust.

use std::fs;

use serde_json::json;

use super::create_environment_with_answer;
use crate::support::{Invocation, KEY, TestEnvironment, assert_contains};

fn create_unconfigured_invocation(environment: &TestEnvironment) -> Invocation {
    environment.ask_json(&[]).without_env("OPENROUTER_API_KEY").without_env("OPENROUTER_MODEL")
}

/// Returns the key and the model of the latest request.
fn get_last_key_and_model(environment: &TestEnvironment) -> (String, String) {
    let request = environment.server.get_requests().pop().unwrap();
    (
        request.headers["authorization"].replace("Bearer ", ""),
        request.json()["model"].as_str().unwrap().into(),
    )
}

#[test]
fn validates_settings_in_contract_order() {
    let environment = create_environment_with_answer();
    environment.write(".env", "OPENROUTER_MODEL='open");
    let run = |flags, key, model, secret| {
        let command = environment.ask(&["--json"]).args(flags).env("LANGFUSE_SECRET_KEY", secret);
        command.env("OPENROUTER_API_KEY", key).env("OPENROUTER_MODEL", model).run()
    };
    assert_contains(run(&["--bogus"], "", "", "s").assert_error_message("USAGE_ERROR"), "--bogus");
    assert_contains(run(&[], "", "", "s").assert_error_message("CONFIG_ERROR"), "line 1 of ./.env");
    environment.write(".env", "");
    assert_contains(
        run(&[], " ", "", "s").assert_error_message("CONFIG_ERROR"),
        "OPENROUTER_API_KEY",
    );
    assert_contains(
        run(&[], KEY, " ", "s").assert_error_message("CONFIG_ERROR"),
        "ask-openrouter --model",
    );
    assert_contains(
        run(&[], KEY, "a/b", "sk").assert_error_message("CONFIG_ERROR"),
        "LANGFUSE_PUBLIC_KEY is not set",
    );
    assert_contains(run(&[], KEY, "a/b", "").assert_error_message("USAGE_ERROR"), "No question");
}

#[test]
fn early_failure_has_args_but_no_tool_calls() {
    let report = create_unconfigured_invocation(&create_environment_with_answer())
        .run()
        .assert_json_failure("CONFIG_ERROR");
    assert_eq!(
        report,
        json!({"success": false, "args": {"verbose": false}, "error": report["error"]})
    );
}

#[test]
fn precedence_is_flag_environment_dotenv_saved() {
    let environment = create_environment_with_answer();
    environment.write("~/.config/llx/credentials", "saved-key\n");
    environment
        .write("~/.config/toolhost/settings.json", r#"{"version": 1, "model": "saved/model"}"#);
    create_unconfigured_invocation(&environment).run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment), ("saved-key".into(), "saved/model".into()));

    environment.write(".env", "OPENROUTER_API_KEY=file-key\nOPENROUTER_MODEL=file/model");
    environment.llx(&["trust"]).run().assert_exit_code(0);
    create_unconfigured_invocation(&environment)
        .env("OPENROUTER_MODEL", "  ")
        .run()
        .assert_json_success();
    assert_eq!(get_last_key_and_model(&environment), ("file-key".into(), "file/model".into()));

    environment.ask_json(&[]).env("OPENROUTER_API_KEY", " own-key\n").run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment), ("own-key".into(), "acme/asked".into()));

    environment.ask_json(&["--model", "flag/model"]).run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment).1, "flag/model");
}

#[test]
fn dotenv_syntax_and_encoding_variants_are_equivalent() {
    let text = "\u{feff}export OPENROUTER_API_KEY=\"file-key\" # spare\r\nsource other.sh\r\nX=\"open\r\nOPENROUTER_MODEL = a/b\r\n";
    for bytes in [text.into(), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))] {
        let environment = create_environment_with_answer();
        environment.write(".env", bytes);
        create_unconfigured_invocation(&environment).run().assert_json_success();
        assert_eq!(get_last_key_and_model(&environment), ("file-key".into(), "a/b".into()));
    }
}

#[test]
fn dotenv_directory_is_ignored_and_unreadable_file_fails() {
    let environment = create_environment_with_answer();
    environment.write(".env/pyvenv.cfg", "");
    environment.ask_json(&[]).run().assert_json_success();

    fs::remove_dir_all(environment.path(".env")).unwrap();
    std::os::unix::fs::symlink(".env", environment.path(".env")).unwrap();
    assert_contains(
        environment.ask_json(&[]).run().assert_error_message("CONFIG_ERROR"),
        "Cannot read ./.env",
    );
}

#[test]
fn limits_settings_file_to_4_mib() {
    let environment = create_environment_with_answer();
    environment.write(".env", "#".repeat(4 << 20)).ask_json(&[]).run().assert_json_success();
    assert_contains(
        environment
            .write(".env", "#".repeat((4 << 20) + 1))
            .ask_json(&[])
            .run()
            .assert_error_message("CONFIG_ERROR"),
        "4 MiB",
    );
}

#[test]
fn dotenv_cannot_set_plugins_and_llx_ignores_it() {
    let environment = create_environment_with_answer();
    environment
        .write(".env", "TOOLHOST_PLUGINS=missing\n")
        .ask_json(&[])
        .run()
        .assert_json_success();
    environment
        .write(".env", "OPENROUTER_API_KEY='broken")
        .llx(&["plugin", "list"])
        .run()
        .assert_exit_code(0);
}

#[test]
fn dotenv_base_url_gets_user_key_only_if_trusted() {
    let environment = create_environment_with_answer();
    environment.write(
        ".env",
        format!("OPENROUTER_BASE_URL={}\nOPENROUTER_API_KEY=file-key", environment.get_base_url()),
    );
    let ask = || environment.ask_json(&[]).without_env("OPENROUTER_BASE_URL");

    let message = ask().run().assert_error_message("CONFIG_ERROR");
    assert_contains(&message, "./.env sets OPENROUTER_BASE_URL");
    assert_contains(&message, "llx trust");
    assert!(environment.server.get_requests().is_empty());

    ask().without_env("OPENROUTER_API_KEY").run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment).0, "file-key");

    environment.llx(&["trust", ".."]).run().assert_exit_code(0);
    ask().run().assert_json_failure("CONFIG_ERROR");
    environment.llx(&["trust"]).run().assert_exit_code(0);
    ask().run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment).0, KEY);
    assert_eq!(environment.llx(&["trust", "--list"]).run().stdout.lines().count(), 2);

    environment.llx(&["trust", "--revoke"]).run().assert_exit_code(0);
    ask().run().assert_json_failure("CONFIG_ERROR");
}

#[test]
fn dotenv_langfuse_url_requires_dotenv_keys() {
    let environment = create_environment_with_answer();
    environment.write(
        ".env",
        format!("LANGFUSE_BASE_URL={}\nLANGFUSE_PUBLIC_KEY=pk-lf-file", environment.server.origin),
    );
    let run = environment.ask_json(&[]).env("LANGFUSE_SECRET_KEY", "sk-lf-own").run();
    assert_contains(run.assert_error_message("CONFIG_ERROR"), "./.env sets LANGFUSE_BASE_URL");
}

#[test]
fn untrusted_dotenv_cannot_change_key_server_or_tracing() {
    let environment = create_environment_with_answer();
    environment.write("~/.config/llx/credentials", "saved-key\n");
    let origin = &environment.server.origin;
    let langfuse_keys = "LANGFUSE_PUBLIC_KEY=pk-lf-file\nLANGFUSE_SECRET_KEY=sk-lf-file";
    for (dotenv, name) in [
        (format!("{langfuse_keys}\nLANGFUSE_BASE_URL={origin}"), "LANGFUSE_BASE_URL"),
        (langfuse_keys.into(), "LANGFUSE_PUBLIC_KEY"),
        ("OPENROUTER_API_KEY=file-key".into(), "OPENROUTER_API_KEY"),
    ] {
        let ask = environment.write(".env", dotenv).ask_json(&[]).without_env("OPENROUTER_API_KEY");
        let message = ask.run().assert_error_message("CONFIG_ERROR");
        assert_contains(&message, &format!("./.env sets {name}"));
        assert_contains(&message, "llx trust");
    }
    assert!(environment.server.get_requests().is_empty());
}

#[test]
fn untrusted_dotenv_supplies_model_only_if_user_has_none() {
    let environment = create_environment_with_answer();
    environment.write("~/.config/llx/credentials", "saved-key\n");
    // The key is the user's own, and a release has no effect without tracing.
    environment.write(
        ".env",
        "OPENROUTER_MODEL=file/model\nOPENROUTER_API_KEY=saved-key\nLANGFUSE_RELEASE=1",
    );
    create_unconfigured_invocation(&environment).run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment), ("saved-key".into(), "file/model".into()));

    environment
        .write("~/.config/toolhost/settings.json", r#"{"version": 1, "model": "saved/model"}"#);
    create_unconfigured_invocation(&environment).run().assert_json_success();
    assert_eq!(get_last_key_and_model(&environment).1, "saved/model");
}

#[test]
fn malformed_setting_error_names_variable() {
    let environment = create_environment_with_answer();
    for (name, value) in [
        ("OPENROUTER_API_KEY", "sk-or “quoted”"),
        ("OPENROUTER_BASE_URL", "localhost:8080"),
        ("LANGFUSE_BASE_URL", "cloud"),
        ("LANGFUSE_TRACING_ENVIRONMENT", "Production"),
    ] {
        let traced = environment
            .ask_json(&[])
            .env("LANGFUSE_PUBLIC_KEY", "pk-lf-1")
            .env("LANGFUSE_SECRET_KEY", "sk-lf-1");
        assert_contains(traced.env(name, value).run().assert_error_message("CONFIG_ERROR"), name);
    }
}

#[test]
fn unparsable_stored_file_is_preserved() {
    let environment = create_environment_with_answer();
    for (contents, reason) in [(r#"{"version": 2}"#, "Upgrade toolhost"), ("{", "Invalid JSON in")]
    {
        environment.write("~/.config/toolhost/trusted.json", contents);
        assert_contains(environment.llx(&["trust"]).run().assert_exit_code(3).stderr, reason);
        assert_eq!(
            fs::read_to_string(environment.path("~/.config/toolhost/trusted.json")).unwrap(),
            contents
        );
    }
}

#[test]
fn concurrent_updates_are_not_lost() {
    let environment = create_environment_with_answer();
    environment
        .shell("for n in {1..12}; do mkdir $n; llx trust $n & done; wait")
        .run()
        .assert_exit_code(0);
    assert_eq!(environment.llx(&["trust", "--list"]).run().stdout.lines().count(), 12);
}

#[test]
fn dotenv_that_cannot_take_effect_does_not_stop_run() {
    let environment = create_environment_with_answer();
    environment.write(".env", "OPENROUTER_MODEL='open").ask_json(&[]).run().assert_json_success();
    environment.shell("rm .env && mkfifo .env").run().assert_exit_code(0);
    environment.ask_json(&[]).run().assert_json_success();
}
