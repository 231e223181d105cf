//! The trait that every source of tools implements.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{self, BoxFuture};
use serde_json::Value;

use super::nested::NestedCaller;
use super::{Call, CallEvent, CallScope, ClockAndRngState, ToolDefinition, ToolResult, schema};
use crate::limits::{self, ByteSize};

/// A source of tools, such as the loaded plugins or an embedder's native functions.
pub trait ToolProvider: Send + Sync {
    /// Returns the provider's tools. Called once, when the provider is added to a dispatcher.
    fn list_tools(&self) -> Vec<Tool>;

    /// Loads what the tool `name` needs. Called before each call, outside the tool timeout, so the
    /// provider must bound this work itself. [`Self::call_tool`] reports any failure.
    fn prepare_tool<'a>(&'a self, name: &'a str) -> BoxFuture<'a, ()> {
        _ = name;
        Box::pin(future::ready(()))
    }

    /// Runs one of the listed tools. Calls may overlap, and the future is dropped on timeout or
    /// cancellation.
    fn call_tool(&self, request: ToolRequest) -> BoxFuture<'_, ToolResult>;
}

/// A tool's definition, and how the dispatcher treats its calls.
#[derive(Clone)]
pub struct Tool {
    pub(crate) definition: Arc<ToolDefinition>,
    /// The plugin or other unit that implements it. Calls are scheduled fairly between owners, and
    /// each owner has one `state`.
    pub(crate) owner: String,
    /// The SHA-256 of the owner's code, if it is a plugin.
    pub(crate) digest: Option<String>,
    /// Whether the owner is a plugin that ships with the host.
    pub(crate) is_builtin: bool,
    pub(crate) effects: Effects,
    /// Whether the owner's calls run one at a time, in order.
    pub(crate) is_sequential: bool,
    /// Whether a call can end the task. Such a tool may also be called in the last turn.
    pub(crate) is_final: bool,
    /// Whether the provider receives the arguments as they were sent, and validates them itself.
    pub(crate) validates_arguments: bool,
    /// Whether its requests have a [`NestedCaller`].
    pub(crate) calls_tools: bool,
    /// Whether its definition is omitted from the model's requests.
    pub(crate) is_deferred: bool,
    pub(crate) timeout: Duration,
    pub(crate) max_text_size: ByteSize,
}

/// What a call can change, in increasing order.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Effects {
    None,
    /// Only remote state, through HTTP exchanges that a recording contains.
    Http,
    /// Anything else. A replay substitutes the recorded result for such a call.
    Unrestricted,
}

/// One call, as its provider receives it.
pub struct ToolRequest {
    pub(crate) call: Arc<Call>,
    pub(crate) arguments: String,
    pub(crate) scope: CallScope,
    /// `None` means the system's clocks and random number generator.
    pub(crate) clock_and_rng: Option<ClockAndRngState>,
    /// `None` unless [`Tool::calls_tools`] is set.
    pub(crate) nested_caller: Option<NestedCaller>,
}

impl Tool {
    /// Defines a tool with the default limits.
    ///
    /// # Errors
    ///
    /// Fails unless `parameters` is a JSON Schema of type `object` that model providers accept.
    pub fn new(name: &str, description: &str, parameters: &Value) -> Result<Self, schema::Error> {
        let parameters = schema::normalize_parameters(&parameters.to_string())?;
        let definition = ToolDefinition::new(name.into(), description.into(), parameters);
        definition.get_validator().map_err(schema::Error::clone)?;
        Ok(Self::from_definition(definition.into()))
    }

    /// Returns the name by which the model calls the tool.
    pub fn get_name(&self) -> &str {
        &self.definition.name
    }

    pub(crate) fn from_definition(definition: Arc<ToolDefinition>) -> Self {
        Self {
            owner: definition.name.clone(),
            definition,
            digest: None,
            is_builtin: false,
            effects: Effects::Unrestricted,
            is_sequential: false,
            is_final: false,
            validates_arguments: false,
            calls_tools: false,
            is_deferred: false,
            timeout: limits::DEFAULT_TOOL_TIMEOUT,
            max_text_size: limits::MAX_RESULT_TEXT_BYTES,
        }
    }
}

impl ToolRequest {
    /// Returns the name of the called tool.
    pub fn get_name(&self) -> &str {
        &self.call.name
    }

    /// Returns the arguments: a JSON object that matches the tool's parameter schema.
    pub fn get_arguments(&self) -> &str {
        &self.arguments
    }

    /// Returns a function that reports an event of this call to its caller.
    pub(crate) fn create_reporter(&self) -> impl Fn(CallEvent) + Send + Sync + use<> {
        let (scope, call) = (self.scope.clone(), self.call.clone());
        move |event| scope.emit(super::ToolEvent::Reported(call.clone(), event))
    }
}
