//! `llx plugin grant` and `revoke`, and which files a grant applies to.

use std::fs;

use serde_json::{Value, json};

use super::create_probe_environment;
use crate::support::{TestEnvironment, assert_contains, component, read_fixture};

const GRANTS_PATH: &str = "~/.config/toolhost/grants.json";

fn get_grants(environment: &TestEnvironment, plugin: &str) -> Value {
    environment.llx(&["plugin", "inspect", plugin, "--json"]).run().json()["grants"].take()
}

fn read_guest_environment(environment: &TestEnvironment) -> String {
    environment
        .call_probe("read_environment", 0, "")
        .env("COLOUR", "red")
        .run()
        .assert_exit_code(0)
        .stdout
}

/// Returns the fixture with a custom section appended, which changes only its digest.
pub fn read_modified_fixture(name: &str) -> Vec<u8> {
    [read_fixture(name), b"\0\x02\x01x".into()].concat()
}

#[test]
fn grant_lists_requests_and_requires_approval() {
    let environment = TestEnvironment::with_catalog().with_plugin("swap");
    let grant = || environment.llx(&["plugin", "grant", "swap"]);
    assert_contains(grant().stdin("y\n").run().assert_exit_code(3).stderr, "--yes");
    let mut terminal = grant().on_terminal();
    terminal.answer_prompt("[y/N]", "\n");
    assert_contains(terminal.assert_exit_code(1), "send requests to https://api.example.com");
    assert_eq!(get_grants(&environment, "swap"), json!([]));
    assert_contains(
        environment.call("count", &json!({"crash": true})).run().assert_call_error(),
        "can run: llx plugin grant swap",
    );

    let mut terminal = grant().on_terminal();
    terminal.answer_prompt("[y/N]", "y\n");
    terminal.assert_exit_code(0);
    assert_eq!(get_grants(&environment, "swap"), json!(["--http https://api.example.com"]));
    environment.llx(&["plugin", "revoke", "swap"]).run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "swap"), json!([]));
    grant().args(&["--yes"]).run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "swap"), json!(["--http https://api.example.com"]));
}

#[test]
fn env_grant_exposes_variable_except_api_key() {
    let environment = create_probe_environment();
    environment.grant_probe(&["--env", "COLOUR", "--env", "UNSET"]).run().assert_exit_code(0);
    assert_eq!(read_guest_environment(&environment), "[(\"COLOUR\", \"red\")] []\n");
    environment.llx(&["plugin", "revoke", "probe", "--env", "COLOUR"]).run().assert_exit_code(0);
    assert_eq!(
        (read_guest_environment(&environment), get_grants(&environment, "probe")),
        ("[] []\n".into(), json!(["--env UNSET"]))
    );
    environment.llx(&["plugin", "revoke", "prob"]).run().assert_exit_code(3);
    assert_contains(
        environment.grant_probe(&["--env", "OPENROUTER_API_KEY"]).run().assert_exit_code(3).stderr,
        "use --secret",
    );
}

#[test]
fn revoke_fails_if_broader_grant_remains() {
    let environment = create_probe_environment();
    environment.write("data/sub/a", "").grant_probe(&["--write", "data"]).run().assert_exit_code(0);
    assert_contains(
        environment
            .llx(&["plugin", "revoke", "probe", "--read", "data/sub"])
            .run()
            .assert_exit_code(3)
            .stderr,
        "still allows",
    );
}

#[test]
fn modified_file_loses_grants() {
    let environment = create_probe_environment();
    environment.grant_probe(&["--env", "COLOUR"]).run().assert_exit_code(0);
    environment.write("plugins/probe.wasm", read_modified_fixture("probe"));
    assert_eq!(read_guest_environment(&environment), "[] []\n");
    let output = environment.call_probe("fail", 0, "No colour").run();
    assert_contains(&output.stderr, "./plugins/probe.wasm has changed, so it has lost its grants");
    assert_contains(output.assert_call_error(), "No colour. Its file has changed");
    environment.grant_probe(&["--env", "OTHER"]).run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "probe"), json!(["--env OTHER"]));
}

#[test]
fn replacement_inherits_no_grants() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("~/.config/toolhost/plugins/probe.wasm", read_fixture("probe"))
        .grant_probe(&["--env", "COLOUR"])
        .run()
        .assert_exit_code(0);
    environment
        .llx(&["plugin", "grant", "calculator", "--env", "COLOUR"])
        .run()
        .assert_exit_code(0);
    for name in ["probe", "calculator"] {
        environment.write(&format!("plugins/{name}.wasm"), read_modified_fixture("probe"));
        assert_eq!(read_guest_environment(&environment), "[] []\n");
        fs::remove_file(environment.path(&format!("plugins/{name}.wasm"))).unwrap();
    }
    assert_contains(read_guest_environment(&environment), "red");
}

#[test]
fn grants_file_in_working_directory_is_ignored() {
    let environment = create_probe_environment();
    environment.grant_probe(&["--env", "COLOUR"]).run().assert_exit_code(0);
    assert_contains(read_guest_environment(&environment), "red");
    let grants = fs::read(environment.path(GRANTS_PATH)).unwrap();
    fs::remove_file(environment.path(GRANTS_PATH)).unwrap();
    for path in [
        "grants.json",
        "plugins/grants.json",
        "toolhost/grants.json",
        ".config/toolhost/grants.json",
    ] {
        environment.write(path, &grants);
    }
    environment.write(".env", format!("XDG_CONFIG_HOME={}", environment.path("").display()));
    let probe = environment.call_probe("read_environment", 0, "").env("COLOUR", "red");
    assert_eq!(probe.env("XDG_CONFIG_HOME", ".").run().stdout, "[] []\n");
}

