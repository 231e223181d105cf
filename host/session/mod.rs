//! Saves a conversation as it runs, so that it can be resumed.
//!
//! A session is an append-only file of JSON lines. However the process ends, at most the last line
//! is incomplete, and readers ignore that line.

mod line_history;
mod saved;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::line_history::LineHistory;
pub use self::saved::{SavedSession, find_latest_id, list_sessions};
use crate::agent::{AgentError, Compaction, Event, Sink};
use crate::capability::TaintFlag;
use crate::config::Config;
use crate::openrouter::Message;
use crate::redactor::Redactor;
use crate::store::{self, Document};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("There is no session {0}. `llx sessions` lists them.")]
    Unknown(String),
    #[error("There is no session to resume in {0}. `llx sessions` lists all sessions.")]
    NoneInWorkspace(PathBuf),
    #[error("The session {0} is in use by another run.")]
    InUse(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// The first line of the file.
#[derive(Deserialize, Serialize)]
struct Header {
    version: u32,
    workspace: PathBuf,
}

impl Document for Header {
    const VERSION: u32 = 1;
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Record<M = Message> {
    /// Starts a task. Contains the text that the user typed.
    Task(String),
    /// The chat model of the task that follows.
    Model(String),
    Message(M),
    Compaction(Compaction),
    /// The run holds private data from here on.
    #[serde(rename = "exposed")]
    Tainted,
    /// Ends a task.
    Status(String),
}

/// Appends to a session file. A write error stops the saving, but not the task.
pub struct Session {
    pub id: String,
    /// The error that stopped the saving.
    pub write_error: Option<io::Error>,
    directory: Option<PathBuf>,
    file: Option<File>,
    is_opened: bool,
    redactor: Redactor,
    taint: TaintFlag,
    is_taint_saved: bool,
}

impl Session {
    /// Saves nothing until [`Self::open_file`] is called.
    pub fn new(config: &Config, taint: TaintFlag) -> Self {
        Self {
            id: format!("{}-{:04x}", jiff::Timestamp::now().as_second(), rand::random::<u16>()),
            write_error: None,
            directory: config.directories.sessions.clone(),
            file: None,
            is_opened: false,
            redactor: config.redactor.clone(),
            taint,
            is_taint_saved: false,
        }
    }

    /// Locks the session `id`, and drops its incomplete last line, if any.
    pub fn resume(config: &Config, id: &str) -> Result<(Self, SavedSession), Error> {
        let path = saved::find_path(&config.directories, id)?;
        let to_write_error = |error| store::Error::Write(path.clone(), error);
        let file = File::options().append(true).open(&path).map_err(to_write_error)?;
        file.try_lock().map_err(|_| Error::InUse(id.into()))?;
        let saved = SavedSession::read::<Message>(&path, id)?;
        file.set_len(saved.complete_length).map_err(to_write_error)?;
        let session = Self {
            id: id.into(),
            file: Some(file),
            is_opened: true,
            is_taint_saved: saved.is_tainted,
            ..Self::new(config, TaintFlag::default())
        };
        Ok((session, saved))
    }

    /// Sets `taint` if the saved conversation is tainted, and saves its later changes.
    pub fn track_taint(&mut self, taint: TaintFlag) {
        if self.is_taint_saved {
            taint.set();
        }
        self.taint = taint;
    }

    /// Creates the file, unless an earlier call has tried to.
    pub fn open_file(&mut self, workspace: &Path) {
        if std::mem::replace(&mut self.is_opened, true) {
            return;
        }
        match self.create_file() {
            Ok(file) => self.file = Some(file),
            Err(error) => self.write_error = Some(error),
        }
        let workspace = workspace.to_string_lossy().as_ref().into();
        self.write_line(&Header { version: Header::VERSION, workspace });
    }

    pub fn begin_task(&mut self, user_input: &str, model: &str) {
        self.write_line(&Record::<()>::Model(model.into()));
        self.write_line(&Record::<()>::Task(user_input.into()));
    }

    pub fn end_task(&mut self, status: &str) {
        self.write_line(&Record::<()>::Status(status.into()));
    }

    fn create_file(&self) -> io::Result<File> {
        let directory = self.directory.as_ref();
        let directory = directory.ok_or_else(|| io::Error::other("there is no home directory"))?;
        store::create_directory(directory)?;
        let path = directory.join(saved::get_file_name(&self.id));
        let file = File::options().append(true).create_new(true).mode(0o600).open(path)?;
        file.lock().map(|()| file)
    }

    fn write_line(&mut self, record: &impl Serialize) {
        let Some(file) = &mut self.file else { return };
        let mut line = serde_json::to_string(record).expect("records have string keys") + "\n";
        self.redactor.redact_in_place(&mut line);
        if let Err(error) = file.write_all(line.as_bytes()) {
            (self.file, self.write_error) = (None, Some(error));
        }
    }
}

impl Sink for Session {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        if let Event::Message(message) = event {
            // The flag precedes the data, so that no resumed run has the data without the flag.
            if self.taint.is_set() && !std::mem::replace(&mut self.is_taint_saved, true) {
                self.write_line(&Record::<()>::Tainted);
            }
            self.write_line(&Record::Message(message));
        } else if let Event::Compacted { compaction, .. } = event {
            self.write_line(&Record::<()>::Compaction(compaction.clone()));
        }
        Ok(())
    }
}
