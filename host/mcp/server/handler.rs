//! Answers a client's requests. A client can list and call tools, and nothing else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use base64::prelude::*;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
    Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::message::RequestData;
use super::notifications::{Notification, enables_logs, forward_notifications};
use super::output_schema::build_structured_content;
use super::state::{ServerEvent, ServerState};
use super::tool_set::ToolSet;
use crate::tool::{CallScope, ToolDefinition, ToolDispatcher, ToolResult};

/// The part of a call that depends on the transport.
pub trait CallRouter: Send + Sync + 'static {
    /// Returns the dispatcher for a call of `tool_name` and the data that the transport attached
    /// to it, or else the call's failed result.
    fn route_call<'a>(
        &self,
        state: &ServerState,
        tool_name: &str,
        context: &'a RequestContext<RoleServer>,
    ) -> Result<(ToolDispatcher, &'a RequestData), ToolResult>;
}

/// Serves one session, or one request of a protocol revision without sessions.
pub struct Handler<R> {
    state: Arc<ServerState>,
    router: R,
    /// Has seen the tools as they were when the session started.
    tool_changes: watch::Receiver<Arc<ToolSet>>,
    change_notifier: OnceLock<AbortOnDropHandle<()>>,
    /// Set by `logging/setLevel`.
    enables_logs: AtomicBool,
}

impl<R: CallRouter> Handler<R> {
    pub fn new(state: Arc<ServerState>, router: R) -> Self {
        let tool_changes = state.tools.subscribe();
        Self {
            state,
            router,
            tool_changes,
            change_notifier: OnceLock::new(),
            enables_logs: false.into(),
        }
    }

    /// Runs a call, and sends all of its notifications before it returns.
    async fn run_call(
        &self,
        dispatcher: &ToolDispatcher,
        (name, arguments): (&str, &str),
        context: &RequestContext<RoleServer>,
    ) -> Arc<ToolResult> {
        // `None` marks the end, because a stateful instance can keep the scope after the call.
        let (sender, notifications) = mpsc::unbounded_channel();
        let (state, event_sender) = (self.state.clone(), sender.clone());
        let scope = CallScope::new(move |event| {
            state.emit_event(ServerEvent::Tool(&event));
            if let Some(notification) = Notification::from_event(event) {
                _ = event_sender.send(Some(notification));
            }
        });
        let call = dispatcher.create_call(name.into(), arguments.into());
        let execution = async {
            let result = dispatcher.dispatch_call(call.into(), scope).await;
            _ = sender.send(None);
            result
        };
        let enables_logs = self.enables_logs.load(Ordering::Relaxed);
        let forwarding = forward_notifications(&self.state, context, enables_logs, notifications);
        tokio::join!(execution, forwarding).0
    }
}

impl<R: CallRouter> ServerHandler for Handler<R> {
    #[expect(deprecated, reason = "logging is part of every supported protocol revision")]
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("llx", env!("CARGO_PKG_VERSION")))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.state.get_tools().list_definitions().iter().find(|tool| tool.name == name).cloned()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.state.budget.wait_for_response_capacity().await;
        Ok(ListToolsResult::with_all_items(self.state.get_tools().list_definitions().into()))
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, .. }: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (dispatcher, data) = match self.router.route_call(&self.state, &name, &context) {
            Ok(route) => route,
            Err(result) => return Ok(convert_result(&result, None)),
        };
        // Boxed, because rmcp allocates this function's future for every kind of request.
        let call = Box::pin(self.run_call(&dispatcher, (&name, &data.arguments), &context));
        let Some(result) = context.ct.run_until_cancelled(call).await else {
            return Ok(convert_result(&ToolResult::from_error("The call was cancelled."), None));
        };
        let definition = dispatcher.find_tool(&name).map(|tool| &*tool.definition);
        match &result.failure {
            // The protocol defines an unknown tool as an error of the request, not of the tool.
            Some(failure) if definition.is_none() => {
                Err(ErrorData::invalid_params(failure.message.clone(), None))
            }
            _ => Ok(convert_result(&result, definition)),
        }
    }

    #[expect(deprecated, reason = "logging is part of every supported protocol revision")]
    async fn set_level(
        &self,
        request: rmcp::model::SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.enables_logs.store(enables_logs(request.level), Ordering::Relaxed);
        Ok(())
    }

    /// Starts the change notifications of a session. A client without one calls [`Self::listen`].
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (mut tool_changes, peer) = (self.tool_changes.clone(), context.peer);
        let notifier = async move {
            while tool_changes.changed().await.is_ok() {
                _ = peer.notify_tool_list_changed().await;
            }
        };
        self.change_notifier.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(notifier)));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut tool_changes = self.state.tools.subscribe();
        loop {
            tokio::select! {
                Ok(()) = tool_changes.changed() => drop(context.sink().notify_tool_list_changed().await),
                () = context.cancelled() => return Ok(()),
                () = self.state.shutdown.cancelled() => return Ok(()),
            }
        }
    }
}

fn convert_result(result: &ToolResult, definition: Option<&ToolDefinition>) -> CallToolResponse {
    let images = (result.images.iter())
        .map(|image| ContentBlock::image(BASE64_STANDARD.encode(&image.data), &image.media_type));
    let content = [ContentBlock::text(result.to_model_text())].into_iter().chain(images).collect();
    if result.is_failure() {
        return CallToolResult::error(content).into();
    }
    let mut response = CallToolResult::success(content);
    response.structured_content =
        definition.and_then(|it| build_structured_content(it, &result.text));
    response.into()
}