#[test]
fn builtin_entry_of_version_1_loads() {
    let environment = TestEnvironment::with_catalog();
    let allow = json!([{"http": "https://a.example/"}, {"read": "/srv/a"}, {"write": "/srv/b"},
        {"secret": {"variable": "T", "origin": "https://b.example/", "header": "x-key"}}, {"env": "E"}, "decisions", "workspace", "browser"]);
    let entry = json!({"name": "calculator", "allow": allow, "limits": {"seconds": 1, "memory_mib": 2, "text_kib": 3}});
    environment.write(GRANTS_PATH, json!({"version": 1, "plugins": [entry]}).to_string());
    let flags = [
        "--http https://a.example",
        "--read /srv/a",
        "--write /srv/b",
        "--secret 'x-key=T@https://b.example'",
        "--env E",
        "--decisions",
        "--workspace",
        "--browser",
        "--time-limit 1",
        "--memory-limit 2",
        "--text-limit 3",
    ];
    assert_eq!(get_grants(&environment, "calculator"), json!(flags));
}

#[test]
fn limits_apply_per_plugin() {
    let environment = create_probe_environment();
    environment
        .grant_probe(&["--text-limit", "512", "--memory-limit", "16"])
        .run()
        .assert_exit_code(0);
    environment.call_probe("return", 512 << 10, "").run().assert_exit_code(0);
    let get_error = |act, amount| environment.call_probe(act, amount, "").run().assert_call_error();
    assert_contains(get_error("return", (512 << 10) + 1), "512 KiB");
    environment.grant_probe(&["--time-limit", "2"]).run().assert_exit_code(0);
    assert_contains(get_error("allocate", 16 << 20), "16 MiB");
    assert_contains(get_error("sleep", 600_000), "2 s");
}

#[test]
fn grant_hint_includes_plugin_path() {
    let environment = TestEnvironment::with_catalog();
    environment.write("my tools/probe.wasm", read_fixture("probe")).write("data/a", "text");
    let read = || {
        environment
            .call_probe("read_file", 0, environment.path("data/a").to_str().unwrap())
            .args(&["--plugins", "my tools"])
            .run()
    };
    environment.run_suggested_command(&read().assert_call_error());
    read().assert_exit_code(0);
}

/// Installs `echo` for the user, puts `project_wasm` in the plugins of the directory `other`, and
/// grants each a variable.
fn create_plugins_with_same_name(project_wasm: &[u8]) -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("echo.wasm", component::echo("echo", "{}"))
        .write("other/plugins/echo.wasm", project_wasm)
        .shell(
            "llx plugin add echo.wasm && llx plugin grant echo --env MINE \
             && cd other && llx plugin grant echo --env THEIRS",
        )
        .run()
        .assert_exit_code(0);
    environment
}

#[test]
fn remove_keeps_grants_of_other_plugin_with_same_name() {
    for (tool_name, expected_grants) in
        [("different", json!(["--env THEIRS"])), ("echo", json!(["--env MINE", "--env THEIRS"]))]
    {
        let environment = create_plugins_with_same_name(&component::echo(tool_name, "{}"));
        environment.llx(&["plugin", "remove", "echo"]).run().assert_exit_code(0);
        assert_eq!(get_grants(&environment, "other/plugins/echo.wasm"), expected_grants);
    }
}

#[test]
fn remove_deletes_own_grants() {
    let environment = create_plugins_with_same_name(&component::echo("different", "{}"));
    environment
        .shell("llx plugin remove echo && llx plugin add echo.wasm")
        .run()
        .assert_exit_code(0);
    assert_eq!(get_grants(&environment, "echo"), json!([]));
}

#[test]
fn revoke_keeps_grants_of_other_plugin_with_same_name() {
    let environment = create_plugins_with_same_name(&component::echo("different", "{}"));
    let revoke = || environment.llx(&["plugin", "revoke", "echo"]).run();
    revoke().assert_exit_code(0);
    let stderr = revoke().assert_exit_code(3).stderr;
    assert_eq!(get_grants(&environment, "echo"), json!([]));
    assert_eq!(get_grants(&environment, "other/plugins/echo.wasm"), json!(["--env THEIRS"]));

    let command = stderr.lines().find_map(|line| line.split_once("run: ")).unwrap().1;
    environment.shell(command).run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "other/plugins/echo.wasm"), json!([]));
}

#[test]
fn revoke_covers_grants_shared_with_identical_copy() {
    let environment = create_plugins_with_same_name(&component::echo("echo", "{}"));
    environment.llx(&["plugin", "revoke", "echo"]).run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "echo"), json!([]));
}

#[test]
fn revoke_finds_plugin_outside_search_paths() {
    let environment = create_plugins_with_same_name(&component::echo("different", "{}"));
    environment.shell("llx plugin remove echo && llx plugin revoke echo").run().assert_exit_code(0);
    assert_eq!(get_grants(&environment, "other/plugins/echo.wasm"), json!([]));
}
