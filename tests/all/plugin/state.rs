//! Stateful plugins.

use serde_json::json;

use crate::ask::create_environment_with_responses;
use crate::support::assert_contains;
use crate::support::chat::{answer_with, call_tools};

#[test]
fn instance_runs_calls_in_order_until_crash() {
    let count = |arguments| ("count", arguments);
    let first = call_tools(&[count(json!({"delay_ms": 200})), count(json!({}))]);
    let second = call_tools(&[count(json!({})), count(json!({"crash": true})), count(json!({}))]);
    let environment = create_environment_with_responses([first, second, answer_with("Done.")])
        .with_plugin("swap");
    let report = environment.ask_json(&[]).run().assert_json_success();
    let output = |index: usize| report["toolCalls"][index]["output"].as_str().unwrap();
    assert_eq!(
        [output(0), output(1), output(2), output(4)],
        ["1\n\nat 1", "2\n\nat 2", "3\n\nat 3", "1\n\nat 1"]
    );
    assert_contains(output(3), "asked to crash");
}
