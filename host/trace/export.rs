//! Sends a trace to Langfuse over OTLP/HTTP.

use std::io::Write;
use std::time::Duration;

use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use crate::config::Langfuse;
use crate::limits::{ByteSize, TRACE_FLUSH_TIMEOUT};
use crate::net::{self, Retryable};
use crate::redactor::Secret;

const PATH: &str = "/api/public/otel/v1/traces";
const MAX_RESPONSE_BYTES: ByteSize = ByteSize::mib(16);

#[derive(Debug, thiserror::Error)]
#[error("The answer is complete, but its trace was not delivered: {}. Check {}.", .0, .0.get_suspect_settings())]
pub struct Error(ExportError);

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error("Langfuse responded with {}: {}", .status.as_u16(), .message.trim_end_matches('.'))]
    Status { status: StatusCode, message: String, retry_after: Option<Duration> },
    #[error(transparent)]
    Network(#[from] net::Error),
    #[error("Langfuse did not accept it within {} s", TRACE_FLUSH_TIMEOUT.as_secs())]
    Timeout,
}

/// Compresses and sends each of `bodies`. [`TRACE_FLUSH_TIMEOUT`] applies to all of them together.
pub async fn send_requests(
    bodies: impl Iterator<Item = Vec<u8>>,
    langfuse: &Langfuse,
) -> Result<(), Error> {
    let keys = format!("{}:{}", langfuse.public_key.expose(), langfuse.secret_key.expose());
    let credential = Secret::new(BASE64_STANDARD.encode(keys));
    let headers = HeaderMap::from_iter([
        (AUTHORIZATION, net::create_credential_header("Basic ", &credential)),
        (CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf")),
        (CONTENT_ENCODING, HeaderValue::from_static("gzip")),
        (HeaderName::from_static("x-langfuse-ingestion-version"), HeaderValue::from(4)),
    ]);
    let client = net::Client::default();
    let bodies = Vec::from_iter(bodies.map(|body| compress_body(&body)));
    let send_all = async {
        for body in bodies {
            let request = net::Request {
                method: Method::POST,
                url: langfuse.base_url.join(PATH),
                headers: headers.clone(),
                body: body.into(),
            };
            client.run_with_retries(|| send_request(&client, request.clone(), &credential)).await?;
        }
        Ok(())
    };
    let result = tokio::time::timeout(TRACE_FLUSH_TIMEOUT, send_all).await;
    result.unwrap_or(Err(ExportError::Timeout)).map_err(Error)
}

/// Makes one attempt.
async fn send_request(
    client: &net::Client,
    request: net::Request,
    credential: &Secret,
) -> Result<(), ExportError> {
    let mut response = client.send(request).await?;
    let (status, retry_after) = (response.status, net::parse_retry_after(&response.headers));
    if status.is_success() {
        // Reading the body lets the next request reuse the connection.
        response.read_body(MAX_RESPONSE_BYTES).await?;
        return Ok(());
    }
    let body = net::parse_error_body(&response.read_error_body([credential.clone()]).await);
    let message =
        net::format_error_message(net::find_error_message(&body).as_deref(), Some(status));
    Err(ExportError::Status { status, message, retry_after })
}

fn compress_body(body: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).and_then(|()| encoder.finish()).expect("writing to memory succeeds")
}

impl ExportError {
    fn get_suspect_settings(&self) -> &'static str {
        match self {
            Self::Status { status: StatusCode::UNAUTHORIZED, .. } => {
                "LANGFUSE_PUBLIC_KEY, LANGFUSE_SECRET_KEY, and that LANGFUSE_BASE_URL is their region"
            }
            Self::Status {
                status: StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS, ..
            } => "the project's quota in Langfuse",
            Self::Network(net::Error::Certificate { .. }) => "LANGFUSE_BASE_URL and SSL_CERT_FILE",
            _ => "LANGFUSE_BASE_URL",
        }
    }
}

impl Retryable for ExportError {
    fn is_transient(&self) -> bool {
        match self {
            Self::Status { status, .. } => net::is_transient_status(*status),
            Self::Network(error) => error.is_transient(),
            Self::Timeout => false,
        }
    }

    fn get_retry_after(&self) -> Option<Duration> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }
}
