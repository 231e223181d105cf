//! Plugin discovery, precedence, and files that do not load.

use serde_json::json;

use super::trust_directory;
use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{TestEnvironment, assert_contains, component, read_fixture};

/// The required field `marker` identifies the plugin in a validation error.
fn build_marked_plugin(tool: &str, marker: &str) -> Vec<u8> {
    component::echo(tool, &json!({"required": [marker]}).to_string())
}

#[test]
fn local_plugin_replaces_builtin_and_reads_catalog() {
    let environment = create_environment_with_responses([
        call_tools(&[("get_model", json!({"slug": "acme/small"}))]),
        answer_with("Done."),
    ])
    .with_plugin("swap");
    assert_eq!(
        environment.ask_json(&[]).run().assert_json_success()["toolCalls"][0]["output"],
        "swapped: \"The acme/small\""
    );
    assert_eq!(
        environment.server.get_chat_requests()[0]["tools"][1]["function"]["description"],
        "Returns a model's display name."
    );
    let list = environment.llx(&["plugin", "list"]).run().assert_exit_code(0).stdout;
    assert_contains(&list, "get_model (replaced by swap)");
    assert_contains(&list, "./plugins/swap.wasm  get_model, count");
}

#[test]
fn later_source_takes_precedence() {
    let environment = TestEnvironment::with_catalog();
    let get_serving_plugin = |variable_paths, flags| {
        environment
            .call("calculator", &json!({}))
            .env("TOOLHOST_PLUGINS", variable_paths)
            .args(flags)
            .run()
            .assert_call_error()
    };
    for directory in ["listed", "flagged"] {
        environment
            .write(&format!("{directory}/a.wasm"), build_marked_plugin("calculator", directory));
    }
    environment
        .write("~/.config/toolhost/plugins/a.wasm", build_marked_plugin("calculator", "user"));
    assert_contains(get_serving_plugin("", &[]), "user");
    environment.write("plugins/a.wasm", build_marked_plugin("calculator", "local"));
    assert_contains(get_serving_plugin("", &[]), "local");
    assert_contains(get_serving_plugin("flagged:listed", &[]), "listed");
    assert_contains(get_serving_plugin("listed", &["--plugins", "flagged/a.wasm"]), "flagged");
    assert_contains(
        get_serving_plugin("", &["--plugins", "flagged", "--plugins", "plugins"]),
        "local",
    );
}

#[test]
fn only_top_level_visible_wasm_files_load() {
    let environment = TestEnvironment::with_catalog();
    for path in ["plugins/sub/a.wasm", "plugins/a.wasm.bak", "plugins/a.cwasm", "plugins/._a.wasm"]
    {
        environment.write(path, build_marked_plugin("extra", "x"));
    }
    assert_eq!(
        environment
            .llx(&["plugin", "list"])
            .run()
            .assert_exit_code(0)
            .stdout
            .matches("extra")
            .count(),
        0
    );
}

#[test]
fn without_excludes_tool_or_plugin_and_rejects_unknown_name() {
    let environment = TestEnvironment::with_catalog().with_plugin("swap");
    let call_without = |name| {
        environment
            .call("get_model", &json!({"slug": "acme/small"}))
            .args(&["--without", name])
            .run()
    };
    assert_eq!(call_without("swap").json()["id"], "acme/small");
    assert_contains(
        call_without("get_model").assert_call_error(),
        "The tools are: search_models, calculator, read_file",
    );
    assert_contains(
        call_without("get-model").assert_exit_code(3).stderr,
        "get-model matches no tool",
    );
}

#[test]
fn duplicate_tool_in_trusted_directory_is_an_error() {
    let environment = create_environment_with_answer();
    trust_directory(&environment);
    environment
        .write("plugins/a.wasm", build_marked_plugin("duplicate", "a"))
        .write("plugins/b.wasm", build_marked_plugin("duplicate", "b"));
    let message = environment.ask_json(&[]).run().assert_error_message("CONFIG_ERROR");
    assert_contains(message, "./plugins/a.wasm and ./plugins/b.wasm both offer the tool duplicate");
    environment.ask_json(&["--without", "a"]).run().assert_json_success();
}

