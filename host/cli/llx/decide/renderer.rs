//! Formats the lines of stdout.

use serde_json::Value;

use super::flags::Flags;
use super::json_output::DecisionOutput;
use crate::cli::terminal::to_single_line;
use crate::decide::{Content, Format, Header, Judgment, Question, Subject, append_members};
use crate::openrouter::Answer;

pub struct Renderer<'a> {
    flags: &'a Flags,
    questions: &'a [Question],
    /// The names of the answers' columns or keys. Empty if the output has none.
    pub added_names: Vec<String>,
}

impl<'a> Renderer<'a> {
    pub fn new(flags: &'a Flags, questions: &'a [Question]) -> Self {
        let has_columns = !flags.json && flags.keep.is_empty();
        let added_names = if has_columns { flags.list_column_names(questions) } else { Vec::new() };
        Self { flags, questions, added_names }
    }

    /// Returns the header of tab-separated output, which only named questions have.
    pub fn render_column_names(&self) -> Option<Vec<u8>> {
        let item_name = match self.flags.get_format() {
            Format::Text => self.flags.is_batch().then_some("file"),
            Format::Lines => Some("line"),
            Format::Diff { .. } => Some("part"),
            Format::Csv | Format::Tsv | Format::Jsonl => return None,
        };
        let names = Vec::from_iter(self.added_names.iter().map(String::as_str).chain(item_name));
        (self.flags.questions.is_some() && !self.added_names.is_empty())
            .then(|| names.join("\t").into_bytes())
    }

    pub fn render_table_header(&self, header: &Header) -> Option<Vec<u8>> {
        (!self.flags.json).then(|| header.render(&self.added_names))
    }

    /// `answers` has one element for each question. Of the items without any answer, only a record
    /// is printed, so that the output lacks no data.
    pub fn render_item(
        &self,
        subject: &Subject,
        judgment: Option<&Judgment>,
        answers: &[Option<&Answer>],
    ) -> Option<Vec<u8>> {
        let judgment = judgment.filter(|_| answers.iter().any(Option::is_some));
        let answers = self.questions.iter().zip(answers.iter().copied());
        if self.flags.json {
            let answers = answers.filter_map(|(question, answer)| Some((question, answer?)));
            let output =
                DecisionOutput::new(subject, judgment?, answers, self.flags.questions.is_some());
            return Some(serde_json::to_vec(&output).expect("object keys are strings"));
        }

        let values = answers.take(self.added_names.len()).map(|(question, answer)| match answer {
            Some(answer) => (question.get_score(answer))
                .map_or_else(|| Value::from(answer.choice.as_str()), Value::from),
            None => Value::Null,
        });
        let label = match &subject.content {
            Content::Row(row) => return Some(row.render(&Vec::from_iter(values.map(format_cell)))),
            Content::JsonRecord(record) => {
                let names = self.added_names.iter().map(String::as_str);
                return Some(append_members(record, names.zip(values)));
            }
            Content::Line(bytes) => Some(bytes.clone()),
            Content::DiffPart(part) => Some(to_single_line(&part.to_string()).into_bytes()),
            Content::None => subject.file.as_ref().map(|path| {
                // Without quotes, a file name could forge a row.
                if path.to_string_lossy().contains(['\n', '\r']) {
                    format!("{path:?}").into_bytes()
                } else {
                    path.as_os_str().as_encoded_bytes().to_vec()
                }
            }),
        };
        let cells = values.map(|value| format_cell(value).into_bytes()).chain(label);
        judgment.map(|_| Vec::from_iter(cells).join(&b'\t'))
    }
}

fn format_cell(value: Value) -> String {
    match value {
        Value::String(choice) => choice,
        other => other.as_f64().map(|score| score.to_string()).unwrap_or_default(),
    }
}
