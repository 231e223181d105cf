//! The one HTTP client. It follows no redirects, and uses the system's proxy and root certificates.

mod error_body;
mod http_log;
mod payload;
mod prefix_deduplicator;
mod read_ahead;
mod resolver;
mod retry;
mod stream_redaction;
mod tls;

use std::error::Error as StdError;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::{io, iter};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::redirect;
use url::{Host, Url};

pub use self::error_body::{find_error_message, format_error_message, parse_error_body};
pub use self::http_log::HttpLog;
pub use self::prefix_deduplicator::PrefixDeduplicator;
pub use self::read_ahead::ReadAhead;
use self::resolver::FilteringResolver;
pub use self::retry::{
    Backoff, MAX_RETRY_DELAY, Retryable, is_transient_status, parse_retry_after,
};
use crate::limits::ByteSize;
use crate::redactor::{Redactor, Secret};

const USER_AGENT: &str = concat!("toolhost/", env!("CARGO_PKG_VERSION"));
const MAX_ERROR_BODY_BYTES: ByteSize = ByteSize::mib(1);

/// Built on first use, because many runs send no request.
type LazyClient = Arc<OnceLock<Result<reqwest::Client, Error>>>;

/// Clones share their connection pools and their [`HttpLog`].
#[derive(Clone, Default)]
pub struct Client {
    loopback_client: LazyClient,
    remote_client: LazyClient,
    mode: Mode,
    resolver: Option<FilteringResolver>,
}

#[derive(Clone, Default)]
pub enum Mode {
    #[default]
    Live,
    Record(HttpLog),
    /// Responses come from the log, and nothing is sent.
    Replay(HttpLog),
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A response whose body has not been read.
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Body,
}

enum Body {
    Live(reqwest::Response, Option<http_log::ExchangeRecorder>),
    /// The unread bytes, and the error that follows them.
    Replayed(Option<Bytes>, Option<Error>),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach {origin}: {cause}")]
    Unreachable { origin: String, cause: String },
    #[error("cannot verify the TLS certificate of {origin}: {cause}")]
    Certificate { origin: String, cause: String },
    #[error("the connection closed before the response was complete: {0}")]
    BodyInterrupted(String),
    #[error("the response exceeds the size limit of {0}")]
    TooLarge(ByteSize),
    #[error("{0} is not an allowed address")]
    ForbiddenAddress(IpAddr),
    #[error("cannot create the HTTP client: {0}")]
    Setup(String),
    #[error("the recording has no response to {0}")]
    NotRecorded(String),
    #[error("the recorded response is incomplete")]
    IncompleteRecording,
}

impl Client {
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Returns a client with the same log and its own connections. It connects to a host name only
    /// at the addresses for which `is_allowed` returns true.
    pub fn with_address_filter(
        &self,
        is_allowed: impl Fn(&str, IpAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        let resolver = Some(FilteringResolver(Arc::new(is_allowed)));
        Self { resolver, ..Self::new(self.mode.clone()) }
    }

    pub fn is_replaying(&self) -> bool {
        matches!(self.mode, Mode::Replay(_))
    }

    /// Makes one attempt. Any status is a success.
    pub async fn send(&self, request: Request) -> Result<Response, Error> {
        let recorder = match &self.mode {
            Mode::Live => None,
            Mode::Record(http_log) => Some(http_log.record_request(&request)),
            Mode::Replay(http_log) => return http_log.replay_response(&request),
        };
        let Request { method, url, headers, body } = request;
        let (origin, path) = (url.origin().ascii_serialization(), url.path());
        tracing::debug!(%method, %origin, %path, body_bytes = body.len(), "sending a request");
        let mut request = self.get_reqwest_client(&url)?.request(method, url).headers(headers);
        if !body.is_empty() {
            request = request.body(body);
        }
        let result = request.send().await;
        if let Some(recorder) = &recorder {
            recorder.record_head(result.as_ref().map_err(describe_root_cause));
        }
        let mut response = result.map_err(|error| Error::from_send_error(&error, &origin))?;
        tracing::debug!(%origin, status = response.status().as_u16(), "received a response");
        Ok(Response {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body: Body::Live(response, recorder),
        })
    }

    fn get_reqwest_client(&self, url: &Url) -> Result<&reqwest::Client, Error> {
        let client = if is_loopback(url) { &self.loopback_client } else { &self.remote_client };
        let build_client =
            || build_client_with_resolver(url, self.resolver.clone(), redirect::Policy::none());
        client.get_or_init(build_client).as_ref().map_err(Error::clone)
    }
}

impl Response {
    /// Returns the bytes received since the last call, or `None` at the end of the body.
    pub async fn read_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        match &mut self.body {
            Body::Live(response, recorder) => {
                let chunk = response.chunk().await.map_err(|error| describe_root_cause(&error));
                if let Some(recorder) = recorder {
                    recorder.record_chunk(&chunk);
                }
                chunk.map_err(Error::BodyInterrupted)
            }
            Body::Replayed(bytes @ Some(_), _) => Ok(bytes.take()),
            Body::Replayed(None, error) => error.take().map_or(Ok(None), Err),
        }
    }

