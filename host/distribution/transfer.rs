//! HTTP transfers with bounded size, time and redirects.

use std::io::{self, Write};

use http::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use tokio::time::timeout;
use url::{Position, Url};

use crate::limits::{self, ByteSize, TRANSFER_IDLE_TIMEOUT, TRANSFER_TIMEOUT};
use crate::net;

const MAX_REDIRECT_COUNT: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("refusing to use plain HTTP for {0}")]
    PlainHttp(String),
    #[error(transparent)]
    Network(#[from] net::Error),
    #[error("{0} responded with status {1}")]
    Status(String, StatusCode),
    #[error("{0} exceeded the limit of {MAX_REDIRECT_COUNT} redirects")]
    TooManyRedirects(String),
    #[error("{0} exceeds the size limit of {1}")]
    TooLarge(String, ByteSize),
    #[error("the download of {0} was truncated after {1} bytes")]
    Truncated(String, usize),
    #[error("the transfer of {0} exceeded the timeout of {1} s")]
    Timeout(String, u64),
    #[error("cannot store the download: {0}")]
    Write(#[from] io::Error),
}

/// Receives the number of bytes downloaded so far, and the total if it is known.
pub type ProgressCallback<'a> = &'a (dyn Fn(usize, Option<usize>) + Sync);

pub struct Response {
    /// The URL that responded, after redirects.
    pub url: Url,
    pub inner: net::Response,
}

/// Plain HTTP, including a redirect to it, is allowed only if the file `is_pinned` by its digest.
pub async fn download_file(
    url: &Url,
    is_pinned: bool,
    writer: &mut (dyn Write + Send),
    on_progress: ProgressCallback<'_>,
) -> Result<(), Error> {
    let request = create_request(Method::GET, url.clone());
    let response = send_request(&net::Client::default(), request, |_| is_pinned).await?;
    if !response.inner.status.is_success() {
        return Err(Error::Status(format_url(&response.url), response.inner.status));
    }
    response.copy_body(writer, limits::MAX_PLUGIN_FILE_BYTES, on_progress).await.map(drop)
}

pub fn create_request(method: Method, url: Url) -> net::Request {
    net::Request { method, url, headers: HeaderMap::new(), body: Default::default() }
}

/// Follows the redirects of a GET request. `Authorization` is sent only to the first origin.
pub async fn send_request(
    client: &net::Client,
    mut request: net::Request,
    allows_plain_http: impl Fn(&Url) -> bool,
) -> Result<Response, Error> {
    let is_download = request.method == Method::GET;
    // The response to an upload arrives only after the whole body is sent.
    let duration = if is_download { TRANSFER_IDLE_TIMEOUT } else { TRANSFER_TIMEOUT };
    for _ in 0..=MAX_REDIRECT_COUNT {
        let url = request.url.clone();
        if url.scheme() != "https" && !allows_plain_http(&url) {
            return Err(Error::PlainHttp(format_url(&url)));
        }
        let inner = timeout(duration, client.send(request.clone()))
            .await
            .map_err(|_| Error::Timeout(format_url(&url), duration.as_secs()))??;
        let response = Response { url, inner };
        let is_redirect = is_download && response.inner.status.is_redirection();
        let Some(location) = response.get_location().filter(|_| is_redirect) else {
            return Ok(response);
        };
        if location.origin() != response.url.origin() {
            request.headers.remove(AUTHORIZATION);
        }
        request.url = location;
    }
    Err(Error::TooManyRedirects(format_url(&request.url)))
}

impl Response {
    pub fn get_header(&self, name: impl http::header::AsHeaderName) -> Option<&str> {
        self.inner.headers.get(name)?.to_str().ok()
    }

    pub fn get_location(&self) -> Option<Url> {
        self.url.join(self.get_header(LOCATION)?).ok()
    }

    /// Returns the size of the body in bytes.
    pub async fn copy_body(
        mut self,
        writer: &mut (dyn Write + Send),
        limit: ByteSize,
        on_progress: ProgressCallback<'_>,
    ) -> Result<usize, Error> {
        let label = format_url(&self.url);
        let length: Option<usize> =
            self.get_header(CONTENT_LENGTH).and_then(|length| length.parse().ok());
        if length.is_some_and(|length| length > limit.0) {
            return Err(Error::TooLarge(label, limit));
        }
        let read_chunks = async {
            let mut received_bytes = 0;
            loop {
                let chunk = timeout(TRANSFER_IDLE_TIMEOUT, self.inner.read_chunk())
                    .await
                    .map_err(|_| Error::Timeout(label.clone(), TRANSFER_IDLE_TIMEOUT.as_secs()))?
                    .map_err(|_| Error::Truncated(label.clone(), received_bytes))?;
                let Some(chunk) = chunk else { return Ok(received_bytes) };
                received_bytes += chunk.len();
                if received_bytes > limit.0 {
                    return Err(Error::TooLarge(label.clone(), limit));
                }
                writer.write_all(&chunk)?;
                on_progress(received_bytes, length);
            }
        };
        let result = timeout(TRANSFER_TIMEOUT, read_chunks).await;
        result.map_err(|_| Error::Timeout(label, TRANSFER_TIMEOUT.as_secs()))?
    }
}

/// Omits the user and the query, either of which may contain a credential.
pub fn format_url(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
