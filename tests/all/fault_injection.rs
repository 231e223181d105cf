//! A full disk, a killed process, unbounded input and an unusable home directory.
//!
//! `ulimit -f` simulates the first two, and needs no privilege. A write past
//! it kills the process immediately, or fails if `SIGXFSZ` is ignored.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::json;

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{
    CommandOutput, Response, Server, TestEnvironment, assert_contains, component,
};

/// A command, the file that it replaces, and how many KiB of that get written.
const WRITE_CASES: [(&str, &str, u32); 9] = [
    ("llx login <<< sk-or-another-key", "credentials", 0),
    ("llx trust ..", "trusted.json", 0),
    ("llx plugin grant echo --env B", "grants.json", 0),
    ("llx plugin add other.wasm --name echo", "echo.wasm", 1),
    ("ask-openrouter -q Again --record run.json", "run.json", 1),
    ("llx exec Again --record run.json", "run.json", 1),
    // With no session to write first.
    ("XDG_STATE_HOME=/dev/null llx exec Again -o a.txt", "a.txt", 0),
    ("llx plugin call write_file - --allow-write < write.json", "a.txt", 1),
    ("llx plugin call edit_file - --allow-write < edit.json", "a.txt", 1),
];

impl TestEnvironment {
    /// Runs `script`, in which a write fails once its file has `kib` KiB.
    fn run_with_file_size_limit(&self, kib: u32, script: &str) -> CommandOutput {
        self.shell(&format!("trap '' XFSZ; ulimit -f {kib}; {script}")).run()
    }

    /// Runs `script`, which is killed by the write that extends a file beyond `kib` KiB.
    #[track_caller]
    fn kill_at_file_size(&self, kib: u32, script: &str) {
        let run = self.shell(&format!("ulimit -c 0 -f {kib}; {script}; exit $?")).run();
        run.assert_exit_code(128 + Signal::XFSZ.as_raw());
    }

    /// Returns all files of the configuration and the workspace.
    fn snapshot_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn read_files(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
            match fs::read_dir(path) {
                Ok(entries) => {
                    entries.flat_map(|entry| read_files(&entry.unwrap().path())).collect()
                }
                Err(_) => vec![(path.into(), fs::read(path).unwrap())],
            }
        }
        ["~/.config", ""]
            .into_iter()
            .flat_map(|directory| read_files(&self.path(directory)))
            .collect()
    }
}

/// The environment has each file in [`WRITE_CASES`], and their plugins are compiled.
fn create_populated_environment() -> TestEnvironment {
    let environment = TestEnvironment::new(Server::new(|request| match request.method.as_str() {
        "GET" => Response::json(200, &json!({"data": {}})),
        _ => answer_with("Because."),
    }));
    // Custom sections with no name and no content.
    let padding = [0, 1, 0].repeat(500);
    let long_text = "b".repeat(2048);
    let edit = json!({"path": "a.txt", "old_string": "a", "new_string": long_text});
    environment
        .write(
            "write.json",
            json!({"path": "a.txt", "content": long_text, "overwrite": true}).to_string(),
        )
        .write("edit.json", edit.to_string())
        .write("echo.wasm", component::echo("echo", "{}"))
        .write("other.wasm", [component::echo("other", "{}"), padding].concat())
        .write("a.txt", "a");
    let script = "set -e; llx login -m a/b <<< $OPENROUTER_API_KEY; llx trust
        llx plugin add other.wasm --name echo; llx plugin add echo.wasm
        llx plugin grant echo --env A; llx plugin call list_files
        ask-openrouter -q Why --record run.json";
    environment.shell(script).run().assert_exit_code(0);
    environment
}

#[test]
fn full_disk_error_names_file_and_changes_nothing() {
    let environment = create_populated_environment();
    let before = environment.snapshot_files();
    for (command, file, kib) in WRITE_CASES {
        let CommandOutput { code, stdout, stderr } =
            environment.run_with_file_size_limit(kib, command);
        let output = stdout + &stderr;
        let has_file_and_cause =
            |line: &str| line.contains(file) && line.contains("File too large");
        assert!(code != 0 && output.lines().any(has_file_and_cause), "{command}: {output}");
        assert!(environment.snapshot_files() == before, "{command}");
    }
}

#[test]
fn kill_during_write_preserves_files() {
    let environment = create_populated_environment();
    for (command, _, kib) in WRITE_CASES {
        let before = environment.write("a.txt", "a").snapshot_files();
        environment.kill_at_file_size(kib, command);
        let after = environment.snapshot_files();
        assert!(before.iter().all(|(path, bytes)| after.get(path) == Some(bytes)), "{command}");
        environment.shell(command).run().assert_exit_code(0);
    }
}

#[test]
fn truncated_session_resumes_with_earlier_messages() {
    let environment =
        create_environment_with_responses([answer_with("One."), answer_with(&"x".repeat(4096))]);
    environment.exec(&[]).run().assert_exit_code(0);
    let full = environment
        .run_with_file_size_limit(1, "llx exec resume --last Second")
        .assert_exit_code(0);
    assert_contains(full.stderr, "The session is not saved: File too large");
    // Without a cache, only the session write can trigger the kill.
    environment.kill_at_file_size(1, "XDG_CACHE_HOME=/dev/null llx exec resume --last Third");
    // Its file stays empty, and must not be selected as the last session.
    environment.run_with_file_size_limit(0, "llx exec Unsaved").assert_exit_code(0);

    environment.llx(&["exec", "resume", "--last", "Fourth"]).run().assert_exit_code(0);
    let chat = environment.server.get_chat_requests().pop().unwrap();
    let contents =
        chat["messages"].as_array().unwrap()[1..].iter().map(|message| &message["content"]);
    assert_eq!(Vec::from_iter(contents), ["Do it", "One.", "Second", "Third", "Fourth"]);
}

