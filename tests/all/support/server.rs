//! A loopback HTTP server that logs its requests.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer};

use super::{Response, raw_server};

pub(super) type Handler = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

pub struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _mock_server: Option<MockServer>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query, or the whole URL of a request to a proxy.
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    /// Decompressed.
    pub body: Vec<u8>,
    /// The index of its connection. Only [`Server::raw`] knows it.
    pub connection: Option<usize>,
}

impl Server {
    /// Starts wiremock. `handler` must return plain responses, and must not block.
    pub fn new(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let (handler, requests) = log_requests(handler);
        let respond = move |request: &wiremock::Request| handler(&request.into()).into_template();
        let start = async {
            let server = MockServer::builder().disable_request_recording().start().await;
            Mock::given(any()).respond_with(respond).mount(&server).await;
            server
        };
        // Wiremock serves from a thread of its own, so this runtime is needed only to start it.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let server = runtime.block_on(start);
        Self { origin: server.uri(), requests, _mock_server: Some(server) }
    }

    /// Starts our own server, which can also stall, pace and truncate a response.
    pub fn raw(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let (handler, requests) = log_requests(handler);
        Self { origin: raw_server::start_http(handler), requests, _mock_server: None }
    }

    /// As [`Self::raw`], over TLS. Also returns the certificate to trust, as PEM.
    pub fn with_tls(
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> (Self, String) {
        let (handler, requests) = log_requests(handler);
        let (origin, certificate) = raw_server::start_https(handler);
        (Self { origin, requests, _mock_server: None }, certificate)
    }

    pub fn get_requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn log_requests(
    handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> (Handler, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::<Mutex<Vec<Request>>>::default();
    let log = requests.clone();
    let handler = move |request: &Request| {
        let request = request.decompress();
        log.lock().unwrap().push(request.clone());
        handler(&request)
    };
    (Arc::new(handler), requests)
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn decompress(&self) -> Self {
        let mut request = self.clone();
        if self.headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip") {
            request.body.clear();
            flate2::read::GzDecoder::new(&*self.body).read_to_end(&mut request.body).unwrap();
        }
        request
    }
}

impl From<&wiremock::Request> for Request {
    fn from(request: &wiremock::Request) -> Self {
        // Wiremock prefixes this origin to a target that has none.
        let url = request.url.as_str();
        let target = url.strip_prefix("http://localhost").filter(|it| it.starts_with('/'));
        let headers = request.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
        });
        Self {
            method: request.method.to_string(),
            target: target.unwrap_or(url).into(),
            headers: headers.collect(),
            body: request.body.clone(),
            connection: None,
        }
    }
}
