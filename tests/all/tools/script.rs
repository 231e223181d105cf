//! The `run_script` tool: its language, globals and failures.

use std::fs;

use serde_json::json;

use crate::support::{Invocation, TestEnvironment, assert_contains};

fn create_script_call(environment: &TestEnvironment, code: &str) -> Invocation {
    environment.call("run_script", &json!({"code": code}))
}

fn evaluate(environment: &TestEnvironment, code: &str) -> String {
    create_script_call(environment, code).run().assert_exit_code(0).stdout.trim_end().into()
}

#[test]
fn returns_logs_and_value() {
    let environment = TestEnvironment::with_catalog();
    for (code, expected) in [
        ("console.log('a', {b: 1}); return await 2", "a {\"b\":1}\n2"),
        ("const tools = [1, 2]; tools.length // no return", "2"),
        ("async function main() { return 'done' }\nmain()", "done"),
        ("[new Map([['a', new Set([1n])]]), 0 / 0]", r#"[{"a":["1"]},"NaN"]"#),
        ("let unused", "The script returned and logged nothing."),
        ("(await tools.calculator({expression: '0.1 + 0.2'})).result", "0.3"),
        ("(await tools.calculator({expression: '2^64 + 1'})).result", "18446744073709551617"),
        ("await tools.calculator({}).catch((error) => error instanceof Error)", "true"),
        ("Object.keys(tools).includes('calculator')", "true"),
    ] {
        assert_eq!(evaluate(&environment, code), expected, "{code}");
    }
}

#[test]
fn reports_cause_line_and_earlier_output() {
    let environment = TestEnvironment::with_catalog();
    environment.write(".env", "PASSWORD=1");
    for (statement, cause) in [
        ("null.field", "TypeError"),
        ("listFiles('app', '*.md')", "one relative glob"),
        ("const recurse = () => recurse() + 1; recurse()", "stack"),
        ("await tools.calculator({expression: '1 / 0'})", "division by zero"),
        ("tools.calculator({expression: '1 / 0'})", "division by zero"),
        ("await tools.calculater({})", "Did you mean calculator?"),
        ("describeTool('get_modle')", "Did you mean get_model?"),
        ("calculator({})", "Did you mean tools.calculator?"),
        ("readfile('a')", "Did you mean readFile?"),
        ("require('fs')", "no modules"),
        ("readFile('.env')", "secret"),
        ("readFile('../outside')", "outside"),
        ("readFile('missing.txt')", "missing.txt"),
        ("await tools.write_file({path: 'new.txt', content: ''})", "write_file"),
    ] {
        let code = format!("console.log('earlier');\n{statement};\nreturn 1");
        let error = create_script_call(&environment, &code).run().assert_call_error();
        for expected in [cause, "(line 2)", "Output before the error:\nearlier"] {
            assert_contains(&error, expected);
        }
    }
    assert!(!environment.path("new.txt").exists());
}

#[test]
fn fails_on_invalid_or_unbounded_script() {
    let environment = TestEnvironment::with_catalog();
    for (code, cause) in [
        ("1;\nlet = = 2", "(line 2)"),
        ("import fs from 'fs'", "no modules"),
        ("await import('fs')", "no modules"),
        ("throw {code: 7}", r#"Uncaught {"code":7}"#),
        ("await new Promise(() => {})", "never settles"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1e8))", "the limit is 256 MiB"),
        ("'x'.repeat(65537)", "65537 bytes; the limit is 65536"),
    ] {
        assert_contains(create_script_call(&environment, code).run().assert_call_error(), cause);
    }
    assert_eq!(evaluate(&environment, "'x'.repeat(65536)").len(), 65536);
    for code in ["for (;;) try { for (;;); } catch {}", "for (;;) await 0"] {
        let call = create_script_call(&environment, code).args(&["--tool-timeout", "1"]);
        assert_contains(call.run().assert_call_error(), "time limit");
    }
}

#[test]
fn reads_and_lists_workspace_files() {
    let environment = TestEnvironment::with_catalog();
    environment.write(".gitignore", "*.log").write("a.log", "").write(".env", "A=1");
    environment.write("src/a.csv", "1\n".repeat(200_000)).write("b.txt", "");
    fs::create_dir(environment.path(".git")).unwrap();
    let code = "[listFiles(), listFiles('*.csv').map((path) => readFile(path).length)]";
    assert_eq!(evaluate(&environment, code), r#"[[".gitignore","b.txt","src/a.csv"],[400000]]"#);
    for name in ["files", "read_file", "list_files"] {
        let call = create_script_call(&environment, "readFile('b.txt')").args(&["--without", name]);
        assert_contains(call.run().assert_call_error(), "--workspace");
    }
}

#[test]
fn searches_and_describes_tools() {
    let environment = TestEnvironment::with_catalog();
    assert_contains(
        evaluate(&environment, "searchTools('exact arithmetic')[0]"),
        "tools.calculator({expression: string}) // Evaluates",
    );
    assert_contains(
        evaluate(&environment, "describeTool('get_model')"),
        "endpoints?: boolean /* Also list",
    );
}
