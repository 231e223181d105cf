//! The private `/tmp` and `/data`, and the ancestors of a granted directory.

use std::fs;

use serde_json::{Value, json};

use super::{create_notes_environment, create_probe_environment};
use crate::support::{Invocation, TestEnvironment, assert_contains, read_fixture, wait_until};

const QUOTA_BYTES: u64 = 256 << 20;
const ENTRY_BYTES: u64 = 4096;
const STORAGE_PATH: &str = "~/.local/state/toolhost/storage";

fn create_call(environment: &TestEnvironment, operations: Value) -> Invocation {
    fs::create_dir_all(environment.path("~/tmp")).unwrap();
    let call = environment.call("run_operations", &json!({"operations": operations}));
    call.env("TMPDIR", environment.path("~/tmp"))
}

fn grant_notes(environment: &TestEnvironment, flags: &[&str]) {
    environment.llx(&["plugin", "grant", "notes"]).args(flags).run().assert_exit_code(0);
}

fn count_entries(environment: &TestEnvironment, path: &str) -> usize {
    fs::read_dir(environment.path(path)).unwrap().count()
}

#[test]
fn temporary_files_last_for_one_call() {
    let environment = create_notes_environment();
    let operations = json!([
        {"create_directory": "/tmp/a/b"},
        {"append": ["/tmp/a/b/c", "one"]},
        {"rename": ["/tmp/a/b/c", "/tmp/note"]},
        {"append": ["/tmp/note", " two"]},
        {"read": "/tmp/a/../note"},
    ]);
    for _ in 0..2 {
        assert_eq!(create_call(&environment, operations.clone()).run().json(), json!(["one two"]));
        assert_eq!(count_entries(&environment, "~/tmp"), 0);
    }
    grant_notes(&environment, &["--time-limit", "1"]);
    create_call(&environment, json!([{"append": ["/tmp/note", "x"]}, "loop"]))
        .run()
        .assert_call_error();
    assert_eq!(count_entries(&environment, "~/tmp"), 0);
}

#[test]
fn temporary_directory_is_created_on_first_use() {
    let environment = create_notes_environment();
    let run = |operation: Value| {
        create_call(&environment, json!([operation]))
            .env("TMPDIR", environment.path("missing"))
            .run()
    };
    assert_eq!(run(json!({"is_directory": "/tmp"})).json(), json!(["true"]));
    assert_contains(
        run(json!({"append": ["/tmp/a", ""]})).assert_call_error(),
        "/tmp is unavailable",
    );
}

#[test]
fn host_temporary_file_is_hidden_and_named() {
    let environment = create_notes_environment();
    let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    assert_contains(
        create_call(&environment, json!([{"read": file.path()}])).run().assert_call_error(),
        &format!("may not read {}", file.path().display()),
    );
    create_call(&environment, json!([{"append": [file.path(), "x"]}])).run().assert_exit_code(0);
    assert_eq!(fs::read(file.path()).unwrap(), b"");
}

#[test]
fn storage_needs_grant_and_survives_upgrade() {
    let environment = create_notes_environment();
    let append = || {
        create_call(&environment, json!([{"append": ["/data/a", "x"]}, {"read": "/data/a"}])).run()
    };
    assert_contains(append().assert_call_error(), "lacks the --storage grant");
    grant_notes(&environment, &["--storage"]);
    assert_eq!(append().json(), json!(["x"]));

    // An empty custom section changes the digest.
    environment.write("notes.wasm", [read_fixture("notes"), vec![0, 1, 0]].concat());
    environment.llx(&["plugin", "add", "notes.wasm"]).run().assert_exit_code(0);
    environment.run_suggested_command(&(append().assert_call_error() + " --yes"));
    assert_eq!(append().json(), json!(["xx"]));

    let grant = environment.llx(&["plugin", "grant", "calculator", "--read"]);
    let output = grant.args(&[environment.path(STORAGE_PATH).to_str().unwrap()]).run();
    assert_contains(output.assert_exit_code(3).stderr, "which no plugin may reach");
}

