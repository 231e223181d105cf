//! `llx plugin new`, and `llx plugin build` with mock toolchains.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Invocation, KEY, TestEnvironment, assert_contains, component};

const INSTALLED_PATH: &str = "~/.config/toolhost/plugins/words.wasm";

fn create_project(language: &str) -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.llx(&["plugin", "new", "words", "--lang", language]).run().assert_exit_code(0);
    environment
}

/// Installs `script` as `program` in the only directory on the build's `PATH`.
fn mock_program(environment: &TestEnvironment, program: &str, script: &str) {
    let path = format!("~/bin/{program}");
    environment.write(&path, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
    fs::set_permissions(environment.path(&path), Permissions::from_mode(0o755)).unwrap();
}

fn build_project(environment: &TestEnvironment, project: &str) -> Invocation {
    environment.llx(&["plugin", "build", project]).env("PATH", environment.path("~/bin"))
}

#[test]
fn new_project_contains_name_and_wit() {
    for (language, named_file, wit_path) in [
        ("rust", "Cargo.toml", "plugin.wit"),
        ("python", "plugin.py", "deps/plugin/plugin.wit"),
        ("js", "plugin.js", "deps/plugin/plugin.wit"),
    ] {
        let environment = create_project(language);
        let read_file =
            |path: &str| fs::read_to_string(environment.path(&format!("words/{path}"))).unwrap();
        assert_contains(read_file(named_file), "\"words\"");
        assert_eq!(
            read_file(&format!("toolhost-sdk/wit/{wit_path}")),
            include_str!("../../wit/plugin.wit")
        );
    }
}

#[test]
fn new_validates_name() {
    let environment = TestEnvironment::with_catalog();
    for name in ["", "../up", "a/b", "a.b", "a\"b", "9lives", "é", &"a".repeat(65)] {
        let output = environment.llx(&["plugin", "new", name]).run().assert_exit_code(3);
        assert_contains(output.stderr, "Invalid plugin name");
    }
    assert_eq!(fs::read_dir(environment.path("")).unwrap().count(), 0);
    for name in ["My-tool_2", &"a".repeat(64)] {
        environment.llx(&["plugin", "new", name]).run().assert_exit_code(0);
    }
}

#[test]
fn new_refuses_existing_directory() {
    let environment = TestEnvironment::with_catalog();
    environment.write("words/Cargo.toml", "mine");
    assert_contains(
        environment.llx(&["plugin", "new", "words"]).run().assert_exit_code(3).stderr,
        "already exists",
    );
    assert_eq!(fs::read_to_string(environment.path("words/Cargo.toml")).unwrap(), "mine");
}

#[test]
fn missing_toolchain_error_has_install_command() {
    for (language, command) in [
        ("rust", "sh.rustup.rs"),
        ("python", "pip install componentize-py"),
        ("js", "npm install --global @bytecodealliance/jco"),
    ] {
        assert_contains(
            build_project(&create_project(language), "words").run().assert_exit_code(3).stderr,
            command,
        );
    }
}

#[test]
fn missing_rust_target_error_has_install_command() {
    let environment = create_project("rust");
    mock_program(&environment, "rustc", "echo $HOME/missing");
    assert_contains(
        build_project(&environment, "words").run().assert_exit_code(3).stderr,
        "rustup target add wasm32-wasip2",
    );
}

#[test]
fn build_requires_project_in_one_language() {
    let environment = create_project("python");
    assert_contains(
        build_project(&environment, "missing").run().assert_exit_code(3).stderr,
        "Cannot open missing",
    );
    assert_contains(
        build_project(&environment, ".").run().assert_exit_code(3).stderr,
        "llx plugin new NAME",
    );
    environment.write("words/plugin.js", "");
    assert_contains(
        build_project(&environment, "words").run().assert_exit_code(3).stderr,
        "both plugin.py and plugin.js",
    );
    assert_contains(
        build_project(&environment, "words")
            .args(&["--lang", "js"])
            .run()
            .assert_exit_code(3)
            .stderr,
        "needs jco",
    );
}

#[test]
fn build_installs_under_directory_name_or_flag() {
    let environment = create_project("js");
    environment.write("echo.wasm", component::echo("echo", r#"{"type":"object"}"#));
    mock_program(&environment, "jco", "cp ../echo.wasm build/plugin.wasm");
    build_project(&environment, "words/.").run().assert_exit_code(0);
    assert_eq!(environment.call("echo", &json!({"a": 1})).run().json(), json!({"a": 1}));

    fs::remove_file(environment.path(INSTALLED_PATH)).unwrap();
    build_project(&environment, "words").args(&["--name", "../other"]).run().assert_exit_code(3);
    build_project(&environment, "words").args(&["--name", "other"]).run().assert_exit_code(0);
    assert!(environment.path(INSTALLED_PATH).with_file_name("other.wasm").exists());
}

#[test]
fn build_uses_typescript_entry_point_only_without_javascript_one() {
    let environment = create_project("js");
    mock_program(&environment, "jco", "echo \"<$2>\"; exit 1");
    let get_stderr = || build_project(&environment, "words").run().assert_exit_code(1).stderr;
    environment.write("words/plugin.ts", "");
    assert_contains(get_stderr(), "<plugin.js>");
    fs::remove_file(environment.path("words/plugin.js")).unwrap();
    assert_contains(get_stderr(), "<plugin.ts>");
}

#[test]
fn failed_build_does_not_install_stale_output() {
    let environment = create_project("python");
    environment.write("words/build/plugin.wasm", component::echo("echo", r#"{"type":"object"}"#));
    mock_program(&environment, "uv", "");
    mock_program(&environment, "componentize-py", "echo SyntaxError; exit 7");
    let output = build_project(&environment, "words").run().assert_exit_code(1);
    assert_contains(&output.stderr, "SyntaxError\nwords was not installed: componentize-py failed");
    assert_eq!(output.stdout, "");
    assert!(!environment.path(INSTALLED_PATH).exists());
}

#[test]
fn build_output_is_not_installed_and_watch_rebuilds() {
    let environment = create_project("rust");
    mock_program(&environment, "rustc", "echo /");
    let artifact = json!({
        "reason": "compiler-artifact",
        "package_id": "words",
        "manifest_path": environment.path("words/Cargo.toml").canonicalize().unwrap(),
        "filenames": [environment.path("built.wasm")],
        "target": {"kind": ["cdylib"]},
    });
    let script =
        format!("grep -q valid src/lib.rs && cp src/lib.rs ../built.wasm && echo '{artifact}'");
    mock_program(&environment, "cargo", &script);
    let build = || build_project(&environment, "words").args(&["-o", "words/component"]);
    let read_output = || fs::read_to_string(environment.path("words/component")).ok();
    assert_contains(build().run().assert_exit_code(1).stderr, "words was not built");
    assert_eq!(read_output(), None);

    let mut watch = build().args(&["--watch"]).on_terminal();
    watch.answer_prompt("words was not built", "").answer_prompt("Watching", "");
    for source in ["valid", "valid again"] {
        environment.write("words/src/lib.rs", source);
        watch.answer_prompt("Wrote words/component", "");
        assert_eq!(read_output().unwrap(), source);
    }
    watch.answer_prompt("Watching", "\x03");
    watch.assert_exit_code(130);
    assert!(!environment.path(INSTALLED_PATH).exists());
}

#[test]
fn python_build_installs_declared_dependencies() {
    let environment = create_project("python");
    mock_program(&environment, "uv", "echo uv $*");
    mock_program(&environment, "componentize-py", "exit 1");
    let get_stderr = || build_project(&environment, "words").run().assert_exit_code(1).stderr;
    assert_contains(get_stderr(), "--requirements pyproject.toml --quiet");

    environment.write("words/pyproject.toml", "[tool.ruff]").write("words/build/packages/a.py", "");
    assert!(!get_stderr().contains("uv "));
    assert!(!environment.path("words/build/packages").exists());

    environment.write("words/uv.lock", "").write("words/requirements.txt", "");
    let stderr = get_stderr();
    assert_contains(&stderr, "uv export --output-file build/requirements.txt");
    assert_contains(&stderr, "build/requirements.txt --requirements requirements.txt");

    mock_program(&environment, "uv", "exit 2");
    assert_contains(get_stderr(), "uv failed");
}

#[test]
fn build_environment_omits_keys_and_granted_secrets() {
    let environment = create_project("js");
    mock_program(&environment, "jco", "env > ../variables; exit 1");
    environment
        .llx(&["plugin", "grant", "calculator", "--secret", "TOKEN@api.example.com"])
        .args(&["--secret", "PIN@api.example.com"])
        .run()
        .assert_exit_code(0);
    build_project(&environment, "words")
        .env("LANGFUSE_SECRET_KEY", KEY)
        .env("KEY_COPY", KEY)
        .env("TOKEN", "granted-token")
        .env("TOKEN_HEADER", "Bearer granted-token")
        .env("PIN", "1234")
        .env("OTHER", "kept")
        .run()
        .assert_exit_code(1);
    let variables = fs::read_to_string(environment.path("variables")).unwrap();
    assert_contains(&variables, "OTHER=kept");
    for secret in [KEY, "granted-token", "PIN="] {
        assert!(!variables.contains(secret), "{variables}");
    }
}
