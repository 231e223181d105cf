//! The events of a run. Every output is derived from them.

use std::time::Duration;

use super::{AgentError, Compaction, RunUsage};
use crate::openrouter::{ChatRequest, ChatResponse, Delta, Message};
use crate::tool::{Call, CallEvent, ToolResult};

/// Something that happened during a task.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A turn starts. Contains the request and the task's usage before it.
    Request(&'a ChatRequest<'a>, &'a RunUsage),
    /// A part of the response has arrived.
    Delta(Delta<'a>),
    /// The response is complete. Contains the time since the request.
    Response(&'a ChatResponse, Duration),
    /// A message was appended to the conversation.
    Message(&'a Message),
    /// The model summarized the history for a compaction. Contains the request's duration.
    Summarized(&'a ChatRequest<'a>, &'a ChatResponse, Duration),
    /// The history was shortened to fit the context window.
    Compacted {
        /// The edit.
        compaction: &'a Compaction,
        /// The history's size before the edit, in bytes.
        size_before: usize,
        /// Its size after the edit.
        size_after: usize,
    },
    /// A tool call was dispatched.
    CallStarted(&'a Call),
    /// A running tool call reported something.
    CallReported(&'a Call, &'a CallEvent),
    /// A tool call ended. The calls of one turn end in any order.
    CallFinished {
        /// The call.
        call: &'a Call,
        /// Its result.
        result: &'a ToolResult,
        /// Whether its failure ends the task.
        is_fatal: bool,
    },
    /// A limit was reached, so the tool call will not start.
    CallRefused(&'a Call),
}

/// Receives the events of a task.
pub trait Sink: Send {
    /// Called for each event in order, on the task's thread. An error ends the task.
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError>;
}

/// Discards every event.
impl Sink for () {
    fn handle_event(&mut self, _: Event<'_>) -> Result<(), AgentError> {
        Ok(())
    }
}

impl<S: Sink> Sink for Option<S> {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        self.as_mut().map_or(Ok(()), |sink| sink.handle_event(event))
    }
}

/// Every sink receives the event, even if an earlier one fails. The first error is returned.
impl<const N: usize> Sink for [&mut dyn Sink; N] {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        self.each_mut().map(|sink| sink.handle_event(event)).into_iter().collect()
    }
}
