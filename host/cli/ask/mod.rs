//! `ask-openrouter`: answers one question with tools.

mod error;
mod flags;
mod report;
mod text_output;
mod transcript;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use futures_util::FutureExt;

use self::error::Error;
use self::flags::{EarlyFlags, Flags};
use self::report::Report;
use self::text_output::TextOutput;
use self::transcript::Transcript;
use super::plugins::create_compile_spinner;
use super::signals::{INTERRUPT_EXIT_CODE, Interrupts};
use super::terminal::{Output, StderrWriter};
use crate::agent::{AgentError, Sink};
use crate::config::{Config, Profile};
use crate::redactor::Redactor;
use crate::runner::{Backend, Runner, SetupError, Task, TaskError};
use crate::{input, limits};

/// Runs the command on the process's arguments.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let EarlyFlags { help, version, json } = EarlyFlags::scan(&arguments);
    let config = super::load_config(Profile::AskOpenRouter);
    let mut command = Command { config, json, transcript: Transcript::default(), text: None };
    if help || version {
        let text = if help { Flags::render_help() } else { env!("CARGO_PKG_VERSION").into() };
        let written = Output::stdout(&command.config.redactor).write_line(text.trim_end());
        return written.map_or_else(|error| command.report_error(&error.into()), |()| 0).into();
    }
    if json {
        // Stderr may contain only the JSON object, which reports the panic.
        panic::set_hook(Box::new(|_| {}));
    }
    let result = super::block_on(AssertUnwindSafe(command.run(&arguments)).catch_unwind())
        .map_err(|error| error.to_string())
        .and_then(|result| result.map_err(|panic| super::get_panic_message(&*panic)))
        .unwrap_or_else(|message| Err(Error::Internal(message)));
    result.unwrap_or_else(|error| command.report_error(&error)).into()
}

pub(super) fn build_command() -> clap::Command {
    <Flags as clap::CommandFactory>::command()
}

struct Command {
    config: Arc<Config>,
    json: bool,
    transcript: Transcript,
    /// `None` under `--json`, and before the task starts.
    text: Option<TextOutput>,
}

impl Command {
    /// Returns the exit code. An error has not been reported yet.
    async fn run(&mut self, arguments: &[OsString]) -> Result<u8, Error> {
        let interrupts = Interrupts::install_handlers(|signal| 128 + signal)
            .map_err(|error| Error::Internal(error.to_string()))?;
        let flags = Flags::try_parse_from(arguments)?;
        self.transcript.args = Some((&flags).into());
        let (backend, prompt) = select_backend(&self.config, &flags)?;
        self.transcript.question = Some(self.config.redactor.redact(&prompt));
        let options = flags.to_run_options(&self.config)?;
        let mut runner = Runner::with_backend(&self.config, backend, options)?;
        let user_input = flags.question.clone().unwrap_or_default();
        let task = Task { prompt, user_input, ..Task::default() };
        let mut task = runner.prepare_task(task, create_compile_spinner(self.json)).await?;
        self.transcript.trace_id = task.get_trace_id();
        self.text = (!self.json).then(|| TextOutput::start(&self.config, &flags, &task));

        let mut sinks: [&mut dyn Sink; _] = [&mut self.transcript, &mut self.text];
        let mut signal = None;
        let result = task.run(&mut sinks, async { signal = Some(interrupts.wait().await) }).await;
        self.transcript.usage = result.usage.chat;
        let error = result.error.map(Error::Task).or_else(|| self.report_success().err());
        let exit_code = match &error {
            None => 0,
            Some(Error::Task(TaskError::Interrupted)) => {
                self.text.iter_mut().for_each(TextOutput::end_lines);
                signal.map_or(INTERRUPT_EXIT_CODE, |signal| signal.exit_code)
            }
            Some(error) => self.report_error(error),
        };
        let failure = error.map(|error| error.to_string());
        match task.flush_trace(&self.transcript.answer.text, failure.as_deref()).await {
            Err(error) if failure.is_none() => Err(error.into()),
            _ => Ok(exit_code),
        }
    }

    fn report_success(&mut self) -> Result<(), Error> {
        Ok(match &mut self.text {
            Some(text) => text.write_summary(&self.transcript),
            None => Output::stdout(&Redactor::default()).write_line(&self.build_report(None)),
        }?)
    }

    /// Returns the exit code.
    fn report_error(&mut self, error: &Error) -> u8 {
        if matches!(error, Error::Task(error) if error.is_broken_pipe()) {
            return 0;
        }
        if self.json {
            _ = Output::stderr(&Redactor::default()).write_line(&self.build_report(Some(error)));
        } else {
            self.text.iter_mut().for_each(TextOutput::end_lines);
            let mut stderr = StderrWriter::new(&self.config);
            stderr.write_line(&error.to_string());
            if let Error::Usage(_) = error {
                stderr.write_line(&format!("\n{}", Flags::render_help().trim_end()));
            }
        }
        error.get_codes().1
    }

    /// The report redacts field by field, because the contract passes the answer through.
    fn build_report(&self, error: Option<&Error>) -> String {
        Report::new(self.transcript.clone(), error, &self.config.redactor).to_json()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Task(TaskError::Agent(AgentError::Output(error)))
    }
}

/// Also returns the question. The contract checks the settings before it reads the question.
fn select_backend(config: &Config, flags: &Flags) -> Result<(Backend, String), Error> {
    let Some(path) = &flags.recording.replay else {
        let backend = Backend::connect(config, flags.model.as_deref()).map_err(SetupError::from)?;
        return Ok((backend, read_question(flags)?));
    };
    let (backend, prompt) = Backend::replay(path).map_err(SetupError::from)?;
    if flags.question.as_ref().is_some_and(|question| question.trim() != prompt) {
        return Err(Error::Usage("The recording answers another question. Leave out -q.".into()));
    }
    Ok((backend, prompt))
}

fn read_question(flags: &Flags) -> Result<String, Error> {
    let question = match &flags.question {
        Some(question) => question.clone(),
        None if io::stdin().is_terminal() => String::new(),
        None => input::read_text(io::stdin(), limits::MAX_STDIN_BYTES).map_err(|error| {
            Error::Usage(format!("Cannot read the question from stdin: {error}."))
        })?,
    };
    match question.trim() {
        "" => Err(Error::Usage("No question. Give one with -q, or pipe it in.".into())),
        question if question.contains('\0') => {
            Err(Error::Usage("The question on stdin is binary data, not text.".into()))
        }
        question => Ok(question.into()),
    }
}
