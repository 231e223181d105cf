//! The HTTP proxy that carries all traffic of the browser's tabs.
//!
//! DevTools does not report every request, and Chromium resolves names itself. A proxy receives
//! every request, and connects to exactly the addresses that it has checked.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, PROXY_AUTHORIZATION};
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::host_filter::HostFilter;
use super::hosts::Endpoint;
use super::policy::PolicyError;
use crate::config::Environment;

type ProxyResponse = Response<Either<Incoming, Full<Bytes>>>;

/// Stops listening when dropped.
pub struct Proxy {
    pub address: SocketAddr,
    relay: Arc<Relay>,
    _accept_task: AbortOnDropHandle<()>,
}

struct Relay {
    filter: Arc<HostFilter>,
    upstream_proxies: Matcher,
    /// The cause of the latest failed request. The browser sees only a closed connection.
    last_error: Mutex<Option<String>>,
    on_denial: Box<dyn Fn(PolicyError) + Send + Sync>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Denied(#[from] PolicyError),
    #[error("The server could not be reached: {0}.")]
    Io(#[from] io::Error),
    #[error("The server's response could not be read: {0}.")]
    Http(#[from] hyper::Error),
    #[error("The user's proxy responded with status {0}.")]
    Upstream(StatusCode),
    #[error("The browser can use only a proxy whose URL starts with http://.")]
    UnsupportedUpstream,
}

impl Proxy {
    pub async fn start(
        filter: Arc<HostFilter>,
        environment: &Environment,
        on_denial: impl Fn(PolicyError) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let upstream_proxies = build_proxy_matcher(environment)?;
        let relay = Arc::new(Relay {
            filter,
            upstream_proxies,
            last_error: Mutex::default(),
            on_denial: Box::new(on_denial),
        });
        let shared_relay = relay.clone();
        let accept_task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((browser, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(shared_relay.clone().serve_connection(browser));
            }
        });
        Ok(Self { address, relay, _accept_task: AbortOnDropHandle::new(accept_task) })
    }

    pub fn take_last_error(&self) -> Option<String> {
        self.relay.last_error.lock().expect("nothing panics under this lock").take()
    }
}

impl Relay {
    async fn serve_connection(self: Arc<Self>, browser: TcpStream) {
        _ = browser.set_nodelay(true);
        let service = service_fn(|request| {
            let relay = self.clone();
            async move {
                let response = relay.clone().forward_request(request).await;
                response.or_else(|error| relay.handle_error(error))
            }
        });
        let server = hyper::server::conn::http1::Builder::new();
        _ = server.serve_connection(TokioIo::new(browser), service).with_upgrades().await;
    }

    /// HTTPS and all WebSockets arrive as CONNECT requests, and plain HTTP with an absolute URI.
    async fn forward_request(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<ProxyResponse, Error> {
        let is_tunnel = request.method() == Method::CONNECT;
        let url = format!("{}{}", if is_tunnel { "https://" } else { "" }, request.uri());
        let url = Url::parse(&url).map_err(|_| PolicyError::UnsupportedScheme)?;
        let endpoint = Endpoint::from_url(&url).ok_or(PolicyError::UnsupportedScheme)?;
        self.filter.check_request(&endpoint)?;
        let upstream = self.find_upstream_proxy(url.scheme(), &endpoint);

        if is_tunnel {
            let browser = hyper::upgrade::on(request);
            match upstream {
                Some(upstream) => {
                    let server = open_upstream_tunnel(&upstream, &endpoint).await?;
                    tokio::spawn(self.relay_tunnel(browser, server, endpoint));
                }
                None => {
                    let server = self.connect(&endpoint).await?;
                    tokio::spawn(self.relay_tunnel(browser, server, endpoint));
                }
            }
            return Ok(Response::new(Either::Right(Full::default())));
        }

        request.headers_mut().remove("proxy-connection");
        let response = match upstream {
            Some(upstream) => send_upstream_request(&upstream, request).await?,
            None => {
                let path = request.uri().path_and_query().cloned();
                *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
                send_request(self.connect(&endpoint).await?, request).await?
            }
        };
        Ok(response.map(Either::Left))
    }

    /// Loopback endpoints bypass the user's proxy, which would connect to its own loopback.
    fn find_upstream_proxy(&self, scheme: &str, endpoint: &Endpoint) -> Option<Intercept> {
        let uri = format!("{scheme}://{endpoint}").parse().ok()?;
        self.upstream_proxies.intercept(&uri).filter(|_| !endpoint.is_loopback())
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<TcpStream, Error> {
        let resolved: Vec<_> = lookup_host(endpoint.to_string()).await?.collect();
        let check = |resolved: &SocketAddr| self.filter.check_address(endpoint, resolved.ip());
        let allowed: Vec<_> =
            resolved.iter().copied().filter(|resolved| check(resolved).is_ok()).collect();
        if allowed.is_empty() {
            resolved.iter().try_for_each(check)?;
        }
        Ok(TcpStream::connect(&*allowed).await?)
    }

    async fn relay_tunnel(
        self: Arc<Self>,
        browser: OnUpgrade,
        server: impl AsyncRead + AsyncWrite,
        endpoint: Endpoint,
    ) -> Result<(), Error> {
        let (mut from_browser, mut to_browser) = tokio::io::split(TokioIo::new(browser.await?));
        let (mut from_server, mut to_server) = tokio::io::split(server);
        let outbound = async {
            let mut buffer = vec![0; 16 << 10];
            while let length @ 1.. = from_browser.read(&mut buffer).await? {
                // The run may have become tainted since the tunnel was opened.
                self.filter
                    .check_request(&endpoint)
                    .inspect_err(|denial| (self.on_denial)(denial.clone()))?;
                to_server.write_all(&buffer[..length]).await?;
            }
            Ok(())
        };
        tokio::select! {
            result = outbound => result,
            result = tokio::io::copy(&mut from_server, &mut to_browser) => Ok(result.map(drop)?),
        }
    }

    /// Responds to a denial with 403. Any other error closes the connection, because the browser
    /// would attribute an error response to the server.
    fn handle_error(&self, error: Error) -> Result<ProxyResponse, Error> {
        let Error::Denied(denial) = error else {
            *self.last_error.lock().expect("nothing panics under this lock") =
                Some(error.to_string());
            return Err(error);
        };
        let response = Response::builder()
            .status(StatusCode::FORBIDDEN)
            .header(CONTENT_TYPE, "text/plain; charset=utf-8");
        let body = Either::Right(denial.to_string().into());
        (self.on_denial)(denial);
        Ok(response.body(body).expect("its parts are valid"))
    }
}

/// Fails on an invalid proxy URL, because ignoring it would make the browser connect directly.
fn build_proxy_matcher(environment: &Environment) -> io::Result<Matcher> {
    let get_variable = |name: &str| {
        environment.get(name).or_else(|| environment.get(&name.to_lowercase())).unwrap_or_default()
    };
    Matcher::builder()
        .all(get_variable("ALL_PROXY"))
        .http(get_variable("HTTP_PROXY"))
        .https(get_variable("HTTPS_PROXY"))
        .no(get_variable("NO_PROXY"))
        .build_strict()
        .map_err(io::Error::other)
}

async fn open_upstream_tunnel(
    upstream: &Intercept,
    endpoint: &Endpoint,
) -> Result<impl AsyncRead + AsyncWrite + use<>, Error> {
    let request = Request::connect(endpoint.to_string()).header("host", endpoint.to_string());
    let request =
        request.body(Empty::<Bytes>::new()).map_err(|_| PolicyError::UnsupportedScheme)?;
    let response = send_upstream_request(upstream, request).await?;
    if !response.status().is_success() {
        return Err(Error::Upstream(response.status()));
    }
    Ok(TokioIo::new(hyper::upgrade::on(response).await?))
}

async fn send_upstream_request<B>(
    upstream: &Intercept,
    mut request: Request<B>,
) -> Result<Response<Incoming>, Error>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let uri = upstream.uri();
    let host = uri.host().filter(|_| uri.scheme_str() == Some("http"));
    let address =
        format!("{}:{}", host.ok_or(Error::UnsupportedUpstream)?, uri.port_u16().unwrap_or(80));
    if let Some(credentials) = upstream.basic_auth() {
        request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
    }
    send_request(TcpStream::connect(address).await?, request).await
}

async fn send_request<B>(
    server: TcpStream,
    request: Request<B>,
) -> Result<Response<Incoming>, Error>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    server.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await?)
}
