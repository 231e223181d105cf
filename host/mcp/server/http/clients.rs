//! Gives each HTTP client its own stateful instances, browser and taint.
//!
//! A client is a session, or all requests with the same [`CLIENT_ID_HEADER`]. A request that has
//! neither is a client of its own. A connection identifies nothing, because proxies share them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use http::request::Parts;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::rejection::Rejection;
use crate::limits::{MAX_MCP_CLIENT_COUNT, MCP_CLIENT_IDLE_TIMEOUT};
use crate::mcp::server::handler::CallRouter;
use crate::mcp::server::message::RequestData;
use crate::mcp::server::state::ServerState;
use crate::mcp::server::tool_set::ToolSet;
use crate::plugin::Registry;
use crate::tool::{ToolDispatcher, ToolResult};

/// Identifies a client of a protocol revision without sessions.
pub const CLIENT_ID_HEADER: &str = "Llx-Client-Id";

/// Empty until a call needs the client's own state.
#[derive(Default)]
pub struct Client(Mutex<Option<Fork>>);

/// A client's own copy of one of the server's tool sets.
struct Fork {
    source: Weak<ToolSet>,
    registry: Arc<Registry>,
    dispatcher: ToolDispatcher,
}

/// Owns the client of one session or of one request.
#[derive(Default)]
pub struct HttpRouter(Client);

/// The clients that send [`CLIENT_ID_HEADER`], keyed by the SHA-256 of its value.
#[derive(Default)]
pub struct NamedClients(Mutex<HashMap<[u8; 32], NamedClient>>);

struct NamedClient {
    client: Arc<Client>,
    last_used: Instant,
}

impl Client {
    /// Applies any reload since the client's previous call.
    fn get_dispatcher(&self, state: &ServerState, shared: &Arc<ToolSet>) -> ToolDispatcher {
        let (mut fork, source) =
            (self.0.lock().expect("nothing panics under this lock"), Arc::downgrade(shared));
        if let Some(fork) = fork.as_ref().filter(|fork| fork.source.ptr_eq(&source)) {
            return fork.dispatcher.clone();
        }
        let previous = fork.as_ref().map(|fork| &*fork.registry);
        let registry = Arc::new(state.builder.fork_registry(&shared.registry, previous));
        let dispatcher = shared.fork_dispatcher(registry.clone(), &state.budget);
        fork.insert(Fork { source, registry, dispatcher }).dispatcher.clone()
    }
}

impl CallRouter for HttpRouter {
    fn route_call<'a>(
        &self,
        state: &ServerState,
        tool_name: &str,
        context: &'a RequestContext<RoleServer>,
    ) -> Result<(ToolDispatcher, &'a RequestData), ToolResult> {
        let request = context.extensions.get::<Parts>().expect("rmcp attaches it");
        let data = request.extensions.get::<Arc<RequestData>>().expect("the endpoint attaches it");
        let shared = state.get_tools();
        // Forking costs time for every served tool, and a plugin with neither state nor grants
        // reaches nothing that belongs to a client.
        let plugin = shared.registry.find_plugin_for_tool(tool_name);
        if plugin.is_none_or(|it| !it.manifest.stateful && it.access.permissions.allow.is_empty()) {
            return Ok((shared.dispatcher.clone(), data));
        }
        let is_stateful = shared.dispatcher.find_tool(tool_name).is_some_and(|it| it.is_sequential);
        let client = match request.extensions.get::<Arc<Client>>() {
            Some(client) => &**client,
            None if is_stateful && !request.headers.contains_key(HEADER_SESSION_ID) => {
                return Err(ToolResult::from_error(format!(
                    "The tool {tool_name} keeps state between calls, and this request has no \
                     session. Configure the client to send the header {CLIENT_ID_HEADER} with a \
                     unique value."
                )));
            }
            None => &self.0,
        };
        Ok((client.get_dispatcher(state, &shared), data))
    }
}

impl NamedClients {
    /// Creates the client if `client_id` is new.
    pub fn get_client(&self, client_id: &[u8]) -> Result<Arc<Client>, Rejection> {
        let key: [u8; 32] = Sha256::digest(client_id).into();
        let mut clients = self.lock_clients();
        if clients.len() >= MAX_MCP_CLIENT_COUNT && !clients.contains_key(&key) {
            return Err(Rejection::TooManyClients);
        }
        let client = clients.remove(&key).map(|entry| entry.client).unwrap_or_default();
        clients.insert(key, NamedClient { client: client.clone(), last_used: Instant::now() });
        Ok(client)
    }

    pub fn evict_idle_clients(&self) {
        self.lock_clients().retain(|_, entry| {
            // A request in progress holds a reference.
            if Arc::strong_count(&entry.client) > 1 {
                entry.last_used = Instant::now();
            }
            entry.last_used.elapsed() < MCP_CLIENT_IDLE_TIMEOUT
        });
    }

    fn lock_clients(&self) -> MutexGuard<'_, HashMap<[u8; 32], NamedClient>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
