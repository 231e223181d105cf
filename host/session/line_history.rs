//! The lines that the user has entered in the REPL.

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::store::{self, Document};

const FILE_NAME: &str = "history.json";

#[derive(Default, Deserialize, Serialize)]
pub struct LineHistory {
    /// Oldest first.
    pub lines: Vec<String>,
}

impl Document for LineHistory {
    const VERSION: u32 = 1;
}

impl LineHistory {
    pub const MAX_LINE_COUNT: usize = 1000;

    /// An unreadable file gives an empty history; [`Self::append_line`] reports the error.
    pub fn load(config: &Config) -> Self {
        let directory = config.directories.sessions.as_ref();
        directory.and_then(|it| store::load(&it.join(FILE_NAME)).ok()).unwrap_or_default()
    }

    /// Saves `line`, redacted.
    pub fn append_line(config: &Config, line: &str) -> Result<(), store::Error> {
        let Some(directory) = &config.directories.sessions else { return Ok(()) };
        store::update(&directory.join(FILE_NAME), |Self { lines }| {
            lines.push(config.redactor.redact(line));
            lines.drain(..lines.len().saturating_sub(Self::MAX_LINE_COUNT));
        })
    }
}
