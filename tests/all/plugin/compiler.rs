//! The limits of the compiler process.

use std::fs;

use serde_json::json;

use super::run_with_ulimit;
use crate::support::{TestEnvironment, assert_contains, component};

/// Compiling it takes about 8 × `local_count`² bytes of memory.
fn build_memory_intensive_component(local_count: usize) -> Vec<u8> {
    build_component(1, local_count, |index| format!("(local.set {index} (i32.const 1))"))
}

/// Compiling it takes minutes, and little memory.
fn build_cpu_intensive_component() -> Vec<u8> {
    build_component(100, 3000, |index| format!("(drop (local.get {index}))"))
}

/// Each function has `local_count` locals and as many branches, and then accesses every local.
fn build_component(
    function_count: usize,
    local_count: usize,
    access_local: fn(usize) -> String,
) -> Vec<u8> {
    let locals = " i32".repeat(local_count);
    let branches = "(block (br_if 0 (local.get 0)))".repeat(local_count);
    let accesses = String::from_iter((1..=local_count).map(access_local));
    let function = format!("(func (param i32) (local{locals}) {branches} {accesses})");
    let exports = (0..function_count).map(|index| format!(r#"(export "{index}" (func {index}))"#));
    let (functions, exports) = (function.repeat(function_count), String::from_iter(exports));
    wat::parse_str(format!("(component (core module {functions} {exports}))")).unwrap()
}

#[test]
fn memory_limit_failure_is_cached_by_digest() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/expensive.wasm", build_memory_intensive_component(25_000));
    environment.write("plugins/echo.wasm", component::echo("echo", "{}"));
    let call_echo = || {
        let script = "unset XDG_CACHE_HOME; TOOLHOST_LOG=debug llx plugin call echo {}";
        let output = run_with_ulimit(&environment, "-d 500000", script).assert_exit_code(0);
        assert_contains(&output.stderr, ".wasm: compiling it exceeded the memory limit of 448 MiB");
        output.stderr.contains("loading an uncached plugin")
    };
    assert!(call_echo());
    let [old_path, new_path] =
        ["plugins/expensive.wasm", "plugins/renamed.wasm"].map(|path| environment.path(path));
    fs::rename(old_path, new_path).unwrap();
    assert!(!call_echo());
}

#[test]
fn cpu_time_limit_stops_compiler() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/slow.wasm", build_cpu_intensive_component());
    let output = run_with_ulimit(&environment, "-S -t 2", "llx plugin list").assert_exit_code(0);
    assert_contains(output.stdout, "compiling it exceeded the CPU time limit of 2 s");
}

#[test]
fn failure_under_low_ulimit_does_not_affect_other_runs() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/large.wasm", build_memory_intensive_component(3500));
    let list =
        |limit| run_with_ulimit(&environment, limit, "unset XDG_CACHE_HOME; llx plugin list");
    assert_contains(list("-d 65536").stdout, "exceeded the memory limit of 64 MiB");
    assert_contains(list("-d 500000").stdout, "nor a function that can be a tool");
}

#[test]
fn compiler_exits_when_parent_closes_stdin() {
    let wasm = build_cpu_intensive_component();
    let environment = TestEnvironment::with_catalog();
    let compiler = environment.llx(&["--toolhost-compiler", &wasm.len().to_string()]);
    let output = compiler.stdin(wasm).run().assert_exit_code(1);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("", ""));
}

#[test]
fn invalid_code_is_reported_with_compiler_message() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/invalid.wasm", component::build("invalid", "{}", "i32.add"));
    let output = environment.call("invalid", &json!({})).run();
    assert_contains(output.stderr, "type mismatch: expected i32");
}
