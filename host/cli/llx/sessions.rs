//! `llx sessions`.

use clap::Args;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::json;

use super::{Error, Exit, print_line};
use crate::cli::terminal::{StderrWriter, format_table, truncate_text};
use crate::config::Config;
use crate::session::{self, SavedSession};

/// In characters.
const MAX_TASK_LENGTH: usize = 60;

#[derive(Args)]
pub struct Flags {
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

impl Flags {
    pub fn run(self, config: &Config) -> Result<Exit, Error> {
        let mut stderr = StderrWriter::new(config);
        let mut rows = Vec::new();
        for session in session::list_sessions(&config.directories) {
            match session {
                Ok(session) if self.json => print_line(config, &format_json(&session))?,
                Ok(session) => rows.push(format_row(session)),
                Err(error) => stderr.write_line(&error.to_string()),
            }
        }
        if !rows.is_empty() {
            print_line(
                config,
                &format_table(["ID", "UPDATED", "STATUS", "WORKSPACE", "TASK"], rows),
            )?;
        } else if !self.json {
            stderr.write_line("There are no sessions yet.");
        }
        Ok(Exit::Success)
    }
}

fn format_json(session: &SavedSession) -> String {
    let SavedSession { id, updated, status, model, workspace, tasks, .. } = session;
    let updated = Timestamp::try_from(*updated).ok().map(|time| format!("{time:.0}"));
    json!({
        "id": id, "updated": updated, "status": status, "model": model, "workspace": workspace,
        "tasks": tasks,
    })
    .to_string()
}

fn format_row(session: SavedSession) -> [String; 5] {
    let updated =
        ZonedDateTime::try_from(session.updated).map(|it| it.strftime("%F %R").to_string());
    let task = session.tasks.first().filter(|task| !task.is_empty());
    [
        session.id,
        updated.unwrap_or_default(),
        session.status.unwrap_or("unfinished".into()),
        session.workspace.display().to_string(),
        truncate_text(task.map_or("(from stdin)", String::as_str), MAX_TASK_LENGTH),
    ]
}
