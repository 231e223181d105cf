//! Long model responses.

use serde_json::{Value, json};

use crate::create_peer_invocation;
use crate::measure::{measure_medians, print_row};
use crate::support::chat::{
    answer_with, begin_stream, build_call_delta, build_delta, build_finish_chunk, build_text_delta,
    build_usage_chunk, format_events,
};
use crate::support::{Server, TestEnvironment, catalog};

pub fn measure_chunked_answer() {
    compare_with_curl(
        "An answer in 100,000 chunks",
        build_text_delta(""),
        build_text_delta("word "),
    );
}

pub fn measure_chunked_arguments() {
    let delta = json!({"tool_calls": [{"index": 0, "function": {"arguments": "0123456789"}}]});
    compare_with_curl(
        "1 MB of arguments in 100,000 chunks",
        build_call_delta(0, "nope", ""),
        build_delta(delta),
    );
}

fn compare_with_curl(label: &str, first_delta: Value, delta: Value) {
    let [environment, small_environment] =
        [100_000, 10_000].map(|count| create_streaming_environment(&first_delta, &delta, count));
    let ask = |environment: &TestEnvironment| environment.ask(&["-q", "What is the answer?"]);
    let curl = |flags| {
        create_peer_invocation(
            &environment,
            "curl",
            &["-sf", "-d", "{}", &environment.get_base_url()],
        )
        .args(flags)
    };
    let [ours, streaming, discarding, shorter] = measure_medians(
        11,
        [&|| ask(&environment), &|| curl(&["-N"]), &|| curl(&["-o", "/dev/null"]), &|| {
            ask(&small_environment)
        }],
    );
    print_row(label, ours, "`curl -N`", streaming);
    print_row(label, ours, "`curl -o /dev/null`", discarding);
    print_row(label, ours, "a tenth of it", shorter);
}

/// Each event is an HTTP chunk of its own, as from a real server.
fn create_streaming_environment(
    first_delta: &Value,
    delta: &Value,
    count: usize,
) -> TestEnvironment {
    let delta = format_events([delta.clone()]);
    let long_response =
        (0..count).fold(begin_stream([first_delta.clone()]), |response, _| response.body(&*delta));
    let long_response = long_response
        .body(format_events([build_finish_chunk("stop"), build_usage_chunk()]))
        .body("data: [DONE]\n\n")
        .preserialize();
    TestEnvironment::new(Server::raw(move |request| {
        if request.method == "GET" {
            return catalog::serve(request);
        }
        let has_result = request.body.windows(4).any(|word| word == b"nope");
        if has_result { answer_with("Done.") } else { long_response.clone() }
    }))
}
