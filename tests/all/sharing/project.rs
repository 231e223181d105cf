//! `llx plugin add --project`, `sync`, `update` and `remove --project`, and runs in a project.

use serde_json::json;

use super::mock_registry::{MockRegistry, compute_digest, respond_with_bytes};
use super::{NEED_DECISIONS, NEED_WORKSPACE, build_plugin};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{KEY, Server, TestEnvironment, assert_contains, component};

/// The project locks the plugin `tools`, which offers `first` and requests decisions.
fn create_project() -> (TestEnvironment, MockRegistry) {
    let (registry, environment) = (MockRegistry::start(), TestEnvironment::with_catalog());
    registry.publish(&build_plugin("first", &[NEED_DECISIONS]));
    environment.assert_succeeds(&format!("llx plugin add --project {}", registry.reference));
    (environment, registry)
}

#[test]
fn add_writes_manifest_and_lock_file() {
    let (environment, registry) = create_project();
    let wasm = build_plugin("first", &[NEED_DECISIONS]);
    let (source, manifest_digest) = (&registry.reference, registry.publish(&wasm));
    let sha256 = compute_digest(&wasm).replace("sha256:", "");
    let header = format!("version = 1\n\n[plugins.tools]\nsource = \"{source}\"\n");
    assert_eq!(
        environment.read_project_file("toolhost.toml"),
        format!("{header}permissions = [\"decisions\"]\n")
    );
    assert_contains(
        environment.read_project_file("toolhost.lock"),
        &format!("{header}manifest_digest = \"{manifest_digest}\"\nsha256 = \"{sha256}\"\n"),
    );
    assert_eq!(environment.list_grants("tools"), json!([]));
    assert!(!environment.path("~/.config/toolhost/plugins").exists());
}

#[test]
fn second_user_syncs_and_model_calls_each_kind_of_source() {
    let (environment, _registry) = create_project();
    let wasm = build_plugin("from_url", &[]);
    let sha256 = compute_digest(&wasm).replace("sha256:", "");
    let file_server = Server::new(move |_| respond_with_bytes(&wasm));
    environment.write("vendor/local.wasm", build_plugin("from_path", &[])).assert_succeeds(
        &format!(
            "cd vendor && llx plugin add --project local.wasm \
         && llx plugin add --project {}/remote.wasm --sha256 {sha256} && llx plugin update",
            file_server.origin
        ),
    );

    let calls = ["first", "from_url", "from_path"].map(|tool| (tool, json!({"tool": tool})));
    let teammate = TestEnvironment::new(Server::chat([call_tools(&calls), answer_with("Done.")]));
    environment.copy_project_to(&teammate);
    teammate.write("vendor/local.wasm", build_plugin("from_path", &[])).write("src/deep/file", "");
    let stderr = teammate.assert_succeeds("cd src/deep && llx plugin sync --yes && llx exec Go");
    assert_contains(stderr, "decision model");
    assert_eq!(teammate.list_grants("tools"), json!(["--decisions"]));
    let messages = teammate.server.get_chat_requests()[1]["messages"].take();
    let results = messages.as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    assert_eq!(
        Vec::from_iter(results.map(|it| it["content"].as_str().unwrap())),
        calls.map(|(_, arguments)| arguments.to_string())
    );
}

#[test]
fn only_first_sync_uses_network() {
    let (environment, registry) = create_project();
    let (teammate, count_requests) =
        (environment.clone_project(), || registry.server.get_requests().len());
    let request_count = count_requests();
    let output = teammate.run_script("llx plugin call first").assert_exit_code(1);
    assert_contains(output.stderr, "not installed; run `llx plugin sync`");
    assert_eq!(count_requests(), request_count);

    teammate.assert_succeeds("llx plugin sync --yes");
    let request_count = count_requests();
    teammate.assert_succeeds("llx plugin sync && llx plugin call first");
    assert_eq!(count_requests(), request_count);
}

#[test]
fn sync_grants_only_with_approval() {
    let (environment, _registry) = create_project();
    let teammate = environment.clone_project();
    teammate.assert_succeeds(
        "sed 's/\"decisions\"/&, \"browser\"/' toolhost.toml > edited; mv edited toolhost.toml",
    );
    assert_contains(teammate.assert_refused("echo y | llx plugin sync"), "--yes");
    for (answer, exit_code, expected_grants) in
        [("n\n", 1, json!([])), ("y\n", 0, json!(["--decisions"]))]
    {
        let mut terminal =
            teammate.llx(&["plugin", "sync"]).without_env("XDG_CACHE_HOME").on_terminal();
        terminal.answer_prompt("decision model", "").answer_prompt("[y/N]", answer);
        terminal.assert_exit_code(exit_code);
        assert_eq!(teammate.list_grants("tools"), expected_grants);
    }
}

