//! Every other command and tool, on a typical input and on one ten times the size.

use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{measure_mean, measure_medians_with, print_row, time_invocation};
use crate::support::chat::{answer_with, call_tools};
use crate::support::decisions::serve_decision;
use crate::support::{Invocation, Response, Server, TestEnvironment, component, read_fixture};

const WRITING_TASK: &[&str] = &["exec", "Write", "--allow-write"];
const CONFIGURE_NOTES: &[&str] = &["plugin", "config", "notes", "base_url=http://127.0.0.1:1"];

/// Sets up an input of the given size, and times one run on it.
type Workload = fn(usize) -> Duration;

/// The label, the typical input size (N in the label) and the workload.
const WORKLOADS: &[(&str, usize, Workload)] = &[
    ("`ask-openrouter`, a question of N lines", 10_000, time_question),
    ("`ask-openrouter`, N calls in one turn", 20, time_one_turn),
    ("`--record`, N calls", 20, time_recording),
    ("`--replay`, N calls", 20, time_replay),
    ("A trace of N calls", 20, time_trace),
    ("`decide`, N lines of stdin as one input", 500, time_decide_stdin),
    ("`decide`, N files", 100, time_decide_files),
    ("`decide --lines`, N lines", 1000, time_decide_lines),
    ("`exec --schema`, N items", 1000, time_schema),
    ("`exec resume`, N messages", 200, time_resume),
    ("`sessions`, N of them", 100, time_session_list),
    ("`plugin list`, N new plugins", 20, |count| {
        time_invocation(create_environment_with_plugins(count).llx(&["plugin", "list"]))
    }),
    ("`plugin list`, N known plugins", 20, |count| time_plugin_command(count, &["list"])),
    ("`plugin inspect`, among N", 20, |count| time_plugin_command(count, &["inspect", "p0"])),
    ("`plugin grant`, among N", 20, |count| {
        time_plugin_command(count, &["grant", "p0", "--env", "A"])
    }),
    ("`plugin add`, among N", 20, |count| time_plugin_command(count, &["add", "new.wasm"])),
    ("`mcp`, listing N plugins", 20, time_mcp_tool_list),
    ("`calculator`, N terms", 40, time_calculator),
    ("`get_model`, a description of N lines", 400, time_get_model),
    ("`read_file`, the end of N lines", 20_000, time_read_file),
    ("`write_file`, N lines", 10_000, time_write_file),
    ("`edit_file`, at N matches", 20_000, time_edit_file),
    ("`list_files`, among N", 1000, |count| {
        time_file_tool(count, "list_files", json!({"glob": "*.md"}))
    }),
    ("`search_files`, among N", 1000, |count| {
        time_file_tool(count, "search_files", json!({"pattern": "(?i)todo"}))
    }),
    ("`search_files` with `count`, among N", 1000, |count| {
        time_file_tool(count, "search_files", json!({"pattern": "words", "count": true}))
    }),
    ("`exec`, writing N files", 20, |count| {
        time_invocation(create_writing_environment(count).llx(WRITING_TASK))
    }),
    ("`undo`, N files", 20, time_undo),
    ("`exec`, moving and deleting N files", 20, time_move_and_delete),
    ("`run_script`, N nested calls", 100, |count| {
        time_script(
            count,
            "for (let i = 0; i < N; i++) await tools.calculator({expression: i + '*2'})",
        )
    }),
    ("`run_script`, reading N lines", 20_000, |count| {
        time_script(count, "return (await readFile('a.txt')).split('\\n').length")
    }),
    ("`decide --format csv`, N rows", 1000, |count| {
        time_decide_format("csv", format!("text\n{}", generate_lines(count)))
    }),
    ("`decide --format jsonl`, N records", 1000, |count| {
        let lines = generate_lines(count);
        time_decide_format(
            "jsonl",
            lines.lines().map(|it| format!("{}\n", json!({"text": it}))).collect(),
        )
    }),
    ("`decide --format diff`, N lines", 10_000, |count| {
        let lines = generate_lines(count).replace("Line", "+Line");
        time_decide_format(
            "diff",
            format!("--- /dev/null\n+++ b/a\n@@ -0,0 +1,{count} @@\n{lines}"),
        )
    }),
    ("`decide --cache`, N cached lines", 1000, time_decide_cache),
    ("`plugin sync`, N cached plugins", 5, time_sync),
    ("An MCP server's tool, N calls", 20, time_mcp_client),
    ("A plugin writing N files in `/tmp`", 100, |count| time_volume_writes("/tmp", count)),
    ("A plugin writing N files in `/data`", 100, |count| time_volume_writes("/data", count)),
    ("`plugin config`, among N", 20, time_config),
];

