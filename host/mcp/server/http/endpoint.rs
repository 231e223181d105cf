//! Checks and bounds each HTTP request, then passes it to rmcp.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::time::timeout;

use super::access::AccessPolicy;
use super::clients::{CLIENT_ID_HEADER, HttpRouter, NamedClients};
use super::rejection::{HttpResponse, Rejection};
use crate::limits::{
    MAX_MCP_CLIENT_COUNT, MAX_MCP_MESSAGE_BYTES, MCP_CLIENT_IDLE_TIMEOUT, MCP_HTTP_READ_TIMEOUT,
};
use crate::mcp::server::handler::Handler;
use crate::mcp::server::message::Envelope;
use crate::mcp::server::state::ServerState;

pub const PATH: &str = "/mcp";

/// A body of this size is read even when the queue is full, because it may be a cancellation.
const MAX_NOTIFICATION_BYTES: usize = 4096;

pub struct Endpoint {
    pub named_clients: NamedClients,
    state: Arc<ServerState>,
    access: AccessPolicy,
    sessions: Arc<LocalSessionManager>,
    service: StreamableHttpService<Handler<HttpRouter>, LocalSessionManager>,
}

impl Endpoint {
    pub fn new(state: Arc<ServerState>, access: AccessPolicy) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(MCP_CLIENT_IDLE_TIMEOUT);
        // Keeping finished responses for redelivery would make memory grow with the call rate.
        sessions.session_config.completed_cache_ttl = Duration::ZERO;
        let sessions = Arc::new(sessions);
        // `access` checks the host, which rmcp cannot compare with a certificate.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_MCP_MESSAGE_BYTES.0);
        let handler_state = state.clone();
        let create_handler = move || Ok(Handler::new(handler_state.clone(), HttpRouter::default()));
        let service = StreamableHttpService::new(create_handler, sessions.clone(), config);
        Self { named_clients: NamedClients::default(), state, access, sessions, service }
    }

    pub async fn handle_request(&self, request: Request<Incoming>) -> HttpResponse {
        match self.admit_request(request).await {
            Ok(request) => self.service.handle(request).await,
            Err(rejection) => rejection.into(),
        }
    }

    /// Reads the body, and attaches what [`HttpRouter`] needs.
    async fn admit_request(
        &self,
        request: Request<Incoming>,
    ) -> Result<Request<Full<Bytes>>, Rejection> {
        let (mut parts, body) = request.into_parts();
        self.access.check_headers(&parts.headers)?;
        if parts.uri.path() != PATH {
            return Err(Rejection::Path(PATH));
        }
        if parts.method != Method::POST {
            return Ok(Request::from_parts(parts, Full::default()));
        }

        let body = self.read_body(body).await?;
        let envelope = Envelope::parse(&body);
        if envelope.id.is_some() && !self.state.budget.has_request_capacity() {
            return Err(Rejection::QueueFull);
        }
        if envelope.method.as_deref() == Some("initialize")
            && self.sessions.sessions.read().await.len() >= MAX_MCP_CLIENT_COUNT
        {
            return Err(Rejection::TooManyClients);
        }
        if let Some(client_id) = parts.headers.get(CLIENT_ID_HEADER) {
            parts.extensions.insert(self.named_clients.get_client(client_id.as_bytes())?);
        }
        let reservation = self.state.budget.reserve_request(body.len());
        parts.extensions.insert(Arc::new(envelope.create_request_data(reservation)));
        // rmcp needs the arguments only to compare them with `Mcp-Param-*` headers.
        let body = match self.state.get_tools().has_header_parameters {
            true => body.clone(),
            false => envelope.strip_arguments(&body).into_owned().into(),
        };
        Ok(Request::from_parts(parts, Full::new(body)))
    }

    async fn read_body(&self, body: Incoming) -> Result<Bytes, Rejection> {
        let limit = MAX_MCP_MESSAGE_BYTES.0;
        let max_length = body.size_hint().upper().map_or(limit, |length| length as usize);
        if max_length > limit {
            return Err(Rejection::TooLarge);
        }
        if max_length > MAX_NOTIFICATION_BYTES && !self.state.budget.has_request_capacity() {
            return Err(Rejection::QueueFull);
        }
        let _reservation = self.state.budget.reserve_request(max_length);
        match timeout(MCP_HTTP_READ_TIMEOUT, Limited::new(body, limit).collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Rejection::TooLarge),
            _ => Err(Rejection::IncompleteBody),
        }
    }
}
