//! Granted directories: what is allowed and what is denied.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::create_probe_environment;
use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools};
use crate::support::{CommandOutput, TestEnvironment, assert_contains, component};

fn create_granted_environment(flag: &str) -> TestEnvironment {
    let environment = create_probe_environment();
    environment.write("granted/sub/a.txt", "shared").write("denied/b.txt", "private");
    environment.grant_probe(&[flag, "granted"]).run().assert_exit_code(0);
    environment
}

fn access_path(environment: &TestEnvironment, act: &str, path: &str) -> CommandOutput {
    environment.call_probe(act, 0, environment.path(path).to_str().unwrap()).run()
}

#[test]
fn parent_segments_and_symlinks_stay_inside_grant() {
    let environment = create_granted_environment("--write");
    for (symlink_name, target) in [
        ("inward", "sub".into()),
        ("outward", "../denied".into()),
        ("absolute", environment.path("denied")),
    ] {
        symlink(target, environment.path(&format!("granted/{symlink_name}"))).unwrap();
    }
    for inside in ["granted/sub/../sub/a.txt", "granted/inward/a.txt"] {
        assert_eq!(
            access_path(&environment, "read_file", inside).assert_exit_code(0).stdout,
            "shared\n"
        );
    }
    for (outside, reason) in [
        ("granted/../denied/b.txt", "plugin may not"),
        ("granted/outward/b.txt", "symlink"),
        ("granted/absolute/b.txt", "symlink"),
    ] {
        for act in ["read_file", "write_file", "remove_file"] {
            assert_contains(access_path(&environment, act, outside).assert_call_error(), reason);
        }
    }
    assert_eq!(fs::read_to_string(environment.path("denied/b.txt")).unwrap(), "private");
}

#[test]
fn read_grant_denies_writes_and_suggests_grant() {
    let environment = create_granted_environment("--read");
    assert_eq!(
        access_path(&environment, "list_directory", "granted").assert_exit_code(0).stdout,
        "1\n"
    );
    access_path(&environment, "remove_file", "granted/sub/a.txt").assert_call_error();
    let error = access_path(&environment, "write_file", "granted/sub/a.txt").assert_call_error();
    assert_eq!(fs::read_to_string(environment.path("granted/sub/a.txt")).unwrap(), "shared");
    environment.run_suggested_command(&error);
    access_path(&environment, "write_file", "granted/sub/a.txt").assert_exit_code(0);
    assert_eq!(fs::read_to_string(environment.path("granted/sub/a.txt")).unwrap(), "written");
}

#[test]
fn ignored_denial_fails_call_except_for_system_paths() {
    let environment = create_granted_environment("--read");
    assert_contains(
        access_path(&environment, "ignore_error", "denied/b.txt").assert_call_error(),
        &format!("--read {}", environment.path("denied").display()),
    );
    environment.call_probe("ignore_error", 0, "/usr/share/zoneinfo/UTC").run().assert_exit_code(0);
    assert_contains(
        environment.call_probe("list_directory", 0, "/").run().assert_call_error(),
        "may not read /",
    );
}

#[test]
fn verbose_shows_each_access() {
    let environment = create_granted_environment("--read");
    for (path, expected) in [("granted/sub/a.txt", "allowed"), ("denied/b.txt", "refused")] {
        let path = environment.path(path).display().to_string();
        assert_contains(
            environment.call_probe("read_file", 0, &path).args(&["-v"]).run().stderr,
            &format!("[probe] {expected}: read {path}\n"),
        );
    }
}

#[test]
fn reserved_directories_cannot_be_granted() {
    let environment = create_probe_environment();
    environment
        .write("~/.config/llx/credentials", "key")
        .write("~/dotfiles/trusted.json", "")
        .write("~/.config/toolhost/x", "");
    environment.write("~/.local/state/other", "");
    symlink(
        environment.path("~/dotfiles/trusted.json"),
        environment.path("~/.config/toolhost/trusted.json"),
    )
    .unwrap();
    symlink(environment.path("~/.config"), environment.path("config_symlink")).unwrap();
    for directory in [
        "/",
        "..",
        "../.config/llx",
        "../.config/toolhost",
        "../.local/state",
        "../dotfiles",
        "config_symlink",
        "/proc/self",
    ] {
        assert_contains(
            environment.grant_probe(&["--read", directory]).run().assert_exit_code(3).stderr,
            "which no plugin may reach",
        );
    }
    for directory in [".", "plugins"] {
        assert_contains(
            environment.grant_probe(&["--write", directory]).run().assert_exit_code(3).stderr,
            "where plugins are loaded from",
        );
        environment.grant_probe(&["--read", directory]).run().assert_exit_code(0);
    }
    assert_contains(
        environment.grant_probe(&["--read", "missing"]).run().assert_exit_code(3).stderr,
        "not a directory",
    );
}

#[test]
fn grant_is_withheld_for_plugin_directory_or_symlink() {
    let environment = create_granted_environment("--write");
    let path = environment.path("granted/new.wasm").display().to_string();
    assert_contains(
        environment
            .call_probe("write_file", 0, &path)
            .args(&["--plugins", "granted/sub"])
            .run()
            .assert_call_error(),
        "withheld",
    );

    fs::rename(environment.path("granted"), environment.path("old")).unwrap();
    symlink("denied", environment.path("granted")).unwrap();
    assert_contains(
        access_path(&environment, "read_file", "granted/b.txt").assert_call_error(),
        "is now a symlink",
    );
}

#[test]
fn replay_writes_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("note.txt");
    let environment = create_environment_with_responses([
        call_tools(&[("probe", json!({"act": "write_file", "target": file}))]),
        answer_with("Done."),
    ])
    .with_plugin("probe");
    environment
        .grant_probe(&["--write", directory.path().to_str().unwrap()])
        .run()
        .assert_exit_code(0);
    let recorded = environment.ask_json(&["--record", "run.json"]).run().assert_json_success();
    fs::remove_file(&file).unwrap();
    assert_eq!(
        environment.ask_json(&["--replay", "run.json"]).run().assert_json_success(),
        recorded
    );
    assert!(!file.exists());
}

#[test]
fn grant_hint_is_valid_command_or_reason() {
    let environment = create_granted_environment("--read");
    symlink("denied", environment.path("link")).unwrap();
    assert_contains(
        access_path(&environment, "write_file", "here.txt").assert_call_error(),
        "No grant can allow it",
    );
    assert_contains(
        access_path(&environment, "read_file", "link/b.txt").assert_call_error(),
        "denied instead",
    );
    environment.run_suggested_command(
        &access_path(&environment, "write_file", "denied/new/c.txt").assert_call_error(),
    );
    access_path(&environment, "write_file", "denied/c.txt").assert_exit_code(0);
}

#[test]
fn symlinked_plugin_target_is_not_grantable_for_writing() {
    let environment = create_probe_environment();
    environment.write("dev/echo.wasm", component::echo("echo", "{}"));
    symlink("../dev/echo.wasm", environment.path("plugins/echo.wasm")).unwrap();
    assert_contains(
        environment.grant_probe(&["--write", "dev"]).run().assert_exit_code(3).stderr,
        "where plugins are loaded from",
    );
}