pub fn measure_scaling() {
    for (name, base_size, workload) in WORKLOADS {
        let [large, small] = measure_medians_with(3, |side| workload(base_size * [10, 1][side]));
        print_row(&name.replace('N', &(base_size * 10).to_string()), large, "a tenth of it", small);
    }
}

fn generate_lines(count: usize) -> String {
    (0..count).map(|number| format!("Line {number} has “some” words on it.\n")).collect()
}

fn time_question(count: usize) -> Duration {
    time_invocation(
        TestEnvironment::new(Server::chat([answer_with("Yes.")]))
            .ask(&["--json"])
            .stdin(generate_lines(count)),
    )
}

fn create_calling_environment(count: usize) -> TestEnvironment {
    let sum = |number| ("calculator", json!({"expression": format!("{number} * 1.5")}));
    create_environment_with_calls((0..count).map(sum))
}

fn time_one_turn(count: usize) -> Duration {
    time_invocation(create_calling_environment(count).ask_json(&[]))
}

fn time_recording(count: usize) -> Duration {
    time_invocation(create_calling_environment(count).ask_json(&["--record", "run.json"]))
}

fn time_replay(count: usize) -> Duration {
    let environment = create_calling_environment(count);
    environment.ask_json(&["--record", "run.json"]).run().assert_exit_code(0);
    time_invocation(environment.ask_json(&["--replay", "run.json"]))
}

fn time_trace(count: usize) -> Duration {
    let (environment, langfuse) =
        (create_calling_environment(count), Server::raw(|_| Response::json(200, &json!({}))));
    let ask = environment.ask_json(&[]).env("LANGFUSE_BASE_URL", &langfuse.origin);
    time_invocation(
        ask.env("LANGFUSE_PUBLIC_KEY", "public-key").env("LANGFUSE_SECRET_KEY", "secret-key"),
    )
}

fn time_decide_stdin(count: usize) -> Duration {
    time_invocation(
        TestEnvironment::new(Server::raw(serve_decision))
            .llx(&["decide", "Is it?"])
            .stdin(generate_lines(count)),
    )
}

fn time_decide_files(count: usize) -> Duration {
    let environment = TestEnvironment::new(Server::raw(serve_decision));
    let add = |decide: Invocation, number| {
        let name = format!("{number}.txt");
        environment.write(&name, generate_lines(50));
        decide.args(&[&name])
    };
    time_invocation((0..count).fold(environment.llx(&["decide", "Is it?"]), add))
}

fn time_decide_lines(count: usize) -> Duration {
    time_invocation(
        TestEnvironment::new(Server::raw(serve_decision))
            .llx(&["decide", "Is it?", "--lines"])
            .stdin(generate_lines(count)),
    )
}

fn time_schema(count: usize) -> Duration {
    let data = Vec::from_iter((0..count).map(|number| json!({"id": number, "name": "A name"})));
    let environment =
        TestEnvironment::new(Server::chat([call_tools(&[("result", json!({"data": data}))])]));
    let schema = json!({"type": "array", "uniqueItems": true, "items": {"required": ["id"]}});
    time_invocation(environment.llx(&["exec", "List them", "--schema", &schema.to_string()]))
}

