//! Credential files, and tokens in other files.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Run, call_tool, create_edit, overwrite_file, read_file, read_from_disk};
use crate::support::{KEY, TestEnvironment, assert_contains, read_fixture};

/// Built at run time, so that scanners do not report this file.
pub fn create_token() -> String {
    format!("ghp_{}", "Zq7x".repeat(9))
}

#[test]
fn denies_secret_files_under_any_name() {
    let environment = TestEnvironment::with_catalog();
    let pem = format!("needle\n-----BEGIN PRIVATE KEY-----\n{}\n", "A".repeat(64));
    environment
        .write(".env", "needle")
        .write("deploy/key.txt", pem)
        .write("notes.md", format!("needle {KEY}"))
        .write(".env.example", "needle");
    symlink(".env", environment.path("innocent.txt")).unwrap();
    for secret in [".env", "innocent.txt", "deploy/key.txt", "notes.md"] {
        assert_contains(read_file(&environment, secret).assert_call_error(), "secrets");
        assert_contains(overwrite_file(&environment, secret).assert_call_error(), "secrets");
        let search =
            environment.call("search_files", &json!({"pattern": "needle", "path": secret}));
        assert_contains(search.run().assert_call_error(), "secrets");
    }
    let found = environment.call("search_files", &json!({"pattern": "needle"})).run().stdout;
    assert_eq!(found, ".env.example:1:needle\n[2 could not be searched, such as deploy/key.txt]\n");
}

#[test]
fn denies_file_with_granted_secret() {
    let token = "token-0123456789";
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    environment.write("deploy.sh", format!("curl -u {token}"));
    let read =
        || environment.call("read_file", &json!({"path": "deploy.sh"})).env("TOKEN", token).run();
    assert_contains(read().assert_exit_code(0).stdout, token);
    let secret = format!("TOKEN@{}", environment.server.origin);
    environment.llx(&["plugin", "grant", "probe", "--secret", &secret]).run().assert_exit_code(0);
    assert_contains(read().assert_call_error(), "secrets");
    // A changed file loses its grants.
    environment.write("plugins/probe.wasm", read_fixture("plain"));
    assert_contains(read().assert_call_error(), "secrets");
}

#[test]
fn denies_utf16_file_with_key() {
    let environment = TestEnvironment::with_catalog();
    let read = |text: &str, unit: fn(u16) -> [u8; 2]| {
        let bytes = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(unit));
        environment.write("notes.txt", bytes).call("read_file", &json!({"path": "notes.txt"})).run()
    };
    let private_key = format!("-----BEGIN PRIVATE KEY-----\n{}\n", "A".repeat(64));
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        read("harmless", unit).assert_exit_code(0);
        assert_contains(read(KEY, unit).assert_call_error(), "secrets");
        assert_contains(read(&private_key, unit).assert_call_error(), "secrets");
    }
}

#[test]
fn denies_credential_files_histories_and_backups() {
    let environment = TestEnvironment::with_catalog();
    let mut run = Run::start(environment.write("a.txt", ""), &[]);
    for path in ["terraform.tfvars", ".dev.vars", "credentials.json", "#.env#", ".bash_history"] {
        environment.write(path, "hunter2");
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("move_file", json!({"path": path, "new_path": "b.txt"})),
            ("move_file", json!({"path": "a.txt", "new_path": format!("sub/{path}")})),
            ("delete_file", json!({"path": path, "force": true})),
        ] {
            assert_contains(run.call(tool, arguments).unwrap_err(), "secrets");
        }
    }
    let found = run.call("search_files", json!({"pattern": "hunter2"})).unwrap();
    assert_eq!(found, "[No matches]\n[5 not searched: credential files]");
}

#[test]
fn file_with_token_is_masked_and_editable() {
    let (environment, token) = (TestEnvironment::with_catalog(), create_token());
    environment.write("ci.sh", format!("TOKEN={token} deploy\n"));
    let output = read_file(&environment, "ci.sh").stdout;
    let line = output.trim_start_matches("1\t");
    assert!(line.starts_with("TOKEN=[redacted:") && !line.contains("Zq7x"), "{line}");

    let mut run = Run::start(&environment, &[]);
    let mut search = |pattern| run.call("search_files", json!({"pattern": pattern})).unwrap();
    assert_eq!(search("deploy") + "\n", format!("ci.sh:1:{line}"));
    assert_eq!(search("ghp_Z"), "[No matches]");
    run.call("edit_file", create_edit("ci.sh", line, &format!("export {line}"))).unwrap();
    assert_eq!(read_from_disk(&environment, "ci.sh"), format!("export TOKEN={token} deploy\n"));

    let mut write = |path, content| {
        run.call("write_file", json!({"path": path, "content": content, "overwrite": true}))
    };
    assert_contains(write("ci.sh", "TOKEN=[redacted] deploy").unwrap_err(), "mask");
    assert_contains(write("public.txt", line).unwrap_err(), "mask");
    write("ci.sh", line).unwrap();
    assert_eq!(read_from_disk(&environment, "ci.sh"), format!("TOKEN={token} deploy\n"));
}

#[test]
fn no_encoding_reveals_token() {
    let (environment, token) = (TestEnvironment::with_catalog(), create_token());
    let utf16 = Vec::from_iter(token.encode_utf16().flat_map(u16::to_le_bytes));
    environment.write("ascii", &token).write("wide", utf16);
    // Shift_JIS takes this byte and the token's first for one character.
    environment.write("joined", [b"\x95", token.as_bytes()].concat());
    let read = |path, encoding| {
        call_tool(&environment, "read_file", json!({"path": path, "encoding": encoding}))
    };
    assert_contains(read("wide", "utf-16le").stdout, "[redacted:");
    for (path, encoding) in [("ascii", "utf-16le"), ("wide", "utf-16be"), ("joined", "shift_jis")] {
        assert_contains(read(path, encoding).assert_call_error(), "secrets");
    }
}
