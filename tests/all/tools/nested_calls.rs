//! Calls that a script or another plugin makes, and deferred tools.

use std::fs;

use serde_json::{Value, json};

use crate::support::chat::{answer_with, call_tools};
use crate::support::{KEY, Server, TestEnvironment, assert_contains, read_fixture};
use crate::trace;

/// The model runs `code` `call_count` times in one turn, and then answers.
fn create_environment(code: &str, call_count: usize) -> TestEnvironment {
    let calls = vec![("run_script", json!({"code": code})); call_count];
    TestEnvironment::new(Server::chat([call_tools(&calls), answer_with("RESULT: achieved")]))
}

fn list_offered_tools(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn emits_events_with_parent_id() {
    let environment =
        create_environment("(await tools.calculator({expression: '6 * 7'})).result", 1);
    let events = environment.exec(&["--json"]).run().assert_exit_code(0).parse_events();
    let calls = events.iter().filter(|event| event.get("id").is_some());
    let calls = calls.map(|event| json!([event["type"], event["id"], event["parent_id"]]));
    let expected = json!([
        ["tool.call", "call_0", null],
        ["tool.call", "call_0.1", "call_0"],
        ["tool.result", "call_0.1", "call_0"],
        ["tool.result", "call_0", null],
    ]);
    assert_eq!(Value::from_iter(calls), expected);
    let request = environment.server.get_chat_requests().remove(1).to_string();
    assert!(request.contains("42") && !request.contains("formula"), "{request}");
}

#[test]
fn lists_only_models_calls_and_traces_all() {
    let code =
        format!("await tools.probe({{act: 'echo', target: '{}' + '{}'}})", &KEY[..9], &KEY[9..]);
    let environment = create_environment(&format!("({code}).length"), 1).with_plugin("probe");
    let langfuse = trace::start_langfuse();
    let report =
        environment.ask_json(&["--script"]).with_langfuse(&langfuse).run().assert_json_success();
    let [call] = &report["toolCalls"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(call["output"], "[redacted]".len().to_string());
    let spans = trace::list_spans(&langfuse);
    let [script, probe] =
        ["run_script", "probe"].map(|name| spans.iter().find(|span| span.name == name).unwrap());
    assert_eq!(probe.parent_span_id, script.span_id);
}

#[test]
fn writes_only_with_permission() {
    let code = "await Promise.all(listFiles('*.txt').map((path) => \
        tools.write_file({path, content: readFile(path).toUpperCase()})))";
    for (flags, expected) in [(&[][..], "text"), (&["--allow-write"][..], "TEXT")] {
        let environment = create_environment(code, 1);
        environment.write("a.txt", "text").write("b.txt", "text");
        let events = environment.exec(&["--json"]).args(flags).run().parse_events();
        let result = events.iter().rfind(|event| event["type"] == "tool.result").unwrap();
        assert_eq!(result["failed"], flags.is_empty(), "{result}");
        assert_eq!(fs::read_to_string(environment.path("b.txt")).unwrap(), expected);
    }
}

#[test]
fn prompts_for_each_nested_write() {
    let code = "await Promise.all(['a', 'b'].map((path) => tools.write_file({path, content: ''})))";
    let environment = create_environment(code, 1);
    let mut terminal = environment.exec(&[]).on_terminal();
    terminal.answer_prompt("Create a?", "y\n").answer_prompt("Create b?", "n\n");
    terminal.assert_exit_code(0);
    assert_eq!(["a", "b"].map(|path| environment.path(path).exists()), [true, false]);
}

#[test]
fn script_cannot_call_result_tool() {
    let environment = create_environment("await tools.result({})", 1);
    environment.exec(&["--schema", r#"{"type": "integer"}"#]).run();
    assert_contains(&environment.server.get_chat_requests()[1], "Only the model may call");
}

#[test]
fn nested_crash_is_fatal_only_with_flag() {
    let code = "await tools.probe({act: 'panic'}).catch(() => 'caught')";
    let ask = |flags| create_environment(code, 1).with_plugin("probe").ask_json(flags).run();
    assert_eq!(ask(&["--script"]).assert_json_success()["toolCalls"][0]["output"], "caught");
    ask(&["--script", "--fail-on-crash"]).assert_json_failure("UNEXPECTED_ERROR");
}

#[test]
fn replays_nested_calls_and_detects_divergence() {
    let code = "await Promise.all([300, 0].map(async (amount) => {
        await tools.probe({act: 'sleep', amount});
        console.log(amount, Math.random(), (await tools.get_model({slug: 'acme/small'})).name.length);
    })); 'done'";
    let environment = create_environment(code, 1).with_plugin("probe");
    let recorded = environment.ask_json(&["--script", "--record", "run.json"]).run();
    let replay = || environment.ask_json(&["--script", "--replay", "run.json"]).run();
    assert_eq!(
        replay().assert_json_success()["toolCalls"],
        recorded.assert_json_success()["toolCalls"]
    );
    environment.write("plugins/swap.wasm", read_fixture("swap"));
    assert_contains(replay().stderr, "swapped");
}

#[test]
fn runs_calls_concurrently() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    let code = "await Promise.race([1500, 0].map((amount) => \
        tools.probe({act: 'sleep', amount}).then(() => amount)))";
    let call = environment.call("run_script", &json!({"code": code}));
    assert_eq!(call.run().assert_exit_code(0).stdout, "0\n");
}

