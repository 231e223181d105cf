//! The `files` built-in.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools};
use crate::support::{CommandOutput, TestEnvironment, assert_contains};

fn call_tool(environment: &TestEnvironment, tool: &str, arguments: Value) -> CommandOutput {
    environment.call(tool, &arguments).args(&["--allow-write"]).run()
}

fn encode_utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn reads_numbered_pages() {
    let environment = TestEnvironment::with_catalog();
    for saved in [
        b"a\nb\nc".into(),
        b"a\rb\rc\r".into(),
        "\u{feff}a\r\nb\r\nc\r\n".into(),
        encode_utf16("a\nb\nc\n"),
    ] {
        environment.write("f", saved);
        assert_eq!(
            call_tool(&environment, "read_file", json!({"path": "f", "limit": 2})).stdout,
            "1\ta\n2\tb\n[There is more: call again with offset 3]\n"
        );
        assert_eq!(
            call_tool(&environment, "read_file", json!({"path": "f", "offset": 3})).stdout,
            "3\tc\n"
        );
    }
    assert_contains(
        call_tool(environment.write("f", b"\x89PNG\0"), "read_file", json!({"path": "f"}))
            .assert_call_error(),
        "not a text file",
    );
    assert_contains(
        call_tool(&environment, "read_file", json!({"path": "g"})).assert_call_error(),
        "g does not exist",
    );
}

#[test]
#[ignore = "needs git"]
fn lists_by_path_glob_and_page() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write(".gitignore", "*.log\r\n/build/\n!keep.log\n")
        .write("src/.gitignore", "/gen\n!sub.log\n");
    for path in [
        "a.log",
        "keep.log",
        "build/x",
        "src/build/y",
        "src/gen/z",
        "src/sub.log",
        "src/deep/gen",
        "src/deep/b.log",
        "local",
    ] {
        environment.write(path, "");
    }
    let git = environment
        .shell(
            "git init -q && echo local >> .git/info/exclude && git ls-files -o --exclude-standard",
        )
        .run()
        .assert_exit_code(0)
        .stdout;
    assert_eq!(call_tool(&environment, "list_files", json!({})).stdout, git);
    assert_eq!(
        call_tool(&environment, "list_files", json!({"path": "./src/deep/"})).stdout,
        "src/deep/gen\n"
    );
    assert_eq!(
        call_tool(&environment, "list_files", json!({"path": "src", "glob": "deep/*"})).stdout,
        "src/deep/gen\n"
    );
    let page = call_tool(&environment, "list_files", json!({"glob": "*.log", "limit": 1})).stdout;
    assert_eq!(page, "keep.log\n[There is more: call again with offset 1]\n");
    assert_eq!(
        call_tool(&environment, "list_files", json!({"glob": "*.log", "offset": 1})).stdout,
        "src/sub.log\n"
    );
}

#[test]
fn search_returns_each_line_once() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("a.txt", "one Two two\r\n\r\nÉtwo\r\n")
        .write("b.bin", "two\0")
        .write("c.log", "two")
        .write(".gitignore", "*.log");
    let search = |arguments| call_tool(&environment, "search_files", arguments);
    assert_eq!(
        search(json!({"pattern": "(?i)two$"})).stdout,
        "a.txt:1:one Two two\na.txt:3:Étwo\n"
    );
    assert_eq!(search(json!({"pattern": r"\s*É"})).stdout, "a.txt:3:Étwo\n");
    assert_eq!(search(json!({"pattern": "two", "path": "c.log"})).stdout, "c.log:1:two\n");
    assert_eq!(
        search(json!({"pattern": "two", "offset": 2})).stdout,
        "[The offset is past the last of 2 results]\n"
    );
    assert_contains(search(json!({"pattern": "("})).assert_call_error(), "unclosed group");
}

