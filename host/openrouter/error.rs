//! The errors of a request, with the remedies that need no flag.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::ErrorKind;
use super::throttle::RATE_LIMIT_TIMEOUT;
use crate::net::{self, Retryable};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Api(ApiError),
    #[error("Network error: {}.{}", .0, get_network_remedy(.0))]
    Network(#[from] net::Error),
    #[error("The server sent nothing for {} s.", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("The stream ended before the response was complete. Try again.")]
    IncompleteStream,
    #[error("The server's response is not a chat completion ({0}). Check OPENROUTER_BASE_URL.")]
    InvalidChunk(String),
    #[error("The server's response is invalid: {0}.")]
    InvalidResponse(String),
}

/// An error that the server reported, as a status or inside a response.
#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: Option<StatusCode>,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// Empty for an error inside a response.
    pub body: Bytes,
    kind: Option<ErrorKind>,
    /// Whether another attempt can succeed, if the server states it.
    is_retryable: Option<bool>,
}

impl Error {
    pub(super) fn from_response(status: StatusCode, headers: &HeaderMap, body: Bytes) -> Self {
        let error = ApiError::parse(Some(status), headers, &net::parse_error_body(&body));
        Self::Api(ApiError { body, ..error })
    }

    /// Converts the `error` field of a response whose status was 200.
    pub(super) fn from_json(error: &Value) -> Self {
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        Self::Api(ApiError::parse(status, &HeaderMap::new(), error))
    }

    pub(super) fn from_limit(items: &str, limit: usize) -> Self {
        Self::InvalidResponse(format!("it exceeds the limit of {limit} {items}"))
    }

    pub fn get_status(&self) -> Option<StatusCode> {
        if let Self::Api(error) = self { error.status } else { None }
    }

    pub fn get_kind(&self) -> Option<ErrorKind> {
        if let Self::Api(error) = self { error.kind } else { None }
    }

    /// Returns true if the request does not fit the model's context window.
    pub fn is_context_overflow(&self) -> bool {
        matches!(self.get_kind(), Some(ErrorKind::ContextOverflow { .. }))
    }

    /// Returns the context window in tokens, if this is an overflow error that states it.
    pub fn get_context_window(&self) -> Option<u64> {
        match self.get_kind()? {
            ErrorKind::ContextOverflow { window } => window,
            _ => None,
        }
    }

    /// Returns true if the server does not know the model slug.
    pub fn is_model_not_found(&self) -> bool {
        self.get_kind() == Some(ErrorKind::ModelNotFound)
    }

    /// Returns true if the same request may succeed shortly.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Api(error) => error.is_transient(),
            Self::Network(error) => error.is_transient(),
            Self::IncompleteStream => true,
            Self::Timeout(_) | Self::InvalidChunk(_) | Self::InvalidResponse(_) => false,
        }
    }
}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        Self::is_transient(self)
    }

    fn get_retry_after(&self) -> Option<Duration> {
        if let Self::Api(error) = self { error.retry_after } else { None }
    }
}

impl ApiError {
    /// `json` is an error object, or a body that contains one.
    fn parse(status: Option<StatusCode>, headers: &HeaderMap, json: &Value) -> Self {
        let error = json.get("error").unwrap_or(json);
        let (message, availability) = (net::find_error_message(json), &error["availability"]);
        let reset = parse_rate_limit_reset(headers, error)
            .filter(|_| status == Some(StatusCode::TOO_MANY_REQUESTS));
        let kind = match reset {
            Some((time, delay)) if delay > RATE_LIMIT_TIMEOUT => {
                Some(ErrorKind::QuotaExhausted { reset_time: time.try_into().ok() })
            }
            _ => ErrorKind::classify(status, message.as_deref().unwrap_or_default(), json),
        };
        let retry_after = net::parse_retry_after(headers)
            .or_else(|| Duration::try_from_secs_f64(availability["retry_after"].as_f64()?).ok())
            .or(reset.map(|(_, delay)| delay));
        let is_retryable = (availability["retryable"].as_bool())
            .or_else(|| get_header(headers, "x-should-retry")?.parse().ok())
            .or((error["code"] == "server_error").then_some(true));
        let message = net::format_error_message(message.as_deref(), status);
        Self { status, message, retry_after, body: Bytes::new(), kind, is_retryable }
    }

    /// A 402 with `Retry-After` limits concurrent spending, and the balance is sufficient.
    pub(super) fn is_rate_limit(&self) -> bool {
        let has_limit_status = self.status == Some(StatusCode::TOO_MANY_REQUESTS)
            || (self.status == Some(StatusCode::PAYMENT_REQUIRED) && self.retry_after.is_some());
        has_limit_status && self.is_retryable.unwrap_or(self.kind.is_none())
    }

    /// A known cause is permanent whatever the status: llama.cpp reports most errors as 500.
    fn is_transient(&self) -> bool {
        let has_transient_status = self.status.is_some_and(net::is_transient_status);
        self.is_retryable
            .unwrap_or(self.kind.is_none() && (has_transient_status || self.is_rate_limit()))
    }

