//! No key is printed or stored, wherever it appears and however it is split into chunks.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{KEY, Response, Server, TestEnvironment, assert_contains};

/// The shortest substring of a key that counts as a leak. A key's longest chunk is always longer.
const MIN_LEAK_LENGTH: usize = 8;

#[derive(Clone, Debug)]
struct Case {
    /// OpenRouter's, Langfuse's and a granted one. None has a recognizable prefix.
    keys: [String; 3],
    /// The indices at which text is split into chunks.
    split_indices: Vec<Index>,
    /// Shifts the keys across the offset at which a line is truncated.
    padding: usize,
    final_response: FinalResponse,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FinalResponse {
    Answer,
    HttpError,
    ErrorEvent,
    /// The model repeats the keys in its thinking and its answer.
    KeyEcho,
}

fn generate_cases(final_response: FinalResponse) -> impl Strategy<Value = Case> {
    (["[A-Za-z0-9_-]{48,73}"; 3], vec(any::<Index>(), 1..5), 0..220_usize).prop_map(
        move |(keys, split_indices, padding)| Case { keys, split_indices, padding, final_response },
    )
}

impl Case {
    /// Returns a line that contains a substring of a key.
    fn find_leak<'a>(&self, output: &'a str) -> Option<&'a str> {
        let suffixes =
            self.keys.iter().flat_map(|key| (0..key.len()).map(move |offset| &key[offset..]));
        let leak = suffixes
            .filter_map(|rest| rest.get(..MIN_LEAK_LENGTH))
            .find(|part| output.contains(part))?;
        output.lines().find(|line| line.contains(leak))
    }

    fn split_into_chunks<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let split_indices = self.split_indices.iter().map(|index| index.index(text.len()));
        let mut bounds = Vec::from_iter(split_indices.chain([0, text.len()]));
        bounds.sort();
        Vec::from_iter(bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]))
    }

    /// Echoes a request's credential in a header and in a chunked body.
    fn echo_credential(&self, credential: &str) -> Response {
        let head = Response::new(200, "text/plain").header("x-echo", credential);
        self.split_into_chunks(credential)
            .into_iter()
            .fold(head, |response, chunk| response.body(chunk).pause(2))
    }

    /// Returns a turn that passes the keys through every tool output channel, and a final response.
    fn build_responses(&self, api: &Server) -> Vec<Response> {
        let keys = self.keys.join(" ");
        let padded_keys = format!("{} {keys}", "x".repeat(self.padding));
        let fetches = [api.origin.as_str(), "https://catalog.invalid/models"]
            .map(|url| json!({"act": "get", "target": url}));
        let acts = ["echo", "fail", "panic", "print", "progress", "step"]
            .map(|act| json!({"act": act, "amount": 1, "target": padded_keys}));
        let mut deltas = Vec::new();
        for (index, arguments) in fetches.iter().chain(&acts).enumerate() {
            deltas.push(build_call_delta(index, "probe", ""));
            deltas.extend(self.split_into_chunks(&arguments.to_string()).into_iter().map(
                |chunk| {
                    build_delta(
                        json!({"tool_calls": [{"index": index, "function": {"arguments": chunk}}]}),
                    )
                },
            ));
        }
        let build_key_deltas =
            |build: fn(&str) -> Value| self.split_into_chunks(&keys).into_iter().map(build);
        let last = match self.final_response {
            FinalResponse::Answer => answer_with("Done."),
            FinalResponse::HttpError => respond_with_error(400, &padded_keys),
            FinalResponse::ErrorEvent => {
                respond_with_stream([json!({"error": {"code": 400, "message": padded_keys}})])
            }
            FinalResponse::KeyEcho => respond_with_stream(
                build_key_deltas(build_thinking_delta)
                    .chain(build_key_deltas(build_text_delta))
                    .chain([build_usage_chunk()]),
            ),
        };
        vec![
            respond_with_stream(
                deltas.into_iter().chain([build_finish_chunk("tool_calls"), build_usage_chunk()]),
            ),
            last,
        ]
    }

    /// Runs `command`, and returns what it printed, sent to Langfuse or saved, by sink name.
    fn collect_outputs(&self, command: &str) -> Vec<(&'static str, String)> {
        let case = self.clone();
        let api =
            Server::raw(move |request| case.echo_credential(&request.headers["authorization"]));
        let (case, chat) = (self.clone(), serve_in_order(self.build_responses(&api)));
        let environment =
            TestEnvironment::new(Server::raw(move |request| match request.method.as_str() {
                "GET" => case.echo_credential(&request.headers["authorization"]),
                _ => chat(request),
            }));
        let environment = environment.with_plugin("probe");
        let secret = format!("TOKEN@{}", api.origin);
        environment
            .llx(&["plugin", "grant", "probe", "--secret", &secret])
            .run()
            .assert_exit_code(0);

        let langfuse = Server::raw(|_| Response::json(200, &json!({})));
        let [key, langfuse_key, token] = &self.keys;
        let run = environment
            .shell(&format!("{command} --record run.json"))
            .with_langfuse(&langfuse)
            .env("OPENROUTER_API_KEY", key)
            .env("LANGFUSE_SECRET_KEY", langfuse_key)
            .env("TOKEN", token)
            .run();
        let chats = environment.server.get_chat_requests();
        assert_eq!(chats.len(), 2, "{run:?}");
        assert_eq!(chats[1].to_string().matches("Bearer [redacted]").count(), 2);

        let trace = Vec::from_iter(langfuse.get_requests().into_iter().flat_map(|sent| sent.body));
        let mut outputs = vec![
            ("trace", String::from_utf8_lossy(&trace).into()),
            ("recording", fs::read_to_string(environment.path("run.json")).unwrap()),
        ];
        if command.starts_with("llx") {
            let session = environment
                .shell("cat ~/.local/state/toolhost/sessions/*")
                .run()
                .assert_exit_code(0);
            outputs.push(("session", session.stdout));
        }
        // The contract of ask-openrouter leaves the model's text unredacted.
        let is_exempt =
            self.final_response == FinalResponse::KeyEcho && command.starts_with("ask-openrouter");
        if !is_exempt {
            outputs.push(("stdout and stderr", run.stdout + &run.stderr));
        }
        outputs
    }
}

