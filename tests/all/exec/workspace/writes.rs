//! What a change may destroy, and what it must keep.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use super::{Run, call_tool, create_edit, overwrite_file, read_from_disk};
use crate::support::chat::{answer_with, call_tools, serve_in_order};
use crate::support::{Server, TestEnvironment, assert_contains};

#[test]
fn write_needs_complete_and_current_read() {
    let environment = TestEnvironment::with_catalog();
    let mut run = Run::start(environment.write("f", "a\nb\nc\n"), &[]);
    let write = json!({"path": "f", "content": "new\n"});
    let overwrite = json!({"path": "f", "content": "new\n", "overwrite": true});

    run.call("search_files", json!({"pattern": "."})).unwrap();
    let error = run.call("write_file", write.clone()).unwrap_err();
    assert_contains(error, "has not been read; read all of it, or set overwrite");
    run.call("read_file", json!({"path": "f", "offset": 3})).unwrap();
    run.call("read_file", json!({"path": "f", "limit": 1})).unwrap();
    assert_contains(run.call("write_file", write.clone()).unwrap_err(), "only in part");
    run.call("read_file", json!({"path": "./f", "offset": 2, "limit": 1})).unwrap();
    run.call("edit_file", create_edit("f", "a", "A")).unwrap();
    run.call("write_file", write.clone()).unwrap();

    // Neither a search nor an edit shows the user's change to the model.
    environment.write("f", "mine\nx\n");
    run.call("search_files", json!({"pattern": "x"})).unwrap();
    run.call("edit_file", create_edit("f", "x", "y")).unwrap();
    for arguments in [&write, &overwrite] {
        let error = run.call("write_file", arguments.clone()).unwrap_err();
        assert_contains(error, "has changed since it was read");
    }
    assert_eq!(read_from_disk(&environment, "f"), "mine\ny\n");
    run.call("read_file", json!({"path": "f", "limit": 1})).unwrap();
    run.call("write_file", overwrite).unwrap();
    assert_eq!(read_from_disk(&environment, "f"), "new\n");
}