#[test]
fn full_disk_loses_only_new_line_history() {
    let environment = create_environment_with_answer();
    let run_repl = |script: &str, keys: &str| {
        let mut terminal = environment.shell(script).on_terminal();
        terminal.answer_prompt("❯", keys).answer_prompt("in all", "").answer_prompt("❯", "\x04");
        terminal.assert_exit_code(0)
    };
    run_repl("llx", "Kept\r");
    let screen = run_repl("trap '' XFSZ; ulimit -f 0; llx", "Lost\r");
    assert_contains(screen, "The line history is not saved");
    run_repl("llx", "\x1b[A\r");
    assert_eq!(environment.server.get_chat_requests()[2]["messages"][1]["content"], "Kept");
}

#[test]
fn truncated_cache_entry_is_not_used() {
    let environment = TestEnvironment::with_catalog();
    // It has no data, whose image in memory would count against `ulimit -f` too.
    let idle = r#"(component (core module $m (func (export "f"))) (core instance $i (instantiate $m))
        (func (export "idle") (canon lift (core func $i "f"))))"#;
    environment.write("plugins/idle.wasm", wat::parse_str(idle).unwrap());
    let call = "XDG_CACHE_HOME= llx plugin call idle";
    environment.kill_at_file_size(1, call);
    assert_eq!(environment.run_with_file_size_limit(1, call).json(), json!(null));
    assert_eq!(environment.shell(call).run().json(), json!(null));
}

#[test]
fn unbounded_stdin_reports_size_limit() {
    let environment = create_environment_with_answer();
    for (command, code, limit) in [
        ("ask-openrouter", 1, "8 MiB"),
        ("llx exec Why", 3, "256 KiB"),
        ("llx exec Why --schema @/dev/stdin", 3, "4 MiB"),
        ("llx decide Why", 3, "256 KiB"),
        ("llx login", 3, "4 KiB"),
        ("llx plugin call calculator -", 3, "8 MiB"),
    ] {
        assert_contains(
            environment
                .shell(&format!("{command} < /dev/zero"))
                .run()
                .assert_exit_code(code)
                .stderr,
            limit,
        );
    }
    assert!(environment.server.get_requests().is_empty());
    environment.shell("llx exec Why --truncate < <(yes)").run().assert_exit_code(0);
}

#[test]
fn unbounded_response_line_is_rejected() {
    let infinite_response = Response::new(200, "application/json").repeat(vec![b'x'; 1 << 20], 0);
    let environment = TestEnvironment::new(Server::raw(move |_| infinite_response.clone()));
    for (command, code) in [
        ("llx exec Why", 3),
        ("llx decide Why", 3),
        ("llx login <<< sk-or-another-key", 3),
        ("llx plugin call search_models", 1),
    ] {
        let run = environment.shell(&format!("{command} 2>&1")).run().assert_exit_code(code);
        assert_contains(run.stdout, "the response exceeds the size limit of");
    }
}

#[test]
fn stdout_write_error_is_reported() {
    let environment = create_environment_with_answer();
    for (command, code) in [
        ("llx exec Why", 3),
        ("llx exec Why --json", 3),
        ("llx plugin list", 3),
        ("llx completions bash", 3),
        ("ask-openrouter -q Why", 2),
        ("ask-openrouter --help", 2),
    ] {
        let run = environment
            .run_with_file_size_limit(0, &format!("{command} > out.txt"))
            .assert_exit_code(code);
        assert_contains(run.stderr, "File too large");
    }
}

#[test]
fn tools_run_without_home_or_with_address_space_limit() {
    // Not even root can create a directory below a device.
    for restriction in ["HOME=/dev/null XDG_CACHE_HOME=", "unset HOME", "ulimit -v 4000000"] {
        let environment = create_environment_with_responses([
            call_tools(&[("echo", json!({"a": 1}))]),
            answer_with("Done."),
        ]);
        environment.write("plugins/echo.wasm", component::echo("echo", "{}"));
        environment.shell(&format!("{restriction}; llx exec Why")).run().assert_exit_code(0);
        assert_eq!(
            environment.server.get_chat_requests()[1]["messages"][3]["content"],
            r#"{"a":1}"#,
            "{restriction}"
        );
    }
}

#[test]
fn output_file_keeps_mode_and_links() {
    let script = "set -e; touch a b; chmod 640 a; ln b hard; ln -s c soft; \
        for name in a b soft; do llx exec Why -o $name >/dev/null; done; \
        stat -c %a a; cat a hard c; llx exec Why -o /dev/stdout";
    let run = create_environment_with_answer().shell(script).run().assert_exit_code(0);
    assert_eq!(run.stdout, format!("640\n{}", "Because.\n".repeat(5)));
}
