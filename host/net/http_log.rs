//! Records and replays the HTTP exchanges of a run.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Body, Error, PrefixDeduplicator, Request, Response, payload, stream_redaction};
use crate::redactor::Redactor;

/// Headers that contain credentials, or that describe the transfer instead of the response.
const EXCLUDED_HEADERS: [&str; 6] = [
    "set-cookie",
    "authorization",
    "connection",
    "content-length",
    "keep-alive",
    "transfer-encoding",
];

/// Clones share their exchanges.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct HttpLog(Arc<Mutex<LogState>>);

#[derive(Default, Deserialize, Serialize)]
#[serde(transparent)]
struct LogState {
    exchanges: Vec<Exchange>,
    #[serde(skip)]
    messages: PrefixDeduplicator,
    #[serde(skip)]
    tools: PrefixDeduplicator,
}

/// Request headers are not stored, because they contain the credentials.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Exchange {
    method: String,
    url: String,
    #[serde(default, with = "payload", skip_serializing_if = "Vec::is_empty")]
    request: Vec<u8>,
    /// For each array of `request` that was shortened, the number of leading items that were
    /// omitted because the previous chat request has them.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    omitted: IndexMap<String, usize>,
    /// `None` if no response head arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    #[serde(default, with = "payload", skip_serializing_if = "Vec::is_empty")]
    response: Vec<u8>,
    #[serde(rename = "ending")]
    body_status: BodyStatus,
    #[serde(skip)]
    is_replayed: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum BodyStatus {
    /// The reader stopped before the end of the body.
    #[default]
    Open,
    Complete,
    Failed(String),
}

/// Appends a response to its exchange as it arrives.
pub(super) struct ExchangeRecorder {
    http_log: HttpLog,
    index: usize,
}

impl HttpLog {
    /// Returns a copy without secrets. Bodies are whole by now, so no secret spans two chunks.
    pub fn to_redacted(&self, redactor: &Redactor) -> Self {
        let mut exchanges = self.lock_state().exchanges.clone();
        for Exchange { url, request, headers, response, .. } in &mut exchanges {
            headers.values_mut().chain([url]).for_each(|text| redactor.redact_in_place(text));
            for body in [request, response] {
                let rewritten = stream_redaction::redact_across_events(body, redactor);
                *body = redactor.redact_bytes(rewritten.as_ref().unwrap_or(body));
            }
        }
        Self(Arc::new(LogState { exchanges, ..LogState::default() }.into()))
    }

    pub(super) fn record_request(&self, request: &Request) -> ExchangeRecorder {
        let mut state = self.lock_state();
        let shortened = is_chat(request).then(|| state.omit_repeated_items(&request.body));
        let (body, omitted) =
            shortened.flatten().unwrap_or_else(|| (request.body.to_vec(), IndexMap::new()));
        let (method, url) = (request.method.to_string(), request.url.to_string());
        state.exchanges.push(Exchange {
            method,
            url,
            request: body,
            omitted,
            ..Default::default()
        });
        ExchangeRecorder { http_log: self.clone(), index: state.exchanges.len() - 1 }
    }

    /// Requests match by content, so concurrent ones may arrive in any order. Chat requests match
    /// by order alone, so that a changed prompt or tool description keeps a recording valid.
    pub(super) fn replay_response(&self, request: &Request) -> Result<Response, Error> {
        let is_match = |exchange: &Exchange| {
            exchange.method == request.method.as_str()
                && exchange.url == request.url.as_str()
                && (is_chat(request) || exchange.request == request.body)
        };
        let exchanges = &mut self.lock_state().exchanges;
        let index = (exchanges.iter())
            .position(|exchange| !exchange.is_replayed && is_match(exchange))
            // Timing decides which reads are merged or cached, so a read may be repeated.
            .or_else(|| exchanges.iter().rposition(is_match).filter(|_| request.method.is_safe()))
            .ok_or_else(|| Error::NotRecorded(format!("{} {}", request.method, request.url)))?;
        exchanges[index].is_replayed = true;
        exchanges[index].to_response(request)
    }

    fn lock_state(&self) -> MutexGuard<'_, LogState> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl LogState {
    /// Returns the values of [`Exchange::request`] and [`Exchange::omitted`] for a chat request, or
    /// `None` if `body` is to be stored whole.
    fn omit_repeated_items(&mut self, body: &[u8]) -> Option<(Vec<u8>, IndexMap<String, usize>)> {
        let mut fields: IndexMap<&str, Box<RawValue>> = serde_json::from_slice(body).ok()?;
        let mut omitted = IndexMap::new();
        for (name, deduplicator) in [("messages", &mut self.messages), ("tools", &mut self.tools)] {
            let array = fields.get(name).map_or("[]", |array| array.get());
            let items: Vec<&RawValue> = serde_json::from_str(array).ok()?;
            let texts = Vec::from_iter(items.iter().map(|item| item.get()));
            let omitted_count = deduplicator.count_omitted_items(&texts);
            if omitted_count > 0 {
                let new_items = to_raw_value(&items[omitted_count..]).ok()?;
                fields.insert(name, new_items);
                omitted.insert(name.into(), omitted_count);
            }
        }
        if omitted.is_empty() { None } else { Some((serde_json::to_vec(&fields).ok()?, omitted)) }
    }
}

impl Exchange {
    fn to_response(&self, request: &Request) -> Result<Response, Error> {
        let status = self.status.and_then(|status| StatusCode::from_u16(status).ok());
        let error = match self.body_status.clone() {
            BodyStatus::Complete => None,
            BodyStatus::Open => Some(Error::IncompleteRecording),
            BodyStatus::Failed(cause) if status.is_some() => Some(Error::BodyInterrupted(cause)),
            BodyStatus::Failed(cause) => Some(Error::Unreachable {
                origin: request.url.origin().ascii_serialization(),
                cause,
            }),
        };
        let Some(status) = status else { return Err(error.unwrap_or(Error::IncompleteRecording)) };
        let parse_header =
            |(name, value)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let headers = self.headers.iter().filter_map(parse_header).collect();
        let body = Body::Replayed(Some(self.response.clone().into()), error);
        Ok(Response { status, headers, body })
    }
}

impl ExchangeRecorder {
    pub fn record_head(&self, result: Result<&reqwest::Response, String>) {
        let exchange = &mut self.http_log.lock_state().exchanges[self.index];
        let response = match result {
            Ok(response) => response,
            Err(cause) => return exchange.body_status = BodyStatus::Failed(cause),
        };
        exchange.status = Some(response.status().as_u16());
        for (name, value) in response.headers() {
            if !EXCLUDED_HEADERS.contains(&name.as_str()) {
                let entry = exchange.headers.entry(name.to_string());
                let values = entry.and_modify(|values| values.push_str(", ")).or_default();
                values.push_str(&String::from_utf8_lossy(value.as_bytes()));
            }
        }
    }

    pub fn record_chunk(&self, chunk: &Result<Option<Bytes>, String>) {
        let exchange = &mut self.http_log.lock_state().exchanges[self.index];
        match chunk {
            Ok(Some(bytes)) => exchange.response.extend_from_slice(bytes),
            Ok(None) => exchange.body_status = BodyStatus::Complete,
            Err(cause) => exchange.body_status = BodyStatus::Failed(cause.clone()),
        }
    }
}

fn is_chat(request: &Request) -> bool {
    request.url.path().ends_with("/chat/completions")
}
