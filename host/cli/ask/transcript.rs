//! Collects the fields of the `--json` object as the run proceeds.

use super::report::{Args, ToolCall};
use crate::agent::{AgentError, Event, ModelUsage, Sink};
use crate::openrouter::Delta;
use crate::tool::Call;

const NOT_RUN: &str = "[LIMIT_EXCEEDED] Tool calls limit exceeded";
const NOT_COMPLETED: &str = "[TOOL_CALL_NOT_COMPLETED] Tool call did not complete";

#[derive(Clone, Default)]
pub struct Transcript {
    pub args: Option<Args>,
    pub question: Option<String>,
    pub trace_id: Option<String>,
    pub answer: JoinedText,
    pub thinking: JoinedText,
    /// `None` before the task starts.
    pub calls: Option<Vec<ToolCall>>,
    pub usage: ModelUsage,
    /// The index in `calls` of the current turn's first call.
    turn_start_index: usize,
}

/// The text of all turns, each of which starts on a new line.
#[derive(Clone, Default)]
pub struct JoinedText {
    pub text: String,
    is_new_turn: bool,
}

impl JoinedText {
    fn push_delta(&mut self, delta: &str) {
        if std::mem::take(&mut self.is_new_turn) && self.text.ends_with(|last| last != '\n') {
            self.text.push('\n');
        }
        self.text.push_str(delta);
    }

    pub fn into_text(self) -> Option<String> {
        Some(self.text).filter(|text| !text.is_empty())
    }
}

impl Sink for Transcript {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        let calls = self.calls.get_or_insert_default();
        match event {
            Event::Request(..) => {
                self.turn_start_index = calls.len();
                self.answer.is_new_turn = true;
                self.thinking.is_new_turn = true;
            }
            Event::Delta(Delta::Text(text)) => self.answer.push_delta(text),
            Event::Delta(Delta::Thinking(text)) => self.thinking.push_delta(text),
            // `toolCalls` lists only the model's own calls.
            Event::CallStarted(call) | Event::CallFinished { call, .. }
                if call.parent.is_some() => {}
            Event::CallStarted(call) => calls.push(create_entry(call, NOT_COMPLETED)),
            Event::CallRefused(call) => calls.push(create_entry(call, NOT_RUN)),
            Event::CallFinished { call, result, .. } => {
                let entry = &mut calls[self.turn_start_index + call.index];
                (entry.output, entry.failed) = (result.to_model_text(), result.is_failure());
            }
            _ => {}
        }
        Ok(())
    }
}

/// `reason` explains why the call has no result.
fn create_entry(call: &Call, reason: &str) -> ToolCall {
    ToolCall {
        round: call.turn.into(),
        name: call.name.clone(),
        arguments: call.arguments.clone(),
        output: reason.into(),
        failed: true,
    }
}
