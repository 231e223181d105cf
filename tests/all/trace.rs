//! Tracing to Langfuse, decoded by the official OTLP definitions.

use base64::prelude::*;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::ask::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{
    CommandOutput, Invocation, KEY, Response, Server, assert_contains, send_signal, wait_until,
};

const PUBLIC_KEY: &str = "public-0123456789";
const SECRET_KEY: &str = "secret-0123456789";

pub fn start_langfuse() -> Server {
    Server::new(|request| match request.body.len() {
        ..=5_000_000 => Response::json(200, &json!({"id": "job"})),
        _ => Response::json(413, &json!({"error": "Too large"})),
    })
}

impl Invocation {
    pub fn with_langfuse(self, langfuse: &Server) -> Self {
        self.env("LANGFUSE_PUBLIC_KEY", PUBLIC_KEY)
            .env("LANGFUSE_SECRET_KEY", SECRET_KEY)
            .env("LANGFUSE_BASE_URL", &langfuse.origin)
    }
}

pub fn list_spans(langfuse: &Server) -> Vec<Span> {
    let exports = langfuse
        .get_requests()
        .into_iter()
        .map(|request| ExportTraceServiceRequest::decode(&*request.body).unwrap());
    exports
        .flat_map(|export| export.resource_spans)
        .flat_map(|resource| resource.scope_spans)
        .flat_map(|scope| scope.spans)
        .collect()
}

/// Returns the attribute `langfuse.{key}`, or an empty string.
pub fn get_attribute(span: &Span, key: &str) -> String {
    let found = span.attributes.iter().find(|attribute| attribute.key == format!("langfuse.{key}"));
    match found.and_then(|attribute| attribute.value.clone()?.value) {
        Some(any_value::Value::StringValue(text)) => text,
        _ => String::new(),
    }
}

fn parse_attribute(span: &Span, key: &str) -> Value {
    serde_json::from_str(&get_attribute(span, key)).unwrap()
}