#[test]
fn no_key_substring_reaches_any_sink() {
    let mut runner = TestRunner::deterministic();
    for command in [
        "ask-openrouter -q Why --verbose --thinking",
        "ask-openrouter -q Why --json",
        "llx exec Why -v",
        "llx exec Why --json",
    ] {
        for final_response in [
            FinalResponse::Answer,
            FinalResponse::HttpError,
            FinalResponse::ErrorEvent,
            FinalResponse::KeyEcho,
        ] {
            let case = generate_cases(final_response).new_tree(&mut runner).unwrap().current();
            for (name, output) in case.collect_outputs(command) {
                let context = format!("the {name} of {command}, in {case:?}");
                assert_eq!(case.find_leak(&output), None, "{context}");
                assert!(output.contains("[redacted]"), "no key was redacted in {context}");
            }
        }
    }
}

#[test]
fn granted_secret_in_question_is_not_recorded() {
    let token = "token-0123456789";
    let environment = create_environment_with_answer().with_plugin("probe");
    let secret = format!("TOKEN@{}", environment.server.origin);
    environment.llx(&["plugin", "grant", "probe", "--secret", &secret]).run().assert_exit_code(0);
    environment
        .ask(&["-q", token, "--record", "run.json"])
        .env("TOKEN", token)
        .run()
        .assert_exit_code(0);
    assert!(!fs::read_to_string(environment.path("run.json")).unwrap().contains(token));
}

#[test]
fn stream_truncated_inside_key_records_no_long_prefix() {
    let (key_prefix, key_suffix) = KEY.split_at(KEY.len() - 3);
    let format_partial_event =
        |chunk: &str| format!(r#"data: {{"choices":[{{"delta":{{"content":"{chunk}"#);
    for response in [
        begin_stream([build_text_delta(&key_prefix[..9]), build_text_delta(&key_prefix[9..])])
            .body(format_partial_event(key_suffix)),
        begin_stream([build_text_delta(&key_prefix[..9])])
            .body(format_partial_event(&key_prefix[9..])),
    ] {
        let environment = create_environment_with_responses([response]);
        environment.ask(&["-q", "Why?", "--record", "run.json"]).run().assert_exit_code(2);
        assert!(
            !fs::read_to_string(environment.path("run.json")).unwrap().contains(&key_prefix[9..])
        );
        let replayed = environment.ask(&["--replay", "run.json"]).run().assert_exit_code(2);
        assert_contains(replayed.stderr, "ended before");
    }
}

#[test]
fn chunked_key_is_redacted_despite_incomplete_utf8() {
    let environment = create_environment_with_responses([begin_stream([
        build_text_delta(&KEY[..9]),
        build_text_delta(&KEY[9..]),
    ])
    .body(b"data: \"\xc3")]);
    environment.ask(&["-q", "Why?", "--record", "run.json"]).run().assert_exit_code(2);
    assert_eq!(
        environment.ask(&["--replay", "run.json"]).run().assert_exit_code(2).stdout,
        "[redacted]\n"
    );
}

#[test]
fn plugin_call_and_mcp_redact_echoed_key() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    let echo = json!({"act": "echo", "target": KEY});
    assert_eq!(environment.call("probe", &echo).run().assert_exit_code(0).stdout, "[redacted]\n");
    let mut client = environment.llx(&["mcp", "--plugins", "plugins"]).connect_mcp();
    assert_eq!(client.call("probe", echo)["content"][0]["text"], "[redacted]");
}

#[test]
fn panic_message_is_redacted_before_truncation() {
    let environment = TestEnvironment::with_catalog().with_plugin("probe");
    let mut client = environment.llx(&["mcp", "--plugins", "plugins"]).connect_mcp();
    for padding in (900..1000).step_by(5) {
        let target = format!("{} {KEY}", "x".repeat(padding));
        let result = client.call("probe", json!({"act": "panic", "target": target})).to_string();
        assert!(
            result.contains("panicked") && !result.contains(&KEY[..MIN_LEAK_LENGTH]),
            "{result}"
        );
    }
}

#[test]
fn replay_compares_results_except_secrets() {
    let token = "token-0123456789";
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path().canonicalize().unwrap();
    let notes = directory.join("notes.txt");
    let read = call_tools(&[("probe", json!({"act": "read_file", "target": notes}))]);
    let environment =
        create_environment_with_responses([read, answer_with("Done.")]).with_plugin("probe");
    let secret = format!("TOKEN@{}", environment.server.origin);
    let grant = environment.llx(&["plugin", "grant", "probe", "--secret", &secret]);
    grant.args(&["--read", directory.to_str().unwrap()]).run().assert_exit_code(0);
    fs::write(&notes, format!("a {token} b {token} c")).unwrap();
    environment.exec(&["--record", "run.json"]).env("TOKEN", token).run().assert_exit_code(0);
    assert_contains(
        environment.exec(&["--replay", "run.json"]).run().assert_exit_code(0).stderr,
        "nothing was sent",
    );
    fs::write(&notes, format!("a {token} x {token} c")).unwrap();
    assert_contains(
        environment.exec(&["--replay", "run.json"]).run().assert_exit_code(3).stderr,
        "differs",
    );
}
