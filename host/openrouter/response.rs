//! One chat response, assembled from its chunks.

use super::chunk::{self, Chunk, Delta};
use super::reasoning::{Reasoning, ReasoningAccumulator};
use super::think_tag::ThinkTagParser;
use super::tool_calls::ToolCallAccumulator;
use super::{Error, Message, ToolCall, Usage};

#[derive(Debug)]
pub struct ChatResponse {
    /// The model that served it, which may differ from the requested one.
    pub model: String,
    pub text: String,
    pub thinking: String,
    pub calls: Vec<ToolCall>,
    pub finish_reason: Option<String>,
    pub usage: Usage,
    reasoning: Reasoning,
    requested_model: String,
}

impl ChatResponse {
    /// Returns the message to store in the history.
    pub fn to_message(&self) -> Message {
        Message::Assistant {
            content: Some(self.text.clone()).filter(|text| !text.is_empty()),
            tool_calls: self.calls.clone(),
            reasoning: self.reasoning.clone(),
            model: Some(self.requested_model.clone()),
        }
    }
}

/// A response that is still streaming.
#[derive(Default)]
pub(super) struct ResponseAccumulator {
    pub text: String,
    pub thinking: String,
    model: Option<String>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    calls: ToolCallAccumulator,
    reasoning: ReasoningAccumulator,
    think_tag_parser: ThinkTagParser,
}

impl ResponseAccumulator {
    /// Returns true if `chunk` is progress: output, the first finish reason, or the first usage.
    pub fn apply_chunk(&mut self, chunk: Chunk) -> Result<bool, Error> {
        let previous_state = (self.has_finish_reason(), self.usage.is_some());
        let (mut has_output, mut error) = (false, chunk.error);
        self.model = chunk.model.filter(|model| !model.is_empty()).or(self.model.take());
        // Repeated usage is a running total.
        self.usage = chunk.usage.as_deref().and_then(Usage::from_chat_json).or(self.usage);
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            if let Some(delta) = choice.delta.or_else(|| choice.message.map(|message| *message)) {
                has_output = self.apply_delta(delta)?;
            }
            if self.finish_reason.as_deref().is_none_or(|reason| reason == "stop") {
                let reason = choice.finish_reason.filter(|reason| !reason.is_empty());
                self.finish_reason = reason.or(self.finish_reason.take());
            }
            error = error.or(choice.error);
        }
        match error {
            Some(error) => Err(Error::from_json(&error)),
            None => {
                Ok(has_output || previous_state != (self.has_finish_reason(), self.usage.is_some()))
            }
        }
    }

    /// Releases the content that was buffered as the possible start of a tag.
    pub fn flush_content(&mut self) {
        let mut thinking = String::new();
        self.think_tag_parser.flush_buffer(&mut thinking, &mut self.text);
        self.reasoning.append_think_element(&thinking, &mut self.thinking);
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn has_finish_reason(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Returns true if only the `[DONE]` event is missing.
    pub fn is_complete(&self) -> bool {
        self.has_finish_reason() && self.usage.is_some()
    }

    /// `response_number` must differ among the responses of a conversation.
    pub fn into_response(
        self,
        requested_model: &str,
        response_number: usize,
    ) -> Result<ChatResponse, Error> {
        if self.finish_reason.as_deref() == Some("error") {
            return Err(Error::from_json(&"the provider failed during the response".into()));
        }
        let usage =
            self.usage.ok_or_else(|| Error::InvalidResponse("it has no token counts".into()))?;
        Ok(ChatResponse {
            model: self.model.unwrap_or_else(|| requested_model.into()),
            text: self.text,
            thinking: self.thinking,
            calls: self.calls.into_calls(response_number),
            finish_reason: self.finish_reason,
            usage,
            reasoning: self.reasoning.into_reasoning(),
            requested_model: requested_model.into(),
        })
    }

    /// Returns true if `delta` has any output.
    fn apply_delta(&mut self, mut delta: Delta) -> Result<bool, Error> {
        let mut has_output = self.reasoning.apply_delta(&mut delta, &mut self.thinking)?;
        for content in delta.content.map(chunk::extract_text).into_iter().chain(delta.refusal) {
            let mut thinking = String::new();
            self.think_tag_parser.split_content(&content, &mut thinking, &mut self.text);
            self.reasoning.append_think_element(&thinking, &mut self.thinking);
            has_output |= !content.is_empty();
        }
        for call_delta in delta.tool_calls.into_iter().flatten() {
            has_output |= self.calls.apply_delta(call_delta)?;
        }
        Ok(has_output)
    }
}