#[test]
fn search_matches_within_lines_and_truncates() {
    let environment = TestEnvironment::with_catalog();
    environment.write("f", format!("a one\r\na two;\r\n{}", "€".repeat(134)));
    let search =
        |pattern| call_tool(&environment, "search_files", json!({"pattern": pattern})).stdout;
    assert_eq!(search("a[^;]*;"), "f:2:a two;\n");
    assert_eq!(search(r"one\s"), "[No matches]\n");
    assert_eq!(search("€"), format!("f:3:{} [and 3 more bytes]\n", "€".repeat(133)));
}

#[test]
fn anchored_rule_applies_below_absolute_path() {
    let environment = TestEnvironment::with_catalog();
    environment.write(".gitignore", "/src/b").write(".git/info/exclude", "/src/c");
    environment.write("src/a", "").write("src/b", "").write("src/c", "");
    for directory in ["", "src"] {
        let listed = call_tool(
            &environment,
            "list_files",
            json!({"path": environment.path(directory), "glob": "?"}),
        );
        assert_eq!(listed.stdout, format!("{}\n", environment.path("src/a").display()));
    }
}

#[test]
fn edit_keeps_line_endings_encoding_and_mode() {
    let environment = TestEnvironment::with_catalog();
    for (before, after) in [
        (b"a\r\nb\r\ncaf\xe9".to_vec(), b"a\r\nx\r\ny\r\ncaf\xe9".to_vec()),
        (b"a\rb\r".into(), b"a\rx\ry\r".into()),
        (b"\xef\xbb\xbfa\nb\r\n".into(), b"\xef\xbb\xbfa\nx\ny\r\n".into()),
        (encode_utf16("a\r\nb"), encode_utf16("a\r\nx\r\ny")),
    ] {
        fs::set_permissions(
            environment.write("f", before).path("f"),
            fs::Permissions::from_mode(0o750),
        )
        .unwrap();
        call_tool(
            &environment,
            "edit_file",
            json!({"path": "f", "old_string": "a\nb", "new_string": "a\nx\ny", "encoding": "latin1"}),
        )
        .assert_exit_code(0);
        assert_eq!(
            (
                fs::read(environment.path("f")).unwrap(),
                fs::metadata(environment.path("f")).unwrap().permissions().mode() & 0o777
            ),
            (after, 0o750)
        );
    }
    call_tool(
        environment.write("f", "old\r\n"),
        "write_file",
        json!({"path": "f", "content": "a\nb\n", "overwrite": true}),
    )
    .assert_exit_code(0);
    assert_eq!(fs::read(environment.path("f")).unwrap(), b"a\r\nb\r\n");
}

#[test]
fn ambiguous_edit_needs_replace_all() {
    let environment = TestEnvironment::with_catalog();
    environment.write("f", "a a");
    let edit = |old, all| {
        call_tool(
            &environment,
            "edit_file",
            json!({"path": "f", "old_string": old, "new_string": "b", "replace_all": all}),
        )
    };
    assert_contains(edit("a", false).assert_call_error(), "more than once");
    assert_contains(edit("z", true).assert_call_error(), "is not in f");
    assert_eq!(edit("a", true).stdout, "Replaced 2 occurrence(s) in f\n");
    assert_eq!(fs::read(environment.path("f")).unwrap(), b"b b");
}

#[test]
fn line_endings_do_not_disambiguate_edit() {
    let environment = TestEnvironment::with_catalog();
    let mixed = "a\nb\r\na\r\nb\n";
    for old in ["a\nb", "a\r\nb"] {
        let edit = json!({"path": "f", "old_string": old, "new_string": "x"});
        assert_contains(
            call_tool(environment.write("f", mixed), "edit_file", edit).assert_call_error(),
            "more than once",
        );
        assert_eq!(fs::read_to_string(environment.path("f")).unwrap(), mixed);
    }
}

#[test]
fn applies_all_edits_of_one_turn() {
    let edits = ["a", "b", "c", "d"].map(|old| {
        ("edit_file", json!({"path": "f", "old_string": old, "new_string": old.to_uppercase()}))
    });
    let environment = create_environment_with_responses([call_tools(&edits), answer_with("Done.")]);
    environment.write("f", "abcd").exec(&["--allow-write"]).run().assert_exit_code(0);
    assert_eq!(fs::read(environment.path("f")).unwrap(), b"ABCD");
}

