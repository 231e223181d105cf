//! A tool call, and the events that it emits.

use std::sync::Arc;
use std::time::Duration;

use super::nested::NestedUsage;
use super::{ClockAndRngState, Tool, ToolResult};
use crate::openrouter::Usage;

/// A request to run a tool, from a model, an MCP client, the command line or another call.
pub struct Call {
    /// The caller's identifier for the call; empty if it has none.
    pub id: String,
    /// The requested tool's name.
    pub name: String,
    /// The arguments as the caller sent them, which need not be valid JSON.
    pub arguments: String,
    /// The number of the model response that made the call, from 1; 0 outside the agent loop.
    pub turn: u32,
    /// The index among the calls of that response, or among those of `parent`.
    pub index: usize,
    /// The call that made this one, if it is nested.
    pub parent: Option<Arc<Call>>,
    /// `None` if no provider has a tool named `name`.
    pub tool: Option<Arc<Tool>>,
}

impl Call {
    /// Returns the index of each ancestor from the top, and then this call's. It identifies the call
    /// within its turn.
    pub(crate) fn get_index_path(&self) -> Vec<usize> {
        let mut path = self.parent.as_deref().map(Self::get_index_path).unwrap_or_default();
        path.push(self.index);
        path
    }

    /// Returns the number of ancestors.
    pub(crate) fn get_depth(&self) -> usize {
        self.parent.as_ref().map_or(0, |parent| parent.get_depth() + 1)
    }
}

/// A stage of a call. Each call emits `Started` first and, unless it is dropped, `Finished` last.
pub enum ToolEvent {
    Started(Arc<Call>),
    Reported(Arc<Call>, CallEvent),
    Finished(Arc<Call>, Arc<ToolResult>),
}

/// Something that a running call reports to the user and not to the model.
#[derive(Debug)]
pub enum CallEvent {
    Progress(String),
    Step(Step),
    /// One request to the decision model.
    Decision {
        model: String,
        usage: Usage,
        duration: Duration,
    },
    /// Everything that the call wrote to stdout and stderr. Emitted once, when it ends.
    Printed(String),
    /// An attempt to use a capability.
    Access {
        description: String,
        is_allowed: bool,
    },
}

/// One action of a call that works toward a goal. `wit/plugin.wit` documents the fields.
#[derive(Debug)]
pub struct Step {
    pub operation: String,
    pub target: Option<String>,
    pub value: Option<String>,
    pub probability: f64,
    pub changed: Option<bool>,
    pub failed: Option<String>,
    pub line: String,
}

/// Intercepts tool calls during recording and replay. Each method is called once per call, before
/// it runs.
pub trait CallInterceptor: Send + Sync {
    /// Returns the clock readings and random seed for `call`.
    fn get_clock_and_rng(&self, call: &Call) -> ClockAndRngState;

    /// Returns the result to substitute if `call` must not run.
    fn get_recorded_result(&self, call: &Call) -> Option<ToolResult>;
}

/// What the caller attaches to its calls. Clones share the listener.
#[derive(Clone)]
pub struct CallScope {
    listener: Arc<dyn Fn(ToolEvent) + Send + Sync>,
    pub interceptor: Option<Arc<dyn CallInterceptor>>,
    /// `None` for a top-level call.
    pub(super) nested_usage: Option<Arc<NestedUsage>>,
}

impl CallScope {
    /// `listener` is called from any thread, and must not block.
    pub fn new(listener: impl Fn(ToolEvent) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), interceptor: None, nested_usage: None }
    }

    pub(super) fn emit(&self, event: ToolEvent) {
        (self.listener)(event);
    }
}
