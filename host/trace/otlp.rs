//! Encodes observations as OTLP export requests.

use std::iter;
use std::time::{SystemTime, UNIX_EPOCH};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use prost::Message;

use super::observation::Observation;
use crate::config::Langfuse;

/// Before compression. Langfuse Cloud accepts 5 MB.
const MAX_REQUEST_BYTES: usize = 4_000_000;

/// The first observation is the root.
pub fn build_spans(
    observations: Vec<Observation>,
    trace_id: [u8; 16],
    session_id: Option<String>,
    langfuse: &Langfuse,
) -> Vec<Span> {
    // Langfuse filters on each span's own attributes.
    let shared_attributes = [
        ("langfuse.trace.name", Some(observations[0].name.clone())),
        ("langfuse.session.id", session_id),
        ("langfuse.environment", langfuse.environment.clone()),
        ("langfuse.release", langfuse.release.clone()),
    ];
    let shared_attributes = Vec::from_iter(
        (shared_attributes.into_iter())
            .filter_map(|(key, value)| Some(create_attribute(key.into(), value?))),
    );
    let to_span =
        |observation, parent_id| build_span(observation, trace_id, parent_id, &shared_attributes);
    let root_id = observations[0].id;
    let mut spans = Vec::new();
    for mut observation in observations {
        let (id, overflow) = (observation.id, observation.split_off_overflow());
        let parent_id = observation.parent_id.or((id != root_id).then_some(root_id));
        spans.push(to_span(observation, parent_id));
        spans.extend(overflow.into_iter().map(|event| to_span(event, Some(id))));
    }
    spans
}

/// Returns request bodies of about [`MAX_REQUEST_BYTES`] at most, each encoded on demand.
pub fn encode_requests(spans: Vec<Span>) -> impl Iterator<Item = Vec<u8>> {
    let mut spans = spans.into_iter().peekable();
    iter::from_fn(move || {
        let mut batch = vec![spans.next()?];
        let mut batch_bytes = batch[0].encoded_len();
        while let Some(span) =
            spans.next_if(|it| batch_bytes + it.encoded_len() <= MAX_REQUEST_BYTES)
        {
            batch_bytes += span.encoded_len();
            batch.push(span);
        }
        Some(encode_request(batch))
    })
}

fn build_span(
    observation: Observation,
    trace_id: [u8; 16],
    parent_id: Option<[u8; 8]>,
    shared_attributes: &[KeyValue],
) -> Span {
    let Observation { id, name, start, end, input, output, failure, mut attributes, .. } =
        observation;
    attributes.extend(
        [("input", input), ("output", output)].into_iter().filter(|(_, text)| !text.is_empty()),
    );
    if let Some(message) = &failure {
        attributes.extend([("level", "ERROR".into()), ("status_message", message.clone())]);
    }
    let own_attributes = attributes
        .into_iter()
        .map(|(key, value)| create_attribute(format!("langfuse.observation.{key}"), value));
    let to_unix_nanos =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    Span {
        trace_id: trace_id.into(),
        span_id: id.into(),
        parent_span_id: parent_id.map(Vec::from).unwrap_or_default(),
        name,
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: to_unix_nanos(start),
        end_time_unix_nano: to_unix_nanos(end.unwrap_or(start)),
        attributes: own_attributes.chain(shared_attributes.iter().cloned()).collect(),
        status: failure.map(|message| Status { code: StatusCode::Error.into(), message }),
        ..Span::default()
    }
}

fn encode_request(spans: Vec<Span>) -> Vec<u8> {
    let (name, version) = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    let resource = Resource {
        attributes: vec![create_attribute("service.name".into(), name.into())],
        ..Resource::default()
    };
    let scope = InstrumentationScope {
        name: name.into(),
        version: version.into(),
        ..InstrumentationScope::default()
    };
    let scope_spans = vec![ScopeSpans { scope: Some(scope), spans, ..ScopeSpans::default() }];
    let resource_spans =
        vec![ResourceSpans { resource: Some(resource), scope_spans, ..ResourceSpans::default() }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec()
}

fn create_attribute(key: String, value: String) -> KeyValue {
    KeyValue {
        key,
        value: Some(AnyValue { value: Some(any_value::Value::StringValue(value)) }),
        ..KeyValue::default()
    }
}
