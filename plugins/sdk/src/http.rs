//! Blocking HTTP over the standard `wasi:http`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, Method, OutgoingBody, OutgoingRequest, Scheme,
};
use wasip2::io::streams::StreamError;

use crate::{Failure, Result};

/// The origin at which every plugin can `GET` the model catalog: `/models`,
/// `/model/{author}/{name}` and `/models/{author}/{name}/endpoints`.
///
/// The host maps it to the user's base URL and adds the key.
pub const CATALOG: &str = "https://catalog.invalid";

const READ_SIZE: u64 = 1 << 20;
/// The maximum size of one blocking write in WASI.
const WRITE_SIZE: usize = 4096;

/// A request with headers or a body.
///
/// ```no_run
/// # use toolhost_sdk::http::Request;
/// let note = serde_json::json!({"text": "Hello"});
/// let response = Request::new("POST", "https://api.example.com/notes").json(&note)?.send()?;
/// let location = response.header("location");
/// # toolhost_sdk::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a request does nothing until it is sent"]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

/// A complete response with any status. Redirects are not followed.
#[derive(Debug)]
pub struct Response {
    /// The HTTP status code.
    pub status: u16,
    /// The names and values of the headers.
    pub headers: Vec<(String, Vec<u8>)>,
    /// The body.
    pub body: Vec<u8>,
}

/// Sends a `GET` request.
pub fn get(url: &str) -> Result<Response> {
    send("GET", url)
}

/// Sends a request without headers or a body.
pub fn send(method: &str, url: &str) -> Result<Response> {
    Request::new(method, url).send()
}

impl Request {
    /// Creates a request with no headers and no body.
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header. Leave credentials to the host: see [`Need::Secret`](crate::Need::Secret).
    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body, and its `Content-Length`.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-length"));
        let length = self.body.len().to_string();
        self.header("content-length", length)
    }

    /// Sets the body to a value as JSON, and the `Content-Type` to match.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(value)?))
    }

    /// Sends the request, and waits for the complete response.
    pub fn send(&self) -> Result<Response> {
        let request = self.build_request().ok_or_else(|| {
            Failure::new(format!("Invalid HTTP request: {} {}", self.method, self.url))
        })?;
        let body = request.body().expect("a body can be taken once");
        let pending = outgoing_handler::handle(request, None).map_err(convert_error)?;
        // If the server rejects the body, the response or its error has the cause.
        _ = write_all(body, &self.body);
        pending.subscribe().block();
        let response = pending
            .get()
            .and_then(Result::ok)
            .expect("a ready response can be taken once")
            .map_err(convert_error)?;
        let headers = response.headers().entries();
        let body = response.consume().expect("a body can be taken once");
        Ok(Response { status: response.status(), headers, body: read_to_end(&body)? })
    }

    fn build_request(&self) -> Option<OutgoingRequest> {
        let (scheme, rest) = match self.url.split_once("://")? {
            ("https", rest) => (Scheme::Https, rest),
            ("http", rest) => (Scheme::Http, rest),
            _ => return None,
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let request = OutgoingRequest::new(Fields::from_list(&self.headers).ok()?);
        request.set_method(&Method::Other(self.method.clone())).ok()?;
        request.set_scheme(Some(&scheme)).ok()?;
        request.set_authority(Some(authority)).ok()?;
        request.set_path_with_query(Some(if path.is_empty() { "/" } else { path })).ok()?;
        Some(request)
    }
}

impl Response {
    /// Returns the first header named `name`, ignoring case, if its value is UTF-8.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?;
        str::from_utf8(value).ok()
    }

    /// Parses the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}

fn write_all(body: OutgoingBody, bytes: &[u8]) -> Option<()> {
    let stream = body.write().expect("a body's stream can be taken once");
    bytes.chunks(WRITE_SIZE).try_for_each(|chunk| stream.blocking_write_and_flush(chunk)).ok()?;
    // Finishing a body traps while its stream is open.
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

fn read_to_end(body: &IncomingBody) -> Result<Vec<u8>> {
    let stream = body.stream().expect("a body's stream can be taken once");
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(READ_SIZE) {
            Ok(chunk) if bytes.is_empty() => bytes = chunk,
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return Ok(bytes),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(Failure::new(format!(
                    "Reading the response body failed: {}",
                    error.to_debug_string()
                )));
            }
        }
    }
}

fn convert_error(code: ErrorCode) -> Failure {
    match code {
        ErrorCode::InternalError(Some(reason)) => Failure::new(reason),
        ErrorCode::HttpRequestDenied => Failure::new("The request was denied"),
        code => Failure::new(format!("The request failed: {code}")),
    }
}
