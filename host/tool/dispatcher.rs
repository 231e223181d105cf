//! The one path of every tool call: lookup, scheduling, validation, limits, redaction and events.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use indexmap::IndexMap;
use tokio::sync::mpsc;

use super::deferral::{self, SCRIPT_TOOL_NAME};
use super::nested::{NestedCaller, NestedRequest};
use super::scheduler::Scheduler;
use super::{
    Call, CallScope, Image, ImageError, Severity, Tool, ToolEvent, ToolProvider, ToolRequest,
    ToolResult, schema,
};
use crate::limits::{self, ByteSize};
use crate::redactor::Redactor;
use crate::timeout::{PausableTimeout, PauseSwitch};

/// From 0 to 1. A less similar name is not suggested for an unknown one.
const MIN_NAME_SIMILARITY: f64 = 0.6;

/// Runs tool calls on a set of [`ToolProvider`]s. Any error becomes a failed [`ToolResult`].
///
/// Clones are cheap, and share the limit on concurrent calls.
#[derive(Clone)]
pub struct ToolDispatcher {
    entries: Arc<IndexMap<String, Entry>>,
    scheduler: Arc<Scheduler>,
    redactor: Redactor,
    pause_switch: PauseSwitch,
}

#[derive(Clone)]
struct Entry {
    tool: Arc<Tool>,
    provider: Arc<dyn ToolProvider>,
}

/// The unfinished nested calls of one call, by index. Dropping it reports them as cancelled.
struct PendingCalls<'a> {
    scope: &'a CallScope,
    calls: BTreeMap<usize, Arc<Call>>,
}

