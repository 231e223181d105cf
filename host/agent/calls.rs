//! Runs the tool calls of one turn concurrently, and appends their results to the conversation.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::{Agent, AgentError, Conversation, Event, Sink};
use crate::openrouter::{ChatResponse, Message, Part};
use crate::tool::{Call, CallEvent, CallScope, Severity, ToolEvent, ToolResult};

impl Agent<'_> {
    pub(super) fn create_calls(&self, response: &ChatResponse) -> Vec<Arc<Call>> {
        let calls = response.calls.iter().enumerate().map(|(index, request)| {
            let function = request.function.clone();
            let call = self.tools.create_call(function.name, function.arguments);
            Arc::new(Call { id: request.id.clone(), turn: self.turn_count, index, ..call })
        });
        calls.collect()
    }

    /// Returns the results in call order. An error cancels the calls that are still running.
    pub(super) async fn run_calls(
        &mut self,
        calls: &[Arc<Call>],
        conversation: &mut Conversation,
        sink: &mut dyn Sink,
    ) -> Result<Vec<Arc<ToolResult>>, AgentError> {
        let (sender, mut events) = mpsc::unbounded_channel();
        let mut scope = CallScope::new(move |event| _ = sender.send(event));
        scope.interceptor = self.interceptor.clone();
        let tools = self.tools;
        let mut running = FuturesUnordered::new();
        for call in calls {
            running.push(tools.dispatch_call(call.clone(), scope.clone()));
        }

        let (mut results, mut pending_count) = (vec![None; calls.len()], calls.len());
        while pending_count > 0 {
            let event = tokio::select! {
                biased;
                Some(event) = events.recv() => event,
                Some(_) = running.next() => continue,
            };
            match event {
                ToolEvent::Started(call) => sink.handle_event(Event::CallStarted(&call))?,
                ToolEvent::Reported(call, event) => self.handle_report(&call, &event, sink)?,
                ToolEvent::Finished(call, result) => {
                    let fatal_error = self.check_fatal_error(&call, &result);
                    let is_fatal = fatal_error.is_err();
                    let event = Event::CallFinished { call: &call, result: &result, is_fatal };
                    sink.handle_event(event)?;
                    if call.parent.is_some() {
                        // Otherwise the model would see a state that the nested call has replaced.
                        update_state(&call, &result, conversation);
                        fatal_error?;
                        continue;
                    }
                    conversation.add_result(call.id.clone(), result.text.clone(), sink)?;
                    fatal_error?;
                    results[call.index] = Some(result);
                    pending_count -= 1;
                }
            }
        }
        let results = Vec::from_iter(results.into_iter().flatten());
        add_states_and_images(calls, &results, conversation, sink).map(|()| results)
    }

    fn handle_report(
        &mut self,
        call: &Call,
        event: &CallEvent,
        sink: &mut dyn Sink,
    ) -> Result<(), AgentError> {
        let handled = sink.handle_event(Event::CallReported(call, event));
        let CallEvent::Decision { model, usage, duration } = event else { return handled };
        self.usage.decision.add_response(model, *usage, *duration);
        handled.and(self.usage.check_budget(self.limits.budget))
    }

    fn check_fatal_error(&self, call: &Call, result: &ToolResult) -> Result<(), AgentError> {
        let fatal_failure = result.failure.as_ref().filter(|failure| match failure.severity {
            Severity::Error => false,
            Severity::Crash => self.limits.fail_on_crash,
            Severity::Host => true,
        });
        fatal_failure.map_or(Ok(()), |failure| {
            Err(AgentError::Tool { tool: call.name.clone(), message: failure.message.clone() })
        })
    }
}

fn update_state(call: &Call, result: &ToolResult, conversation: &mut Conversation) {
    let owner = call.tool.as_ref().map(|tool| tool.owner.clone());
    conversation.states.extend(owner.zip(result.state.clone()));
}

/// A tool message can contain only text, so images follow in a user message.
fn add_states_and_images(
    calls: &[Arc<Call>],
    results: &[Arc<ToolResult>],
    conversation: &mut Conversation,
    sink: &mut dyn Sink,
) -> Result<(), AgentError> {
    let mut parts = Vec::new();
    for (call, result) in calls.iter().zip(results) {
        update_state(call, result, conversation);
        if !result.images.is_empty() {
            parts.push(Part::from_text(format!("Images returned by the tool call {}:", call.id)));
            let images = result.images.iter();
            parts.extend(images.map(|image| Part::from_image(&image.media_type, &image.data)));
        }
    }
    if parts.is_empty() {
        return Ok(());
    }
    conversation.add_message(Message::from_user_parts(parts), sink)
}
