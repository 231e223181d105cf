//! The directory that a task works in.
//!
//! A WASI preopen cannot hide single files or check writes, so the host serves the workspace. The
//! rules here therefore hold for every plugin.

mod atomic;
mod attributes;
mod change;
mod credentials;
mod encoding;
mod error;
mod git;
mod lease;
mod read_log;
mod root;
mod tokens;
pub mod undo;
mod view;
mod walk;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use cap_std::fs::FileType;

pub use self::credentials::contains_private_key;
pub use self::error::Error;
use self::read_log::ReadLog;
pub use self::read_log::{InstanceReads, Precondition, Version};
use self::root::Root;
pub use self::tokens::Tokens;
use self::undo::Journal;
use self::view::View;
pub use self::walk::{EntryKind, Walk};
use super::ApprovalPrompt;
use super::reserved::ReservedPaths;
use crate::config::Config;

pub struct Workspace {
    path: PathBuf,
    write_policy: WritePolicy,
    reserved_paths: ReservedPaths,
    config: Arc<Config>,
    /// Opened on first use, since most runs never use it.
    root: OnceLock<io::Result<Root>>,
    read_log: ReadLog,
    /// The undo journal of the current task. Outside a task, each change has its own.
    journal: Mutex<Option<Journal>>,
    /// Whether the user has approved all remaining changes of the current task.
    is_task_approved: AtomicBool,
}

#[derive(Clone)]
pub enum WritePolicy {
    /// The tools that write are not offered.
    Never,
    Ask(ApprovalPrompt),
    Allowed,
    /// The tools that write are offered, but every change fails, as in a replay.
    Refused,
}

/// A decoded file whose tokens are masked.
pub struct Text {
    pub contents: String,
    pub version: Version,
    pub encoding: &'static str,
    /// Whether bytes that are invalid in `encoding` were replaced with U+FFFD.
    pub is_malformed: bool,
}

/// Ends the task when it is dropped.
pub struct TaskGuard<'a>(&'a Workspace);

impl WritePolicy {
    /// A replay offers the tools that the recorded run could call unasked, and writes nothing.
    pub fn for_replay(self) -> Self {
        match self {
            Self::Allowed | Self::Refused => Self::Refused,
            Self::Never | Self::Ask(_) => Self::Never,
        }
    }
}

impl Workspace {
    pub fn new(
        path: PathBuf,
        write_policy: WritePolicy,
        reserved_paths: ReservedPaths,
        config: &Arc<Config>,
    ) -> Self {
        Self {
            path,
            write_policy,
            reserved_paths,
            config: config.clone(),
            root: OnceLock::new(),
            read_log: ReadLog::default(),
            journal: Mutex::default(),
            is_task_approved: AtomicBool::default(),
        }
    }

    pub fn is_writable(&self) -> bool {
        !matches!(self.write_policy, WritePolicy::Never)
    }

    /// Until the guard is dropped, changes form one unit of undo and can share one approval.
    pub fn begin_task(&self, session_id: Option<String>) -> TaskGuard<'_> {
        *self.lock_journal() = Some(Journal::new(&self.config.directories, session_id));
        TaskGuard(self)
    }

    /// Returns the entries that a plugin may access, ignored or not, in no order.
    pub fn list_directory(&self, path: &str) -> Result<Vec<(String, FileType)>, Error> {
        let root = self.open_root()?;
        let directory = root.resolve(path)?;
        let entries = root.list_entries(&directory)?.into_iter();
        let entries = entries.filter(|(name, _)| root.check_access(&directory.join(name)).is_ok());
        Ok(entries.filter_map(|(name, kind)| Some((name.into_string().ok()?, kind))).collect())
    }

    /// Starts a walk of the directory or file at `path`.
    pub fn start_walk(&self, path: &str) -> Result<Walk, Error> {
        Walk::start(self.open_root()?, path, &self.config)
    }

    /// Returns the next entries of `walk`, or `None` at its end.
    pub fn continue_walk(&self, walk: &mut Walk) -> Option<Vec<(String, EntryKind)>> {
        walk.take_batch(self.open_root().ok()?, &self.config)
    }

    /// Returns the file with its tokens masked, and records that both the run and the calling
    /// instance have read all of it.
    pub fn read_bytes(
        &self,
        path: &str,
        instance_reads: &InstanceReads,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (path, bytes) = self.open_root()?.resolve_and_read(path)?;
        let Some(bytes) = bytes else {
            self.read_log.remove(&path);
            instance_reads.insert(path, Precondition::Absent);
            return Ok(None);
        };
        let view = View::from_bytes(&bytes, &self.config.redactor)?;
        let version = self.read_log.compute_version(&bytes);
        instance_reads.insert(path.clone(), Precondition::Version(version));
        self.read_log.record_read(path, version, true);
        Ok(Some(view.masked))
    }

    /// Fails instead of masking a token. Records no read, because the model does not see the file.
    pub fn read_exact_bytes(&self, path: &str) -> Result<Vec<u8>, Error> {
        let root = self.open_root()?;
        let (path, bytes) = root.resolve_and_read(path)?;
        let bytes = bytes.ok_or_else(|| root.create_not_found_error(&path))?;
        let view = View::from_bytes(&bytes, &self.config.redactor)?;
        if view.masked == bytes { Ok(bytes) } else { Err(Error::ContainsToken) }
    }

    /// Records no read, because a search does not show the file to the model.
    pub fn read_text(&self, path: &str, encoding: Option<&str>) -> Result<Text, Error> {
        let root = self.open_root()?;
        let (path, bytes) = root.resolve_and_read(path)?;
        let bytes = bytes.ok_or_else(|| root.create_not_found_error(&path))?;
        let decoded = encoding::decode(&bytes, encoding::parse_label(encoding)?)?;
        let view = View::from_text(&bytes, &decoded, &self.config.redactor)?;
        Ok(Text {
            contents: String::from_utf8(view.masked).expect("tokens and masks are ASCII"),
            version: self.read_log.compute_version(&bytes),
            encoding: decoded.format.encoding.name(),
            is_malformed: decoded.is_malformed,
        })
    }

    /// Records that the model has seen `version` of the file, completely or in part.
    pub fn mark_read(&self, path: &str, version: Version, is_complete: bool) -> Result<(), Error> {
        self.read_log.record_read(self.open_root()?.resolve(path)?, version, is_complete);
        Ok(())
    }

    /// Records a complete read that counts only while the calling instance exists.
    pub fn mark_script_read(
        &self,
        path: &str,
        version: Version,
        instance_reads: &InstanceReads,
    ) -> Result<(), Error> {
        self.read_log.record_script_read(instance_reads, self.open_root()?.resolve(path)?, version);
        Ok(())
    }

    /// Records that the model is about to see the results of all earlier calls.
    pub fn begin_turn(&self) {
        self.read_log.begin_turn();
    }

    /// Records that tool results were truncated before the model saw them.
    pub fn mark_reads_truncated(&self) {
        self.read_log.mark_all_incomplete();
    }

    fn open_root(&self) -> Result<&Root, Error> {
        let root = self.root.get_or_init(|| Root::open(&self.path, &self.reserved_paths));
        root.as_ref().map_err(|error| Error::Io(error.kind().into()))
    }

    fn lock_journal(&self) -> MutexGuard<'_, Option<Journal>> {
        self.journal.lock().expect("nothing panics under this lock")
    }
}

impl Drop for TaskGuard<'_> {
    fn drop(&mut self) {
        *self.0.lock_journal() = None;
        self.0.is_task_approved.store(false, Ordering::SeqCst);
    }
}