#[test]
fn remove_deletes_storage_only_with_approval() {
    let environment = create_notes_environment();
    grant_notes(&environment, &["--storage"]);
    create_call(&environment, json!([{"append": ["/data/a", "x"]}])).run().assert_exit_code(0);
    let remove = || environment.llx(&["plugin", "remove", "notes"]);
    assert_contains(remove().run().assert_exit_code(0).stderr, "Kept its storage");
    for (answer, entry_count) in [("n\n", 1), ("y\n", 0)] {
        environment.llx(&["plugin", "add", "notes.wasm"]).run().assert_exit_code(0);
        let mut terminal = remove().on_terminal();
        terminal.answer_prompt("[y/N]", answer);
        terminal.assert_exit_code(0);
        assert_eq!(count_entries(&environment, STORAGE_PATH), entry_count);
    }

    let script =
        "llx plugin add notes.wasm && llx plugin config notes base_url=https://notes.example";
    environment.shell(script).run().assert_exit_code(0);
    grant_notes(&environment, &["--storage"]);
    create_call(&environment, json!([{"append": ["/data/a", "x"]}])).run().assert_exit_code(0);
    assert_contains(remove().run().assert_exit_code(0).stderr, "with --yes");
    remove().args(&["--yes"]).run().assert_exit_code(0);
    assert_eq!(count_entries(&environment, STORAGE_PATH), 0);
    remove().args(&["--yes"]).run().assert_exit_code(3);
}

#[test]
fn lock_directory_is_recovered_only_from_stopped_instance() {
    let environment = create_notes_environment();
    grant_notes(&environment, &["--storage"]);
    let lock = json!({"lock": "/data/notes.db.lock"});
    let operations =
        json!([{"append": ["/data/notes.db", ""]}, lock, {"append": ["/data/ready", ""]}, "loop"]);
    let mut holder = create_call(&environment, operations).spawn();
    wait_until(|| {
        let mut volumes = fs::read_dir(environment.path(STORAGE_PATH)).into_iter().flatten();
        volumes.any(|entry| entry.unwrap().path().join("ready").exists())
    });
    let contender = create_call(&environment, json!([lock])).run();
    holder.kill().and_then(|()| holder.wait()).unwrap();
    assert_contains(contender.assert_call_error(), "exists");
    create_call(&environment, json!([lock])).run().assert_exit_code(0);
    assert_contains(
        create_call(&environment, json!([lock, lock])).run().assert_call_error(),
        "exists",
    );
}

#[test]
fn read_of_undeclared_storage_suggests_grant() {
    let error = create_probe_environment().call_probe("read_file", 0, "/data/missing/a").run();
    // On a host that has its own /data, the path may mean that one.
    let flag = if fs::exists("/data").unwrap() { "--read /data" } else { "--storage" };
    assert_contains(error.assert_call_error(), flag);
}

#[test]
fn quota_counts_contents_entries_and_open_files() {
    let environment = create_notes_environment();
    grant_notes(&environment, &["--storage"]);
    for root in ["/tmp", "/data"] {
        let [full, other] = ["full", "other"].map(|name| format!("{root}/{name}"));
        let fill = json!({"resize": [full, QUOTA_BYTES - ENTRY_BYTES]});
        for operations in [
            json!([fill, {"append": [full, "x"]}]),
            json!([fill, {"resize": [full, QUOTA_BYTES]}]),
            json!([fill, {"append": [other, ""]}]),
            json!([fill, {"create_directory": other}]),
            json!([fill, {"keep_open": full}, {"remove": full}, {"append": [other, ""]}]),
        ] {
            let error = create_call(&environment, operations).run().assert_call_error();
            assert_contains(error, &format!("{root} may hold at most 256 MiB"));
        }
        create_call(&environment, json!([fill, {"remove": full}, fill])).run().assert_exit_code(0);
    }
    let error = create_call(&environment, json!([{"append": ["/data/new", ""]}])).run();
    assert_contains(error.assert_call_error(), "/data may hold at most");
    let operations = json!([{"append": ["/tmp/a", "x"]}, {"rename": ["/tmp/a", "/data/a"]}]);
    assert_contains(
        create_call(&environment, operations).run().assert_call_error(),
        "Cross-device",
    );
}

#[test]
fn only_ancestors_of_grant_are_visible() {
    let environment = create_notes_environment();
    environment.write("a/granted/file", "").write("a/denied/file", "");
    grant_notes(&environment, &["--read", "a/granted"]);
    let [file, parent, sibling] =
        ["a/granted/file", "a", "a/denied"].map(|it| environment.path(it));
    let operations =
        json!([{"canonicalize": file}, {"is_directory": parent}, {"is_directory": "/"}]);
    assert_eq!(create_call(&environment, operations).run().json(), json!([file, "true", "true"]));
    for operation in [json!({"is_directory": sibling}), json!({"read": parent})] {
        let error = create_call(&environment, json!([operation])).run().assert_call_error();
        assert_contains(error, "may not read");
    }
}
