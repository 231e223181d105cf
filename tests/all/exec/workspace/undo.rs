//! `llx undo`.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::{Value, json};

use super::{call_tool, create_edit, overwrite_file, read_from_disk};
use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools};
use crate::support::{CommandOutput, TestEnvironment, assert_contains};

const JOURNALS: &str = "~/.local/state/toolhost/sessions/undo";

fn create_environment_with_task(calls: &[(&str, Value)]) -> TestEnvironment {
    create_environment_with_responses([call_tools(calls), answer_with("Done.")])
}

fn run_undo(environment: &TestEnvironment) -> CommandOutput {
    environment.llx(&["undo"]).run()
}

#[test]
fn reverts_every_kind_of_change() {
    let environment = create_environment_with_task(&[
        ("edit_file", create_edit("a", "one", "1")),
        ("edit_file", create_edit("a", "two", "2")),
        ("move_file", json!({"path": "a", "new_path": "moved/a"})),
        ("edit_file", create_edit("moved/a", "1", "I")),
        ("write_file", json!({"path": "new/deep/b", "content": "b"})),
        ("delete_file", json!({"path": "c", "force": true})),
    ]);
    environment.write("a", "one two").write("c", b"\0\xff");
    let take_snapshot =
        || environment.shell("find . -printf '%p %m\n' | sort; cksum a c").run().stdout;
    environment.shell("chmod 751 c").run().assert_exit_code(0);
    let before = take_snapshot();
    environment.exec(&["--allow-write"]).run().assert_exit_code(0);
    assert_eq!(
        run_undo(&environment).assert_exit_code(0).stdout,
        "Restored a\nMoved moved/a back to a\nRestored moved/a\nRemoved new/deep/b\nRestored c\n"
    );
    assert_eq!(take_snapshot(), before);
    assert_contains(run_undo(&environment).assert_exit_code(3).stderr, "no changes to undo");
}

#[test]
fn refuses_only_files_that_changed_since() {
    let environment = create_environment_with_task(&[
        ("edit_file", create_edit("a", "old", "new")),
        ("edit_file", create_edit("b", "old", "new")),
        ("write_file", json!({"path": "c", "content": "new"})),
        ("delete_file", json!({"path": "d", "force": true})),
    ]);
    environment.write("a", "old").write("b", "old").write("d", "old");
    environment.exec(&["--allow-write"]).run().assert_exit_code(0);
    environment.write("a", "mine").write("c", "mine").write("d", "mine");
    let output = run_undo(&environment).assert_exit_code(1);
    assert_eq!(output.stdout, "Restored b\n");
    for path in ["a", "c", "d"] {
        assert_contains(&output.stderr, &format!("{path} has changed since"));
        assert_eq!(read_from_disk(&environment, path), "mine");
    }
    assert_eq!(run_undo(environment.write("a", "new")).assert_exit_code(1).stdout, "Restored a\n");
    environment.llx(&["undo", "--skip"]).run().assert_exit_code(1);
    run_undo(&environment).assert_exit_code(3);
}

#[test]
fn selects_task_by_workspace_or_session() {
    let environment = create_environment_with_task(&[("edit_file", create_edit("a", "1", "2"))]);
    environment.write("a", "1").write("~/other/a", "");
    let events = environment.exec(&["--allow-write", "--json"]).run().parse_events();
    let session_id = events[0]["session"].as_str().unwrap();
    overwrite_file(&environment, "a").assert_exit_code(0);
    // A failed change is not a task to undo.
    call_tool(&environment, "edit_file", create_edit("a", "absent", "")).assert_call_error();

    environment.llx(&["undo", "-C", "../other"]).run().assert_exit_code(3);
    environment.llx(&["undo", session_id]).run().assert_exit_code(1);
    run_undo(&environment).assert_exit_code(0);
    assert_eq!(read_from_disk(&environment, "a"), "2");
    environment.shell(&format!("cd ../other && llx undo {session_id}")).run().assert_exit_code(0);
    assert_eq!(read_from_disk(&environment, "a"), "1");
}

#[test]
fn does_not_follow_new_symlink() {
    let environment = TestEnvironment::with_catalog();
    overwrite_file(environment.write("sub/a", "old").write("other/a", "new"), "sub/a")
        .assert_exit_code(0);
    fs::remove_dir_all(environment.path("sub")).unwrap();
    symlink("other", environment.path("sub")).unwrap();
    run_undo(&environment).assert_exit_code(1);
    assert_eq!(read_from_disk(&environment, "other/a"), "new");
}

#[test]
fn journals_are_private_and_bounded() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    for index in 0..600 {
        environment.write(&format!("{JOURNALS}/{index:020}.jsonl"), "");
    }
    let list_journals = || {
        let entries = fs::read_dir(environment.path(JOURNALS)).unwrap();
        Vec::from_iter(entries.map(|entry| entry.unwrap().path()))
    };
    overwrite_file(&environment, "a").assert_exit_code(0);
    let newest = list_journals().into_iter().max().unwrap();
    assert_eq!((list_journals().len(), newest.metadata().unwrap().mode() & 0o777), (500, 0o600));

    let read = format!("cd && llx plugin call read_file '{}'", json!({"path": newest}));
    assert_contains(environment.shell(&read).run().assert_call_error(), "belongs to toolhost");
    let grant = environment.llx(&["plugin", "grant", "probe", "--read"]);
    grant.args(&[environment.path(JOURNALS).to_str().unwrap()]).run().assert_exit_code(3);

    fs::File::create(&newest).unwrap().set_len(257 << 20).unwrap();
    overwrite_file(&environment, "b").assert_exit_code(0);
    assert_eq!(list_journals().len(), 1);
}

#[test]
fn change_fails_if_journal_cannot_be_saved() {
    let environment = TestEnvironment::with_catalog();
    let edit = environment.write("a", "old").call("edit_file", &create_edit("a", "old", "new"));
    let output = edit.args(&["--allow-write"]).env("XDG_STATE_HOME", "/dev/null").run();
    assert_contains(output.assert_call_error(), "`llx undo` cannot be saved");
    assert_eq!(read_from_disk(&environment, "a"), "old");
}
