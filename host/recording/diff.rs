//! Shows how a replayed result differs from the recorded one.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::CallResult;

/// Returns a unified diff. JSON is pretty-printed first, unless that would hide the difference.
pub fn diff_results(recorded: &CallResult, replayed: &CallResult) -> String {
    let pretty = [recorded, replayed].map(|result| format_result(result, true));
    let [old, new] = if pretty[0] == pretty[1] {
        [recorded, replayed].map(|result| format_result(result, false))
    } else {
        pretty
    };
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    diff.unified_diff().header("recorded", "replayed").to_string().trim_end().into()
}

fn format_result(CallResult { failed, output, images }: &CallResult, is_pretty: bool) -> String {
    let json = serde_json::from_str::<Value>(output).ok().filter(|_| is_pretty);
    let output = json.map_or_else(|| output.clone(), |json| format!("{json:#}"));
    let images: String = images.iter().map(|digest| format!("(image {digest})\n")).collect();
    format!("{}{output}\n{images}", if *failed { "(failed)\n" } else { "" })
}