#[test]
fn trace_has_span_tree_usage_and_cost() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 40, "total_tokens": 140, "cost": 0.002,
        "prompt_tokens_details": {"cached_tokens": 30}, "completion_tokens_details": {"reasoning_tokens": 15}});
    let first = [
        build_thinking_delta("Hmm."),
        build_call_delta(0, "calculator", r#"{"expression":"6*7"}"#),
        build_call_delta(1, "nope", "{}"),
        build_finish_chunk("tool_calls"),
        build_usage_from(usage),
    ];
    let (environment, langfuse) = (
        create_environment_with_responses([
            respond_with_error(503, "Busy"),
            respond_with_stream(first),
            answer_with("42."),
        ]),
        start_langfuse(),
    );
    let ask = environment
        .ask_json(&[])
        .with_langfuse(&langfuse)
        .env("LANGFUSE_TRACING_ENVIRONMENT", "ci")
        .env("LANGFUSE_RELEASE", "r1");
    let id = ask.run().assert_json_success()["traceId"].as_str().unwrap().to_owned();

    let [export] = &langfuse.get_requests()[..] else { panic!("not one request") };
    assert_eq!(export.headers["content-encoding"], "gzip");
    assert!(export.headers["content-length"].parse::<usize>().unwrap() < export.body.len() / 2);
    assert_eq!(export.target, "/api/public/otel/v1/traces");
    assert_eq!(
        export.headers["authorization"],
        format!("Basic {}", BASE64_STANDARD.encode(format!("{PUBLIC_KEY}:{SECRET_KEY}")))
    );
    assert_eq!(
        (&*export.headers["content-type"], &*export.headers["x-langfuse-ingestion-version"]),
        ("application/x-protobuf", "4")
    );

    let spans = list_spans(&langfuse);
    let span_types = Vec::from_iter(
        spans
            .iter()
            .map(|span| format!("{} {}", get_attribute(span, "observation.type"), span.name)),
    );
    assert_eq!(
        span_types,
        [
            "agent answer-question",
            "generation generate-response",
            "tool calculator",
            "tool nope",
            "generation generate-response"
        ]
    );
    let [root, generation, tool, failed, _] = &spans[..] else { unreachable!() };
    for span in &spans {
        assert_eq!(
            (
                hex::encode(&span.trace_id),
                get_attribute(span, "environment"),
                get_attribute(span, "release")
            ),
            (id.clone(), "ci".into(), "r1".into())
        );
        assert_eq!(
            span.parent_span_id,
            if span == root { Vec::new() } else { root.span_id.clone() }
        );
        assert!(
            [
                root.start_time_unix_nano,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                root.end_time_unix_nano
            ]
            .is_sorted()
        );
        assert_eq!(
            get_attribute(span, "observation.level"),
            if span == failed { "ERROR" } else { "" }
        );
    }
    assert_eq!(
        [get_attribute(root, "observation.input"), get_attribute(root, "observation.output")],
        ["Why?", "42."]
    );

    let buckets = json!({"input": 70, "input_cached_tokens": 30, "output": 25, "output_reasoning_tokens": 15, "total": 140});
    assert_eq!(parse_attribute(generation, "observation.usage_details"), buckets);
    assert_eq!(parse_attribute(generation, "observation.cost_details"), json!({"total": 0.002}));
    assert_eq!(
        parse_attribute(generation, "observation.input"),
        environment.server.get_chat_requests()[0]["messages"]
    );
    let output = parse_attribute(generation, "observation.output");
    assert_eq!(
        json!([output["reasoning"], output["tool_calls"][1]["function"]["name"]]),
        json!(["Hmm.", "nope"])
    );
    let keys =
        ["model.name", "metadata.requested_model", "metadata.finish_reason", "metadata.retries"];
    assert_eq!(
        keys.map(|key| get_attribute(generation, &format!("observation.{key}"))),
        [SERVED_MODEL, "acme/asked", "tool_calls", "1"]
    );
    let first_token_time: jiff::Timestamp =
        get_attribute(generation, "observation.completion_start_time").parse().unwrap();
    assert!(
        (generation.start_time_unix_nano..=generation.end_time_unix_nano)
            .contains(&(first_token_time.as_nanosecond() as u64))
    );

    assert_eq!(
        json!([
            parse_attribute(tool, "observation.input")["expression"],
            parse_attribute(tool, "observation.output")["result"]
        ]),
        json!(["6*7", 42])
    );
    assert_eq!(
        (
            &*get_attribute(tool, "observation.metadata.plugin"),
            get_attribute(tool, "observation.metadata.plugin_digest").len()
        ),
        ("calculator", 64)
    );
    assert_contains(get_attribute(failed, "observation.status_message"), "no tool named");
    assert_eq!(
        environment.server.get_requests()[0].headers["traceparent"],
        format!("00-{id}-{}-01", hex::encode(&root.span_id))
    );
}

#[test]
fn masks_keys_addresses_and_paths() {
    let (environment, langfuse) = (
        create_environment_with_responses([respond_with_stream([
            build_text_delta(&KEY[..9]),
            build_text_delta(&KEY[9..]),
            build_usage_chunk(),
        ])]),
        start_langfuse(),
    );
    let directory = environment.path("notes").display().to_string();
    let private =
        [KEY, PUBLIC_KEY, SECRET_KEY, "ada@example.com", "Bearer tok.en-12345", &directory];
    environment
        .ask_json(&["-q", &private.join("\n")])
        .with_langfuse(&langfuse)
        .run()
        .assert_json_success();
    let exported = String::from_utf8_lossy(&langfuse.get_requests()[0].body).into_owned();
    assert_eq!(private.into_iter().find(|text| exported.contains(text)), None);
    let masked = "[redacted]\n[redacted]\n[redacted]\n[email]\n[redacted]\n[folder]/notes";
    assert_eq!(
        parse_attribute(&list_spans(&langfuse)[1], "observation.input")[1]["content"],
        masked
    );
}

#[test]
fn only_traced_run_has_trace_id() {
    let (environment, langfuse) = (create_environment_with_answer(), start_langfuse());
    environment.ask_json(&[]).run().assert_json_success();
    assert!(!environment.server.get_requests()[0].headers.contains_key("traceparent"));
    let stderr = environment
        .ask(&["-q", "Why?", "--verbose"])
        .with_langfuse(&langfuse)
        .run()
        .assert_exit_code(0)
        .stderr;
    assert_eq!(
        stderr.lines().next().unwrap(),
        format!("trace: {}", hex::encode(&list_spans(&langfuse)[0].trace_id))
    );
    assert!(
        environment
            .ask(&["-q", "Why?"])
            .with_langfuse(&langfuse)
            .run()
            .stderr
            .starts_with("model:")
    );
}

