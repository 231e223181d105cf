//! The paths that a plugin may access.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{call_tool, overwrite_file, read_file};
use crate::ask::create_environment_with_answer;
use crate::support::{TestEnvironment, assert_contains};

#[test]
fn paths_and_symlinks_cannot_escape() {
    let environment = TestEnvironment::with_catalog();
    environment.write("src/a.txt", "inside").write("~/outside/b.txt", "outside");
    for (name, target) in
        [("inward", "src/a.txt"), ("outward", "../outside"), ("dangling", "../outside/new.txt")]
    {
        symlink(target, environment.path(name)).unwrap();
    }
    for inside in ["./src/../src/a.txt", "inward", environment.path("src/a.txt").to_str().unwrap()]
    {
        assert_eq!(read_file(&environment, inside).assert_exit_code(0).stdout, "1\tinside\n");
    }
    for outside in [
        "../outside/b.txt",
        "outward/b.txt",
        "outward/new.txt",
        "dangling",
        environment.path("~/outside/b.txt").to_str().unwrap(),
    ] {
        assert_contains(
            read_file(&environment, outside).assert_call_error(),
            "outside the workspace",
        );
        assert_contains(
            overwrite_file(&environment, outside).assert_call_error(),
            "outside the workspace",
        );
    }
    overwrite_file(&environment, "missing/../../outside/new.txt").assert_call_error();
    assert_eq!(fs::read_dir(environment.path("~/outside")).unwrap().count(), 1);

    overwrite_file(&environment, "inward").assert_exit_code(0);
    assert!(
        environment.path("inward").is_symlink()
            && fs::read(environment.path("src/a.txt")).unwrap() == b"new"
    );
}

#[test]
fn denies_own_directories_in_home() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("~/.config/llx/credentials", "any")
        .write("~/.config/other.txt", "fine")
        .write("~/.local/state/toolhost/sessions/a", "");
    let listed = environment.shell("cd && llx plugin call list_files && llx plugin call read_file '{\"path\": \".config/llx/credentials\"}'").run();
    assert_eq!(
        listed.stdout,
        ".config/other.txt\n{\"error\":\".config/llx/credentials belongs to toolhost, so access is denied\"}\n"
    );
}

#[test]
fn denies_writes_to_git_and_plugins() {
    let environment = TestEnvironment::with_catalog();
    environment.write(".git/HEAD", "ref");
    symlink(".git", environment.path("repo")).unwrap();
    for (path, reason) in [
        (".git/hooks/pre-commit", ".git"),
        ("repo/HEAD", ".git"),
        ("sub/.GIT/x", ".git"),
        ("plugins/a.wasm", "toolhost"),
    ] {
        assert_contains(overwrite_file(&environment, path).assert_call_error(), reason);
    }
    let inside = environment.shell(
        r#"cd .git && llx plugin call write_file '{"path": "HEAD", "content": ""}' --allow-write"#,
    );
    assert_contains(inside.run().assert_call_error(), ".git");
    read_file(&environment, ".git/HEAD").assert_exit_code(0);
    overwrite_file(&environment, "plugins/source/lib.rs").assert_exit_code(0);
}

#[test]
fn rejects_oversized_file_and_fifo() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("fits", "a\n".repeat(8 << 20))
        .write("large", vec![b'a'; (16 << 20) + 1])
        .shell("mkfifo pipe")
        .run()
        .assert_exit_code(0);
    read_file(&environment, "fits").assert_exit_code(0);
    assert_contains(read_file(&environment, "large").assert_call_error(), "16 MiB");
    assert_contains(read_file(&environment, "pipe").assert_call_error(), "not a regular file");
}

#[test]
fn offers_write_tools_only_if_allowed() {
    let environment = create_environment_with_answer();
    environment.exec(&[]).run().assert_exit_code(0);
    environment.exec(&["--allow-write"]).run().assert_exit_code(0);
    environment.ask_json(&[]).run().assert_json_success();
    let offers = |index: usize| {
        ["read_file", "write_file"].map(|name| {
            environment.server.get_chat_requests()[index]
                .to_string()
                .contains(&format!("\"{name}\""))
        })
    };
    assert!(!environment.server.get_chat_requests()[0].to_string().contains("delete_file"));
    assert_eq!([0, 1, 2].map(offers), [[true, false], [true, true], [false, false]]);
    assert_contains(
        environment
            .call("write_file", &json!({"path": "a", "content": ""}))
            .run()
            .assert_call_error(),
        "--allow-write",
    );
}

#[test]
fn other_plugin_needs_grant() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    let read = || {
        environment
            .write("a.txt", "text")
            .call("probe", &json!({"act": "read_workspace", "target": "a.txt"}))
            .run()
    };
    assert_contains(read().assert_call_error(), "llx plugin grant probe --workspace");
    environment.llx(&["plugin", "grant", "probe", "--workspace"]).run().assert_exit_code(0);
    assert_eq!(read().assert_exit_code(0).stdout, "text\n");
}

#[test]
fn home_alias_and_url_create_no_directory() {
    let environment = TestEnvironment::with_catalog();
    for path in ["~/todo.txt", "$HOME/todo.txt", "~ada/todo.txt", "file:///todo.txt", "C:/todo.txt"]
    {
        let error = overwrite_file(&environment, path).assert_call_error();
        assert_contains(error, "outside the workspace");
    }
    assert_eq!(fs::read_dir(environment.path("")).unwrap().count(), 0);
    for path in ["~/work/a.txt", "./~/b.txt", "~$c.docx"] {
        overwrite_file(&environment, path).assert_exit_code(0);
    }
    assert_eq!(
        call_tool(&environment, "list_files", json!({})).stdout,
        "a.txt\n~$c.docx\n./~/b.txt\n"
    );
}

#[test]
fn missing_path_names_similar_one() {
    let environment = TestEnvironment::with_catalog();
    environment.write("docs/Shot 9.41\u{202f}AM.txt", "").write(".env", "");
    let error = read_file(&environment, "docs/Shot 9.41 AM.txt").assert_call_error();
    assert_contains(error, r"docs/Shot 9.41\u{202f}AM.txt");
    let listing = call_tool(&environment, "list_files", json!({"path": "Doc/api"}));
    assert_contains(listing.assert_call_error(), r#"similar path is "docs""#);
    assert_eq!(read_file(&environment, ".enw").assert_call_error(), ".enw does not exist");
}
