//! Appends a task's changes to its journal.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::format::{self, Contents, Header, Step, compute_digest, serialize_line};
use crate::capability::workspace::attributes::Attributes;
use crate::capability::workspace::error::Error;
use crate::capability::workspace::root::Root;
use crate::config::Directories;
use crate::limits::{MAX_UNDO_BYTES, MAX_UNDO_TASK_COUNT};
use crate::store::{self, Document};

pub struct Journal {
    directory: Option<PathBuf>,
    session_id: Option<String>,
    /// Created for the first change, and locked until the task ends.
    file: Option<(File, PathBuf)>,
    /// The size in bytes of the header and the committed steps.
    length: u64,
    /// The digest of each file whose latest step is a write.
    written_digests: HashMap<PathBuf, String>,
}

pub enum Change<'a> {
    Write { path: &'a Path, old_contents: Option<&'a [u8]>, contents: &'a [u8] },
    Delete { path: &'a Path, contents: &'a [u8], attributes: Attributes },
    Move { source: &'a Path, destination: &'a Path, contents: &'a [u8] },
}

impl Journal {
    pub fn new(directories: &Directories, session_id: Option<String>) -> Self {
        let directory = format::get_journal_directory(directories);
        Self { directory, session_id, file: None, length: 0, written_digests: HashMap::new() }
    }

    /// Saves `change`, then calls `commit` to make it. If either fails, nothing stays saved.
    pub fn record(
        &mut self,
        root: &Root,
        change: Change,
        commit: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let step = self.create_step(root, change);
        let appended = self.append_step(root, &step).map_err(Error::Journal);
        self.length =
            appended.and_then(|it| commit().map(|()| it)).inspect_err(|_| self.roll_back())?;
        match step {
            Step::Write { path, mut digests, .. } => {
                self.written_digests.insert(path, digests.remove(0))
            }
            Step::Rewrite { path, digest } => self.written_digests.insert(path, digest),
            Step::Delete { path, .. } => self.written_digests.remove(&path),
            Step::Move { source, destination, .. } => {
                self.written_digests.remove(&source);
                self.written_digests.remove(&destination)
            }
        };
        Ok(())
    }

    fn create_step(&self, root: &Root, change: Change) -> Step {
        match change {
            Change::Write { path, old_contents: Some(old_contents), contents }
                if self.written_digests.get(path) == Some(&compute_digest(old_contents)) =>
            {
                Step::Rewrite { path: path.into(), digest: compute_digest(contents) }
            }
            Change::Write { path, old_contents, contents } => Step::Write {
                path: path.into(),
                original: old_contents.map(|contents| Contents(contents.into())),
                digests: vec![compute_digest(contents)],
                directory_count: root.count_missing_directories(path),
            },
            Change::Delete { path, contents, attributes } => {
                Step::Delete { path: path.into(), original: Contents(contents.into()), attributes }
            }
            Change::Move { source, destination, contents } => Step::Move {
                source: source.into(),
                destination: destination.into(),
                digest: compute_digest(contents),
                directory_count: root.count_missing_directories(destination),
            },
        }
    }

    /// Returns the new length.
    fn append_step(&mut self, root: &Root, step: &Step) -> io::Result<u64> {
        let mut lines = serialize_line(step)?;
        if self.length == 0 {
            let (workspace, session_id) =
                (root.canonical_path.clone().into(), self.session_id.clone());
            let header = Header { version: Header::VERSION, workspace, session_id };
            lines = [serialize_line(&header)?, lines].concat();
        }
        let length = self.length + lines.len() as u64;
        if length > MAX_UNDO_BYTES.0 as u64 {
            return Err(io::Error::other(format!(
                "it would exceed the limit of {MAX_UNDO_BYTES} for one task"
            )));
        }
        let (file, _) = match &mut self.file {
            Some(file) => file,
            slot => slot.insert(create_file(self.directory.as_deref())?),
        };
        file.write_all(&lines).map(|()| length)
    }

    fn roll_back(&mut self) {
        if let Some((_, path)) = self.file.take_if(|_| self.length == 0) {
            _ = fs::remove_file(path);
        } else if let Some((file, _)) = &self.file {
            _ = file.set_len(self.length);
        }
    }
}

fn create_file(directory: Option<&Path>) -> io::Result<(File, PathBuf)> {
    let directory =
        directory.ok_or_else(|| io::Error::other("neither XDG_STATE_HOME nor HOME is set"))?;
    let path = directory.join(format::create_file_name());
    let create = || {
        store::create_directory(directory)?;
        prune_journals(directory);
        File::options().append(true).create_new(true).mode(0o600).open(&path)
    };
    let file = create().map_err(|error| {
        io::Error::new(error.kind(), format!("{}: {error}", directory.display()))
    })?;
    // A file system without locks only loses the protection from undoing a running task.
    _ = file.lock();
    Ok((file, path))
}

/// Removes the oldest journals of finished tasks, so that one more stays within the limits.
fn prune_journals(directory: &Path) {
    let mut total_size = 0;
    for (index, path) in format::list_journals(directory).into_iter().enumerate() {
        total_size += path.metadata().map_or(0, |metadata| metadata.len());
        if (index + 1 >= MAX_UNDO_TASK_COUNT || total_size > MAX_UNDO_BYTES.0 as u64)
            && File::open(&path).is_ok_and(|file| !format::is_locked(&file))
        {
            _ = fs::remove_file(path);
        }
    }
}
