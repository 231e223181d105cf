//! Reports each result, and determines the exit code.

use std::collections::BTreeMap;
use std::mem;
use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::super::{Error, Exit, check_broken_pipe};
use super::flags::Flags;
use super::remedy::describe_error;
use super::renderer::Renderer;
use crate::cli::terminal::{Output, StderrWriter, to_single_line};
use crate::config::Config;
use crate::decide::{self, Content, Entry, Format, Judgment, Question, Subject, Totals, Violation};
use crate::limits::MAX_INPUT_BYTES;
use crate::openrouter::Answer;

/// After this many systematic errors in a row, the rest of a batch would fail too.
const MAX_CONSECUTIVE_ERROR_COUNT: u32 = 20;

pub struct ResultReporter<'a> {
    flags: &'a Flags,
    questions: &'a [Question],
    /// For each question, the choices that `--keep` lists.
    kept_choices: Vec<Vec<String>>,
    renderer: Renderer<'a>,
    /// `None` once its reader has closed the pipe.
    stdout: Option<Output>,
    stderr: StderrWriter,
    progress: ProgressBar,
    has_table_header: bool,
    has_encoding_warning: bool,
    consecutive_error_count: u32,
    counts: Counts,
    exit: Exit,
}

#[derive(Default)]
struct Counts {
    judged: u64,
    unjudged: u64,
    /// Only for a single question.
    by_choice: BTreeMap<String, u64>,
}

impl<'a> ResultReporter<'a> {
    pub fn start(
        config: &Config,
        flags: &'a Flags,
        questions: &'a [Question],
        kept_choices: Vec<Vec<String>>,
        renderer: Renderer<'a>,
    ) -> Result<Self, Error> {
        let mut reporter = Self {
            flags,
            questions,
            kept_choices,
            renderer,
            stdout: Some(Output::stdout(&config.redactor)),
            stderr: StderrWriter::new(config),
            progress: start_progress_bar(flags),
            has_table_header: false,
            has_encoding_warning: false,
            consecutive_error_count: 0,
            counts: Counts::default(),
            exit: Exit::Success,
        };
        reporter.print_line(reporter.renderer.render_column_names())?;
        Ok(reporter)
    }