#[derive(Debug, thiserror::Error)]
enum DispatchError {
    #[error("There is no tool named {name:?}. {hint}")]
    UnknownTool { name: String, hint: String },
    #[error("Calls may not be nested more than {} levels deep.", limits::MAX_NESTED_CALL_DEPTH)]
    TooDeep,
    #[error("Only the model may call {0}, because it ends the task.")]
    NestedFinalTool(String),
    #[error("A stateful plugin may not call {0}, because that tool also calls tools.")]
    StatefulCaller(String),
    #[error("The call was cancelled, because the call that made it ended.")]
    Cancelled,
    #[error(transparent)]
    Arguments(#[from] schema::ValidationError),
    #[error("The plugin {owner} was stopped at the time limit of {} s.", timeout.as_secs_f64())]
    Timeout { owner: String, timeout: Duration },
    #[error("The plugin returned {size} bytes of {kind}; the limit is {limit}.")]
    TooLarge { kind: &'static str, size: usize, limit: ByteSize },
    #[error("The plugin returned an image that {0}.")]
    Image(#[from] ImageError),
    #[error("The provider of {0} panicked.")]
    Panic(String),
}

impl ToolDispatcher {
    /// Creates a dispatcher without tools. `pause_switch` pauses the tool timeouts.
    pub(crate) fn new(redactor: Redactor, pause_switch: PauseSwitch) -> Self {
        Self { entries: Arc::default(), scheduler: Arc::default(), redactor, pause_switch }
    }

    /// Adds the tools of `provider`. Each replaces an earlier tool with the same name.
    pub fn with_provider(mut self, provider: Arc<dyn ToolProvider>) -> Self {
        let entries = Arc::make_mut(&mut self.entries);
        for tool in provider.list_tools() {
            let entry = Entry { tool: tool.into(), provider: provider.clone() };
            entries.insert(entry.tool.get_name().into(), entry);
        }
        self
    }

    /// Returns the tools in the order in which they were added.
    pub fn list_tools(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.entries.values().map(|entry| &*entry.tool)
    }

    /// Returns the tools whose definitions the model receives.
    pub(crate) fn list_offered_tools(&self) -> impl Iterator<Item = &Tool> {
        self.list_tools().filter(|tool| !tool.is_deferred)
    }

    /// Defers the tools that are rare or exceed the limits on a request, if there is a script tool
    /// to reach them. Removes the script tool if it is neither needed nor `is_script_requested`.
    pub(crate) fn defer_tools(
        mut self,
        is_script_requested: bool,
        is_rare: impl Fn(&Tool) -> bool,
    ) -> Self {
        let Some(script) = self.find_tool(SCRIPT_TOOL_NAME).filter(|it| it.is_script_tool()) else {
            return self;
        };
        let tools = Vec::from_iter(self.list_tools());
        let other_tools = Vec::from_iter(self.list_tools().filter(|it| !it.is_script_tool()));
        if !is_script_requested
            && deferral::select_deferred_tools(&other_tools, &is_rare).is_empty()
        {
            Arc::make_mut(&mut self.entries).shift_remove(SCRIPT_TOOL_NAME);
            return self;
        }
        let deferred = deferral::select_deferred_tools(&tools, &is_rare);
        let definition = deferral::describe_deferred_tools(&script.definition, &deferred);
        let names = Vec::from_iter(deferred.iter().map(|tool| tool.get_name().to_owned()));
        let entries = Arc::make_mut(&mut self.entries);
        for name in &names {
            Arc::make_mut(&mut entries[name].tool).is_deferred = true;
        }
        if !names.is_empty() {
            Arc::make_mut(&mut entries[SCRIPT_TOOL_NAME].tool).definition = definition.into();
        }
        self
    }

    /// Runs the tool `name` on `arguments`, a JSON object, and discards the call's events.
    pub async fn call_tool(&self, name: &str, arguments: &str) -> ToolResult {
        let call = self.create_call(name.into(), arguments.into());
        Arc::unwrap_or_clone(self.dispatch_call(call.into(), CallScope::new(drop)).await)
    }

    pub(crate) fn find_tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.entries.get(name).map(|entry| &entry.tool)
    }

    /// Creates a call that has no id and belongs to no turn.
    pub(crate) fn create_call(&self, name: String, arguments: String) -> Call {
        let tool = self.find_tool(&name).cloned();
        Call { id: String::new(), name, arguments, turn: 0, index: 0, parent: None, tool }
    }

    /// Emits [`ToolEvent::Started`] immediately, and returns the future that runs `call`. Dropping
    /// the future cancels the call.
    pub(crate) fn dispatch_call(
        &self,
        call: Arc<Call>,
        scope: CallScope,
    ) -> BoxFuture<'_, Arc<ToolResult>> {
        scope.emit(ToolEvent::Started(call.clone()));
        Box::pin(async move {
            let result = self.run_call(&call, &scope).await.unwrap_or_else(ToolResult::from);
            let result = Arc::new(self.redact_result(result));
            tracing::debug!(tool = call.name, failed = result.is_failure(), "tool call finished");
            scope.emit(ToolEvent::Finished(call, result.clone()));
            result
        })
    }

    async fn run_call(
        &self,
        call: &Arc<Call>,
        scope: &CallScope,
    ) -> Result<ToolResult, DispatchError> {
        tracing::debug!(tool = call.name, arguments = call.arguments, "tool call started");
        let interceptor = scope.interceptor.as_deref();
        let clock_and_rng = interceptor.map(|interceptor| interceptor.get_clock_and_rng(call));
        if let Some(result) = interceptor.and_then(|it| it.get_recorded_result(call)) {
            return Ok(result);
        }
        let Some(Entry { tool, provider }) = self.entries.get(&call.name) else {
            let hint = self.build_name_hint(&call.name);
            return Err(DispatchError::UnknownTool { name: call.name.clone(), hint });
        };
        check_nesting(call, tool)?;

        let _permits = self.scheduler.acquire_permits(tool, call.get_depth()).await;
        provider.prepare_tool(&call.name).await;
        let mut timeout = PausableTimeout::new(tool.timeout).with_pause_switch(&self.pause_switch);
        let mut nested_scope = scope.clone();
        let (nested_caller, nested_requests) =
            tool.calls_tools.then(|| self.create_nested_caller(tool, &mut nested_scope)).unzip();
        if let Some(caller) = &nested_caller {
            timeout = timeout.with_pause_switch(&caller.pause_switch);
        }
        let execution = async {
            let arguments = validate_arguments(tool, &call.arguments).await?;
            let request = ToolRequest {
                call: call.clone(),
                arguments,
                scope: scope.clone(),
                clock_and_rng,
                nested_caller,
            };
            let result = AssertUnwindSafe(async { provider.call_tool(request).await });
            result.catch_unwind().await.map_err(|_| DispatchError::Panic(call.name.clone()))
        };
        let execution = timeout.wait(execution);
        let result = match nested_requests {
            Some(requests) => {
                self.serve_nested_calls(call, nested_scope, requests, execution).await
            }
            None => execution.await,
        };
        let result = result.ok_or_else(|| DispatchError::Timeout {
            owner: tool.owner.clone(),
            timeout: tool.timeout,
        })??;
        validate_result(tool, &result).map(|()| result)
    }

    fn create_nested_caller(
        &self,
        tool: &Tool,
        scope: &mut CallScope,
    ) -> (NestedCaller, mpsc::UnboundedReceiver<NestedRequest>) {
        let tools = self.list_tools().filter(|tool| !tool.is_final);
        let definitions = tools.map(|tool| tool.definition.clone()).collect();
        let usage = scope.nested_usage.get_or_insert_default().clone();
        NestedCaller::new(definitions, usage, scope.interceptor.is_some(), tool.timeout)
    }

    /// Dispatches the nested calls of `parent` until its `execution` ends, and cancels the rest.
    async fn serve_nested_calls<T>(
        &self,
        parent: &Arc<Call>,
        scope: CallScope,
        mut requests: mpsc::UnboundedReceiver<NestedRequest>,
        execution: impl Future<Output = T>,
    ) -> T {
        let mut execution = std::pin::pin!(execution);
        let mut pending = PendingCalls { scope: &scope, calls: BTreeMap::new() };
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                output = &mut execution => return output,
                Some(NestedRequest { index, name, arguments, result_sender }) = requests.recv() => {
                    let call = Arc::new(Call {
                        id: format!("{}.{}", parent.id, index + 1),
                        turn: parent.turn,
                        index,
                        parent: Some(parent.clone()),
                        ..self.create_call(name, arguments)
                    });
                    pending.calls.insert(index, call.clone());
                    running.push(self.dispatch_call(call, scope.clone()).map(move |result| {
                        _ = result_sender.send(result);
                        index
                    }));
                }
                Some(index) = running.next() => drop(pending.calls.remove(&index)),
            }
        }
    }

    /// Suggests the most similar name, and lists the offered tools.
    fn build_name_hint(&self, name: &str) -> String {
        // The cost of a comparison is the product of the lengths.
        let name = &name[..name.floor_char_boundary(128)];
        let similar_name = (self.entries.keys())
            .map(|other| (strsim::normalized_damerau_levenshtein(name, other), other))
            .filter(|(similarity, _)| *similarity >= MIN_NAME_SIMILARITY)
            .max_by(|(first, _), (second, _)| first.total_cmp(second));
        let suggestion = similar_name.map(|(_, name)| format!("Did you mean {name}? "));
        let names = Vec::from_iter(self.list_offered_tools().map(Tool::get_name)).join(", ");
        let names = if names.is_empty() { "none" } else { &names };
        format!("{}The tools are: {names}.", suggestion.unwrap_or_default())
    }

    fn redact_result(&self, mut result: ToolResult) -> ToolResult {
        let message = result.failure.as_mut().map(|failure| &mut failure.message);
        for text in [&mut result.text].into_iter().chain(&mut result.state).chain(message) {
            self.redactor.redact_in_place(text);
        }
        result
    }
}

