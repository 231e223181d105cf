//! The agent loop. It emits events and prints nothing.

mod calls;
mod compaction;
mod context_window;
mod conversation;
mod error;
mod event;
mod history;
mod markup;
mod repeated_failures;
mod request;
mod usage;

use std::sync::Arc;

pub use self::conversation::Conversation;
pub use self::error::AgentError;
pub use self::event::{Event, Sink};
pub use self::history::{CONTINUE_PROMPT, Compaction, History};
use self::repeated_failures::RepeatedFailures;
pub use self::usage::{ModelUsage, RunUsage};
use crate::openrouter::{ChatResponse, Client, Message, Model, ToolDefinition};
use crate::tool::{Call, CallInterceptor, ToolDispatcher};

/// How many tool calls in a row a model may write as text before the task fails.
const MAX_MARKUP_COUNT: u32 = 3;

/// The state of one task. Limits and usage apply across calls of [`Self::run`].
pub struct Agent<'a> {
    client: &'a Client,
    tools: &'a ToolDispatcher,
    /// The offered tools, which are the same in every request.
    definitions: Vec<ToolDefinition<'a>>,
    model: &'a Model,
    system_prompt: &'a str,
    limits: RunLimits,
    turn_count: u32,
    pub interceptor: Option<Arc<dyn CallInterceptor>>,
    pub usage: RunUsage,
}

/// The limits on one task.
#[derive(Clone, Copy)]
pub struct RunLimits {
    /// The maximum number of turns. The last turn may not call tools.
    pub max_turn_count: u32,
    /// The cost in USD past which no further request or tool call starts.
    pub budget: Option<f64>,
    /// Whether a plugin's crash ends the task instead of becoming a failed tool call.
    pub fail_on_crash: bool,
}

impl<'a> Agent<'a> {
    pub fn new(
        client: &'a Client,
        tools: &'a ToolDispatcher,
        model: &'a Model,
        system_prompt: &'a str,
        limits: RunLimits,
    ) -> Self {
        let definitions = tools.list_offered_tools().map(|tool| {
            let definition = &*tool.definition;
            ToolDefinition::new(
                &definition.name,
                &definition.description,
                &definition.parameters,
                tool.is_final,
            )
        });
        let usage = RunUsage::default();
        Self {
            client,
            tools,
            definitions: definitions.collect(),
            model,
            system_prompt,
            limits,
            turn_count: 0,
            interceptor: None,
            usage,
        }
    }

    /// Runs turns until the model answers or a tool ends the task. Returns the last response.
    pub async fn run(
        &mut self,
        conversation: &mut Conversation,
        sink: &mut dyn Sink,
    ) -> Result<ChatResponse, AgentError> {
        let (mut failures, mut markup_count) = (RepeatedFailures::default(), 0);
        loop {
            self.check_limits()?;
            self.turn_count += 1;
            let response =
                self.request_response(conversation, failures.build_reminder(), sink).await?;
            // Providers reject a history that contains an empty assistant message.
            if !response.calls.is_empty() || !response.text.trim().is_empty() {
                conversation.add_message(response.to_message(), sink)?;
            }
            if response.calls.is_empty() && markup::is_tool_call_markup(&response.text) {
                markup_count += 1;
                if markup_count == MAX_MARKUP_COUNT {
                    return Err(AgentError::ToolCallAsText);
                }
                conversation
                    .add_message(Message::from_user_text(markup::CORRECTION.into()), sink)?;
                continue;
            }
            markup_count = 0;
            if response.calls.is_empty() {
                return check_answer(&response).map(|()| response);
            }

            let calls = self.create_calls(&response);
            // A final tool's call is an answer, and needs no further request.
            let is_final = |call: &Arc<Call>| call.tool.as_ref().is_some_and(|it| it.is_final);
            if !calls.iter().all(is_final)
                && let Err(error) = self.check_limits()
            {
                calls.iter().try_for_each(|call| sink.handle_event(Event::CallRefused(call)))?;
                return Err(error);
            }
            let results = self.run_calls(&calls, conversation, sink).await?;
            if results.iter().any(|result| result.ends_task) {
                return Ok(response);
            }
            failures.record_turn(&calls, &results)?;
        }
    }

    fn is_last_turn(&self) -> bool {
        self.turn_count >= self.limits.max_turn_count
    }

    /// Fails if no further request may be sent.
    fn check_limits(&self) -> Result<(), AgentError> {
        self.usage.check_budget(self.limits.budget)?;
        if self.is_last_turn() {
            return Err(AgentError::TurnLimit(self.limits.max_turn_count));
        }
        Ok(())
    }
}

/// Fails unless `response`, which has no tool calls, is a complete answer.
pub fn check_answer(response: &ChatResponse) -> Result<(), AgentError> {
    match response.finish_reason.as_deref() {
        Some("length") => Err(AgentError::Truncated("the token limit")),
        Some("content_filter") => Err(AgentError::Truncated("a content filter")),
        _ if response.text.trim().is_empty() => Err(AgentError::Empty),
        _ => Ok(()),
    }
}
