//! Sends the request of one turn, compacting the history when it does not fit.

use std::time::Instant;

use super::compaction::MIN_HISTORY_SIZE;
use super::markup::MarkupFilter;
use super::{Agent, AgentError, Conversation, Event, Sink};
use crate::openrouter::{ChatRequest, ChatResponse, Delta};
use crate::tool::Tool;

/// Each overflow lowers the size limit by at least a fifth, and compaction halves the history.
const MAX_OVERFLOW_COUNT: u32 = 12;

impl Agent<'_> {
    /// `reminder` follows the last message, in this request only.
    pub(super) async fn request_response(
        &mut self,
        conversation: &mut Conversation,
        reminder: Option<String>,
        sink: &mut dyn Sink,
    ) -> Result<ChatResponse, AgentError> {
        conversation.history.enforce_image_limits();
        let mut overflow = None;
        for _ in 0..MAX_OVERFLOW_COUNT {
            let mut state =
                Vec::from_iter(conversation.states.values().map(String::as_str)).join("\n\n");
            let measure_request = |agent: &Self, conversation: &Conversation, state: &str| {
                agent.measure_preamble() + state.len() + conversation.history.get_total_size()
            };
            let size = measure_request(self, conversation, &state);
            let limit = conversation.window.find_size_limit(self.client, self.model, size).await;
            if overflow.is_some() {
                self.check_max_tokens(conversation)?;
            }
            if let Some(limit) = limit.filter(|&limit| size > limit) {
                let available_size = limit.saturating_sub(self.measure_preamble());
                if state.len() > available_size / 2 {
                    state.truncate(state.floor_char_boundary(available_size / 2));
                    state.push_str("\n[The rest does not fit the context window.]");
                }
                let available_size =
                    available_size.saturating_sub(state.len()).max(MIN_HISTORY_SIZE);
                if conversation.history.get_total_size() > available_size {
                    match self.fit_history(conversation, available_size, sink).await {
                        // The request for a summary was itself too long.
                        Err(AgentError::Api(error)) if error.is_context_overflow() => {
                            conversation
                                .window
                                .record_overflow(limit * 3 / 4, error.get_context_window());
                            if available_size == MIN_HISTORY_SIZE {
                                return Err(error.into());
                            }
                            overflow = Some((error, usize::MAX));
                            continue;
                        }
                        result => result?,
                    }
                }
            }

            let size = measure_request(self, conversation, &state);
            if overflow.as_ref().is_some_and(|(_, rejected_size)| size >= *rejected_size) {
                break;
            }
            let notes = [Some(state), reminder.clone(), self.build_last_turn_reminder()];
            let notes = notes.into_iter().flatten().filter(|note| !note.is_empty());
            let state = notes.reduce(|first, second| first + "\n\n" + &second);
            match self.send_request(conversation, state, sink).await {
                Err(AgentError::Api(error)) if error.is_context_overflow() => {
                    conversation.window.record_overflow(size, error.get_context_window());
                    overflow = Some((error, size));
                }
                result => {
                    let response = result?;
                    conversation.window.record_usage(size, response.usage.prompt_tokens);
                    return Ok(response);
                }
            }
        }
        Err(overflow.expect("only an overflow repeats the loop").0.into())
    }

    async fn send_request(
        &mut self,
        conversation: &Conversation,
        state: Option<String>,
        sink: &mut dyn Sink,
    ) -> Result<ChatResponse, AgentError> {
        let request = ChatRequest {
            model: self.model,
            system_prompt: self.system_prompt,
            history: conversation.history.get_messages(),
            state,
            tools: &self.definitions,
            forbids_tools: self.is_last_turn() && self.find_final_tool().is_none(),
        };
        sink.handle_event(Event::Request(&request, &self.usage))?;
        let (start, mut filter) = (Instant::now(), MarkupFilter::default());
        let on_delta = |delta: Delta<'_>| match delta {
            Delta::Text(text) => {
                filter.push_delta(text, |text| sink.handle_event(Event::Delta(Delta::Text(text))))
            }
            delta => sink.handle_event(Event::Delta(delta)),
        };
        let response = self.client.chat(&request, on_delta).await;
        if let Some(text) = filter.into_remainder() {
            sink.handle_event(Event::Delta(Delta::Text(&text)))?;
        }
        let (response, duration) = (response?, start.elapsed());
        self.usage.chat.add_response(&response.model, response.usage, duration);
        sink.handle_event(Event::Response(&response, duration)).map(|()| response)
    }

    /// After an overflow: compaction cannot help if the response's limit takes most of the window.
    fn check_max_tokens(&self, conversation: &Conversation) -> Result<(), AgentError> {
        match self.model.max_tokens.zip(conversation.window.get_token_count()) {
            Some((max_tokens, window)) if u64::from(max_tokens) > window / 2 => {
                Err(AgentError::MaxTokensTooLarge { max_tokens, window })
            }
            _ => Ok(()),
        }
    }

    /// Returns the size of the system prompt and the tool definitions.
    fn measure_preamble(&self) -> usize {
        let definitions = self.tools.list_offered_tools().map(|tool| &tool.definition);
        let sizes =
            definitions.map(|it| it.name.len() + it.description.len() + it.parameters.get().len());
        self.system_prompt.len() + sizes.sum::<usize>()
    }

    /// An instruction instead of `tool_choice`, because some models reject a forced tool.
    fn build_last_turn_reminder(&self) -> Option<String> {
        let name = self.find_final_tool().filter(|_| self.is_last_turn())?.get_name();
        Some(format!("This is your last turn. Call {name} now, and no other tool."))
    }

    fn find_final_tool(&self) -> Option<&Tool> {
        self.tools.list_tools().find(|tool| tool.is_final)
    }
}
