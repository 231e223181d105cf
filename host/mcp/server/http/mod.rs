//! The streamable HTTP transport.

mod access;
mod clients;
mod endpoint;
mod listener;
mod rejection;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::{interval, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use self::endpoint::Endpoint;
pub use self::listener::{HttpListener, HttpOptions, ListenError};
use super::state::ServerState;
use crate::limits::{MAX_MCP_CONNECTION_COUNT, MCP_HTTP_READ_TIMEOUT};

/// An `accept` error, such as too many open files, usually persists for a while.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const EVICTION_INTERVAL: Duration = Duration::from_secs(60);

pub async fn serve(state: Arc<ServerState>, listener: HttpListener) -> Infallible {
    let HttpListener { socket, tls, access, .. } = listener;
    let endpoint = Arc::new(Endpoint::new(state, access));
    let connection_slots = Arc::new(Semaphore::new(MAX_MCP_CONNECTION_COUNT));
    let mut eviction_timer = interval(EVICTION_INTERVAL);
    loop {
        let accept =
            async { (connection_slots.clone().acquire_owned().await, socket.accept().await) };
        tokio::select! {
            _ = eviction_timer.tick() => endpoint.named_clients.evict_idle_clients(),
            (permit, accepted) = accept => match accepted {
                Err(_) => sleep(ACCEPT_RETRY_DELAY).await,
                Ok((stream, _)) => {
                    let connection = serve_connection(stream, tls.clone(), endpoint.clone());
                    tokio::spawn(async move {
                        connection.await;
                        drop(permit);
                    });
                }
            },
        }
    }
}

async fn serve_connection(stream: TcpStream, tls: Option<TlsAcceptor>, endpoint: Arc<Endpoint>) {
    _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return serve_requests(stream, &endpoint).await };
    if let Ok(Ok(stream)) = timeout(MCP_HTTP_READ_TIMEOUT, tls.accept(stream)).await {
        serve_requests(stream, &endpoint).await;
    }
}

async fn serve_requests(stream: impl AsyncRead + AsyncWrite + Unpin, endpoint: &Arc<Endpoint>) {
    let service = service_fn(|request| {
        let endpoint = endpoint.clone();
        async move { Ok::<_, Infallible>(endpoint.handle_request(request).await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(MCP_HTTP_READ_TIMEOUT);
    if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
        tracing::debug!(%error, "MCP connection failed");
    }
}
