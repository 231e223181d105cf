//! The client for OpenRouter, and for any server with a compatible API.

mod chat;
mod chunk;
mod decisions;
mod error;
mod error_kind;
mod history;
mod json_scanner;
mod message;
mod metadata;
#[cfg(test)]
mod property_tests;
mod reasoning;
mod request;
mod response;
mod rules;
mod stream;
mod think_tag;
mod throttle;
mod tool_calls;
mod tool_definition;
mod usage;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use url::Url;

pub use self::chat::Delta;
pub use self::decisions::{Answer, AnswerError, Decisions, Options, Question};
pub use self::error::Error;
pub use self::error_kind::ErrorKind;
pub use self::message::{Content, Message, Part, ToolCall};
pub use self::metadata::KeyStatus;
pub use self::request::{ChatRequest, Model};
pub use self::response::ChatResponse;
use self::rules::Rules;
use self::throttle::Throttle;
pub use self::tool_definition::ToolDefinition;
pub use self::usage::Usage;
use crate::config::{self, BaseUrl, Config};
use crate::limits::ByteSize;
use crate::net;
use crate::redactor::Secret;
use crate::timeout::PausableTimeout;

/// Clones share their connections, their throttle and what the server has rejected.
#[derive(Clone)]
pub struct Client {
    http: net::Client,
    base_url: BaseUrl,
    default_headers: HeaderMap,
    api_key: Option<Secret>,
    /// How long the server may send no output.
    idle_timeout: Duration,
    throttle: Option<Arc<Throttle>>,
    /// The rules that were tightened after a rejected request, by model slug.
    learned_rules: Arc<Mutex<HashMap<String, Rules>>>,
}

impl Client {
    /// Catalog requests need no `api_key`.
    pub fn new(
        http: net::Client,
        base_url: BaseUrl,
        api_key: Option<Secret>,
        idle_timeout: Duration,
    ) -> Self {
        let to_header = |key| (AUTHORIZATION, net::create_credential_header("Bearer ", key));
        Self {
            http,
            base_url,
            default_headers: api_key.iter().map(to_header).collect(),
            api_key,
            idle_timeout,
            throttle: None,
            learned_rules: Arc::default(),
        }
    }

    /// Uses the configured server, with the configured key if there is one.
    pub fn from_config(config: &Config, idle_timeout: Duration) -> Result<Self, config::Error> {
        let api_key = config.api_key.clone()?;
        Ok(Self::new(net::Client::default(), config.base_url.clone()?, api_key, idle_timeout))
    }

    pub fn get_http_client(&self) -> &net::Client {
        &self.http
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.default_headers.insert(name, value);
        self
    }

    /// For a batch, in which a rate limit slows down all requests instead of failing one.
    pub fn with_throttle(self) -> Self {
        Self { throttle: Some(Arc::default()), ..self }
    }

    /// Returns the response body for `path`, which is relative to the base URL.
    pub async fn get(&self, path: &str, limit: ByteSize) -> Result<Bytes, Error> {
        let request = self.build_request(Method::GET, self.base_url.join(path), Bytes::new());
        self.fetch_body(request, limit, Ok).await
    }

    /// Removes echoes of the API key. A placeholder key stays, as it may be part of a model's name.
    pub fn redact_api_key(&self, body: Bytes) -> Bytes {
        let api_key = self.api_key.as_ref().filter(|key| !key.is_placeholder());
        match api_key.map(|key| key.redact(&body)) {
            Some(Cow::Owned(redacted)) => redacted.into(),
            _ => body,
        }
    }

    /// Passes the body of a successful response to `parse`, whose transient errors are retried too.
    async fn fetch_body<T>(
        &self,
        request: net::Request,
        limit: ByteSize,
        parse: fn(Bytes) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let attempt = || {
            self.run_with_idle_timeout(async {
                parse(self.send_request(request.clone()).await?.read_body(limit).await?)
            })
        };
        let throttled_attempt = || async {
            match &self.throttle {
                Some(throttle) => throttle.run_attempts(attempt).await,
                None => attempt().await,
            }
        };
        self.http.run_with_retries(throttled_attempt).await
    }

    /// Makes one attempt. Any status but 2xx is an error.
    async fn send_request(&self, request: net::Request) -> Result<net::Response, Error> {
        let mut response = self.http.send(request).await?;
        if response.status.is_success() {
            return Ok(response);
        }
        let body = response.read_error_body(self.api_key.clone()).await;
        Err(Error::from_response(response.status, &response.headers, body))
    }

    async fn run_with_idle_timeout<T>(
        &self,
        future: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let result = PausableTimeout::new(self.idle_timeout).wait(future).await;
        result.ok_or(Error::Timeout(self.idle_timeout))?
    }

    fn build_request(&self, method: Method, url: Url, body: Bytes) -> net::Request {
        let mut headers = self.default_headers.clone();
        if !body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        net::Request { method, url, headers, body }
    }
}