#[test]
fn read_that_model_has_not_seen_permits_no_write() {
    let read = ("read_file", json!({"path": "f"}));
    let write = ("write_file", json!({"path": "f", "content": "stale"}));
    let script = ("run_script", json!({"code": "return readFile('f').length"}));
    for (turns, expected) in [
        (vec![vec![read.clone(), write.clone()]], "mine"),
        (vec![vec![script], vec![write.clone()]], "mine"),
        (vec![vec![read.clone()], vec![write]], "stale"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("f");
        fs::write(&path, "old").unwrap();
        let mut responses = vec![call_tools(std::slice::from_ref(&read))];
        responses.extend(turns.iter().map(|calls| call_tools(calls)).chain([answer_with("Done.")]));
        let (respond, user_path) = (serve_in_order(responses), path.clone());
        let environment = TestEnvironment::new(Server::new(move |request| {
            // The user saves after the first read.
            if request.method == "POST" && request.json()["messages"].as_array().unwrap().len() == 4
            {
                fs::write(&user_path, "mine").unwrap();
            }
            respond(request)
        }));
        let workspace = directory.path().to_str().unwrap();
        environment.exec(&["--allow-write", "-C", workspace]).run().assert_exit_code(0);
        assert_eq!(fs::read_to_string(path).unwrap(), expected);
    }
}

#[test]
fn moves_and_deletes_under_same_rules() {
    let environment = TestEnvironment::with_catalog();
    environment.write("a", "one").write("b", "two").write(".git/HEAD", "");
    symlink("b", environment.path("alias")).unwrap();
    let mut run = Run::start(&environment, &[]);
    let create_move = |path, new_path| json!({"path": path, "new_path": new_path});
    for (tool, arguments, cause) in [
        ("move_file", create_move("a", "b"), "b already exists"),
        ("move_file", create_move("a", "../a"), "outside the workspace"),
        ("move_file", create_move("a", ".git/hooks/pre-commit"), "under .git"),
        ("move_file", create_move("a", "plugins/a.wasm"), "toolhost"),
        ("move_file", create_move("alias", "c"), "is a symlink"),
        ("move_file", create_move("missing", "c"), "does not exist"),
        ("delete_file", json!({"path": "a"}), "set force"),
        ("delete_file", json!({"path": "alias", "force": true}), "is a symlink"),
        ("delete_file", json!({"path": ".git/HEAD", "force": true}), "under .git"),
    ] {
        assert_contains(run.call(tool, arguments).unwrap_err(), cause);
    }
    run.call("read_file", json!({"path": "a"})).unwrap();
    run.call("move_file", create_move("a", "sub/c")).unwrap();
    assert_eq!(read_from_disk(&environment, "sub/c"), "one");
    run.call("delete_file", json!({"path": "sub/c"})).unwrap();
    run.call("delete_file", json!({"path": "b", "force": true})).unwrap();
    assert_eq!(run.call("list_files", json!({})).unwrap(), "alias");
}

/// Returns the extended attribute of a POSIX ACL that gives `user` read access.
#[cfg(target_os = "linux")]
fn create_acl(user: u32) -> Vec<u8> {
    let entries =
        [(1, 6, u32::MAX), (2, 4, user), (4, 0, u32::MAX), (16, 4, u32::MAX), (32, 0, u32::MAX)];
    let entries = entries.into_iter().flat_map(|(tag, access, id)| [tag | access << 16, id]);
    [2].into_iter().chain(entries).flat_map(u32::to_le_bytes).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn keeps_acl_and_extended_attributes() {
    const ACL: &str = "system.posix_acl_access";
    let environment = TestEnvironment::with_catalog();
    environment.write("shared", "old").write("plain", "old");
    let [shared, plain] = ["shared", "plain"].map(|name| environment.path(name));
    xattr::set(&shared, ACL, &create_acl(1234)).unwrap();
    xattr::set(&shared, "user.origin", b"web").unwrap();
    xattr::set(environment.path(""), "system.posix_acl_default", &create_acl(5678)).unwrap();
    let assert_attributes = || {
        assert_eq!(xattr::get(&shared, ACL).unwrap(), Some(create_acl(1234)));
        assert_eq!(xattr::get(&shared, "user.origin").unwrap().unwrap(), b"web");
        assert_eq!(shared.metadata().unwrap().mode() & 0o7777, 0o640);
        assert_eq!(xattr::get(&plain, ACL).unwrap(), None);
    };
    overwrite_file(&environment, "shared").assert_exit_code(0);
    overwrite_file(&environment, "plain").assert_exit_code(0);
    assert_attributes();
    call_tool(&environment, "delete_file", json!({"path": "shared", "force": true}))
        .assert_exit_code(0);
    environment.llx(&["undo"]).run().assert_exit_code(0);
    assert_attributes();
}

#[test]
fn refuses_hard_linked_and_read_only_files() {
    let environment = TestEnvironment::with_catalog();
    environment.write("linked", "old").write("protected", "old");
    fs::hard_link(environment.path("linked"), environment.path("~/other")).unwrap();
    fs::set_permissions(environment.path("protected"), Permissions::from_mode(0o444)).unwrap();
    for (path, cause) in [("linked", "has 2 hard links"), ("protected", "read-only")] {
        assert_contains(overwrite_file(&environment, path).assert_call_error(), cause);
        let deletion = call_tool(&environment, "delete_file", json!({"path": path, "force": true}));
        assert_contains(deletion.assert_call_error(), cause);
        assert_eq!(read_from_disk(&environment, path), "old");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn refuses_file_that_is_open_for_writing() {
    let environment = TestEnvironment::with_catalog();
    let _log = File::create(environment.path("log")).unwrap();
    assert_contains(overwrite_file(&environment, "log").assert_call_error(), "open for writing");
    assert_eq!(fs::read_dir(environment.path("")).unwrap().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root or sudo"]
fn keeps_or_refuses_file_of_other_owner() {
    let environment = TestEnvironment::with_catalog();
    environment.write("shared", "old").write("private", "old");
    let is_root = rustix::process::geteuid().is_root();
    // Without capabilities, root is an ordinary user.
    let (sudo, unprivileged) =
        if is_root { ("", "setpriv --bounding-set=-all") } else { ("sudo -n", "") };
    let setup =
        format!("chmod 660 shared && chmod 644 private && {sudo} chown 1234 shared private");
    environment.shell(&setup).run().assert_exit_code(0);
    let edit = |prefix: &str, path| {
        let arguments = create_edit(path, "old", "new");
        environment
            .shell(&format!("{prefix} llx plugin call edit_file '{arguments}' --allow-write"))
            .run()
    };
    assert_contains(edit(unprivileged, "shared").assert_call_error(), "cannot preserve its owner");
    assert_contains(edit(unprivileged, "private").assert_call_error(), "read-only");
    let expected_contents = if is_root { "new" } else { "old" };
    edit("", "shared").assert_exit_code(if is_root { 0 } else { 1 });
    let metadata = environment.path("shared").metadata().unwrap();
    assert_eq!((metadata.uid(), metadata.mode() & 0o7777), (1234, 0o660));
    assert_eq!(read_from_disk(&environment, "shared"), expected_contents);
}
