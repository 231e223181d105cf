//! `llx exec`: runs one task.

mod flags;
mod jsonl_events;
pub mod progress;
mod task_input;
pub mod usage;

use std::path::Path;
use std::sync::Arc;

pub use self::flags::{AFTER_HELP, AgentFlags, Flags, ToolFlags};
use self::jsonl_events::{EventWriter, JsonEvent};
use self::progress::ProgressReporter;
use super::{Error, Exit, check_broken_pipe};
use crate::agent::Sink;
use crate::cli::plugins::create_compile_spinner;
use crate::cli::remedy::describe_task_error;
use crate::cli::signals::Interrupts;
use crate::cli::terminal::{Output, StderrWriter};
use crate::config::Config;
use crate::runner::{Backend, PreparedTask, ResultTool, Runner, Task, TaskError, TaskResult};
use crate::store;

impl Flags {
    pub async fn run(self, config: &Arc<Config>, interrupts: &Interrupts) -> Result<Exit, Error> {
        let (mut runner, task) = self.create_runner(config).await?;
        let is_quiet = self.json && !self.agent.verbose;
        let workspace = runner.get_workspace().to_string_lossy().into_owned();
        let mut task = runner.prepare_task(task, create_compile_spinner(is_quiet)).await?;
        let session = task.get_session_id().unwrap_or_default().to_owned();
        let mut progress =
            (!is_quiet).then(|| ProgressReporter::start(config, self.agent.verbose, &task));
        let mut events = self.json.then(|| EventWriter::new(config));
        if let Some(events) = &mut events {
            events.write_event(JsonEvent::Started {
                schema: jsonl_events::SCHEMA,
                goal: task.get_prompt(),
                session: &session,
                model: task.get_model(),
                decision_model: &config
                    .select_decision_model(self.agent.tools.decisions.model.as_deref()),
                workspace: &workspace,
            });
        }

        let mut sinks: [&mut dyn Sink; _] = [&mut events, &mut progress];
        let mut result = task.run(&mut sinks, async { _ = interrupts.wait().await }).await;
        progress.iter_mut().for_each(ProgressReporter::stop_spinner);
        if let Err(error) = self.write_output_file(config, &result) {
            result.set_error(TaskError::Store(error));
        }
        let written = match (events, result.get_output()) {
            (Some(events), _) => events.finish(&result, &session),
            (None, Some(output)) => Output::stdout(&config.redactor).write_line(output),
            (None, None) => Ok(()),
        };
        if let Some(progress) = &mut progress {
            let suffix = match task.is_replay() {
                true => "a replay, so nothing was sent or saved".into(),
                false => format!("session {session}"),
            };
            progress.write_summary(&result, &suffix);
        }
        finish_task(config, task, &result).await;
        // The contract exits with 0 if the reader of stdout has quit.
        Ok(if check_broken_pipe(written)? { result.status.into() } else { Exit::Success })
    }

    /// A failure here emits no event.
    async fn create_runner(&self, config: &Arc<Config>) -> Result<(Runner, Task), Error> {
        let (resumed, words) = task_input::resume_session(config, self)?;
        let default_workspace = resumed.as_ref().map_or(Path::new("."), |(_, it)| &it.workspace);
        let workspace = self.agent.tools.resolve_workspace(default_workspace)?;
        let schema = self.schema.as_deref().map(task_input::read_inline_or_file).transpose()?;
        let result_tool = schema.as_deref().map(ResultTool::new).transpose()?.map(Arc::new);
        self.output.as_deref().map_or(Ok(()), check_output_path)?;
        let images = task_input::read_images(&self.images)?;
        let mut options = self.agent.to_run_options(config, workspace)?;
        options.recording_path = self.recording.record.clone();

        let user_input = if words == ["-"] { String::new() } else { words.join(" ").trim().into() };
        let (backend, prompt) = if let Some(path) = &self.recording.replay {
            let (backend, prompt) = Backend::replay(path)?;
            if resumed.is_some() || !prompt.starts_with(&user_input) {
                let usage =
                    "A replay runs the task that was recorded. Give no other, and no session.";
                return Err(Error::Usage(usage.into()));
            }
            (backend, prompt)
        } else {
            let saved_model = resumed.as_ref().and_then(|(_, saved)| saved.model.as_deref());
            let backend = Backend::connect(config, self.agent.model.as_deref().or(saved_model))?;
            let stdin = task_input::read_stdin(config, self.truncate, words == ["-"]).await?;
            if !stdin.is_empty() || !images.is_empty() {
                options.plugins.taint.set();
            }
            (backend, task_input::build_prompt(&user_input, &stdin, resumed.is_some())?)
        };
        let mut runner = Runner::with_backend(config, backend, options)?;
        match resumed {
            Some((session, saved)) => runner.resume_session(session, saved),
            None => runner.start_session(),
        }
        Ok((runner, Task { prompt, user_input, images, result_tool }))
    }

    /// A task that failed without an answer leaves the file as it was.
    fn write_output_file(&self, config: &Config, result: &TaskResult) -> Result<(), store::Error> {
        let Some(path) = &self.output else { return Ok(()) };
        let text = match result.get_output() {
            Some(output) => config.redactor.redact(output) + "\n",
            None if Exit::from(result.status) == Exit::Success => String::new(),
            None => return Ok(()),
        };
        store::write_for_user(path, text.as_bytes())
    }
}

/// Delivers the trace. A lost trace or session is reported, but does not fail the task.
pub async fn finish_task(config: &Config, mut task: PreparedTask<'_>, result: &TaskResult) {
    let mut stderr = StderrWriter::new(config);
    if let Some(error) = task.take_session_error() {
        stderr.write_line(&format!("The session is not saved: {error}."));
    }
    let failure = result.error.as_ref().map(describe_task_error);
    let output = result.get_output().unwrap_or_default();
    if let Err(error) = task.flush_trace(output, failure.as_deref()).await {
        stderr.write_line(&error.to_string());
    }
}

/// Fails before the task costs anything.
fn check_output_path(path: &Path) -> Result<(), Error> {
    let has_parent = path.parent().is_some_and(|parent| Path::new(".").join(parent).is_dir());
    if has_parent && !path.is_dir() {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "Cannot write {}: it is a directory, or its directory is missing.",
        path.display()
    )))
}