#[test]
fn export_failure_follows_success_object() {
    let failures = [
        (
            respond_with_error(401, "Invalid credentials"),
            "Langfuse responded with 401: Invalid credentials. Check LANGFUSE_PUBLIC_KEY",
        ),
        (respond_with_error(500, "Oops"), "Langfuse responded with 500"),
        (Response::default().disconnect(), "cannot reach"),
        (Response::default().stall(), "within 10 s"),
    ];
    let environment = create_environment_with_answer();
    let runs = failures.map(|(response, cause)| {
        (
            environment
                .ask_json(&[])
                .with_langfuse(&Server::raw(move |_| response.clone()))
                .spawn(),
            cause,
        )
    });
    for (child, cause) in runs {
        let run = CommandOutput::from(child).assert_exit_code(2);
        let (success, failure) =
            (CommandOutput::parse_report(&run.stdout), CommandOutput::parse_report(&run.stderr));
        assert_eq!(
            json!([success["success"], success["answer"], failure["error"]["code"]]),
            json!([true, "Because.", "TRACE_FLUSH_FAILED"])
        );
        assert_eq!(success["traceId"], failure["traceId"]);
        assert_contains(&failure["error"]["message"], cause);
    }
    let plain = environment
        .ask(&["-q", "Why?"])
        .with_langfuse(&Server::raw(|_| respond_with_error(401, "No")))
        .run()
        .assert_exit_code(2);
    assert_eq!(plain.stdout, "Because.\n");
    assert_contains(plain.stderr, "its trace was not delivered");
}

#[test]
fn failed_run_is_traced_as_error() {
    let (environment, langfuse) = (
        create_environment_with_responses([begin_stream([build_text_delta("Bec")]).disconnect()]),
        Server::raw(|_| respond_with_error(401, "No")),
    );
    assert!(environment.ask_json(&[]).with_langfuse(&langfuse).run().assert_json_failure("API_ERROR")["traceId"].is_string());
    let spans = list_spans(&langfuse);
    assert_eq!(spans.len(), 2);
    for span in &spans {
        assert_eq!(get_attribute(span, "observation.level"), "ERROR");
        assert_contains(get_attribute(span, "observation.output"), "Bec");
        assert_contains(&span.status.as_ref().unwrap().message, "connection closed");
    }
}

#[test]
fn signal_flushes_trace() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (environment, langfuse) =
            (create_environment_with_responses([begin_stream([]).stall()]), start_langfuse());
        let child = environment.ask_json(&[]).with_langfuse(&langfuse).spawn();
        wait_until(|| !environment.server.get_chat_requests().is_empty());
        assert!(langfuse.get_requests().is_empty());
        send_signal(&child, signal);
        assert_eq!(CommandOutput::from(child).assert_exit_code(code).stderr, "");
        assert_eq!(
            get_attribute(&list_spans(&langfuse)[0], "observation.status_message"),
            "Interrupted."
        );
    }
}

#[test]
fn splits_large_trace_without_loss() {
    let (environment, langfuse) = (create_environment_with_answer(), start_langfuse());
    let question = "é, ".repeat(1_400_000) + "why?";
    environment.ask(&[]).stdin(question.clone()).with_langfuse(&langfuse).run().assert_exit_code(0);
    let spans = list_spans(&langfuse);
    let is_part = |span: &&Span| {
        span.parent_span_id == spans[0].span_id && span.name.starts_with("input, part")
    };
    let parts = spans[..1].iter().chain(spans.iter().filter(is_part));
    assert!(
        parts.map(|span| get_attribute(span, "observation.input")).collect::<String>() == question
    );
}

#[test]
fn session_tasks_share_session_id() {
    let (environment, langfuse) = (create_environment_with_answer(), start_langfuse());
    let first = environment
        .exec(&["--json"])
        .with_langfuse(&langfuse)
        .run()
        .assert_completed("unstated", 0);
    environment
        .llx(&["exec", "resume", "--last"])
        .with_langfuse(&langfuse)
        .run()
        .assert_exit_code(0);
    let sessions =
        Vec::from_iter(list_spans(&langfuse).iter().map(|span| get_attribute(span, "session.id")));
    assert_eq!(sessions, [first["session"].as_str().unwrap(); 4]);
}