fn create_environment_with_sessions(count: usize, message_count: usize) -> TestEnvironment {
    let environment = TestEnvironment::new(Server::chat([answer_with("Yes.")]));
    let message = json!({"message": {"role": "user", "content": generate_lines(50)}});
    let header = json!({"version": 1, "workspace": environment.path("")});
    let session = format!("{header}\n") + &format!("{message}\n").repeat(message_count);
    for id in 0..count {
        environment.write(&format!("~/.local/state/toolhost/sessions/{id}.jsonl"), &session);
    }
    environment
}

fn time_resume(count: usize) -> Duration {
    time_invocation(create_environment_with_sessions(1, count).llx(&["exec", "resume", "--last"]))
}

fn time_session_list(count: usize) -> Duration {
    time_invocation(create_environment_with_sessions(count, 20).llx(&["sessions"]))
}

/// The plugins are unique, so none is cached.
fn create_environment_with_plugins(count: usize) -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    let schema = json!({"title": environment.path("")}).to_string();
    for number in 0..count {
        let plugin = component::echo(&format!("tool_{number}"), &schema);
        environment.write(&format!("~/.config/toolhost/plugins/p{number}.wasm"), plugin);
    }
    environment.write("new.wasm", component::echo("new", &schema));
    environment
}

fn create_environment_with_cached_plugins(count: usize) -> TestEnvironment {
    let environment = create_environment_with_plugins(count);
    (0..4).for_each(|_| _ = environment.llx(&["plugin", "list"]).run().assert_exit_code(0));
    environment
}

fn time_plugin_command(count: usize, command: &[&str]) -> Duration {
    time_invocation(create_environment_with_cached_plugins(count).llx(&["plugin"]).args(command))
}

fn time_mcp_tool_list(count: usize) -> Duration {
    let environment = create_environment_with_cached_plugins(count);
    measure_mean(1, || {
        assert!(environment.llx(&["mcp"]).connect_mcp().list_tool_names().len() > count)
    })
}

fn time_tool_call(environment: &TestEnvironment, tool: &str, arguments: Value) -> Duration {
    time_invocation(
        environment
            .llx(&["plugin", "call", "--allow-write", tool, "-"])
            .stdin(arguments.to_string()),
    )
}

fn time_calculator(count: usize) -> Duration {
    let terms = Vec::from_iter((1..=count).map(|number| format!("1.5/{number}")));
    time_tool_call(
        &TestEnvironment::with_catalog(),
        "calculator",
        json!({"expression": terms.join("+")}),
    )
}

fn time_get_model(count: usize) -> Duration {
    let mut model = crate::catalog::build_entry(1);
    model["description"] = generate_lines(count).into();
    let environment =
        TestEnvironment::new(Server::raw(move |_| Response::json(200, &json!({"data": model}))));
    time_tool_call(&environment, "get_model", json!({"slug": "a/b"}))
}

fn time_read_file(count: usize) -> Duration {
    let arguments = json!({"path": "a.txt", "offset": count - 100});
    time_tool_call(
        TestEnvironment::with_catalog().write("a.txt", generate_lines(count)),
        "read_file",
        arguments,
    )
}

fn time_write_file(count: usize) -> Duration {
    time_tool_call(
        &TestEnvironment::with_catalog(),
        "write_file",
        json!({"path": "a.txt", "content": generate_lines(count)}),
    )
}

fn time_edit_file(count: usize) -> Duration {
    let arguments =
        json!({"path": "a.txt", "old_string": "words", "new_string": "text", "replace_all": true});
    time_tool_call(
        TestEnvironment::with_catalog().write("a.txt", generate_lines(count)),
        "edit_file",
        arguments,
    )
}

fn time_file_tool(count: usize, tool: &str, arguments: Value) -> Duration {
    let (environment, text) = (TestEnvironment::with_catalog(), generate_lines(50));
    (0..count)
        .for_each(|number| _ = environment.write(&format!("{}/{number}.txt", number / 20), &text));
    time_tool_call(&environment, tool, arguments)
}