    /// Reads the rest of the body.
    pub async fn read_body(&mut self, limit: ByteSize) -> Result<Bytes, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.read_chunk().await? {
            if bytes.len() + chunk.len() > limit.0 {
                return Err(Error::TooLarge(limit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// Reads the body of an error response, without echoes of the request's `credentials`. A body
    /// that cannot be read is empty, because the status is the error to report.
    pub async fn read_error_body(
        &mut self,
        credentials: impl IntoIterator<Item = Secret>,
    ) -> Bytes {
        let redactor = Redactor::for_echoes(credentials);
        let body = self.read_body(MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
        redactor.redact_bytes(&body).into()
    }

    #[cfg(test)]
    pub fn from_chunks(chunks: &[&[u8]]) -> Self {
        let to_frame =
            |chunk: &&[u8]| Ok::<_, Error>(http_body::Frame::data(Bytes::copy_from_slice(chunk)));
        let frames = futures_util::stream::iter(Vec::from_iter(chunks.iter().map(to_frame)));
        let body = reqwest::Body::wrap(http_body_util::StreamBody::new(frames));
        Self {
            status: StatusCode::OK,
            headers: HeaderMap::new(),
            body: Body::Live(http::Response::new(body).into(), None),
        }
    }
}

impl Error {
    fn from_send_error(error: &reqwest::Error, origin: &str) -> Self {
        if let Some(own_error) = list_causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return own_error.clone();
        }
        let (origin, cause) = (origin.into(), describe_root_cause(error));
        match list_causes(error).find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Certificate { origin, cause },
            _ => Self::Unreachable { origin, cause },
        }
    }
}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::BodyInterrupted(_))
    }
}

/// Creates a header value that is kept out of logs and header compression tables.
pub fn create_credential_header(prefix: &str, secret: &Secret) -> HeaderValue {
    let mut value = HeaderValue::try_from(format!("{prefix}{}", secret.expose()))
        .expect("secrets are validated when they are read");
    value.set_sensitive(true);
    value
}

/// Builds a client for the origin of `url`, for a library that sends its own requests. It follows
/// one redirect that keeps the origin and the method, as from `/mcp` to `/mcp/`.
pub fn build_reqwest_client(url: &Url) -> Result<reqwest::Client, Error> {
    let policy = redirect::Policy::custom(|attempt| match attempt.previous() {
        [first]
            if first.origin() == attempt.url().origin()
                && matches!(attempt.status().as_u16(), 307 | 308) =>
        {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    build_client_with_resolver(url, None, policy)
}

fn build_client_with_resolver(
    url: &Url,
    resolver: Option<FilteringResolver>,
    redirect_policy: redirect::Policy,
) -> Result<reqwest::Client, Error> {
    let mut builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls::build_config())
        .redirect(redirect_policy)
        .user_agent(USER_AGENT);
    if let Some(resolver) = resolver {
        builder = builder.dns_resolver(resolver);
    }
    // A proxy would receive the key and the prompt, and then connect to its own loopback address.
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| Error::Setup(describe_root_cause(&error)))
}

/// Includes the unspecified address, which local servers print and which connects to loopback.
pub fn is_loopback(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::from(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        host => return matches!(host, Some(Host::Domain("localhost" | "localhost."))),
    };
    address.is_loopback() || address.is_unspecified()
}

/// The outer errors state only that a request failed.
fn describe_root_cause(error: &reqwest::Error) -> String {
    list_causes(error).last().map_or_else(|| error.to_string(), ToString::to_string)
}

fn list_causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
        // `io::Error::source` skips the error that it wraps.
        Some(error) => Some(error.get_ref()?),
        None => cause.source(),
    })
}

#[cfg(test)]
#[test]
fn recognizes_every_loopback_spelling() {
    let check_host = |host| is_loopback(&format!("http://{host}:8080/v1").parse().unwrap());
    for host in ["LOCALHOST", "127.0.0.1", "127.1.2.3", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"] {
        assert!(check_host(host), "{host}");
    }
    for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1"] {
        assert!(!check_host(host), "{host}");
    }
}
