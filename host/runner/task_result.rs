//! The result of a task.

use std::io;
use std::time::Duration;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::agent::{AgentError, RunUsage};
use crate::store;

const RESULT_LINE: &str = r#"(?xm)
    (?: [*_`]* (?<uppercase> RESULT ) | ^ [\ \t\#>*_`-]* (?i-u: result ) ) [\ *_`]* : [^A-Za-z0-9]{0,12}
    (?<not> (?i-u: not | un | partly | partially ) [^A-Za-z0-9]* (?: (?i-u: fully | yet ) \ )? )?
    (?i-u: achieved ) [\ \t*_`.!,;:"'-]*"#;

/// How a task ended.
#[derive(Clone, Copy, Debug, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[schemars(transform = list_variants)]
pub enum Status {
    /// The model stated that it achieved the task.
    Achieved,
    /// The model stated that it did not, or its data did not match the schema.
    NotAchieved,
    /// The model answered without stating either.
    Unstated,
    /// The limit on turns, time or cost was reached.
    Exhausted,
    /// A request, a tool or an output failed.
    Error,
    /// The user stopped the task.
    Interrupted,
}

/// The result of a task.
pub struct TaskResult {
    /// How the task ended.
    pub status: Status,
    /// The model's final answer; empty if there is none.
    pub answer: String,
    /// The reason why the task failed or stopped early.
    pub error: Option<TaskError>,
    /// The tokens and cost of its requests.
    pub usage: RunUsage,
    /// With a result tool: the data, or the reason why there is none.
    pub(crate) data: Option<Result<Box<RawValue>, String>>,
}

/// The reason why a task failed or stopped early.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// The agent loop failed.
    #[error(transparent)]
    Agent(AgentError),
    /// The task reached this time limit.
    #[error("The task timed out after {} s.", .0.as_secs_f64())]
    Timeout(Duration),
    /// The user stopped the task.
    #[error("Interrupted.")]
    Interrupted,
    /// The recording or the output file could not be written.
    #[error(transparent)]
    Store(store::Error),
}

impl Status {
    pub(crate) fn get_name(self) -> String {
        serde_json::json!(self).as_str().expect("a status serializes as a string").into()
    }
}

/// Schemars turns documented variants into a `oneOf`, where the published schema has an `enum`.
fn list_variants(schema: &mut schemars::Schema) {
    let variants = schema.remove("oneOf").unwrap_or_default();
    let names = variants.as_array().into_iter().flatten().map(|variant| variant["const"].clone());
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.collect());
}

impl TaskError {
    /// Returns true if the reader of the output has closed its pipe.
    pub(crate) fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Agent(AgentError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl TaskResult {
    pub(super) fn from_answer(answer: String) -> Self {
        Self {
            status: Status::Unstated,
            answer,
            error: None,
            usage: RunUsage::default(),
            data: None,
        }
    }

    pub(super) fn from_data_error(reason: String) -> Self {
        Self {
            status: Status::NotAchieved,
            data: Some(Err(reason)),
            ..Self::from_answer(String::new())
        }
    }

    /// Parses the `RESULT:` line, in any letter case and Markdown, and removes it from the answer.
    pub(super) fn parse_answer(text: &str) -> Self {
        let text = text.trim();
        let pattern = Regex::new(RESULT_LINE).expect("the pattern is well formed");
        let is_result_line = |captures: &Captures<'_>| {
            let full_match = captures.get_match();
            let (before, after) = (&text[..full_match.start()], &text[full_match.end()..]);
            let following_line_count =
                after.lines().skip(1).filter(|line| line.contains(char::is_alphanumeric)).count();
            let is_prose = captures.name("uppercase").is_none()
                && !after.lines().next().unwrap_or_default().trim().is_empty();
            // A failure needs less evidence, because a missed one would exit 0.
            match captures.name("not") {
                Some(_) => before.is_empty() || following_line_count <= 2,
                None => !is_prose && (before.is_empty() || following_line_count == 0),
            }
        };
        let Some(captures) = pattern.captures_iter(text).filter(is_result_line).last() else {
            return Self::from_answer(text.into());
        };
        let status =
            if captures.name("not").is_some() { Status::NotAchieved } else { Status::Achieved };
        let answer =
            [&text[..captures.get_match().start()], &text[captures.get_match().end()..]].concat();
        let answer = answer.strip_suffix("```\n\n```").unwrap_or(&answer).trim().into();
        Self { status, ..Self::from_answer(answer) }
    }

    /// Returns the data if the task has a result tool, and otherwise the answer, unless empty.
    pub(crate) fn get_output(&self) -> Option<&str> {
        let text = match &self.data {
            Some(data) => data.as_ref().ok()?.get(),
            None => &self.answer,
        };
        Some(text).filter(|text| !text.is_empty())
    }

    pub(crate) fn set_error(&mut self, error: TaskError) {
        use AgentError::{BudgetExceeded, RepeatedFailure, TurnLimit};
        self.status = match &error {
            TaskError::Agent(TurnLimit(_) | RepeatedFailure { .. } | BudgetExceeded { .. })
            | TaskError::Timeout(_) => Status::Exhausted,
            TaskError::Interrupted => Status::Interrupted,
            error if error.is_broken_pipe() => Status::Interrupted,
            _ => Status::Error,
        };
        self.error = Some(error);
    }
}

impl From<TaskError> for TaskResult {
    fn from(error: TaskError) -> Self {
        let mut result = Self::from_answer(String::new());
        result.set_error(error);
        result
    }
}

#[test]
fn parses_and_removes_result_line() {
    for (text, status, answer) in [
        ("Done.\nRESULT: achieved\n", Status::Achieved, "Done."),
        ("No.\r\n\r\n**Result:** `Not_Achieved`.", Status::NotAchieved, "No."),
        ("No. RESULT: not achieved", Status::NotAchieved, "No."),
        ("## RESULT: not achieved - it is locked", Status::NotAchieved, "it is locked"),
        ("RESULT: not achieved\nIt is locked.", Status::NotAchieved, "It is locked."),
        ("No.\n```\nRESULT: not achieved\n```", Status::NotAchieved, "No."),
        ("The result: achieved sales", Status::Unstated, "The result: achieved sales"),
        (
            "It prints RESULT: achieved. RESULT: not achieved",
            Status::NotAchieved,
            "It prints RESULT: achieved.",
        ),
        (
            "No.\nRESULT:\n❌ \"not\u{a0}fully achieved\"\nSorry.",
            Status::NotAchieved,
            "No.\n\nSorry.",
        ),
        ("Result: achieved 40% of it", Status::Unstated, "Result: achieved 40% of it"),
        (
            "It says\nRESULT: achieved\nin the log.",
            Status::Unstated,
            "It says\nRESULT: achieved\nin the log.",
        ),
    ] {
        let result = TaskResult::parse_answer(text);
        assert_eq!((result.status, result.answer.as_str()), (status, answer));
    }
}