#[test]
fn many_scripts_share_permits_and_stateful_plugin() {
    let code = "await tools.run_script({code: 'await tools.count({})'})";
    let environment = create_environment(code, 20).with_plugin("swap");
    let report = environment.ask_json(&["--script"]).run().assert_json_success();
    let outputs = report["toolCalls"].as_array().unwrap().iter().map(|call| &call["output"]);
    assert_contains(Value::from_iter(outputs.cloned()), "at 20");
}

#[test]
fn limits_depth_and_count() {
    let environment = TestEnvironment::with_catalog();
    let run = |code: &str| environment.call("run_script", &json!({"code": code})).run();
    let nest = |depth| {
        (0..depth).fold("7".into(), |code: String, _| {
            format!("tools.run_script({})", json!({"code": code}))
        })
    };
    assert_eq!(run(&nest(3)).assert_exit_code(0).stdout, "7\n");
    assert_contains(run(&nest(4)).assert_call_error(), "more than 3 levels");

    let code =
        "const calls = Array.from({length: 10001}, () => tools.x().catch((it) => it.message));
        (await Promise.all(calls)).slice(-2)";
    let messages = run(code).json();
    assert_contains(&messages[0], "There is no tool");
    assert_contains(&messages[1], "at most 10000 nested calls");
}

#[test]
fn plugin_needs_tools_grant() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe").with_plugin("swap");
    let call_from_probe =
        || environment.call("probe", &json!({"act": "call_tool", "target": "count"})).run();
    assert_contains(call_from_probe().assert_call_error(), "llx plugin grant probe --tools");
    for name in ["probe", "swap"] {
        environment.llx(&["plugin", "grant", name, "--tools"]).run().assert_exit_code(0);
    }
    assert_contains(call_from_probe().assert_exit_code(0).stdout, "at 1");

    let call_from_stateful = |name| environment.call("count", &json!({"call": name})).run();
    call_from_stateful("search_models").assert_exit_code(0);
    for name in ["count", "probe"] {
        assert_contains(call_from_stateful(name).assert_call_error(), "stateful");
    }
}

#[test]
fn exec_defers_rare_builtins_but_calls_them_by_name() {
    let lookup = call_tools(&[("get_model", json!({"slug": "acme/small"}))]);
    for (flags, is_deferred) in [(&[][..], true), (&["--without", "script"][..], false)] {
        let environment =
            TestEnvironment::new(Server::chat([lookup.clone(), answer_with("RESULT: achieved")]));
        environment.exec(flags).run().assert_exit_code(0);
        let [first, second] = &environment.server.get_chat_requests()[..] else { panic!() };
        assert_eq!(first["tools"], second["tools"]);
        assert_eq!(list_offered_tools(first).contains(&"get_model"), !is_deferred);
        assert_eq!(first["tools"].to_string().contains("get_model({slug})"), is_deferred);
        assert_contains(&second["messages"], "The acme/small");
    }
}

#[test]
fn defers_and_finds_one_of_1000_tools() {
    let code = "console.log(searchTools('cancel the invoices of region 77')[0]); \
        tools.cancel_invoice_region77()";
    let environment = create_environment(code, 1);
    for verb in ["get", "list", "create", "update", "cancel"] {
        for noun in ["order", "invoice"] {
            let exports = String::from_iter(
                (0..100)
                    .map(|index| format!(r#"(export "{verb}-{noun}-region{index}" (func $f))"#)),
            );
            let component = wat::parse_str(format!(
                r#"(component
                (core module $m (func (export "f") (result i32) (i32.const 42)))
                (core instance $i (instantiate $m))
                (func $f (result u32) (canon lift (core func $i "f"))) {exports})"#
            ));
            environment.write(&format!("many/{verb}_{noun}.wasm"), component.unwrap());
        }
    }
    let report = environment.ask_json(&["--plugins", "many"]).run().assert_json_success();
    let output = report["toolCalls"][0]["output"].as_str().unwrap();
    assert!(
        output.starts_with("tools.cancel_invoice_region77(") && output.ends_with("\n42"),
        "{output}"
    );
    let request = environment.server.get_chat_requests().remove(0);
    assert_eq!(list_offered_tools(&request).len(), 128);
    assert_contains(&request["tools"], "876 more tools");
    assert!(request.to_string().len() < 45_000);
}