#[test]
fn invalid_file_is_skipped_with_cause() {
    let probe = read_fixture("probe");
    let files = [
        ("empty", Vec::new(), "the file is empty; copy it again"),
        ("text", b"<html>".into(), "not WebAssembly"),
        ("half", probe[..probe.len() / 2].into(), "corrupt or truncated"),
        ("core", wat::parse_str("(module)").unwrap(), "core module, not a component; rebuild it"),
        (
            "next",
            component::build_with_import("wasi:cli/stdout@0.3.0"),
            "wasi:cli/stdout@0.3.0, and this host implements WASI 0.2; rebuild it",
        ),
        (
            "foreign",
            component::build_with_import("acme:agent/host@1.0.0"),
            "acme:agent/host@1.0.0, which this host does not provide; rebuild it",
        ),
        ("bare", wat::parse_str("(component)").unwrap(), "toolhost:plugin/tools@0.1.0"),
        ("crashing", component::build("a", "{}", "unreachable"), "in `describe`, it crashed"),
        ("nameless", component::echo("", "{}"), "tool name"),
        ("invalid_schema", component::echo("a", r#"{"required": 1}"#), "not a usable JSON Schema"),
    ];
    let environment = create_environment_with_answer().with_plugin("probe");
    for (name, bytes, _) in &files {
        environment.write(&format!("plugins/{name}.wasm"), bytes);
    }
    environment.shell("mkfifo plugins/pipe.wasm").run().assert_exit_code(0);

    let stderr = environment.ask(&["-q", "Why?"]).run().assert_exit_code(0).stderr;
    let list = environment.llx(&["plugin", "list"]).run().assert_exit_code(0).stdout;
    for (name, _, cause) in files.iter().chain([&("pipe", Vec::new(), "not a regular file")]) {
        for output in [&stderr, &list] {
            assert_contains(
                output.lines().find(|line| line.contains(&format!("/{name}.wasm"))).unwrap(),
                cause,
            );
        }
    }
    assert_eq!(environment.server.get_chat_requests()[0]["tools"][3]["function"]["name"], "probe");
}

#[test]
fn invalid_named_path_is_config_error() {
    let environment = create_environment_with_answer();
    environment.write("named/broken.wasm", "");
    assert_contains(
        environment
            .ask_json(&["--plugins", "named/broken.wasm"])
            .run()
            .assert_error_message("CONFIG_ERROR"),
        "named/broken.wasm",
    );
    assert_contains(
        environment.ask_json(&["--plugins", "missing"]).run().assert_error_message("CONFIG_ERROR"),
        "missing",
    );
    environment.ask_json(&["--plugins", "named"]).run().assert_json_success();
}

#[test]
fn broken_trusted_replacement_disables_builtin() {
    let environment = TestEnvironment::with_catalog();
    trust_directory(&environment);
    environment.write("plugins/calculator.wasm", "");
    let error =
        environment.call("calculator", &json!({"expression": "1"})).run().assert_call_error();
    assert_contains(error, "calculator did not load: the file is empty");
}

#[test]
fn tool_name_and_schema_are_normalized() {
    let environment = create_environment_with_responses([
        call_tools(&[("acme_geo_map_find", json!({"near": [1]}))]),
        answer_with("Done."),
    ]);
    environment.write(
        "plugins/geo.wasm",
        component::echo("acme:geo/map.find", r#"{"properties":{"near":{"type":"array"}}}"#),
    );
    assert_eq!(
        environment.ask_json(&[]).run().assert_json_success()["toolCalls"][0]["output"],
        r#"{"near":[1]}"#
    );
    let expected =
        json!({"type": "object", "properties": {"near": {"type": "array", "items": {}}}});
    assert_eq!(
        environment.server.get_chat_requests()[0]["tools"][3]["function"]["parameters"],
        expected
    );
}
