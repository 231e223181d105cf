//! One initialized connection to a server, over either transport.

use std::error::Error;
use std::iter::successors;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, JsonObject, PaginatedRequestParams, ProtocolVersion,
    Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError,
};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ErrorData, RoleClient};

use super::ServerError;
use super::endpoint::{Endpoint, HttpEndpoint, ProcessEndpoint};
use super::handler::Handler;
use super::process::ServerProcess;
use crate::limits::{MAX_MCP_MESSAGE_BYTES, MAX_MCP_TOOL_LIST_BYTES};
use crate::net;

pub struct Connection {
    service: RunningService<RoleClient, Handler>,
    peer_kind: PeerKind,
}

enum PeerKind {
    Process(Box<ServerProcess>),
    Http { has_secret: bool },
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> Result<Self, ServerError> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        match endpoint {
            Endpoint::Http(endpoint) => {
                let legacy_version = Some(ProtocolVersion::LATEST_WITH_INITIALIZE);
                let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version };
                match Self::open_http(endpoint, lifecycle).await {
                    // Some older servers answer `server/discover` with an empty result.
                    Err(ServerError::Transport(_)) => {
                        Self::open_http(endpoint, ClientLifecycleMode::Initialize).await
                    }
                    result => result,
                }
            }
            // Probing with `server/discover` first needs a timeout for servers that ignore it, and a
            // slow start would then make the two sides choose different revisions.
            Endpoint::Process(endpoint) => {
                match Self::open_process(endpoint, ClientLifecycleMode::Initialize).await {
                    Err(ServerError::Response { .. }) => {
                        let lifecycle = ClientLifecycleMode::Discover { preferred_versions };
                        Self::open_process(endpoint, lifecycle).await
                    }
                    result => result,
                }
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    pub async fn list_tools(&self) -> Result<Vec<Tool>, ServerError> {
        let (mut tools, mut cursor, mut total_bytes) = (Vec::new(), None, 0);
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let page = match self.service.list_tools(Some(params)).await {
                Ok(page) => page,
                // A server with only prompts or resources need not implement the method.
                Err(ServiceError::McpError(_)) if !self.has_tools_capability() => return Ok(tools),
                Err(error) => return Err(self.peer_kind.convert_service_error(error).await),
            };
            total_bytes += serde_json::to_vec(&page).map_or(0, |json| json.len());
            if total_bytes > MAX_MCP_TOOL_LIST_BYTES.0 {
                return Err(ServerError::ToolListTooLarge);
            }
            tools.extend(page.tools);
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(tools);
            }
        }
    }

    /// Dropping the future sends a cancellation.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult, ServerError> {
        let params = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        match self.service.call_tool(params).await {
            Ok(result) => Ok(result),
            Err(error) => Err(self.peer_kind.convert_service_error(error).await),
        }
    }

    fn has_tools_capability(&self) -> bool {
        self.service.peer_info().is_some_and(|info| info.capabilities.tools.is_some())
    }

    async fn open_process(
        endpoint: &ProcessEndpoint,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, ServerError> {
        let (process, transport) = ServerProcess::spawn(endpoint)?;
        let service = Handler.serve_with_lifecycle(transport, lifecycle).await;
        Self::from_handshake(service, PeerKind::Process(process.into())).await
    }

    async fn open_http(
        HttpEndpoint { url, headers, has_secret }: &HttpEndpoint,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, ServerError> {
        let client = net::build_reqwest_client(url)
            .map_err(|error| ServerError::Transport(error.to_string()))?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.iter().cloned().collect())
            .max_sse_event_size(MAX_MCP_MESSAGE_BYTES.0)
            .max_json_response_size(MAX_MCP_MESSAGE_BYTES.0);
        let transport = StreamableHttpClientTransport::with_client(client, config);
        let service = Handler.serve_with_lifecycle(transport, lifecycle).await;
        Self::from_handshake(service, PeerKind::Http { has_secret: *has_secret }).await
    }

    async fn from_handshake(
        result: Result<RunningService<RoleClient, Handler>, ClientInitializeError>,
        peer_kind: PeerKind,
    ) -> Result<Self, ServerError> {
        let error = match result {
            Ok(service) => return Ok(Self { service, peer_kind }),
            Err(ClientInitializeError::LegacyFallbackFailed { fallback, .. }) => *fallback,
            Err(error) => error,
        };
        let error = match error {
            ClientInitializeError::JsonRpcError(error) => ServiceError::McpError(error),
            ClientInitializeError::ConnectionClosed(_) => ServiceError::TransportClosed,
            ClientInitializeError::TransportError { error, .. } => {
                ServiceError::TransportSend(error)
            }
            error => return Err(ServerError::Transport(error.to_string())),
        };
        Err(peer_kind.convert_service_error(error).await)
    }
}

impl PeerKind {
    async fn convert_service_error(&self, error: ServiceError) -> ServerError {
        match (self, error) {
            (_, ServiceError::McpError(ErrorData { code, message, .. })) => {
                ServerError::Response { code: code.0, message: message.into() }
            }
            (
                Self::Process(process),
                ServiceError::TransportClosed | ServiceError::TransportSend(_),
            ) => process.describe_disconnection().await,
            (Self::Http { has_secret }, ServiceError::TransportSend(error)) => {
                convert_http_error(&error, *has_secret)
            }
            (_, ServiceError::TransportClosed) => {
                ServerError::Disconnected("it closed the connection without a response".into())
            }
            (_, error) => ServerError::Transport(error.to_string()),
        }
    }
}

fn convert_http_error(error: &DynamicTransportError, has_secret: bool) -> ServerError {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            match has_secret {
                true => ServerError::CredentialsRejected,
                false => ServerError::AuthorizationRequired,
            }
        }
        Some(StreamableHttpError::Client(error)) => {
            let causes = successors(Some(error as &dyn Error), |&error| error.source());
            let cause = causes.last().unwrap_or(error);
            ServerError::Transport(format!("the HTTP request failed: {cause}"))
        }
        // It may quote a whole HTML page.
        _ => {
            ServerError::Transport(net::format_error_message(Some(&error.error.to_string()), None))
        }
    }
}
