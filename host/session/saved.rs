//! Finds and reads session files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Error, Header, Record};
use crate::agent::History;
use crate::config::Directories;
use crate::openrouter::Message;
use crate::store;

/// The contents of a session file.
pub struct SavedSession {
    pub id: String,
    pub workspace: PathBuf,
    pub updated: SystemTime,
    pub tasks: Vec<String>,
    /// The status of the latest task, if it ended.
    pub status: Option<String>,
    /// The chat model of the latest task. Sessions of release 0.1.0 lack it.
    pub model: Option<String>,
    /// Empty in a listing.
    pub history: History,
    /// Whether the next user message starts a task.
    expects_task: bool,
    pub is_tainted: bool,
    /// The numbers, from 1, of lines that are not valid records.
    pub skipped_lines: Vec<usize>,
    /// The file's length in bytes, without an incomplete last line.
    pub(super) complete_length: u64,
}

/// A stored message, which a listing skips.
pub(super) trait StoredMessage: DeserializeOwned {
    fn into_message(self) -> Option<Message>;
}

impl StoredMessage for Message {
    fn into_message(self) -> Option<Message> {
        Some(self)
    }
}

impl StoredMessage for IgnoredAny {
    fn into_message(self) -> Option<Message> {
        None
    }
}

impl SavedSession {
    /// A crash of the system can leave a line of NUL bytes, so an invalid line is skipped.
    pub(super) fn read<M: StoredMessage>(path: &Path, id: &str) -> Result<Self, Error> {
        let to_read_error = |error| store::Error::Read(path.into(), error);
        let file = File::open(path).map_err(to_read_error)?;
        let updated = file.metadata().and_then(|it| it.modified()).map_err(to_read_error)?;
        let (mut reader, mut line) = (BufReader::new(file), Vec::new());
        reader.read_until(b'\n', &mut line).map_err(to_read_error)?;
        let header = line.strip_suffix(b"\n").unwrap_or_default();
        let Header { workspace, .. } = store::parse(path, &String::from_utf8_lossy(header))?;
        let mut session = Self {
            id: id.into(),
            workspace,
            updated,
            tasks: Vec::new(),
            status: None,
            model: None,
            history: History::default(),
            expects_task: false,
            is_tainted: false,
            skipped_lines: Vec::new(),
            complete_length: line.len() as u64,
        };
        for line_number in 2.. {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(to_read_error)?;
            if !line.ends_with(b"\n") {
                break;
            }
            session.complete_length += line.len() as u64;
            match serde_json::from_slice::<Record<M>>(&line) {
                Ok(record) => session.apply_record(record),
                Err(_) => {
                    session.skipped_lines.push(line_number);
                    // The lost line may have been the taint record.
                    session.is_tainted = true;
                }
            }
        }
        Ok(session)
    }

    fn apply_record(&mut self, record: Record<impl StoredMessage>) {
        match record {
            Record::Task(task) => {
                self.tasks.push(task);
                (self.status, self.expects_task) = (None, true);
            }
            Record::Model(model) => self.model = Some(model),
            Record::Message(message) => match message.into_message() {
                Some(message @ Message::User { .. }) if std::mem::take(&mut self.expects_task) => {
                    self.history.push_task(message);
                }
                message => _ = message.map(|message| self.history.push_message(message)),
            },
            Record::Compaction(compaction) => self.history.apply_compaction(&compaction),
            Record::Tainted => self.is_tainted = true,
            Record::Status(status) => self.status = Some(status),
        }
    }
}

/// Returns the sessions, newest first. Each file is read when the iterator reaches it.
pub fn list_sessions(
    directories: &Directories,
) -> impl Iterator<Item = Result<SavedSession, Error>> + use<> {
    let entries = directories.sessions.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut files = Vec::from_iter(entries.filter_map(|entry| {
        let id = entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
        let metadata = entry.metadata().ok().filter(|metadata| metadata.len() > 0)?;
        Some((metadata.modified().ok()?, id, entry.path()))
    }));
    files.sort();
    files.into_iter().rev().map(|(_, id, path)| SavedSession::read::<IgnoredAny>(&path, &id))
}

/// Returns the id of the newest session in `workspace`. `on_unreadable` receives the error of each
/// newer session whose workspace cannot be read.
pub fn find_latest_id(
    directories: &Directories,
    workspace: &Path,
    mut on_unreadable: impl FnMut(Error),
) -> Result<String, Error> {
    let mut sessions = list_sessions(directories).flat_map(|it| it.map_err(&mut on_unreadable));
    let latest = sessions.find(|session| session.workspace == workspace);
    latest.map(|session| session.id).ok_or_else(|| Error::NoneInWorkspace(workspace.into()))
}

pub(super) fn get_file_name(id: &str) -> String {
    format!("{id}.jsonl")
}

pub(super) fn find_path(directories: &Directories, id: &str) -> Result<PathBuf, Error> {
    let directory = directories.sessions.as_ref().filter(|_| !id.contains('/'));
    let path = directory.map(|directory| directory.join(get_file_name(id)));
    path.filter(|path| path.exists()).ok_or_else(|| Error::Unknown(id.into()))
}
