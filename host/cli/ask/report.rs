//! The `--json` object. Its schema is generated from these types and their comments.

use schemars::JsonSchema;
use serde::Serialize;

use super::error::Error;
use super::flags::Flags;
use super::transcript::Transcript;
use crate::openrouter;
use crate::redactor::Redactor;

/// The largest integer that every JSON parser represents exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The one object that `ask-openrouter --json` writes.
#[derive(JsonSchema, Serialize)]
#[serde(untagged)]
#[schemars(title = "ask-openrouter --json")]
pub enum Report {
    Success(Success),
    Failure(Failure),
}

/// A complete answer, on stdout.
#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Success {
    /// The question, trimmed.
    question: String,
    /// The text of all turns.
    answer: String,
    #[schemars(extend("const" = true))]
    success: bool,
    /// The model that served the last response.
    model: String,
    usage: Usage,
    /// Ordered by `round`, then as in the model's response.
    tool_calls: Vec<ToolCall>,
    args: Args,
    #[serde(flatten)]
    extras: Extras,
}

/// A failed run, on stderr, with the data available at the failure.
#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Failure {
    /// The question, once it has been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<String>,
    /// The partial answer, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<String>,
    #[schemars(extend("const" = false))]
    success: bool,
    /// The calls so far, once a request has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<Vec<ToolCall>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Args>,
    #[serde(flatten)]
    extras: Extras,
    error: ErrorDetails,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
struct Extras {
    /// The model's readable thinking, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<String>,
    /// The Langfuse trace, if the run is traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<String>,
}

#[derive(JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Problem")]
struct ErrorDetails {
    /// The machine-readable error code.
    #[schemars(pattern(r"^[A-Z]+(_[A-Z]+)*$"))]
    code: &'static str,
    /// The human-readable cause and remedy.
    message: String,
}

/// Sums over all requests.
#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Usage {
    #[schemars(range(max = MAX_SAFE_INTEGER))]
    prompt_tokens: u64,
    #[schemars(range(max = MAX_SAFE_INTEGER))]
    completion_tokens: u64,
    #[schemars(range(max = MAX_SAFE_INTEGER))]
    total_tokens: u64,
    /// Present if any request reported it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_SAFE_INTEGER))]
    reasoning_tokens: Option<u64>,
    /// Present if any request reported it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_SAFE_INTEGER))]
    cached_tokens: Option<u64>,
    /// In USD. Present only if every request reported it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    cost: Option<f64>,
}

/// One tool call by the model, not truncated.
#[derive(Clone, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    /// The number of the turn that requested it, from 1.
    #[schemars(range(min = 1, max = MAX_SAFE_INTEGER))]
    pub round: u64,
    pub name: String,
    /// As sent, even if it is invalid JSON.
    pub arguments: String,
    /// The tool's result, or in square brackets the reason why there is none.
    pub output: String,
    pub failed: bool,
}

/// The flags, once they have been accepted.
#[derive(Clone, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    verbose: bool,
    /// Present if `--thinking` or `--no-thinking` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<bool>,
    /// Present if `--model` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
}

impl From<&Flags> for Args {
    fn from(flags: &Flags) -> Self {
        Self { verbose: flags.verbose, thinking: flags.get_thinking(), model: flags.model.clone() }
    }
}

impl Report {
    pub fn new(transcript: Transcript, error: Option<&Error>, redactor: &Redactor) -> Self {
        let Transcript { mut args, question, trace_id, answer, thinking, mut calls, usage, .. } =
            transcript;
        let argument_texts = args.iter_mut().flat_map(|args| &mut args.model);
        let call_texts = calls
            .iter_mut()
            .flatten()
            .flat_map(|call| [&mut call.name, &mut call.arguments, &mut call.output]);
        argument_texts.chain(call_texts).for_each(|text| *text = redactor.redact(text));
        let (answer, extras) =
            (answer.into_text(), Extras { thinking: thinking.into_text(), trace_id });

        if let Some(error) = error {
            let error = ErrorDetails {
                code: error.get_codes().0,
                message: redactor.redact_message(&error.to_string()),
            };
            return Self::Failure(Failure {
                question,
                answer,
                success: false,
                tool_calls: calls,
                args,
                extras,
                error,
            });
        }
        let ((question, answer), (tool_calls, args)) =
            question.zip(answer).zip(calls.zip(args)).expect("a successful run sets these fields");
        let (model, usage) = (usage.model, usage.usage.into());
        Self::Success(Success {
            question,
            answer,
            success: true,
            model,
            usage,
            tool_calls,
            args,
            extras,
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("the report has string keys")
    }
}

impl From<openrouter::Usage> for Usage {
    fn from(usage: openrouter::Usage) -> Self {
        Self {
            prompt_tokens: usage.prompt_tokens,
            completion_tokens: usage.completion_tokens,
            total_tokens: usage.total_tokens,
            reasoning_tokens: usage.reasoning_tokens,
            cached_tokens: usage.cached_tokens,
            cost: usage.cost,
        }
    }
}

#[test]
fn published_schema_is_current() {
    crate::generated::assert_schema_current::<Report>("json-output");
}
