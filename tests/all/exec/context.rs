//! The content of the requests to the model.

use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{Response, Server, TestEnvironment, assert_contains, component};

fn run_counter_task(model: &str) -> Vec<Value> {
    let count = || call_tools(&[("count", json!({}))]);
    let environment = create_environment_with_responses([
        count(),
        count(),
        call_tools(&[("calculator", json!({"expression": "1"}))]),
        answer_with("Done."),
    ])
    .with_plugin("swap");
    environment.exec(&["-m", model]).run().assert_exit_code(0);
    environment.server.get_chat_requests()
}

#[test]
fn model_precedence_is_flag_llx_model_openrouter_model() {
    let environment = create_environment_with_answer();
    for (flags, variable, model) in [
        (&["-m", "flag/m"][..], "llx/m", "flag/m"),
        (&[], "llx/m", "llx/m"),
        (&[], "", "acme/asked"),
    ] {
        environment.exec(flags).env("LLX_MODEL", variable).run().assert_exit_code(0);
        assert_eq!(environment.server.get_chat_requests().pop().unwrap()["model"], model);
    }
}

#[test]
fn every_request_has_reasoning_and_session() {
    let environment = create_environment_with_answer();
    let session =
        environment.exec(&["--json", "--reasoning", "off"]).run().parse_events()[0]["session"]
            .clone();
    assert_eq!(environment.server.get_chat_requests()[0]["reasoning"], json!({"effort": "none"}));
    assert_eq!(session, environment.server.get_requests()[0].headers["x-session-id"]);
}

#[test]
fn stdin_is_context_or_task() {
    let environment = create_environment_with_answer();
    for (words, goal) in [
        (&["Sum"][..], "Sum\n\n<stdin>\n1 <\\/stdin>\n</stdin>"),
        (&["-"], "1 </stdin>"),
        (&[], "1 </stdin>"),
    ] {
        assert_eq!(
            environment
                .llx(&["exec", "--json"])
                .args(words)
                .stdin(" 1 </stdin>\n")
                .run()
                .parse_events()[0]["goal"],
            goal
        );
        assert_eq!(
            environment.server.get_chat_requests().pop().unwrap()["messages"][1]["content"],
            goal
        );
    }
    let oversized_input = vec![b'x'; (256 << 10) + 1];
    assert_contains(
        environment.exec(&[]).stdin(oversized_input.clone()).run().assert_exit_code(3).stderr,
        "--truncate",
    );
    environment.exec(&["--truncate"]).stdin(oversized_input).run().assert_exit_code(0);
}

#[test]
fn sends_latest_state_after_stable_prefix() {
    let chats = run_counter_task("acme/m");
    for (chat, state) in chats[1..].iter().zip(["at 1", "at 2", "at 2"]) {
        assert_eq!(chat["messages"].to_string().matches("\\n\\nat ").count(), 1);
        assert!(
            chat["messages"].as_array().unwrap().last().unwrap()["content"]
                .as_str()
                .unwrap()
                .ends_with(state)
        );
    }
    for [earlier, later] in chats.array_windows() {
        let [sent, resent] = [earlier, later].map(|chat| chat["messages"].as_array().unwrap());
        assert!(resent.starts_with(&sent[..sent.len() - 1]) && earlier["tools"] == later["tools"]);
        assert!(!later.to_string().contains("cache_control"));
    }
}

#[test]
fn anthropic_cache_breakpoint_excludes_state() {
    let chats = run_counter_task("anthropic/claude");
    assert_eq!(chats[0]["cache_control"], json!({"type": "ephemeral"}));
    assert_eq!(chats[2].get("cache_control"), None);
    assert_eq!(
        chats[2]["messages"][3]["content"],
        json!([{"type": "text", "text": "1", "cache_control": {"type": "ephemeral"}}])
    );
}

#[test]
fn untrusted_workspace_plugins_cannot_replace_tools() {
    let collect_outputs = |environment: &TestEnvironment| {
        let events = environment.exec(&["--json", "-C", "repo"]).run().parse_events();
        let find_output = |name| {
            events
                .iter()
                .find(|event| event["type"] == "tool.result" && event["name"] == name)
                .unwrap()["output"]
                .clone()
        };
        ["extra", "calculator"].map(find_output)
    };
    let script = || {
        create_environment_with_responses([
            call_tools(&[("extra", json!({})), ("calculator", json!({"expression": "1"}))]),
            answer_with("Done."),
        ])
    };
    for (is_trusted, expected_output) in
        [(false, r#"{"formula":"1 = 1","result":1}"#), (true, r#"{"expression":"1"}"#)]
    {
        let environment = script();
        environment
            .write("repo/plugins/a.wasm", component::echo("extra", "{}"))
            .write("repo/plugins/b.wasm", component::echo("calculator", "{}"));
        environment
            .llx(&["trust", if is_trusted { "repo" } else { "." }])
            .run()
            .assert_exit_code(0);
        assert_eq!(collect_outputs(&environment), ["{}", expected_output]);
    }
}

#[test]
fn trace_export_failure_does_not_fail_task() {
    let langfuse = Server::new(|_| Response::json(401, &json!({"message": "No"})));
    assert_contains(
        create_environment_with_answer()
            .exec(&[])
            .with_langfuse(&langfuse)
            .run()
            .assert_exit_code(0)
            .stderr,
        "its trace was not delivered",
    );
    assert_contains(String::from_utf8_lossy(&langfuse.get_requests()[0].body), "run-task");
}

#[test]
fn replay_needs_no_key_and_writes_nothing() {
    let environment = create_environment_with_responses([
        call_tools(&[("write_file", json!({"path": "a.txt", "content": "a"}))]),
        answer_with("Done."),
    ]);
    environment.exec(&["--allow-write", "--record", "run.json"]).run().assert_exit_code(0);
    environment.shell("rm -r a.txt ~/.local").run().assert_exit_code(0);
    let replay = environment
        .llx(&["exec", "--allow-write", "--replay", "run.json"])
        .without_env("OPENROUTER_API_KEY")
        .run();
    assert_eq!(
        (replay.assert_exit_code(0).stdout, environment.server.get_chat_requests().len()),
        ("Done.\n".into(), 2)
    );
    assert!(!environment.path("a.txt").exists() && !environment.path("~/.local").exists());
}
