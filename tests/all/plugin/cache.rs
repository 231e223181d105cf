//! The cache saves time, and changes nothing else.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use super::trust_directory;
use crate::support::{
    CommandOutput, Invocation, TestEnvironment, assert_contains, component, wait_until,
};

fn create_echo_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/echo.wasm", component::echo("echo", "{}"));
    environment
}

/// Calls the plugin, with the environment's private cache.
fn call_echo(environment: &TestEnvironment) -> Invocation {
    environment.call("echo", &json!({"a": 1})).without_env("XDG_CACHE_HOME")
}

fn list_cache_entries(environment: &TestEnvironment) -> Vec<PathBuf> {
    fs::read_dir(environment.path("~/.cache/toolhost"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn renamed_file_is_not_recompiled_and_cache_is_private() {
    let environment = create_echo_environment();
    assert_contains(
        call_echo(&environment).on_terminal().assert_exit_code(0),
        "Compiling ./plugins/echo.wasm",
    );
    fs::rename(environment.path("plugins/echo.wasm"), environment.path("plugins/other.wasm"))
        .unwrap();
    assert_eq!(call_echo(&environment).on_terminal().assert_exit_code(0), "{\"a\":1}\n");
    for path in
        list_cache_entries(&environment).into_iter().chain([environment.path("~/.cache/toolhost")])
    {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn replacement_with_same_size_and_mtime_is_detected() {
    let environment = create_echo_environment();
    let path = environment.path("plugins/echo.wasm");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    (0..2).for_each(|_| _ = call_echo(&environment).run().assert_exit_code(0));
    environment.write("plugins/echo.wasm", component::echo("ohce", "{}"));
    File::open(path).unwrap().set_modified(modified).unwrap();
    assert_contains(call_echo(&environment).run().assert_call_error(), "ohce");
}

#[test]
fn concurrent_first_runs_succeed() {
    let environment = create_echo_environment();
    for child in Vec::from_iter((0..20).map(|_| call_echo(&environment).spawn())) {
        assert_eq!(CommandOutput::from(child).json(), json!({"a": 1}));
    }
}

#[test]
fn corrupt_entries_are_rebuilt() {
    let environment = create_echo_environment();
    call_echo(&environment).run().assert_exit_code(0);
    let corruptions: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[100..].fill(0xcc)];
    for corrupt in corruptions {
        for path in list_cache_entries(&environment) {
            let mut bytes = fs::read(&path).unwrap();
            corrupt(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(call_echo(&environment).run().json(), json!({"a": 1}));
        assert_eq!(call_echo(&environment).on_terminal().assert_exit_code(0), "{\"a\":1}\n");
    }
}

#[test]
fn tools_work_without_cache_directory() {
    let environment = create_echo_environment();
    call_echo(&environment).without_env("HOME").run().assert_exit_code(0);
    environment.write("~/.cache", "a file");
    call_echo(&environment).run().assert_exit_code(0);
}

#[test]
fn relative_cache_path_is_ignored() {
    let environment = create_echo_environment();
    call_echo(&environment).env("XDG_CACHE_HOME", "here").run().assert_exit_code(0);
    assert!(!environment.path("here").exists() && !list_cache_entries(&environment).is_empty());
}

#[test]
fn failed_load_prunes_cache() {
    let environment = create_echo_environment();
    call_echo(&environment).run().assert_exit_code(0);
    let oversized_entry = environment.path("~/.cache/toolhost/huge");
    File::create(&oversized_entry).unwrap().set_len(2 << 30).unwrap();
    trust_directory(&environment);
    environment
        .write("plugins/duplicate.wasm", component::echo("echo", r#"{"title": "Duplicate"}"#));
    assert_contains(call_echo(&environment).run().assert_exit_code(3).stderr, "both offer");
    assert!(!oversized_entry.exists());
}

#[test]
fn change_in_cached_group_is_detected() {
    let environment = TestEnvironment::with_catalog();
    for name in ["a", "b", "c", "d", "e"] {
        environment
            .write(&format!("plugins/{name}.wasm"), component::echo(&format!("{name}_1"), "{}"));
    }
    let list = || environment.llx(&["plugin", "list"]).without_env("XDG_CACHE_HOME").run().stdout;
    let is_group = |path: &PathBuf| fs::read(path).unwrap().starts_with(b"[");
    let expected = list();
    wait_until(|| list() == expected && list_cache_entries(&environment).iter().any(is_group));
    assert_eq!(list(), expected);
    environment.write("plugins/c.wasm", component::echo("c_2", "{}"));
    assert_eq!(list(), expected.replace("c_1", "c_2"));
}
