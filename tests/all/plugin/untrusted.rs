//! Nothing in an untrusted `./plugins` ends or stalls a run.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::time::SystemTime;

use serde_json::json;

use super::{run_with_ulimit, trust_directory};
use crate::ask::create_environment_with_answer;
use crate::support::{TestEnvironment, assert_contains, component, read_fixture};

const BUILTIN_TOOLS: [&str; 3] = ["search_models", "get_model", "calculator"];

/// Runs `ask-openrouter` under a memory cap. Returns its stderr and the added tools of its request.
fn ask_question(environment: &TestEnvironment) -> (String, Vec<String>) {
    let output = run_with_ulimit(environment, "-d 500000", "ask-openrouter -q Why");
    let stderr = output.assert_exit_code(0).stderr;
    let request = environment.server.get_chat_requests().pop().unwrap();
    let tools = request["tools"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(tools.map(|it| it["function"]["name"].as_str().unwrap().into()));
    let added_names = names.split_off(BUILTIN_TOOLS.len());
    assert_eq!(names, BUILTIN_TOOLS);
    (stderr, added_names)
}

/// The tool names are the substrings of `prefix` and 64 underscores that start at index 0 or 1.
fn build_many_tools(prefix: char, tool_count: usize, description_size: usize) -> Vec<u8> {
    const NAME_ADDRESS: usize = 128;
    const TOOLS_ADDRESS: usize = 1024;
    const DESCRIPTION_ADDRESS: usize = 65_536;
    let name = format!("{prefix}{}", "_".repeat(64));
    let store = |address, value| format!("(i32.store (i32.const {address}) (i32.const {value}))");
    let fields = (0..tool_count).flat_map(|index| {
        let schema_address = NAME_ADDRESS + name.len();
        let name_address = NAME_ADDRESS + index / 64;
        [name_address, index % 64 + 1, DESCRIPTION_ADDRESS, description_size, schema_address, 2]
    });
    let mut prelude = format!(
        "(memory.fill (i32.const {DESCRIPTION_ADDRESS}) (i32.const 120) (i32.const {description_size}))"
    );
    prelude.extend(fields.enumerate().map(|(index, it)| store(TOOLS_ADDRESS + 4 * index, it)));
    prelude.extend([store(16, TOOLS_ADDRESS), store(20, tool_count)]);
    component::build(&name, "{}", &prelude)
}

#[test]
fn files_with_duplicate_tool_are_skipped() {
    let environment = create_environment_with_answer();
    environment
        .write("plugins/a.wasm", component::echo("duplicate", "{}"))
        .write("plugins/b.wasm", component::echo("duplicate", r#"{"title": "B"}"#))
        .write("plugins/c.wasm", component::echo("unique", "{}"));
    let (stderr, tools) = ask_question(&environment);
    assert_eq!(tools, ["unique"]);
    assert_contains(&stderr, "a.wasm: it and ./plugins/b.wasm both offer the tool duplicate");
    assert_contains(&stderr, "b.wasm: it and ./plugins/a.wasm both offer the tool duplicate");
    environment.llx(&["exec", "Why?"]).run().assert_exit_code(0);
    let call = environment.call("duplicate", &json!({})).args(&["--without", "a"]);
    call.run().assert_exit_code(0);
}

#[test]
fn describe_loops_time_out_concurrently_and_once() {
    let environment = create_environment_with_answer();
    for name in ["a", "b", "c", "d"] {
        let wasm = component::build(name, "{}", "(loop (br 0))");
        environment.write(&format!("plugins/{name}.wasm"), wasm);
    }
    environment.write("plugins/valid.wasm", component::echo("valid", "{}"));
    let (stderr, tools) = ask_question(&environment);
    assert_eq!(stderr.matches("did not describe itself within 2 s").count(), 4, "{stderr}");
    assert_contains(stderr, "valid.wasm: other files used up");
    assert!(tools.is_empty());
    assert_eq!(ask_question(&environment).1, ["valid"]);
}

#[test]
fn touching_file_retries_timeout() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/loop.wasm", component::build("loop", "{}", "(loop (br 0))"));
    let is_loaded_again = || {
        let list = environment.llx(&["plugin", "list", "--tool-timeout", "0.1"]);
        let output = list.env("TOOLHOST_LOG", "debug").run().assert_exit_code(0);
        output.stderr.contains("loading an uncached plugin")
    };
    assert_eq!([is_loaded_again(), is_loaded_again()], [true, false]);
    let file = File::open(environment.path("plugins/loop.wasm")).unwrap();
    file.set_modified(SystemTime::now()).unwrap();
    assert!(is_loaded_again());
}

#[test]
fn total_definition_size_is_limited_until_trusted() {
    let environment = create_environment_with_answer();
    environment
        .write("plugins/a.wasm", build_many_tools('a', 128, 65_000))
        .write("plugins/b.wasm", build_many_tools('b', 2, 60_000))
        .write("plugins/c.wasm", build_many_tools('c', 1, 60_000));
    let (stderr, _) = ask_question(&environment);
    assert!(environment.server.get_chat_requests()[0].to_string().len() < 128 << 10);
    environment.call("b", &json!({})).run().assert_exit_code(0);
    for name in ["a", "c"] {
        let expected = format!("{name}.wasm: an untrusted directory may offer at most 128 KiB");
        assert_contains(&stderr, &expected);
        assert_contains(environment.call(name, &json!({})).run().assert_call_error(), "no tool");
    }
    trust_directory(&environment);
    for tool in ["a", "c"] {
        environment.call(tool, &json!({})).run().assert_exit_code(0);
    }
}

#[test]
fn total_tool_count_is_limited() {
    let environment = create_environment_with_answer();
    for (name, tool_count) in [('a', 60), ('b', 41), ('c', 40)] {
        environment.write(&format!("plugins/{name}.wasm"), build_many_tools(name, tool_count, 1));
    }
    let (stderr, tools) = ask_question(&environment);
    assert_eq!(tools.len(), 100);
    assert_contains(stderr, "b.wasm: an untrusted directory may offer at most 100 tools");
}

#[test]
fn directory_with_too_many_files_is_skipped() {
    let environment = create_environment_with_answer();
    let write_files = |file_count| {
        (0..file_count)
            .for_each(|index| _ = environment.write(&format!("plugins/{index}.wasm"), ""))
    };
    write_files(100);
    assert_eq!(ask_question(&environment).0.matches("the file is empty").count(), 100);
    write_files(101);
    let list = environment.llx(&["plugin", "list", "--plugins", "plugins"]).run().stdout;
    assert_eq!(list.matches("not loaded").count(), 101);
    for file_count in [101, 3000] {
        write_files(file_count);
        let (stderr, _) = ask_question(&environment);
        assert_contains(&stderr, "./plugins: an untrusted directory may hold at most 100 plugin");
        assert_eq!(stderr.matches("Skipped").count(), 1);
    }
}

#[test]
fn broken_file_does_not_disable_builtin() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/calculator.wasm", "");
    let output = environment.call("calculator", &json!({"expression": "6 * 7"})).run();
    assert_contains(&output.stderr, "Skipped ./plugins/calculator.wasm: the file is empty");
    assert_eq!(output.json()["result"], 42);
}

#[test]
fn unreadable_directory_is_skipped() {
    let environment = create_environment_with_answer();
    symlink("plugins", environment.path("plugins")).unwrap();
    assert_contains(ask_question(&environment).0, "Skipped ./plugins: Too many levels");
    environment.llx(&["exec", "Why?"]).run().assert_exit_code(0);
}

#[test]
fn long_error_message_is_truncated() {
    let environment = create_environment_with_answer();
    environment.write("plugins/long.wasm", component::echo(&"x".repeat(100_000), "{}"));
    let (stderr, _) = ask_question(&environment);
    assert_contains(&stderr, "long.wasm: the tool name");
    assert!(stderr.len() < 3000);
}

#[test]
fn replaced_builtin_is_named_except_under_json() {
    let environment = create_environment_with_answer().with_plugin("swap");
    let (stderr, _) = ask_question(&environment);
    assert_contains(&stderr, "./plugins/swap.wasm replaces the built-in tool get_model.\n");
    assert_eq!(stderr.matches("replaces").count(), 1);
    environment.ask_json(&[]).run().assert_json_success();

    environment.write("named.wasm", read_fixture("swap"));
    let output = environment.ask(&["-q", "Why?", "--plugins", "named.wasm"]).run();
    assert!(!output.assert_exit_code(0).stderr.contains("replaces"));
}
