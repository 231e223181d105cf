//! The `--json` events.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::ask::create_environment_with_responses;
use crate::support::chat::*;
use crate::support::{KEY, assert_contains};

/// Removes the fields that vary from run to run.
fn remove_volatile_fields(mut event: Value) -> Value {
    let fields = event.as_object_mut().unwrap();
    fields.retain(|name, _| name != "session" && name != "ms" && !name.ends_with("_ms"));
    fields
        .iter_mut()
        .filter(|(_, value)| value.is_object())
        .for_each(|(_, value)| *value = remove_volatile_fields(value.take()));
    event
}

#[test]
fn events_match_contract_fields_and_order() {
    let step = json!({"act": "step", "target": "e7"});
    let responses = [
        call_tools(&[("probe", step.clone())]),
        call_tools(&[("count", json!({}))]),
        answer_with("Done.\nRESULT: achieved"),
    ];
    let environment =
        create_environment_with_responses(responses).with_plugin("probe").with_plugin("swap");
    let run = environment.exec(&["--json", "--decision-model", "acme/judge"]).run();
    assert_eq!(run.stderr, "");
    let events = run.parse_events();
    assert_eq!(events[0]["session"], events.last().unwrap()["session"]);

    let turn = json!({"type": "turn", "model": SERVED_MODEL, "input_tokens": 10, "cached_tokens": 0, "output_tokens": 5, "cost_usd": 0.25});
    let usage = json!({
        "agent": {"model": SERVED_MODEL, "calls": 3, "input_tokens": 30, "cached_tokens": 0, "output_tokens": 15, "cost_usd": 0.75},
        "decision": {"model": "", "calls": 0, "input_tokens": 0, "cached_tokens": 0, "output_tokens": 0, "cost_usd": 0.0},
        "cost_usd": 0.75,
    });
    let expected = [
        json!({"type": "run.started", "schema": 4, "goal": "Do it", "model": "acme/asked", "decision_model": "acme/judge", "workspace": environment.path("").canonicalize().unwrap()}),
        turn.clone(),
        json!({"type": "tool.call", "id": "call_0", "name": "probe", "arguments": step}),
        json!({"type": "step", "operation": "CLICK", "target": "e7", "value": null, "probability": 0.5, "changed": true, "failed": null, "line": "CLICK e7"}),
        json!({"type": "tool.result", "id": "call_0", "name": "probe", "failed": false, "fatal": false, "output": "stepped"}),
        turn.clone(),
        json!({"type": "tool.call", "id": "call_0", "name": "count", "arguments": {}}),
        json!({"type": "tool.result", "id": "call_0", "name": "count", "failed": false, "fatal": false, "output": "1", "state": "at 1"}),
        turn,
        json!({"type": "run.completed", "status": "achieved", "exit_code": 0, "answer": "Done.", "error": null, "usage": usage}),
    ];
    assert_eq!(Vec::from_iter(events.into_iter().map(remove_volatile_fields)), expected);
}

#[test]
fn flushes_each_event() {
    let environment = create_environment_with_responses([
        call_tools(&[("nope", json!({}))]),
        begin_stream([]).stall(),
    ]);
    let mut child = environment.exec(&["--json"]).spawn();
    drop(child.stdin.take());
    let fourth_line = BufReader::new(child.stdout.take().unwrap()).lines().nth(3).unwrap().unwrap();
    assert_contains(fourth_line, r#""type":"tool.result""#);
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn crash_is_fatal_only_with_fail_on_crash() {
    for (flags, fatal, status) in
        [(&[][..], false, "unstated"), (&["--fail-on-crash"], true, "error")]
    {
        let environment = create_environment_with_responses([
            call_tools(&[("probe", json!({"act": "panic"}))]),
            answer_with("Done."),
        ])
        .with_plugin("probe");
        let events = environment.exec(&["--json"]).args(flags).run().parse_events();
        assert_eq!(
            json!([events[3]["failed"], events[3]["fatal"], events.last().unwrap()["status"]]),
            json!([true, fatal, status])
        );
    }
}

#[test]
fn reports_invalid_arguments_null_cost_and_no_key() {
    let usage_without_cost = build_usage_from(json!({"prompt_tokens": 1, "completion_tokens": 1}));
    let environment = create_environment_with_responses([
        respond_with_stream([
            build_call_delta(0, "calculator", &format!("{{{KEY}")),
            usage_without_cost,
        ]),
        answer_with("Done."),
    ]);
    let run = environment.exec(&["--json", "--verbose"]).run();
    assert_contains(&run.stderr, "→ calculator {[redacted]");
    let events = run.parse_events();
    assert_eq!(
        json!([events[1]["cost_usd"], events[2]["arguments"], events[5]["usage"]["cost_usd"]]),
        json!([null, "{[redacted]", null])
    );
}
