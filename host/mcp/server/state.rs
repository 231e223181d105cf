//! What all clients of one server share.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::buffer_budget::BufferBudget;
use super::tool_set::ToolSet;
use crate::plugin::{self, Registry, RegistryBuilder};
use crate::redactor::Redactor;
use crate::tool::ToolEvent;

pub struct ServerState {
    pub builder: RegistryBuilder,
    /// Replaced by each reload. A call keeps the set that it started with.
    pub tools: watch::Sender<Arc<ToolSet>>,
    pub budget: BufferBudget,
    pub redactor: Redactor,
    /// Ends the subscriptions, which would otherwise delay the exit.
    pub shutdown: CancellationToken,
    listener: Box<dyn Fn(ServerEvent) + Send + Sync>,
}

/// Something that a server reports to its operator and not to a client.
pub enum ServerEvent<'a> {
    /// The plugins were loaded or reloaded.
    Loaded(&'a Registry),
    /// The previous tools are still served.
    ReloadFailed(&'a plugin::Error),
    Tool(&'a ToolEvent),
    /// A message exceeded [`crate::limits::MAX_MCP_MESSAGE_BYTES`].
    OversizedMessage,
}

impl ServerState {
    pub fn new(
        builder: RegistryBuilder,
        registry: Registry,
        redactor: Redactor,
        listener: impl Fn(ServerEvent) + Send + Sync + 'static,
    ) -> Self {
        let budget = BufferBudget::default();
        Self {
            builder,
            tools: watch::Sender::new(ToolSet::new(registry, &budget).into()),
            budget,
            redactor,
            shutdown: CancellationToken::new(),
            listener: Box::new(listener),
        }
    }

    pub fn get_tools(&self) -> Arc<ToolSet> {
        self.tools.borrow().clone()
    }

    pub fn emit_event(&self, event: ServerEvent) {
        (self.listener)(event);
    }
}