    fn get_remedy(&self) -> Option<&'static str> {
        if self.is_rate_limit() {
            return Some("Wait a moment and try again.");
        }
        if let Some(kind) = self.kind {
            return kind.get_remedy();
        }
        Some(match self.status?.as_u16() {
            300..=399 => "Set OPENROUTER_BASE_URL to the URL that the server redirects to.",
            401 => "Check OPENROUTER_API_KEY.",
            402 => "Add credits at https://openrouter.ai/credits, or raise the key's limit.",
            404 => "Check the model slug, and OPENROUTER_BASE_URL if you set it.",
            429 => "Shorten the input, or raise the account's rate limit.",
            408 | 500 | 502.. => "Try again later, or with another model.",
            _ => return None,
        })
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "API error {}: {}", status.as_u16(), self.message)?,
            None => write!(f, "API error: {}", self.message)?,
        }
        if !self.message.ends_with(['.', '!', '?', '…']) {
            f.write_str(".")?;
        }
        if let Some(ErrorKind::QuotaExhausted { reset_time: Some(time) }) = self.kind {
            write!(f, " The limit resets at {}.", time.strftime("%F %R UTC"))?;
        }
        self.get_remedy().map_or(Ok(()), |remedy| write!(f, " {remedy}"))
    }
}

fn get_network_remedy(error: &net::Error) -> &'static str {
    match error {
        net::Error::Unreachable { .. } => {
            " Check the connection, and OPENROUTER_BASE_URL and the proxy if you set them."
        }
        net::Error::Certificate { .. } => {
            " For a private certificate authority, set SSL_CERT_FILE."
        }
        net::Error::BodyInterrupted(_) => " Try again.",
        _ => "",
    }
}

/// Returns the time of `X-RateLimit-Reset`, which is in milliseconds since the Unix epoch, and the
/// delay until then by the server's clock.
fn parse_rate_limit_reset(headers: &HeaderMap, error: &Value) -> Option<(SystemTime, Duration)> {
    let value = get_header(headers, "x-ratelimit-reset")
        .or(error["metadata"]["headers"]["X-RateLimit-Reset"].as_str());
    let time = UNIX_EPOCH.checked_add(Duration::from_millis(value?.parse().ok()?))?;
    let now = get_header(headers, "date").and_then(|date| httpdate::parse_http_date(date).ok());
    Some((time, time.duration_since(now.unwrap_or_else(SystemTime::now)).ok()?))
}

fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_error(status: u16, headers: &[(&str, &str)], body: &str) -> Error {
        let headers = headers.iter().map(|(name, value)| {
            (name.parse::<http::HeaderName>().unwrap(), value.parse().unwrap())
        });
        Error::from_response(status.try_into().unwrap(), &headers.collect(), body.to_owned().into())
    }

    fn format_error(status: u16, body: &str) -> String {
        parse_error(status, &[], body).to_string()
    }

    #[test]
    fn finds_message_in_every_known_format() {
        for body in [
            r#"{"error":{"code":403,"message":"Not here"}}"#,
            r#"{"error":"Not here."}"#,
            r#"[{"error":{"message":"Not here"}}]"#,
            r#"{"detail":[{"msg":"Not here"}]}"#,
            "Not\n  here\n",
            "<!DOCTYPE html><html><TITLE lang=en>Not here</TITLE><p>Sorry</p></html>",
        ] {
            assert_eq!(format_error(403, body), "API error 403: Not here.", "{body}");
        }
    }

    #[test]
    fn appends_provider_message_to_generic_message() {
        let body = r#"{"error":{"message":"Provider returned error",
            "metadata":{"raw":"{\"error\":{\"message\":\"Too long\"}}"}}}"#;
        assert_eq!(format_error(422, body), "API error 422: Provider returned error: Too long.");
    }

    #[test]
    fn body_without_message_gives_status_name() {
        assert_eq!(format_error(403, "<html><p>1</p></html>"), "API error 403: Forbidden.");
    }

    #[test]
    fn truncates_long_message_between_words() {
        assert!(format_error(403, &"abcdef ".repeat(1000)).ends_with(" abcdef…"));
    }

    #[test]
    fn truncates_long_message_without_spaces() {
        let message = format_error(403, &"请求无效".repeat(1000));
        assert!(message.starts_with("API error 403: 请求无效"));
    }

    #[test]
    fn retryable_field_overrides_status_code() {
        let is_transient = |status, is_retryable: Option<bool>| {
            let body = json!({"error": {"availability": {"retryable": is_retryable}}});
            parse_error(status, &[], &body.to_string()).is_transient()
        };
        for (status, default) in
            [(402, false), (404, false), (408, true), (501, false), (503, true)]
        {
            assert_eq!(is_transient(status, None), default, "{status}");
            assert_eq!(is_transient(status, Some(!default)), !default, "{status}");
        }
        assert!(Error::from_json(&json!({"code": "server_error"})).is_transient());
        assert!(!parse_error(429, &[("x-should-retry", "false")], "").is_transient());
    }

    #[test]
    fn status_402_with_retry_after_is_rate_limit() {
        let error = parse_error(402, &[("retry-after", "1")], "Busy");
        assert!(error.is_transient());
        assert_eq!(error.to_string(), "API error 402: Busy. Wait a moment and try again.");
    }

    #[test]
    fn near_rate_limit_reset_is_retry_delay() {
        let headers = [("date", "Thu, 01 Jan 1970 00:00:10 GMT"), ("x-ratelimit-reset", "17000")];
        let error = parse_error(429, &headers, "");
        assert!(error.is_transient());
        assert_eq!(error.get_retry_after(), Some(Duration::from_secs(7)));
    }
}
