//! The `--json` object. Its schema is generated from these types and their comments.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::decide::{Content, Judgment, Question, Subject};
use crate::openrouter::Answer;

/// The decision about one item. A value that the server did not report is omitted.
#[derive(JsonSchema, Serialize)]
#[schemars(title = "llx decide --json", deny_unknown_fields)]
pub struct DecisionOutput {
    #[serde(flatten)]
    answer: Option<AnswerOutput>,
    /// Under `--questions`, the answers by name. A question that was not answered is omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    answers: Option<IndexMap<String, AnswerOutput>>,
    /// The model that answered.
    model: String,
    /// The cost of the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    /// The duration of the request, including retries.
    millis: u64,
    /// The file that was judged, if files were named.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    /// The line that was judged, under `--lines`.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<String>,
    /// The number of the line, or of the record's first line, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    line_number: Option<u64>,
    /// The whole record, under `--format csv`, `tsv` or `jsonl`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    record: Option<Box<RawValue>>,
    /// The files and line ranges of the part, under `--format diff`.
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<String>,
    /// Present and true if `--truncate` truncated the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
    /// Present and true if an identical item or `--cache` supplied the answer without a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    cached: Option<bool>,
}

#[derive(JsonSchema, Serialize)]
struct AnswerOutput {
    /// The selected option, or the level nearest to the score.
    choice: String,
    /// The position on the scale, under `--scale`.
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    /// How peaked the probabilities are. It is not the probability of the choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    confidence: Option<f64>,
    /// The probability of each option.
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<IndexMap<String, f64>>,
}

impl DecisionOutput {
    pub fn new<'a>(
        subject: &Subject,
        judgment: &Judgment,
        answers: impl Iterator<Item = (&'a Question, &'a Answer)>,
        has_named_questions: bool,
    ) -> Self {
        let mut answers = answers.map(|(question, answer)| {
            let Answer { choice, confidence, probabilities, .. } = answer.clone();
            let score = question.get_score(answer);
            (question.id.clone(), AnswerOutput { choice, score, confidence, probabilities })
        });
        let (answer, answers) = if has_named_questions {
            (None, Some(answers.collect()))
        } else {
            (answers.next().map(|(_, answer)| answer), None)
        };
        let (mut line, mut record, mut part) = (None, None, None);
        match &subject.content {
            Content::None => {}
            Content::Line(bytes) => line = Some(String::from_utf8_lossy(bytes).into()),
            Content::Row(row) => record = to_raw_value(row).ok(),
            Content::JsonRecord(bytes) => {
                record = RawValue::from_string(String::from_utf8_lossy(bytes).into()).ok();
            }
            Content::DiffPart(diff_part) => part = Some(diff_part.to_string()),
        }
        let request = judgment.request.as_ref();
        Self {
            answer,
            answers,
            model: judgment.answers.model.clone(),
            cost_usd: request.map_or(Some(0.0), |request| request.cost),
            millis: request.map_or(0, |request| request.duration.as_millis() as u64),
            file: subject.file.as_ref().map(|path| path.to_string_lossy().into()),
            line,
            line_number: subject.line_number,
            record,
            part,
            truncated: judgment.is_truncated.then_some(true),
            cached: request.is_none().then_some(true),
        }
    }
}

#[test]
fn published_schema_is_current() {
    crate::generated::assert_schema_current::<DecisionOutput>("decide");
}
