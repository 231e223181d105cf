//! The `config` table of `toolhost.toml`, read through `wasi:config/store`.

use serde_json::json;

use crate::support::{TestEnvironment, assert_contains};

/// Builds a component whose tool `get` returns the result of the `get` that it imports.
fn build_config_reader(version: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component
  (import "wasi:config/store@{version}" (instance $store
    (type $variant (variant (case "upstream" string) (case "io" string)))
    (export "error" (type $error (eq $variant)))
    (export "get" (func (param "key" string) (result (result (option string) (error $error)))))))
  (core module $allocator
    (memory (export "memory") 1)
    (global $next (mut i32) (i32.const 64))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $next)
      (global.set $next (i32.add (global.get $next) (local.get 3)))))
  (core instance $allocator (instantiate $allocator))
  (alias core export $allocator "memory" (core memory $memory))
  (alias core export $allocator "realloc" (core func $realloc))
  (core func $get (canon lower (func $store "get") (memory $memory) (realloc $realloc)))
  (core module $m
    (import "host" "get" (func $get (param i32 i32 i32)))
    (func (export "get") (param i32 i32) (result i32)
      (call $get (local.get 0) (local.get 1) (i32.const 0))
      (i32.const 4)))
  (core instance $i (instantiate $m (with "host" (instance (export "get" (func $get))))))
  (func (export "get") (param "key" string) (result (option string))
    (canon lift (core func $i "get") (memory $memory) (realloc $realloc))))"#
    ))
    .unwrap()
}

#[test]
fn plugin_reads_only_its_own_values() {
    for version in ["0.2.0-draft", "0.2.0-rc.1"] {
        let environment = TestEnvironment::with_catalog();
        environment
            .write("reader.wasm", build_config_reader(version))
            .write("other.wasm", super::build_plugin("other", &[]))
            .assert_succeeds(
                "llx plugin add --project reader.wasm --config unit=km=1 \
                 && llx plugin add --project other.wasm --config region=eu",
            );
        let get_value = |key: &str| {
            let call = format!(r#"llx plugin call get '{{"key": "{key}"}}'"#);
            environment
                .run_script(&call)
                .assert_exit_code(0)
                .stdout
                .trim()
                .trim_matches('"')
                .to_owned()
        };
        assert_eq!([get_value("unit"), get_value("region")], ["km=1", "null"]);
        environment.write(
            "toolhost.toml",
            environment.read_project_file("toolhost.toml").replace("km=1", "mi"),
        );
        assert_eq!(get_value("unit"), "mi");
    }
}

#[test]
fn other_project_cannot_configure_installed_plugin_until_sync() {
    let environment = TestEnvironment::with_catalog();
    environment.write("echo.wasm", super::build_plugin("echo", &[])).assert_succeeds(
        "llx plugin add --project echo.wasm --config channel=ours && mkdir ~/other \
         && cp toolhost.lock ~/other && sed s/ours/theirs/ toolhost.toml > ~/other/toolhost.toml",
    );
    let call = "cd ~/other && llx plugin call echo";
    assert_contains(environment.run_script(call).assert_exit_code(1).stderr, "llx plugin sync");
    assert_contains(environment.assert_succeeds("cd ~/other && llx plugin sync"), "channel=theirs");
    environment.assert_succeeds(call);
}

#[test]
fn mcp_server_reloads_changed_value() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("reader.wasm", build_config_reader("0.2.0-draft"))
        .assert_succeeds("llx plugin add --project reader.wasm --config unit=km && llx trust");
    let mut client = environment.llx(&["mcp"]).without_env("XDG_CACHE_HOME").connect_mcp();
    assert_contains(client.call("get", json!({"key": "unit"})), "km");
    environment
        .assert_succeeds("sed s/km/miles/ toolhost.toml > edited && mv edited toolhost.toml");
    assert_eq!(client.receive_message()["method"], "notifications/tools/list_changed");
    assert_contains(client.call("get", json!({"key": "unit"})), "miles");
}