#[test]
fn moved_tag_changes_nothing_until_update() {
    let (environment, registry) = create_project();
    environment.assert_succeeds("llx plugin sync --yes && llx plugin grant tools --env NAME");
    registry.publish(&build_plugin("second", &[NEED_DECISIONS]));
    for environment in [&environment, &environment.clone_project()] {
        environment.assert_succeeds("llx plugin sync --yes && llx plugin call first");
    }

    let stderr = environment.assert_succeeds("llx plugin update tools && llx plugin call second");
    assert_contains(stderr, "\n  Added tool: second\n  Removed tool: first\n");
    assert_eq!(environment.list_grants("tools"), json!(["--env NAME", "--decisions"]));
    assert_eq!(environment.assert_succeeds("llx plugin update"), "tools is up to date.\n");

    registry.publish(&component::echo("second", r#"{"properties":{"a":{"type":"string"}}}"#));
    let stderr = environment.assert_succeeds("llx plugin update");
    assert_contains(stderr, "\n  Changed tool: second\n  Removed permission: decisions\n");
}

#[test]
fn update_revokes_grants_for_new_permission_or_source() {
    let (environment, registry) = create_project();
    environment.assert_succeeds("llx plugin sync --yes");
    registry.publish(&build_plugin("first", &[NEED_DECISIONS, NEED_WORKSPACE]));
    let stderr = environment.assert_succeeds("llx plugin update");
    assert_contains(
        &stderr,
        "Added permission: workspace\nThe grants of the previous version were revoked.",
    );
    assert_contains(
        environment.read_project_file("toolhost.toml"),
        r#"["decisions", "workspace"]"#,
    );
    assert_eq!(environment.list_grants("tools"), json!([]));

    environment.assert_succeeds("llx plugin sync --yes");
    let other_registry = MockRegistry::start();
    other_registry.publish(&build_plugin("other", &[NEED_DECISIONS]));
    for path in ["toolhost.toml", "toolhost.lock"] {
        let text = environment.read_project_file(path);
        environment.write(path, text.replace(&registry.reference, &other_registry.reference));
    }
    environment.assert_succeeds("llx plugin update");
    assert_eq!(environment.list_grants("tools"), json!([]));
}

#[test]
fn version_from_changed_lock_file_inherits_grants_only_with_approval() {
    let (environment, registry) = create_project();
    let teammate = environment.clone_project();
    teammate.assert_succeeds(
        "llx plugin sync --yes && llx plugin grant tools --env NAME --time-limit 5",
    );
    registry.publish(&build_plugin("second", &[NEED_DECISIONS]));
    environment.assert_succeeds("llx plugin update");
    environment.copy_project_to(&teammate);

    assert_contains(teammate.assert_refused("llx plugin sync"), "$NAME");
    assert_eq!(teammate.list_grants("tools"), json!([]));
    teammate.assert_succeeds("llx plugin sync --yes");
    assert_eq!(
        teammate.list_grants("tools"),
        json!(["--env NAME", "--decisions", "--time-limit 5"])
    );
}

#[test]
fn sync_refuses_edited_files() {
    let (environment, registry) = create_project();
    let first_wasm = build_plugin("first", &[NEED_DECISIONS]);
    let (sha256, first_digest) =
        (compute_digest(&first_wasm).replace("sha256:", ""), registry.publish(&first_wasm));
    let second_digest = registry.publish(&build_plugin("second", &[]));
    let not_installed = "tools was not installed from toolhost.lock: ";
    for (path, original, replacement, expected_message) in [
        (
            "toolhost.lock",
            &*sha256,
            &*"0".repeat(64),
            &*format!("{not_installed}its SHA-256 is {sha256}"),
        ),
        ("toolhost.lock", &first_digest, &second_digest, &format!("{not_installed}its SHA-256 is")),
        ("toolhost.lock", &first_digest, &compute_digest(b""), "404 Not Found"),
        ("toolhost.lock", &first_digest, "latest", "is not a digest"),
        ("toolhost.lock", "acme/tools", "acme/other", "toolhost.lock does not match toolhost.toml"),
        (
            "toolhost.lock",
            "plugins.tools",
            "plugins.other",
            "toolhost.lock does not match toolhost.toml",
        ),
        ("toolhost.lock", "plugins.tools", "plugins.'../tools'", "Invalid plugin name"),
        ("toolhost.lock", "version = 1", "version = 2", "toolhost.lock has format version 2"),
        (
            "toolhost.lock",
            "[plugins",
            "<<<<<<< HEAD\n[plugins",
            "toolhost.lock is invalid at line 4",
        ),
        ("toolhost.toml", "permissions", "publickey", "unknown field `publickey`"),
        ("toolhost.toml", "\"decisions\"", "", "\"decisions\", which toolhost.toml does not list"),
    ] {
        let text = environment.read_project_file(path);
        environment.write(path, text.replace(original, replacement));
        assert_contains(environment.assert_refused("llx plugin sync --yes"), expected_message);
        environment.assert_succeeds("llx plugin list");
        environment.write(path, text).assert_succeeds("llx plugin call first");
    }
    assert_eq!(environment.list_grants("tools"), json!([]));
}

#[test]
fn lock_file_cannot_override_digest_in_source() {
    let (environment, registry) = create_project();
    let pinned_source =
        format!("{}@{}", registry.reference, registry.publish(&build_plugin("second", &[])));
    for path in ["toolhost.toml", "toolhost.lock"] {
        environment.write(
            path,
            environment.read_project_file(path).replace(&registry.reference, &pinned_source),
        );
    }
    assert_contains(environment.assert_refused("llx plugin sync"), "but the lock file names");
}

#[test]
fn modified_installed_file_is_skipped_until_sync() {
    let (environment, _registry) = create_project();
    environment.write("other.wasm", build_plugin("other", &[]));
    let call = "cp other.wasm ~/.cache/toolhost/locked/*/tools.wasm; llx plugin call other";
    assert_contains(environment.run_script(call).assert_exit_code(1).stderr, "llx plugin sync");
    environment.assert_succeeds("llx plugin sync --yes && llx plugin call first");
}

#[test]
fn edits_keep_comments_and_line_endings() {
    for line_ending in ["\n", "\r\n"] {
        let environment = TestEnvironment::with_catalog();
        let manifest = "# Our tools.\nversion = 1\n\n# Reviewed.\n[plugins.echo] # Stable.\n\
            source = 'v1/echo.wasm' # Vendored.\npermissions = [\n  'decisions', # Cheap.\n]\n\
            config = { unit = 'km' } # Metric.\n\n# The end.\n"
            .replace('\n', line_ending);
        environment
            .write("toolhost.toml", &manifest)
            .write("v1/echo.wasm", build_plugin("echo", &[NEED_DECISIONS]))
            .write("other.wasm", build_plugin("other", &[]))
            .assert_succeeds(
                "llx plugin update && cp -r v1 v2 && llx plugin add --project v2/echo.wasm \
                 && llx plugin add --project other.wasm --config a=b && llx plugin remove --project other",
            );
        let expected = manifest.replace("'v1/echo.wasm'", "\"v2/echo.wasm\"");
        assert_eq!(environment.read_project_file("toolhost.toml"), expected);
    }
}

#[test]
fn add_refuses_what_cannot_be_committed_or_loaded() {
    let (environment, _registry) = create_project();
    let read_files =
        || ["toolhost.toml", "toolhost.lock"].map(|it| environment.read_project_file(it));
    let original_files = read_files();
    for path in ["~/echo.wasm", "plugins/echo.wasm", "echo.wasm"] {
        environment.write(path, build_plugin("echo", &[]));
    }
    environment.write("duplicate.wasm", build_plugin("first", &[]));
    for (arguments, expected_message) in [
        ("~/echo.wasm", "is outside the project"),
        ("plugins/echo.wasm", "loaded without the lock file"),
        ("https://ada:password@files.example/echo.wasm", "user name or password"),
        (&format!("echo.wasm --config token={KEY}"), "token contains a key"),
        ("duplicate.wasm", "tools already offers the tool first"),
    ] {
        assert_contains(
            environment.assert_refused(&format!("llx plugin add --project {arguments}")),
            expected_message,
        );
        assert_eq!(read_files(), original_files);
    }
}

#[test]
fn remove_and_revoke_apply_to_one_project() {
    let (environment, registry) = create_project();
    registry.publish(&build_plugin("second", &[NEED_DECISIONS]));
    let add = format!("llx plugin add --project {}", registry.reference);
    environment
        .assert_succeeds(&format!("mkdir ~/other && cd ~/other && {add} && llx plugin sync -y"));
    environment.assert_succeeds("llx plugin sync -y && llx plugin revoke tools");
    assert_eq!(environment.list_grants("tools"), json!([]));

    registry.publish(&build_plugin("first", &[NEED_DECISIONS]));
    environment.assert_succeeds("llx plugin sync -y && llx plugin remove --project tools");
    assert_eq!(environment.read_project_file("toolhost.toml"), "version = 1\n");
    assert_contains(environment.assert_refused("llx plugin update tools"), "no plugin named tools");
    environment.assert_succeeds(&add);
    assert_eq!(environment.list_grants("tools"), json!([]));
    let other = environment.run_script("cd ~/other && llx plugin inspect tools --json").json();
    assert_eq!(other["grants"], json!(["--decisions"]));
}

#[test]
fn untrusted_project_cannot_replace_tools_or_serve_mcp() {
    let environment = TestEnvironment::new(Server::chat([answer_with("Done.")]));
    environment
        .write("sub/replacement.wasm", build_plugin("calculator", &[]))
        .write("sub/extra.wasm", build_plugin("extra", &[]))
        .assert_succeeds("llx plugin add --project sub/replacement.wasm && llx plugin add --project sub/extra.wasm");
    let is_served_over_mcp = || {
        let mcp = environment.llx(&["mcp", "-C", "sub"]).without_env("XDG_CACHE_HOME");
        mcp.connect_mcp().list_tool_names().contains(&"extra".into())
    };
    let denial = "may not replace the tool calculator";
    assert_contains(environment.assert_succeeds("llx exec Go -C sub"), denial);
    assert!(!is_served_over_mcp());
    assert!(!environment.assert_succeeds("llx trust && llx exec Go -C sub").contains(denial));
    assert!(is_served_over_mcp());
}

#[test]
fn special_project_file_does_not_block_run() {
    for create_file in ["mkfifo toolhost.toml", "touch toolhost.toml; ln -s ~/target toolhost.lock"]
    {
        let environment = TestEnvironment::with_catalog();
        environment.write("echo.wasm", build_plugin("echo", &[])).assert_succeeds(create_file);
        assert_contains(
            environment.run_script("llx plugin list").assert_exit_code(0).stdout,
            "not a regular file",
        );
        environment.assert_refused("llx plugin add --project echo.wasm");
        assert!(!environment.path("~/target").exists());
    }
}

#[test]
fn tools_cannot_write_project_files() {
    let environment = TestEnvironment::with_catalog();
    for (path, exit_code) in [("toolhost.toml", 1), ("toolhost.lock", 1), ("other.toml", 0)] {
        let write =
            environment.call("write_file", &json!({"path": path, "content": "version = 1"}));
        write.args(&["--allow-write"]).run().assert_exit_code(exit_code);
    }
}

#[test]
fn prunes_only_expired_unused_versions() {
    let (environment, registry) = create_project();
    environment.write("~/other/local.wasm", build_plugin("local", &[]));
    environment.assert_succeeds("cd ~/other && llx plugin add --project local.wasm");
    let list_components = || {
        let script = "find ~/.cache/toolhost/locked -type f | sed 's|.*/||' | sort | xargs";
        environment.run_script(script).assert_exit_code(0).stdout
    };
    let expire_versions = "touch -t 202001010000 ~/.cache/toolhost/locked/*";

    registry.publish(&build_plugin("second", &[]));
    environment.assert_succeeds(&format!("{expire_versions} && llx plugin update"));
    environment.assert_succeeds("llx plugin sync");
    assert_eq!(list_components(), "local.wasm tools.wasm tools.wasm\n");

    environment.assert_succeeds(&format!("{expire_versions} && llx plugin sync"));
    assert_eq!(list_components(), "local.wasm tools.wasm\n");
    environment.assert_succeeds("llx plugin call second && cd ~/other && llx plugin call local");
}

#[test]
fn url_password_is_never_committed_or_printed() {
    let environment = TestEnvironment::with_catalog();
    environment.write("echo.wasm", build_plugin("echo", &[]));
    for arguments in [
        "--project echo.wasm --config database=postgres://ada:swordfish@localhost/shop",
        "oci://ada:swordfish@localhost/tools",
        "ftp://ada:swordfish@localhost/tools.wasm",
    ] {
        let stderr = environment.assert_refused(&format!("llx plugin add {arguments}"));
        assert!(!stderr.contains("swordfish"), "{stderr}");
    }
    assert!(!environment.path("toolhost.toml").exists());
}