    /// Breaks when no further item should be judged.
    pub fn report_entry(&mut self, entry: Entry<Judgment>) -> Result<ControlFlow<()>, Error> {
        match entry {
            Entry::Header(subject, header) => {
                if header.title_count > 0 {
                    self.print_message(&subject, "This is the header. The rows above are skipped.");
                }
                if !mem::replace(&mut self.has_table_header, true) {
                    self.print_line(self.renderer.render_table_header(&header))?;
                }
            }
            Entry::Item(subject, Ok(judgment)) => self.report_judgment(&subject, &judgment)?,
            Entry::Item(subject, Err(error)) => {
                if self.report_error(&subject, &error)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        // A gate continues without a reader, since it must not pass on what it has not judged.
        let is_needed = self.stdout.is_some() || (self.is_gate() && self.exit == Exit::Success);
        Ok(if is_needed { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    /// Prints the summary of a batch on a terminal.
    pub fn finish(mut self, Totals { request_count, cost }: Totals) -> Exit {
        self.progress.finish_and_clear();
        if self.flags.is_batch() && self.stderr.is_terminal() {
            let Counts { judged, unjudged, by_choice } = self.counts;
            let mut summary = format!("{judged} judged");
            if !by_choice.is_empty() {
                let counts = by_choice.iter().map(|(choice, count)| format!("{count} {choice}"));
                summary += &format!(" ({})", Vec::from_iter(counts).join(", "));
            }
            if unjudged > 0 {
                summary += &format!(", {unjudged} not judged");
            }
            let plural = if request_count == 1 { "" } else { "s" };
            let cost = cost.map(|cost| format!(", ${cost:.6}")).unwrap_or_default();
            self.stderr.write_line(&format!("{summary}; {request_count} request{plural}{cost}"));
        }
        self.exit
    }

    fn report_error(
        &mut self,
        subject: &Subject,
        error: &decide::Error,
    ) -> Result<ControlFlow<()>, Error> {
        let is_exhausted = matches!(error, decide::Error::BudgetExhausted(_));
        self.exit = self.exit.max(if is_exhausted { Exit::Exhausted } else { Exit::NotReady });
        self.print_message(subject, &describe_error(subject, error));
        if error.is_fatal() {
            return Ok(ControlFlow::Break(()));
        }
        self.print_item(subject, None, &vec![None; self.questions.len()], &[])?;

        self.consecutive_error_count =
            if error.is_systematic() { self.consecutive_error_count + 1 } else { 0 };
        if self.consecutive_error_count < MAX_CONSECUTIVE_ERROR_COUNT {
            return Ok(ControlFlow::Continue(()));
        }
        let message =
            format!("The batch stops after {MAX_CONSECUTIVE_ERROR_COUNT} consecutive errors.");
        self.print_message(subject, &message);
        Ok(ControlFlow::Break(()))
    }

    fn report_judgment(&mut self, subject: &Subject, judgment: &Judgment) -> Result<(), Error> {
        self.consecutive_error_count = 0;
        if judgment.is_truncated {
            self.print_message(subject, &format!("Only its first {MAX_INPUT_BYTES} was judged."));
        }
        if judgment.is_lossy && !mem::replace(&mut self.has_encoding_warning, true) {
            let message = "The input is not valid UTF-8, so the model cannot read some characters. Convert it with iconv.";
            self.print_message(subject, message);
        }

        let (mut answers, mut violations) = (Vec::new(), Vec::new());
        let min_confidence = self.flags.min_confidence;
        for (question, result) in self.questions.iter().zip(&judgment.answers.results) {
            let answer = match result {
                Ok(answer) if min_confidence.is_some() && answer.confidence.is_none() => {
                    Err("The model reported no confidence, so --min-confidence cannot be met."
                        .into())
                }
                result => result.as_ref().map_err(ToString::to_string),
            };
            match &answer {
                Ok(answer) => {
                    for violation in question.find_violations(answer, min_confidence) {
                        // Stdout already shows the choice of a single question.
                        if !matches!(violation, Violation::UnexpectedChoice(_))
                            || self.flags.questions.is_some()
                        {
                            self.print_answer_message(subject, question, &violation.to_string());
                        }
                        self.exit = self.exit.max(Exit::Negative);
                        violations.push(violation);
                    }
                }
                Err(message) => {
                    self.exit = Exit::NotReady;
                    self.print_answer_message(subject, question, message);
                }
            }
            answers.push(answer.ok());
        }
        self.print_item(subject, Some(judgment), &answers, &violations)
    }

    fn print_item(
        &mut self,
        subject: &Subject,
        judgment: Option<&Judgment>,
        answers: &[Option<&Answer>],
        violations: &[Violation],
    ) -> Result<(), Error> {
        self.progress.inc(1);
        if answers.iter().all(Option::is_some) {
            self.counts.judged += 1;
        } else {
            self.counts.unjudged += 1;
        }
        if let [Some(answer)] = answers {
            *self.counts.by_choice.entry(answer.choice.clone()).or_default() += 1;
        }

        let is_selected = if !self.flags.keep.is_empty() {
            let has_kept_choice = |(kept, answer): (&Vec<String>, &Option<&Answer>)| {
                kept.is_empty() || answer.is_some_and(|answer| kept.contains(&answer.choice))
            };
            self.kept_choices.iter().zip(answers).all(has_kept_choice)
                && violations.iter().all(|it| matches!(it, Violation::UnexpectedChoice(_)))
        } else if matches!(subject.content, Content::DiffPart(_)) && !self.flags.json {
            !self.is_gate() || !violations.is_empty()
        } else {
            true
        };
        if is_selected {
            self.print_line(self.renderer.render_item(subject, judgment, answers))?;
        }
        Ok(())
    }

    /// Returns true if the exit code depends on the answers.
    fn is_gate(&self) -> bool {
        self.flags.min_confidence.is_some() || self.questions.iter().any(Question::is_gate)
    }

    fn print_line(&mut self, line: Option<Vec<u8>>) -> Result<(), Error> {
        if let (Some(line), Some(stdout)) = (line, &mut self.stdout)
            && !check_broken_pipe(self.progress.suspend(|| stdout.write_raw_line(&line)))?
        {
            self.stdout = None;
        }
        Ok(())
    }

    fn print_answer_message(&mut self, subject: &Subject, question: &Question, message: &str) {
        match self.flags.questions {
            Some(_) => self.print_message(subject, &format!("{}: {message}", question.id)),
            None => self.print_message(subject, message),
        }
    }

    fn print_message(&mut self, subject: &Subject, message: &str) {
        let line = to_single_line(&format!("{subject}: {message}"));
        self.progress.suspend(|| self.stderr.write_line(&line));
    }
}

fn start_progress_bar(flags: &Flags) -> ProgressBar {
    let (bar, template) = match (flags.get_format(), flags.list_files().len()) {
        (Format::Text, 0) => return ProgressBar::hidden(),
        (Format::Text, count) => {
            (ProgressBar::new(count as u64), "{bar:30} {pos}/{len} files judged")
        }
        _ => (ProgressBar::no_length(), "{spinner} {human_pos} judged"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}
