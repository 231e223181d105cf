//! Adds the flag that remedies an item's error.

use std::io::ErrorKind;

use crate::cli::remedy::describe_api_error;
use crate::decide::{Content, Error, JsonlError, Subject, TableError};
use crate::input_text;

pub fn describe_error(subject: &Subject, error: &Error) -> String {
    let is_diff_part = matches!(subject.content, Content::DiffPart(_));
    let is_question =
        subject.file.as_ref().is_some_and(|path| path.to_string_lossy().ends_with('?'));
    let remedy = match error {
        Error::Api(error) => return describe_api_error(error),
        Error::Input(input_text::Error::TooLarge) if is_diff_part => {
            "A line is never split. Exclude this file from the diff, or pass --truncate."
        }
        Error::Input(input_text::Error::TooLarge) => {
            "Split it with --format or --lines, or pass --truncate to judge only its start."
        }
        Error::Input(input_text::Error::Io(error))
            if is_question && error.kind() == ErrorKind::NotFound =>
        {
            "To ask several questions, put all of them in a --questions file."
        }
        Error::ContextOverflow(_) => "Send less at a time, or select another model with -m.",
        Error::Table(TableError::AmbiguousHeader(_)) => {
            "Add a header row, or identify it by naming its columns with --field."
        }
        Error::Table(TableError::ColumnConflict(_)) | Error::Jsonl(JsonlError::KeyConflict(_)) => {
            "Give the answer another name in a --questions file."
        }
        Error::Jsonl(JsonlError::Syntax(_)) => {
            "--format jsonl expects one object on each line; `jq -c '.[]'` converts an array."
        }
        Error::BudgetExhausted(_) => "With --cache, a rerun continues from here.",
        Error::CostUnknown => "Omit --budget for this server.",
        _ => return error.to_string(),
    };
    format!("{error} {remedy}")
}
