//! The overhead of a plugin that embeds an interpreter.

use serde_json::json;

use crate::measure::{measure_medians, print_row};
use crate::support::TestEnvironment;

/// Needs componentize-py and the `wasm32-wasip2` target.
pub fn measure_call() {
    let [python, rust] =
        ["text_diff", "dates"].map(|name| TestEnvironment::with_catalog().with_example(name));
    let diff = || python.call("text_diff", &json!({"before": "a\nb", "after": "a\nc"}));
    let add = || rust.call("add_to_date", &json!({"date": "2024-01-31", "span": "1 month"}));
    let [ours, theirs] = measure_medians(101, [&diff, &add]);
    print_row("One call of the Python example", ours, "the Rust example", theirs);
}
