//! The `--json` events. Their schema is generated from these types and their comments.

use std::io;
use std::time::Instant;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::super::Exit;
use super::usage::TaskUsage;
use crate::agent::{AgentError, Event, Sink};
use crate::cli::remedy::describe_task_error;
use crate::cli::terminal::Output;
use crate::config::Config;
use crate::json::remove_json_whitespace;
use crate::runner::{Status, TaskResult};
use crate::tool::{CallEvent, Step};

pub const SCHEMA: u32 = 4;

/// One line of `llx exec --json`.
#[derive(JsonSchema, Serialize)]
#[schemars(title = "llx exec --json")]
struct TimedEvent<'a> {
    #[serde(flatten)]
    event: JsonEvent<'a>,
    /// Milliseconds since the task started.
    ms: u64,
}

#[derive(JsonSchema, Serialize)]
#[serde(tag = "type")]
pub enum JsonEvent<'a> {
    /// Always the first.
    #[serde(rename = "run.started")]
    Started {
        #[schemars(extend("const" = SCHEMA))]
        schema: u32,
        goal: &'a str,
        session: &'a str,
        model: &'a str,
        decision_model: &'a str,
        workspace: &'a str,
    },
    /// One response of the model. It precedes the events of its tool calls.
    #[serde(rename = "turn")]
    Turn {
        model: &'a str,
        /// Includes `cached_tokens`.
        input_tokens: u64,
        cached_tokens: u64,
        output_tokens: u64,
        /// Null if the server reported none.
        cost_usd: Option<f64>,
        model_ms: u64,
    },
    /// The history was shortened to fit the context window. A `turn` precedes it if the model
    /// wrote a summary.
    #[serde(rename = "compaction")]
    Compaction { bytes_before: usize, bytes_after: usize },
    #[serde(rename = "tool.call")]
    Call {
        id: &'a str,
        /// The `id` of the call that made this one, such as a script.
        #[serde(skip_serializing_if = "Option::is_none")]
        parent_id: Option<&'a str>,
        name: &'a str,
        /// A string only if the model sent invalid JSON.
        #[schemars(with = "Value")]
        arguments: Box<RawValue>,
    },
    /// One action of a call, before its result.
    #[serde(rename = "step")]
    Step {
        operation: &'a str,
        target: Option<&'a str>,
        value: Option<&'a str>,
        probability: f64,
        changed: Option<bool>,
        failed: Option<&'a str>,
        line: &'a str,
    },
    #[serde(rename = "tool.result")]
    Result {
        id: &'a str,
        /// The `id` of the call that made this one, such as a script.
        #[serde(skip_serializing_if = "Option::is_none")]
        parent_id: Option<&'a str>,
        name: &'a str,
        failed: bool,
        /// Whether it ends the run.
        fatal: bool,
        output: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        state: Option<&'a str>,
    },
    /// Always the last.
    #[serde(rename = "run.completed")]
    Completed {
        status: Status,
        exit_code: u8,
        /// Empty if there is none.
        answer: &'a str,
        /// Under `--schema`, if it matched.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<Value>")]
        data: Option<&'a RawValue>,
        /// Under `--schema`, if it did not.
        #[serde(skip_serializing_if = "Option::is_none")]
        data_error: Option<&'a str>,
        error: Option<&'a str>,
        session: &'a str,
        usage: TaskUsage<'a>,
        duration_ms: u64,
    },
}

/// Writes each event to stdout as it happens.
pub struct EventWriter {
    stdout: Output,
    start: Instant,
    /// Once set, nothing more is written.
    write_error: Option<io::Error>,
}

impl EventWriter {
    pub fn new(config: &Config) -> Self {
        Self { stdout: Output::stdout(&config.redactor), start: Instant::now(), write_error: None }
    }

    pub fn write_event(&mut self, event: JsonEvent<'_>) {
        if self.write_error.is_none() {
            let event = TimedEvent { event, ms: self.get_elapsed_millis() };
            let json = serde_json::to_string(&event).expect("events have string keys");
            self.write_error = self.stdout.write_line(&json).err();
        }
    }

    /// Writes `run.completed`, and returns the first write error.
    pub fn finish(mut self, result: &TaskResult, session: &str) -> io::Result<()> {
        self.write_event(JsonEvent::Completed {
            status: result.status,
            exit_code: Exit::from(result.status) as u8,
            answer: &result.answer,
            data: result.data.as_ref().and_then(|data| data.as_deref().ok()),
            data_error: result.data.as_ref().and_then(|data| Some(data.as_ref().err()?.as_str())),
            error: result.error.as_ref().map(describe_task_error).as_deref(),
            session,
            usage: (&result.usage).into(),
            duration_ms: self.get_elapsed_millis(),
        });
        self.write_error.map_or(Ok(()), Err)
    }

    fn get_elapsed_millis(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }
}

impl Sink for EventWriter {
    /// The contract ends the run at the next turn after a write error.
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        let event = match event {
            Event::Request(..) if let Some(error) = &self.write_error => {
                return Err(AgentError::Output(error.kind().into()));
            }
            Event::Compacted { size_before, size_after, .. } => {
                JsonEvent::Compaction { bytes_before: size_before, bytes_after: size_after }
            }
            Event::Response(response, duration) | Event::Summarized(_, response, duration) => {
                JsonEvent::Turn {
                    model: &response.model,
                    input_tokens: response.usage.prompt_tokens,
                    cached_tokens: response.usage.cached_tokens.unwrap_or(0),
                    output_tokens: response.usage.completion_tokens,
                    cost_usd: response.usage.cost,
                    model_ms: duration.as_millis() as u64,
                }
            }
            Event::CallStarted(call) => JsonEvent::Call {
                id: &call.id,
                parent_id: call.parent.as_ref().map(|parent| parent.id.as_str()),
                name: &call.name,
                arguments: to_compact_json(&call.arguments),
            },
            Event::CallReported(_, CallEvent::Step(step)) => {
                let Step { operation, target, value, probability, changed, failed, line } = step;
                let [target, value, failed] = [target, value, failed].map(Option::as_deref);
                let probability =
                    if probability.is_nan() { 0.0 } else { probability.clamp(0.0, 1.0) };
                JsonEvent::Step {
                    operation,
                    target,
                    value,
                    probability,
                    changed: *changed,
                    failed,
                    line,
                }
            }
            Event::CallFinished { call, result, is_fatal } => JsonEvent::Result {
                id: &call.id,
                parent_id: call.parent.as_ref().map(|parent| parent.id.as_str()),
                name: &call.name,
                failed: result.is_failure(),
                fatal: is_fatal,
                output: &result.text,
                state: result.state.as_deref(),
            },
            _ => return Ok(()),
        };
        self.write_event(event);
        Ok(())
    }
}

/// Keeps the digits of every number. Text that is not JSON becomes a JSON string.
fn to_compact_json(arguments: &str) -> Box<RawValue> {
    let arguments = Some(arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    // Parsing to a `Value` also rejects what readers of the events would, such as a lone surrogate.
    match serde_json::from_str::<Value>(arguments).and_then(|_| serde_json::from_str(arguments)) {
        Ok(json) => remove_json_whitespace(json),
        Err(_) => to_raw_value(arguments).expect("a string is valid JSON"),
    }
}

#[test]
fn published_schema_is_current() {
    crate::generated::assert_schema_current::<TimedEvent<'_>>("exec-event");
}
