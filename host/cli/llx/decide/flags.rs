//! The command line of `llx decide`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};

use super::super::Error;
use crate::cli::flags::{IdleFlag, parse_dollars, parse_non_blank};
use crate::decide::{Format, InvalidSetting, Question, QuestionSettings, read_questions};
use crate::limits::{self, ByteSize};

const AFTER_HELP: &str = "\
Exit codes: 0 judged, 1 a gate failed, 2 the budget ran out, 3 something was not judged

Examples:
  git diff | llx decide \"Does this break the public API?\" --format diff --expect no
  llx decide \"Is this an outage?\" --lines --keep yes < app.log
  llx decide --questions triage.json --format csv --field body tickets.csv";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Flags {
    /// What to decide about the input. Omit it with --questions
    #[arg(required_unless_present_any = ["check", "questions"], value_parser = parse_non_blank)]
    question: Option<String>,

    /// Judge each of these instead of stdin, and print CHOICE<TAB>FILE
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The options; NAME=MEANING describes one. If the flag is repeated, a meaning may contain commas [default: yes,no]
    #[arg(long, value_name = "A,B,…", allow_hyphen_values = true)]
    choices: Vec<String>,

    /// Ask for a score on these 2 to 10 levels. They count from 0, unless all are numbers
    #[arg(long, value_name = "LOW,…,HIGH", allow_hyphen_values = true, conflicts_with = "choices")]
    scale: Vec<String>,

    /// Ask several in one request: {"NAME": {"question": …, "choices": …, "expect": …}}
    #[arg(long, value_name = "FILE", conflicts_with_all = ["choices", "scale", "expect", "min_score", "max_score"])]
    pub questions: Option<PathBuf>,

    /// Exit 1 if any other option is selected (repeatable)
    #[arg(long, value_name = "CHOICE", allow_negative_numbers = true)]
    expect: Vec<String>,

    /// Exit 1 if the model's confidence, from 0 to 1, is below this
    #[arg(long, value_name = "X", value_parser = parse_fraction)]
    pub min_confidence: Option<f64>,

    /// Exit 1 if the score is below this number or level
    #[arg(long, value_name = "X", allow_negative_numbers = true, requires = "scale")]
    min_score: Option<String>,

    /// Exit 1 if the score is above this number or level
    #[arg(long, value_name = "X", allow_negative_numbers = true, requires = "scale")]
    max_score: Option<String>,

    /// Print the whole answer as JSON, one line for each item
    #[arg(long)]
    pub json: bool,

    /// The decision model [env: LLX_DECISION_MODEL] [default: ~typesafe/jev-latest]
    #[arg(short, long, value_parser = parse_non_blank)]
    pub model: Option<String>,

    /// Judge each line of stdin that is not blank, and print CHOICE<TAB>LINE
    #[arg(long, conflicts_with_all = ["files", "format"])]
    lines: bool,

    /// Judge each record, or each part of a diff, in stdin or the files
    #[arg(long, ignore_case = true)]
    format: Option<FormatName>,

    /// Send only this column or key of a record to the model (repeatable)
    #[arg(long = "field", value_name = "NAME", value_parser = parse_non_blank)]
    pub fields: Vec<String>,

    /// The maximum size of a part of a diff, in KiB [default: 64]
    #[arg(long, value_name = "KIB", value_parser = value_parser!(u16).range(1..=256))]
    part_size: Option<u16>,

    /// Print only the items that got this option, unchanged (repeatable). With --questions: NAME=CHOICE
    #[arg(long, value_name = "CHOICE", allow_negative_numbers = true)]
    pub keep: Vec<String>,

    /// The number of concurrent requests
    #[arg(short, long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..=256))]
    pub jobs: u16,

    /// Store answers in this file, and request only those that it lacks
    #[arg(long, value_name = "FILE")]
    pub cache: Option<PathBuf>,

    /// Start no request once this much is spent, and exit 2
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,

    /// Judge the first 256 KiB of a longer input, instead of failing
    #[arg(long)]
    pub truncate: bool,

    #[command(flatten)]
    pub idle: IdleFlag,

    /// Only check that there is a key: exit 0 or 3, with no request
    #[arg(long, conflicts_with_all = ["question", "questions"])]
    pub check: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FormatName {
    Csv,
    Tsv,
    Jsonl,
    Diff,
}

