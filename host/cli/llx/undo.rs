//! `llx undo` and `/undo`.

use std::path::PathBuf;

use clap::Args;

use super::{Error, Exit, print_line};
use crate::capability::workspace::undo::{self, Outcome, Selector};
use crate::cli::terminal::{StderrWriter, to_single_line};
use crate::config::{self, Config};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 undone, 1 a file was left as it is, 3 nothing to undo")]
pub struct Flags {
    /// Undo the latest task of this session, in its own workspace
    session: Option<String>,

    /// Give up on the files that cannot be undone, so that the next undo reaches the task before
    #[arg(long)]
    skip: bool,

    /// The workspace
    #[arg(short = 'C', long = "cd", value_name = "DIR", conflicts_with = "session")]
    workspace: Option<PathBuf>,
}

impl Flags {
    pub fn for_workspace(workspace: PathBuf) -> Self {
        Self { session: None, skip: false, workspace: Some(workspace) }
    }

    pub fn run(self, config: &Config) -> Result<Exit, Error> {
        let workspace = config::resolve_directory(&self.workspace.unwrap_or(".".into()))?;
        let selector =
            self.session.as_deref().map_or(Selector::Workspace(&workspace), Selector::Session);
        let report = undo::undo_latest_task(&config.directories, selector, self.skip)
            .map_err(|error| Error::Usage(error.to_string()))?;

        let mut stderr = StderrWriter::new(config);
        let session = report.session_id.map(|id| format!(" of session {id}")).unwrap_or_default();
        let heading =
            format!("Undoing the latest task{session} in {}.", report.workspace.display());
        stderr.write_line(&to_single_line(&heading));
        if report.outcomes.is_empty() {
            stderr.write_line("Its files are already as they were before it.");
        }
        let mut exit = Exit::Success;
        for (path, outcome) in &report.outcomes {
            let path = path.display();
            let line = to_single_line(&match outcome {
                Outcome::Restored => format!("Restored {path}"),
                Outcome::Removed => format!("Removed {path}"),
                Outcome::MovedBackFrom(from) => format!("Moved {} back to {path}", from.display()),
                Outcome::Conflict => format!("Not undone: {path} has changed since the task."),
                Outcome::Failed(error) => format!("Not undone: {path} {error}."),
            });
            if outcome.is_reverted() {
                print_line(config, &line)?;
            } else {
                stderr.write_line(&line);
                exit = Exit::Negative;
            }
        }
        if exit == Exit::Negative && !self.skip {
            stderr.write_line("To give up on these and reach earlier tasks, run: llx undo --skip");
        }
        Ok(exit)
    }
}
