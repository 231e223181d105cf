//! One generation of the served tools.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use rmcp::model::{self, JsonObject, ToolAnnotations};

use super::buffer_budget::BufferBudget;
use super::output_schema::convert_output_schema;
use crate::plugin::Registry;
use crate::tool::{Effects, Tool, ToolDispatcher, ToolProvider, ToolRequest, ToolResult};

pub struct ToolSet {
    pub registry: Arc<Registry>,
    pub dispatcher: ToolDispatcher,
    /// Whether HTTP clients repeat some tool's arguments as headers.
    pub has_header_parameters: bool,
    definitions: OnceLock<Vec<model::Tool>>,
}

/// Delays each call while too many responses are unwritten. The dispatcher calls `prepare_tool`
/// after scheduling and outside the timeout, so only the running calls can exceed the budget.
struct ThrottledProvider {
    registry: Arc<Registry>,
    budget: BufferBudget,
    is_fork: bool,
}

impl ToolSet {
    pub fn new(registry: Registry, budget: &BufferBudget) -> Self {
        let (registry, budget) = (Arc::new(registry), budget.clone());
        let dispatcher = registry.create_dispatcher();
        let has_header_parameters = dispatcher
            .list_tools()
            .any(|it| it.definition.parameters.get().contains("x-mcp-header"));
        let provider = ThrottledProvider { registry: registry.clone(), budget, is_fork: false };
        let dispatcher = dispatcher.with_provider(Arc::new(provider));
        Self { registry, dispatcher, has_header_parameters, definitions: OnceLock::new() }
    }

    /// Returns a dispatcher that runs the same tools on `registry`, one client's fork of this set's
    /// registry. It shares the limit on concurrent calls.
    pub fn fork_dispatcher(
        &self,
        registry: Arc<Registry>,
        budget: &BufferBudget,
    ) -> ToolDispatcher {
        let provider = ThrottledProvider { registry, budget: budget.clone(), is_fork: true };
        self.dispatcher.clone().with_provider(Arc::new(provider))
    }

    /// Returns the tools in the protocol's format.
    pub fn list_definitions(&self) -> &[model::Tool] {
        self.definitions.get_or_init(|| self.dispatcher.list_tools().map(convert_tool).collect())
    }
}

fn convert_tool(Tool { definition, effects, .. }: &Tool) -> model::Tool {
    let schema: JsonObject =
        serde_json::from_str(definition.parameters.get()).expect("schemas are checked at load");
    let mut tool =
        model::Tool::new(definition.name.clone(), definition.description.clone(), schema)
            .with_annotations(ToolAnnotations::new().read_only(*effects == Effects::None));
    tool.output_schema = convert_output_schema(definition).map(Arc::new);
    tool
}

impl ToolProvider for ThrottledProvider {
    fn list_tools(&self) -> Vec<Tool> {
        // The shared scheduler would queue a stateful call behind other clients' calls. A fork has
        // its own instance, whose lock orders the calls.
        let adapt_tool =
            |tool: Tool| Tool { is_sequential: tool.is_sequential && !self.is_fork, ..tool };
        self.registry.list_tools().into_iter().map(adapt_tool).collect()
    }

    fn prepare_tool<'a>(&'a self, name: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async {
            self.budget.wait_for_response_capacity().await;
            self.registry.prepare_tool(name).await;
        })
    }

    fn call_tool(&self, request: ToolRequest) -> BoxFuture<'_, ToolResult> {
        self.registry.call_tool(request)
    }
}
