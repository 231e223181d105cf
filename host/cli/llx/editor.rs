//! Line editing with a saved history.

use std::io;
use std::sync::Arc;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::Error;
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::session::LineHistory;

pub struct Editor {
    editor: DefaultEditor,
    config: Arc<Config>,
    /// Set after the first failure to save, which is reported only once.
    has_save_failed: bool,
}

impl Editor {
    pub fn new(config: &Arc<Config>) -> Result<Self, Error> {
        let builder = rustyline::Config::builder().max_history_size(LineHistory::MAX_LINE_COUNT)?;
        let mut editor = DefaultEditor::with_config(builder.build())?;
        for line in LineHistory::load(config).lines {
            _ = editor.add_history_entry(line);
        }
        Ok(Self { editor, config: config.clone(), has_save_failed: false })
    }

    /// Returns `None` at Ctrl-D, and an empty line at Ctrl-C.
    pub fn read_line(&mut self) -> Result<Option<String>, Error> {
        let line = match self.editor.readline("❯ ") {
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted) => String::new(),
            line => line?,
        };
        if let Ok(true) = self.editor.add_history_entry(line.trim())
            && !self.has_save_failed
            && let Err(error) = LineHistory::append_line(&self.config, line.trim())
        {
            let message = format!("The line history is not saved. {error}");
            StderrWriter::new(&self.config).write_line(&message);
            self.has_save_failed = true;
        }
        Ok(Some(line))
    }
}

impl From<ReadlineError> for Error {
    fn from(error: ReadlineError) -> Self {
        Self::Stdin(io::Error::other(error))
    }
}