#[test]
fn write_rejects_replacement_characters() {
    let environment = TestEnvironment::with_catalog();
    environment.write("f", b"caf\xe9");
    let write = |content: &str| {
        call_tool(
            &environment,
            "write_file",
            json!({"path": "f", "content": content, "overwrite": true}),
        )
    };
    assert_contains(write("caf\u{fffd}!").assert_call_error(), "not valid UTF-8");
    assert_eq!(fs::read(environment.path("f")).unwrap(), b"caf\xe9");
    write("café!").assert_exit_code(0);
}

#[test]
fn every_byte_of_long_line_is_reachable() {
    let (environment, line) = (TestEnvironment::with_catalog(), "{\"é\":[€]},".repeat(3000));
    let mut client = environment.write("f", &line).llx(&["mcp", "--allow-write"]).connect_mcp();
    let (mut column, mut text) = (Some(1), String::new());
    while let Some(start) = column {
        let result = client.call("read_file", json!({"path": "f", "column": start}));
        let page = result["content"][0]["text"].as_str().unwrap().strip_prefix("1\t").unwrap();
        assert!(page.len() < 17 << 10);
        text += page.split(' ').next().unwrap();
        column = page
            .rsplit_once("column ")
            .map(|(_, it)| it.trim_end_matches(']').parse::<u32>().unwrap());
    }
    assert_eq!(text, line);
    let result = client.call("write_file", json!({"path": "f", "content": ""}));
    assert_eq!(result["content"][0]["text"], "Wrote f");
}

#[test]
fn other_encoding_is_reported_and_usable_by_name() {
    let environment = TestEnvironment::with_catalog();
    // 表 is 95 5C, and 5C alone is a backslash.
    environment.write("f", b"\x95\x5c a\\b");
    let call = |tool, mut arguments: Value, encoding: &str| {
        (arguments["path"], arguments["encoding"]) = ("f".into(), encoding.into());
        call_tool(&environment, tool, arguments)
    };
    let edit = |new| json!({"old_string": "\\", "new_string": new, "replace_all": true});
    for (tool, arguments) in [
        ("read_file", json!({})),
        ("search_files", json!({"pattern": "表"})),
        ("edit_file", edit("/")),
    ] {
        assert_contains(call(tool, arguments.clone(), "").stdout, "`encoding`");
        assert_contains(call(tool, arguments, "klingon").assert_call_error(), "is unknown");
    }
    assert_eq!(call("read_file", json!({}), "shift_jis").stdout, "1\t表 a\\b\n");
    assert_eq!(call("search_files", json!({"pattern": "表"}), "sjis").stdout, "f:1:表 a\\b\n");
    assert_contains(call("edit_file", edit("é"), "sjis").assert_call_error(), "cannot encode 'é'");
    call("edit_file", edit("/"), "sjis").assert_exit_code(0);
    assert_eq!(fs::read(environment.path("f")).unwrap(), b"\x95\x5c a/b");

    // 87 90 and 81 E0 are the same character, which is encoded as the latter.
    environment.write("f", b"\x87\x90\\");
    assert_contains(call("edit_file", edit("/"), "sjis").assert_call_error(), "change other bytes");
}

