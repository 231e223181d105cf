//! `llx`: decisions, tasks and plugin management.

mod decide;
mod doctor;
mod editor;
mod error;
mod exec;
mod login;
mod manuals;
mod mcp;
mod plugin;
mod repl;
mod sessions;
mod trust;
mod undo;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};

use self::error::Error;
use super::signals::Interrupts;
use super::terminal::{Output, StderrWriter};
use crate::config::{Config, Profile};
use crate::runner::Status;

/// Runs models with sandboxed tools from your shell. With no command, it starts a REPL.
#[derive(Parser)]
#[command(
    name = "llx",
    bin_name = "llx",
    version,
    override_usage = "llx <COMMAND>\n       llx [OPTIONS]\n       llx -p [OPTIONS] [TASK]...",
    args_override_self = true,
    args_conflicts_with_subcommands = true
)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,

    /// Run TASK, as `llx exec` does
    #[arg(short, long)]
    print: bool,

    #[command(flatten)]
    task: exec::Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Run a task to completion, with tools
    #[command(alias = "e", after_help = exec::AFTER_HELP)]
    Exec(Box<exec::Flags>),
    /// List the saved sessions, newest first
    Sessions(sessions::Flags),
    /// Revert the file changes of the latest task in this workspace
    Undo(undo::Flags),
    /// Serve the tools to MCP clients, or add MCP servers as tools
    Mcp(mcp::Flags),
    /// Check the key, models, plugins, cache and browser
    Doctor(doctor::Flags),
    /// Ask a decision model about stdin or files, and print the option that it picks
    Decide(Box<decide::Flags>),
    /// Check and save an OpenRouter key, and a default model
    Login(login::Flags),
    /// Delete the saved key
    Logout,
    /// List, call, install, build and grant plugins
    #[command(subcommand, alias = "plugins")]
    Plugin(plugin::Command),
    /// Trust a directory, so that its plugins may replace tools and its .env may override your settings
    Trust(trust::Flags),
    /// Print a script that completes llx and ask-openrouter, for your shell to source
    Completions { shell: clap_complete::Shell },
    /// Write the man pages of llx and ask-openrouter into a directory
    Man { directory: PathBuf },
}

/// The contract's exit codes.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Exit {
    Success = 0,
    /// The command ran, and its result is negative.
    Negative = 1,
    /// The limit on turns, time or cost was reached.
    Exhausted = 2,
    NotReady = 3,
    Interrupted = 130,
}

/// Runs the command on the process's arguments.
pub fn main() -> ExitCode {
    let config = &super::load_config(Profile::Llx);
    let exit = run(config).unwrap_or_else(|error| {
        StderrWriter::new(config).write_line(error.to_string().trim_end());
        Exit::NotReady
    });
    ExitCode::from(exit as u8)
}

fn run(config: &Arc<Config>) -> Result<Exit, Error> {
    let flags = match CommandLine::try_parse() {
        Ok(flags) => flags,
        Err(error) if error.use_stderr() => return Err(Error::Usage(error.to_string())),
        Err(help) => {
            return print_line(config, help.to_string().trim_end()).map(|()| Exit::Success);
        }
    };
    let interrupts =
        Interrupts::install_handlers(|_| Exit::Interrupted as u8).map_err(Error::Start)?;
    let command = async {
        let Some(command) = flags.command else {
            return run_without_subcommand(config, flags.print, flags.task, &interrupts).await;
        };
        match command {
            Command::Exec(flags) => flags.run(config, &interrupts).await,
            Command::Sessions(flags) => flags.run(config),
            Command::Undo(flags) => flags.run(config),
            Command::Mcp(flags) => flags.run(config).await,
            Command::Doctor(flags) => flags.run(config).await,
            Command::Decide(flags) => flags.run(config).await,
            Command::Login(flags) => flags.run(config, &interrupts).await,
            Command::Logout => login::log_out(config),
            Command::Plugin(command) => command.run(config).await,
            Command::Completions { shell } => manuals::print_completions(config, shell),
            Command::Man { directory } => manuals::write_man_pages(&directory),
            Command::Trust(flags) => flags.run(config),
        }
    };
    super::block_on(command).map_err(Error::Start)?
}

async fn run_without_subcommand(
    config: &Arc<Config>,
    print: bool,
    mut task: exec::Flags,
    interrupts: &Interrupts,
) -> Result<Exit, Error> {
    // After a flag, clap parses a subcommand as the first word of a task.
    match task.words.first().map(String::as_str) {
        _ if print => {}
        Some("exec") => _ = task.words.remove(0),
        Some(word) => {
            return Err(Error::Usage(format!(
                "There is no command {word:?} here. A command comes before its flags; see `llx --help`. To run a task, use: llx exec TASK"
            )));
        }
        None if task.is_for_one_task() => {
            return Err(Error::Usage("Those flags are for one task: llx exec TASK".into()));
        }
        None => return repl::run(config, task.agent, interrupts).await,
    }
    task.run(config, interrupts).await
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Achieved | Status::Unstated => Self::Success,
            Status::NotAchieved => Self::Negative,
            Status::Exhausted => Self::Exhausted,
            Status::Error => Self::NotReady,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

/// Writes to stdout. A closed pipe is not an error.
fn print_line(config: &Config, line: &str) -> Result<(), Error> {
    check_broken_pipe(Output::stdout(&config.redactor).write_line(line)).map(drop)
}

/// Returns false if the reader of stdout has closed the pipe.
fn check_broken_pipe(written: io::Result<()>) -> Result<bool, Error> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(error)),
        written => Ok(written.is_ok()),
    }
}