async fn validate_arguments(tool: &Tool, arguments: &str) -> Result<String, DispatchError> {
    if tool.validates_arguments {
        return Ok(arguments.into());
    }
    Ok(tool.definition.validate_arguments(arguments).await?)
}

fn check_nesting(call: &Call, tool: &Tool) -> Result<(), DispatchError> {
    let Some(parent) = &call.parent else { return Ok(()) };
    if call.get_depth() > limits::MAX_NESTED_CALL_DEPTH {
        Err(DispatchError::TooDeep)
    } else if tool.is_final {
        Err(DispatchError::NestedFinalTool(call.name.clone()))
    } else if tool.calls_tools && parent.tool.as_ref().is_some_and(|it| it.is_sequential) {
        Err(DispatchError::StatefulCaller(call.name.clone()))
    } else {
        Ok(())
    }
}

fn validate_result(tool: &Tool, result: &ToolResult) -> Result<(), DispatchError> {
    let text = match &result.failure {
        None => &result.text,
        Some(failure) if failure.severity == Severity::Error => &failure.message,
        // The host wrote the message, and it must keep its severity.
        Some(_) => return Ok(()),
    };
    let text_size = text.len() + result.state.as_ref().map_or(0, String::len);
    let image_size = result.images.iter().map(|image| image.data.len()).sum();
    for (kind, size, limit) in [
        ("text", text_size, tool.max_text_size),
        ("images", image_size, limits::MAX_RESULT_IMAGE_BYTES),
    ] {
        if size > limit.0 {
            return Err(DispatchError::TooLarge { kind, size, limit });
        }
    }
    Ok(result.images.iter().try_for_each(Image::validate)?)
}

impl Drop for PendingCalls<'_> {
    fn drop(&mut self) {
        for call in std::mem::take(&mut self.calls).into_values() {
            self.scope.emit(ToolEvent::Finished(call, Arc::new(DispatchError::Cancelled.into())));
        }
    }
}

impl From<DispatchError> for ToolResult {
    fn from(error: DispatchError) -> Self {
        let severity = match error {
            DispatchError::Timeout { .. } | DispatchError::Panic(_) => Severity::Crash,
            _ => Severity::Error,
        };
        Self::from_failure(error.to_string(), severity)
    }
}