#[test]
fn failed_edit_shows_nearest_text() {
    let environment = TestEnvironment::with_catalog();
    environment.write("f", "fn a() {\n}\nfn b() {\n\tlet name = “x”;\n}\n");
    for (old, expected) in [
        (
            "fn b() {\n    let name = “x”;\n}",
            r#"line 3. Line 4 differs in whitespace: the file has "\tlet name"#,
        ),
        ("name = \"x\";", r#"Line 4 differs: the file has "\tlet name = “x”;""#),
        ("3\tfn b() {", "line numbers"),
        ("unrelated", "No text in it is similar"),
    ] {
        let edit = json!({"path": "f", "old_string": old, "new_string": ""});
        assert_contains(call_tool(&environment, "edit_file", edit).assert_call_error(), expected);
    }
}

#[test]
fn edit_matches_across_mixed_line_endings() {
    let environment = TestEnvironment::with_catalog();
    let edit = json!({"path": "f", "old_string": "a\nb\nc\nd\ne", "new_string": "a\nb\nC\nd\ne"});
    call_tool(environment.write("f", "a\r\nb\nc\rd\r\ne"), "edit_file", edit).assert_exit_code(0);
    assert_eq!(fs::read(environment.path("f")).unwrap(), b"a\r\nb\nC\rd\r\ne");
}

#[test]
fn search_shows_match_and_anchors_to_each_line() {
    let environment = TestEnvironment::with_catalog();
    environment.write("f", format!("x one\rone x\n{0}needle{0}", "-".repeat(5000)));
    let search =
        |pattern| call_tool(&environment, "search_files", json!({"pattern": pattern})).stdout;
    assert_eq!(search(r"\Aone"), "f:2:one x\n");
    assert_eq!(search(r"one\z"), "f:1:x one\n");
    let (before, after) = ("-".repeat(100), "-".repeat(294));
    assert_eq!(
        search("needle"),
        format!("f:3:[after 4900 bytes] {before}needle{after} [and 4706 more bytes]\n")
    );
}

#[test]
fn count_totals_all_pages() {
    let environment = TestEnvironment::with_catalog();
    environment.write("a", "x x\nx").write("b", "y").write("c", "x");
    assert_eq!(
        call_tool(&environment, "search_files", json!({"pattern": "x", "count": true, "limit": 1}))
            .stdout,
        "a:2\n[There is more: call again with offset 1]\n[Total: 3 lines in 2 files]\n"
    );
}

#[test]
fn empty_result_explains_omissions() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write("a.rs", "f(x)\ny")
        .write("b.log", "z")
        .write("c.bin", "z\0")
        .write(".gitignore", "*.log");
    for (arguments, expected) in [
        (json!({"pattern": "f(x)"}), "a.rs has that literal text"),
        (json!({"pattern": r"\)\ny"}), "within one line"),
        (json!({"pattern": "z"}), "ignored by Git, such as b.log"),
        (json!({"pattern": "z"}), "binary, such as c.bin"),
        (json!({"pattern": "y", "glob": "*.py"}), "No files to search"),
        (json!({"pattern": "y", "glob": "./*.{rs,py}"}), "a.rs:2:y"),
    ] {
        assert_contains(call_tool(&environment, "search_files", arguments).stdout, expected);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn listing_reports_unusual_names() {
    let environment = TestEnvironment::with_catalog();
    fs::write(environment.write("a\nb", "").path("").join(OsStr::from_bytes(b"caf\xe9")), "")
        .unwrap();
    assert_eq!(
        call_tool(&environment, "list_files", json!({})).stdout,
        "\"a\\nb\"\n[1 not listed: the name is not UTF-8, such as caf\u{fffd}]\n"
    );
}

#[test]
fn reads_image_as_image() {
    const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let environment = TestEnvironment::with_catalog();
    environment.write("screenshot", BASE64_STANDARD.decode(PNG).unwrap());
    let result = environment
        .llx(&["mcp", "--files"])
        .connect_mcp()
        .call("read_file", json!({"path": "screenshot"}));
    assert_eq!(
        result["content"][1],
        json!({"type": "image", "data": PNG, "mimeType": "image/png"})
    );
}

#[test]
fn write_keeps_deliberate_line_endings() {
    let environment = TestEnvironment::with_catalog();
    for (old, new) in [("id\r\n\"a\nb\"\r\n", "id\r\n\"c\nb\"\r\n"), ("a\r\nb\r\n", "a\nb\n")] {
        let arguments = json!({"path": "f", "content": new, "overwrite": true});
        environment
            .write("f", old)
            .call("write_file", &arguments)
            .args(&["--allow-write"])
            .run()
            .assert_exit_code(0);
        assert_eq!(std::fs::read_to_string(environment.path("f")).unwrap(), new);
    }
}
