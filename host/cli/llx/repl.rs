//! Bare `llx`: runs one task after another at a terminal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use super::editor::Editor;
use super::exec::progress::ProgressReporter;
use super::exec::usage::{format_cost, format_usage};
use super::exec::{AgentFlags, finish_task};
use super::{Error, Exit, login, plugin, print_line, undo};
use crate::agent::RunUsage;
use crate::cli::plugins::create_compile_spinner;
use crate::cli::remedy::describe_task_error;
use crate::cli::signals::Interrupts;
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::runner::{Backend, Runner, Task};

const HELP: &str = "\
Type a task. Ctrl-C stops it, and Ctrl-D leaves.
  /login         Save a key and a default model
  /model [SLUG]  Show or change the model
  /plugins       List the plugins; a new plugin file is loaded for the next task
  /new           Start a new conversation
  /undo          Revert the file changes of the latest task
  /compact       Replace the earlier turns by a summary
  /usage         Show the tokens and cost so far
  /help          Show this
  /exit          Leave";

struct Repl<'a> {
    config: Arc<Config>,
    flags: AgentFlags,
    interrupts: &'a Interrupts,
    workspace: PathBuf,
    /// Created for the first task, so that the REPL can start without an API key.
    runner: Option<Runner>,
    task_usages: Vec<RunUsage>,
}

pub async fn run(
    config: &Arc<Config>,
    flags: AgentFlags,
    interrupts: &Interrupts,
) -> Result<Exit, Error> {
    if !io::stdin().is_terminal() {
        let usage = "The conversation needs a terminal. In a script, use: llx exec TASK";
        return Err(Error::Usage(usage.into()));
    }
    let workspace = flags.tools.resolve_workspace(".".as_ref())?;
    let mut editor = Editor::new(config)?;
    let mut stderr = StderrWriter::new(config);
    let hint = match config.require_api_key() {
        Ok(_) => "/help lists the commands",
        Err(_) => "/login saves your key",
    };
    let version = env!("CARGO_PKG_VERSION");
    stderr.write_line(&format!("llx {version} in {}. {hint}.", workspace.display()));
    let config = config.clone();
    let mut repl =
        Repl { config, flags, interrupts, workspace, runner: None, task_usages: Vec::new() };
    while let Some(line) = editor.read_line()? {
        match repl.handle_line(line.trim()).await {
            Ok(Some(exit)) => return Ok(exit),
            Ok(None) => {}
            Err(error) => stderr.write_line(&error.to_string()),
        }
    }
    Ok(Exit::Success)
}

impl Repl<'_> {
    /// Returns an exit code if the REPL must end.
    async fn handle_line(&mut self, line: &str) -> Result<Option<Exit>, Error> {
        // `llx login` may have run since the previous line, here or in another terminal.
        self.config = self.config.reload();
        let config = &self.config.clone();
        let (command, argument) = line.split_once(' ').unwrap_or((line, ""));
        match command {
            "" => {}
            "/exit" | "/quit" => return Ok(Some(Exit::Success)),
            "/help" => print_line(config, HELP)?,
            "/login" => _ = login::Flags::default().run(config, self.interrupts).await?,
            "/model" => {
                if !argument.trim().is_empty() {
                    self.flags.model = Some(argument.into());
                }
                let model = config.select_model(self.flags.model.as_deref())?;
                print_line(config, &format!("The model is {model}."))?;
            }
            "/plugins" => {
                let options = self.flags.to_run_options(config, self.workspace.clone())?;
                plugin::list::run(config, options.plugins).await?;
            }
            "/new" => {
                self.runner = None;
                print_line(config, "This is a new conversation.")?;
            }
            "/undo" => _ = undo::Flags::for_workspace(self.workspace.clone()).run(config)?,
            "/compact" => self.compact_history().await?,
            "/usage" => {
                for (usage, number) in self.task_usages.iter().zip(1..) {
                    print_line(config, &format!("Task {number}: {}", format_usage(usage)))?;
                }
                print_line(config, &format!("In all: {}", format_total_cost(&self.task_usages)))?;
            }
            // A task may start with a path, which has more than letters after its slash.
            _ if command
                .strip_prefix('/')
                .is_some_and(|it| it.chars().all(char::is_alphabetic)) =>
            {
                print_line(config, &format!("There is no command {command}. /help lists them."))?;
            }
            _ => return self.run_task(line).await,
        }
        Ok(None)
    }

    async fn compact_history(&mut self) -> Result<(), Error> {
        let config = &self.config;
        let Some(runner) = &mut self.runner else {
            return print_line(config, "There is nothing to compact.");
        };
        runner.reconnect(config, Backend::connect(config, self.flags.model.as_deref())?);
        let mut task = runner.prepare_task(Task::default(), create_compile_spinner(false)).await?;
        let mut progress = ProgressReporter::start(config, self.flags.verbose, &task);
        if let Ok(result) = self.interrupts.run_cancellable(task.compact(&mut progress)).await {
            finish_task(config, task, &result).await;
            self.task_usages.push(result.usage);
            result.error.map_or(Ok(()), |error| Err(Error::Usage(describe_task_error(&error))))?;
        }
        Ok(())
    }

    async fn run_task(&mut self, line: &str) -> Result<Option<Exit>, Error> {
        let config = &self.config;
        let backend = Backend::connect(config, self.flags.model.as_deref())?;
        let runner = match &mut self.runner {
            Some(runner) => {
                runner.reconnect(config, backend);
                runner
            }
            slot => {
                let options = self.flags.to_run_options(config, self.workspace.clone())?;
                let runner = slot.insert(Runner::with_backend(config, backend, options)?);
                runner.start_session();
                runner
            }
        };
        let task = Task { prompt: line.into(), user_input: line.into(), ..Task::default() };
        let preparation = runner.prepare_task(task, create_compile_spinner(false));
        let Ok(task) = self.interrupts.run_cancellable(preparation).await else { return Ok(None) };
        let mut task = task?;
        let mut progress = ProgressReporter::start(config, self.flags.verbose, &task);
        let mut signal = None;
        let interrupt = async { signal = Some(self.interrupts.wait().await) };
        let result = task.run(&mut progress, interrupt).await;
        progress.stop_spinner();

        result.get_output().map_or(Ok(()), |answer| print_line(config, answer))?;
        finish_task(config, task, &result).await;
        self.task_usages.push(result.usage.clone());
        progress
            .write_summary(&result, &format!("{} in all", format_total_cost(&self.task_usages)));
        Ok(signal.filter(|signal| signal.is_termination).map(|_| Exit::Interrupted))
    }
}

fn format_total_cost(usages: &[RunUsage]) -> String {
    // An empty sum of floats is -0.0.
    format_cost(usages.iter().map(RunUsage::get_cost).sum::<Option<f64>>().map(f64::abs))
}
