//! Builds a Langfuse trace from a run's events.

mod export;
mod mask;
mod observation;
mod otlp;

use std::collections::HashMap;
use std::time::SystemTime;

use http::{HeaderName, HeaderValue};
use serde_json::json;

pub use self::export::Error;
use self::mask::Mask;
use self::observation::Observation;
use crate::agent::{self, AgentError, Event, Sink};
use crate::config::{Config, Langfuse};
use crate::net::PrefixDeduplicator;
use crate::openrouter::{ChatRequest, ChatResponse, Delta};
use crate::tool::{Call, CallEvent};

pub struct Trace {
    langfuse: Langfuse,
    id: [u8; 16],
    /// Groups the tasks of one conversation.
    session_id: Option<String>,
    /// The first is the root.
    observations: Vec<Observation>,
    generation: Option<Generation>,
    /// The index in `observations` of each call of the current turn, by [`Call::get_index_path`].
    call_observations: HashMap<Vec<usize>, usize>,
    message_deduplicator: PrefixDeduplicator,
}

/// The request in flight.
#[derive(Default)]
struct Generation {
    observation_index: usize,
    retry_count: u32,
    first_token_time: Option<SystemTime>,
    text: String,
    thinking: String,
}

impl Trace {
    pub fn start(langfuse: Langfuse, name: &str, input: &str, session_id: Option<String>) -> Self {
        Self {
            langfuse,
            id: rand::random(),
            session_id,
            observations: vec![Observation::start(name, "agent", input.into())],
            generation: None,
            call_observations: HashMap::new(),
            message_deduplicator: PrefixDeduplicator::default(),
        }
    }

    pub fn get_id(&self) -> String {
        hex::encode(self.id)
    }

    /// Returns the W3C `traceparent` header, which associates a request with this trace.
    pub fn get_header(&self) -> (HeaderName, HeaderValue) {
        let value = format!("00-{}-{}-01", self.get_id(), hex::encode(self.observations[0].id));
        (HeaderName::from_static("traceparent"), value.try_into().expect("it is hex and dashes"))
    }

    /// Finishes the open observations, with `failure` as their status, and exports the trace.
    pub async fn flush(
        mut self,
        answer: &str,
        failure: Option<&str>,
        config: &Config,
    ) -> Result<(), Error> {
        self.finish_generation(None);
        self.observations[0].output = answer.into();
        let mask = Mask::new(config);
        for observation in &mut self.observations {
            if observation.end.is_none() {
                observation.finish(failure);
            }
        }
        for text in self.observations.iter_mut().flat_map(Observation::list_texts_mut) {
            *text = mask.mask_text(text);
        }
        let Self { langfuse, id, session_id, observations, .. } = self;
        let spans = otlp::build_spans(observations, id, session_id, &langfuse);
        export::send_requests(otlp::encode_requests(spans), &langfuse).await
    }

    /// Returns the index of `observation`.
    fn add_observation(&mut self, observation: Observation) -> usize {
        self.observations.push(observation);
        self.observations.len() - 1
    }

    fn start_call(&mut self, call: &Call) {
        let mut observation = Observation::start(&call.name, "tool", call.arguments.clone());
        if let Some(tool) = &call.tool
            && let Some(digest) = &tool.digest
        {
            observation.set_attribute("metadata.plugin", &tool.owner);
            observation.set_attribute("metadata.plugin_digest", digest);
        }
        observation.parent_id = call.parent.as_deref().map(|it| self.get_call_observation(it).id);
        let observation_index = self.add_observation(observation);
        self.call_observations.insert(call.get_index_path(), observation_index);
    }

    fn get_call_observation(&mut self, call: &Call) -> &mut Observation {
        &mut self.observations[self.call_observations[&call.get_index_path()]]
    }

    /// Returns the index of the generation's observation.
    fn start_generation(&mut self, name: &str, request: &ChatRequest<'_>) -> usize {
        // A run continues after a failed request if it can compact the history.
        if let Some(Generation { observation_index, .. }) = self.generation {
            self.finish_generation(None);
            self.observations[observation_index].finish(Some("The request failed."));
        }
        let serialize = |message| serde_json::to_string(&message).expect("it has string keys");
        let messages = Vec::from_iter(request.build_messages().into_iter().map(serialize));
        let omitted_count = self.message_deduplicator.count_omitted_items(&messages);
        let input = format!("[{}]", messages[omitted_count..].join(","));
        let mut observation = Observation::start(name, "generation", input);
        observation.set_attribute("model.name", &request.model.slug);
        observation.set_attribute("metadata.requested_model", &request.model.slug);
        if omitted_count > 0 {
            observation.set_attribute("metadata.omitted_messages", omitted_count);
        }
        let observation_index = self.add_observation(observation);
        self.generation = Some(Generation { observation_index, ..Generation::default() });
        observation_index
    }

    /// Without a `response`, the observation stays open, and its output is the partial text.
    fn finish_generation(&mut self, response: Option<&ChatResponse>) {
        let Some(Generation { observation_index, retry_count, first_token_time, text, thinking }) =
            self.generation.take()
        else {
            return;
        };
        let observation = &mut self.observations[observation_index];
        observation.set_attribute("metadata.retries", retry_count);
        if let Some(time) = first_token_time.and_then(|it| jiff::Timestamp::try_from(it).ok()) {
            observation.set_attribute("completion_start_time", time);
        }
        let mut output = json!({"role": "assistant", "content": text, "reasoning": thinking});
        if let Some(response) = response {
            output["content"] = json!(response.text);
            output["reasoning"] = json!(response.thinking);
            output["tool_calls"] = json!(response.calls);
            observation.set_usage(&response.model, response.usage);
            if let Some(reason) = &response.finish_reason {
                observation.set_attribute("metadata.finish_reason", reason);
            }
            let error = agent::check_answer(response).err().filter(|_| response.calls.is_empty());
            observation.finish(error.map(|error| error.to_string()).as_deref());
        }
        observation.output = output.to_string();
    }
}

impl Sink for Trace {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        match event {
            Event::Request(request, _) => _ = self.start_generation("generate-response", request),
            Event::Summarized(request, response, duration) => {
                let observation_index = self.start_generation("summarize-history", request);
                self.observations[observation_index].start -= duration;
                self.finish_generation(Some(response));
            }
            Event::Delta(delta) => {
                if let Some(generation) = &mut self.generation {
                    generation.record_delta(delta);
                }
            }
            Event::Response(response, _) => self.finish_generation(Some(response)),
            // A refused call stays open, and so gets the run's failure as its status.
            Event::CallStarted(call) | Event::CallRefused(call) => self.start_call(call),
            Event::CallFinished { call, result, .. } => {
                let observation = self.get_call_observation(call);
                observation.output = result.to_model_text();
                observation.finish(result.failure.as_ref().map(|failure| failure.message.as_str()));
            }
            Event::CallReported(_, CallEvent::Decision { model, usage, duration }) => {
                let mut observation = Observation::start("decide", "generation", String::new());
                observation.start -= *duration;
                observation.set_usage(model, *usage);
                observation.finish(None);
                self.add_observation(observation);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Generation {
    fn record_delta(&mut self, delta: Delta<'_>) {
        match delta {
            Delta::Retry => {
                self.retry_count += 1;
                self.first_token_time = None;
                return;
            }
            Delta::Text(text) => self.text.push_str(text),
            Delta::Thinking(text) => self.thinking.push_str(text),
            Delta::Call => {}
        }
        self.first_token_time.get_or_insert_with(SystemTime::now);
    }
}
