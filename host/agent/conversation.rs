//! The messages that the model sees, and the latest state of each tool owner.

use indexmap::IndexMap;

use super::{AgentError, Event, History, Sink};
use crate::openrouter::Message;

const UNFINISHED_RESULT: &str = r#"{"error":"The run stopped before this call returned. It may or may not have had its effect."}"#;

/// Appends messages in the order that providers require, and emits an event for each.
#[derive(Default)]
pub struct Conversation {
    pub history: History,
    pub(super) window: super::context_window::ContextWindow,
    /// Kept out of the history, because a newer state replaces an older one.
    pub(super) states: IndexMap<String, String>,
    /// Results that wait for an earlier call's result, by call id.
    early_results: IndexMap<String, String>,
}

impl Conversation {
    pub fn resume(history: History) -> Self {
        Self { history, ..Self::default() }
    }

    /// Appends the message that starts a task. Compaction keeps it verbatim.
    pub fn add_task(&mut self, message: Message, sink: &mut dyn Sink) -> Result<(), AgentError> {
        self.close_calls(sink)?;
        sink.handle_event(Event::Message(self.history.push_task(message)))
    }

    pub fn add_message(&mut self, message: Message, sink: &mut dyn Sink) -> Result<(), AgentError> {
        sink.handle_event(Event::Message(self.history.push_message(message)))
    }

    /// Adds an error result for each call that has none.
    pub fn close_calls(&mut self, sink: &mut dyn Sink) -> Result<(), AgentError> {
        while let Some(id) = self.find_first_open_call() {
            self.add_result(id, UNFINISHED_RESULT.into(), sink)?;
        }
        Ok(())
    }

    /// Results enter the history in call order, each as soon as its predecessors have.
    pub(super) fn add_result(
        &mut self,
        id: String,
        text: String,
        sink: &mut dyn Sink,
    ) -> Result<(), AgentError> {
        self.early_results.insert(id, text);
        while let Some((id, text)) =
            self.find_first_open_call().and_then(|id| self.early_results.swap_remove_entry(&id))
        {
            self.add_message(Message::from_tool_result(id, text), sink)?;
        }
        Ok(())
    }

    fn find_first_open_call(&self) -> Option<String> {
        let messages = self.history.get_messages();
        let is_result = |message: &&Message| matches!(message, Message::Tool { .. });
        let result_count = messages.iter().rev().take_while(is_result).count();
        let Message::Assistant { tool_calls, .. } = messages.iter().nth_back(result_count)? else {
            return None;
        };
        Some(tool_calls.get(result_count)?.id.clone())
    }
}