impl Flags {
    pub fn validate(&self) -> Result<(), Error> {
        let is_diff = self.format == Some(FormatName::Diff);
        let message = if !self.keep.is_empty() && !self.is_batch() {
            "--keep requires files, --lines or --format."
        } else if !self.fields.is_empty() && (self.format.is_none() || is_diff) {
            "--field requires --format csv, tsv or jsonl."
        } else if self.part_size.is_some() && !is_diff {
            "--part-size requires --format diff."
        } else if self.lines && !self.list_files().is_empty() {
            "--lines reads stdin, and cannot be combined with files."
        } else {
            return Ok(());
        };
        Err(Error::Usage(message.into()))
    }

    pub fn is_batch(&self) -> bool {
        self.get_format() != Format::Text || !self.list_files().is_empty()
    }

    /// With `--questions`, the first positional argument is a file too.
    pub fn list_files(&self) -> Vec<PathBuf> {
        let first = self.question.as_ref().filter(|_| self.questions.is_some());
        first.map(PathBuf::from).into_iter().chain(self.files.iter().cloned()).collect()
    }

    pub fn get_format(&self) -> Format {
        match self.format {
            None if self.lines => Format::Lines,
            None => Format::Text,
            Some(FormatName::Csv) => Format::Csv,
            Some(FormatName::Tsv) => Format::Tsv,
            Some(FormatName::Jsonl) => Format::Jsonl,
            Some(FormatName::Diff) => {
                let size = self.part_size.map(|size| ByteSize::kib(size.into()));
                Format::Diff { max_part_size: size.unwrap_or(limits::DEFAULT_DIFF_PART_BYTES) }
            }
        }
    }

    pub fn load_questions(&self) -> Result<Vec<Question>, Error> {
        if let Some(path) = &self.questions {
            return read_questions(path).map_err(|error| {
                Error::Usage(format!("Cannot use --questions {}: {error}.", path.display()))
            });
        }
        let split_options = |values: &[String]| {
            (!values.is_empty()).then(|| QuestionSettings::split_options(values))
        };
        let settings = QuestionSettings {
            text: self.question.clone().unwrap_or_default(),
            choices: split_options(&self.choices),
            scale: split_options(&self.scale),
            expected: self.expect.clone(),
            min_score: self.min_score.clone(),
            max_score: self.max_score.clone(),
        };
        Ok(vec![Question::new("answer".into(), settings).map_err(to_usage_error)?])
    }

    /// Returns the name of each question's column or key.
    pub fn list_column_names(&self, questions: &[Question]) -> Vec<String> {
        match self.questions {
            Some(_) => questions.iter().map(|question| question.id.clone()).collect(),
            None if self.scale.is_empty() => vec!["choice".into()],
            None => vec!["score".into()],
        }
    }

    /// Returns the choices that `--keep` lists for each question.
    pub fn parse_kept_choices(&self, questions: &[Question]) -> Result<Vec<Vec<String>>, Error> {
        let mut kept_choices = vec![Vec::new(); questions.len()];
        for value in &self.keep {
            let (index, choice) = match self.questions {
                None => (0, value.as_str()),
                Some(_) => (value.rsplit_once('='))
                    .and_then(|(id, choice)| {
                        Some((questions.iter().position(|question| question.id == id)?, choice))
                    })
                    .ok_or_else(|| {
                        Error::Usage(format!(
                            "--keep must be NAME=CHOICE with a name from --questions; got {value:?}."
                        ))
                    })?,
            };
            questions[index].validate_choice("keep", choice).map_err(to_usage_error)?;
            kept_choices[index].push(choice.to_owned());
        }
        Ok(kept_choices)
    }
}

fn to_usage_error(InvalidSetting { name, reason }: InvalidSetting) -> Error {
    Error::Usage(format!("--{} {reason}.", name.replace('_', "-")))
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1.0).contains(x)).ok_or("expected a number from 0 to 1")
}