fn create_environment_with_calls(
    calls: impl Iterator<Item = (&'static str, Value)>,
) -> TestEnvironment {
    TestEnvironment::new(Server::chat([call_tools(&Vec::from_iter(calls)), answer_with("Yes.")]))
}

fn create_writing_environment(count: usize) -> TestEnvironment {
    create_environment_with_calls((0..count).map(|number| {
        ("write_file", json!({"path": format!("{number}.txt"), "content": generate_lines(50)}))
    }))
}

fn time_undo(count: usize) -> Duration {
    let environment = create_writing_environment(count);
    environment.llx(WRITING_TASK).run().assert_exit_code(0);
    time_invocation(environment.llx(&["undo"]))
}

fn time_move_and_delete(count: usize) -> Duration {
    let environment = create_environment_with_calls((0..count).map(|number| match number % 2 {
        0 => (
            "move_file",
            json!({"path": format!("{number}.txt"), "new_path": format!("new/{number}")}),
        ),
        _ => ("delete_file", json!({"path": format!("{number}.txt"), "force": true})),
    }));
    (0..count)
        .for_each(|number| _ = environment.write(&format!("{number}.txt"), generate_lines(50)));
    let duration = time_invocation(environment.llx(WRITING_TASK));
    assert!(environment.path("new/0").exists() && !environment.path("1.txt").exists());
    duration
}

/// `N` in `code` is `count`.
fn time_script(count: usize, code: &str) -> Duration {
    let arguments = json!({"code": code.replace('N', &count.to_string())});
    time_tool_call(
        TestEnvironment::with_catalog().write("a.txt", generate_lines(count)),
        "run_script",
        arguments,
    )
}

fn time_decide_format(format: &str, input: String) -> Duration {
    let environment = TestEnvironment::new(Server::raw(serve_decision));
    time_invocation(environment.llx(&["decide", "Is it?", "--format", format]).stdin(input))
}

fn time_decide_cache(count: usize) -> Duration {
    let environment = TestEnvironment::new(Server::raw(serve_decision));
    let decide = || {
        environment
            .llx(&["decide", "Is it?", "--lines", "--cache", "cache"])
            .stdin(generate_lines(count))
    };
    decide().run().assert_exit_code(0);
    time_invocation(decide())
}

fn time_sync(count: usize) -> Duration {
    let environment = TestEnvironment::with_catalog();
    for number in 0..count {
        let path = format!("vendor/p{number}.wasm");
        environment.write(&path, component::echo(&format!("tool_{number}"), "{}"));
        environment.llx(&["plugin", "add", "--project", &path]).run().assert_exit_code(0);
    }
    time_invocation(environment.llx(&["plugin", "sync", "--yes"]))
}

fn install_notes_plugin(environment: &TestEnvironment) {
    environment.write("~/.config/toolhost/plugins/notes.wasm", read_fixture("notes"));
    environment.llx(CONFIGURE_NOTES).run().assert_exit_code(0);
}

fn time_config(count: usize) -> Duration {
    let environment = create_environment_with_cached_plugins(count);
    install_notes_plugin(&environment);
    time_invocation(environment.llx(CONFIGURE_NOTES))
}

fn time_volume_writes(mount_point: &str, count: usize) -> Duration {
    let environment = TestEnvironment::with_catalog();
    install_notes_plugin(&environment);
    environment.llx(&["plugin", "grant", "notes", "--storage"]).run().assert_exit_code(0);
    let append = |number| json!({"append": [format!("{mount_point}/{number}"), generate_lines(5)]});
    let operations = Vec::from_iter((0..count).map(append));
    time_tool_call(&environment, "run_operations", json!({"operations": operations}))
}

/// The server is `llx mcp`.
fn time_mcp_client(count: usize) -> Duration {
    let environment = create_environment_with_calls(
        (0..count)
            .map(|number| ("own__calculator", json!({"expression": format!("{number} * 2")}))),
    );
    let cache = format!("XDG_CACHE_HOME={}/cache", env!("CARGO_TARGET_TMPDIR"));
    let command =
        ["mcp", "add", "own", "--", "/usr/bin/env", &cache, env!("CARGO_BIN_EXE_llx"), "mcp"];
    environment.llx(&command).run().assert_exit_code(0);
    time_invocation(environment.ask_json(&[]))
}
