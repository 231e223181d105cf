//! Tracks the version of each file that a run has seen, so that a write destroys nothing else.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::error::Error;

/// A hash of a file's contents, with a key that is random for each run. Timestamps are too coarse
/// to distinguish two writes.
pub type Version = u64;

/// What an existing file must be for a change to replace or delete it.
#[derive(Clone, Copy, PartialEq)]
pub enum Precondition {
    /// There must be none.
    Absent,
    /// The version that the run has completely read, or has written.
    Read,
    /// This version, from which the new contents were derived.
    Version(Version),
    /// Anything, unless the run has seen a different version.
    Overwrite,
}

#[derive(Default)]
pub struct ReadLog {
    hasher: foldhash::quality::RandomState,
    reads: Mutex<HashMap<PathBuf, Read>>,
    /// The reads of running scripts, which the model does not see.
    script_reads: Mutex<Vec<Weak<Preconditions>>>,
    /// False if calls do not come from the agent loop, so each may depend on the previous result.
    has_turns: AtomicBool,
}

/// What one plugin instance has read as bytes. Its `write` must replace that version, even if a
/// concurrent call of the same run has read or written a newer one.
#[derive(Default)]
pub struct InstanceReads(Arc<Preconditions>);

type Preconditions = Mutex<HashMap<PathBuf, Precondition>>;

#[derive(Clone, Copy)]
struct Read {
    version: Version,
    is_complete: bool,
    /// Whether this turn's calls were made by a model that had seen only an older version.
    is_pending: bool,
}

impl ReadLog {
    pub fn compute_version(&self, contents: &[u8]) -> Version {
        self.hasher.hash_one(contents)
    }

    pub fn record_read(&self, path: PathBuf, version: Version, is_complete: bool) {
        let mut reads = self.lock_reads();
        let read = reads.entry(path).or_insert(Read { version, is_complete, is_pending: false });
        let is_pending =
            read.is_pending || (read.version != version && self.has_turns.load(Ordering::SeqCst));
        let is_complete = is_complete || (read.version == version && read.is_complete);
        *read = Read { version, is_complete, is_pending };
    }

    pub fn record_write(&self, path: PathBuf, version: Version) {
        self.lock_reads().insert(path, Read { version, is_complete: true, is_pending: false });
    }

    /// The read counts until `instance_reads` is dropped.
    pub fn record_script_read(
        &self,
        instance_reads: &InstanceReads,
        path: PathBuf,
        version: Version,
    ) {
        instance_reads.insert(path, Precondition::Version(version));
        let reads = Arc::downgrade(&instance_reads.0);
        let mut scripts = self.script_reads.lock().expect("nothing panics under this lock");
        scripts.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&reads));
        scripts.push(reads);
    }

    pub fn begin_turn(&self) {
        self.has_turns.store(true, Ordering::SeqCst);
        self.lock_reads().values_mut().for_each(|read| read.is_pending = false);
    }

    pub fn mark_all_incomplete(&self) {
        self.lock_reads().values_mut().for_each(|read| read.is_complete = false);
    }

    /// After an edit of `old_version`, the run knows as much of the file as it did before.
    pub fn record_edit(&self, path: &Path, old_version: Version, new_version: Version) {
        if let Some(read) = self.lock_reads().get_mut(path).filter(|it| it.version == old_version) {
            read.version = new_version;
        }
    }

    pub fn record_move(&self, source: &Path, destination: PathBuf) {
        let mut reads = self.lock_reads();
        reads.remove(&destination);
        if let Some(read) = reads.remove(source) {
            reads.insert(destination, read);
        }
    }

    pub fn remove(&self, path: &Path) {
        self.lock_reads().remove(path);
    }

    /// `contents` is `None` if the file does not exist.
    pub fn check(
        &self,
        path: &Path,
        contents: Option<&[u8]>,
        precondition: Precondition,
    ) -> Result<(), Error> {
        let Some(version) = contents.map(|contents| self.compute_version(contents)) else {
            return match (precondition, self.lock_reads().remove(path)) {
                (Precondition::Version(_), _) | (Precondition::Read, Some(_)) => {
                    Err(Error::Deleted)
                }
                _ => Ok(()),
            };
        };
        let is_read_by_script = self.is_read_by_script(path, version);
        match (precondition, self.lock_reads().get(path)) {
            (Precondition::Absent, _) => Err(Error::AlreadyExists),
            (Precondition::Version(expected), _) if expected == version => Ok(()),
            (Precondition::Version(_), _) => Err(Error::Changed),
            _ if is_read_by_script => Ok(()),
            (_, Some(read)) if read.version != version || read.is_pending => Err(Error::Changed),
            (Precondition::Read, None) => Err(Error::Unread),
            (Precondition::Read, Some(read)) if !read.is_complete => Err(Error::PartlyRead),
            _ => Ok(()),
        }
    }

    fn is_read_by_script(&self, path: &Path, version: Version) -> bool {
        let scripts = self.script_reads.lock().expect("nothing panics under this lock");
        let mut running = scripts.iter().filter_map(Weak::upgrade).map(InstanceReads);
        running.any(|reads| reads.get_precondition(path) == Precondition::Version(version))
    }

    fn lock_reads(&self) -> MutexGuard<'_, HashMap<PathBuf, Read>> {
        self.reads.lock().expect("nothing panics under this lock")
    }
}

impl InstanceReads {
    pub(super) fn insert(&self, path: PathBuf, precondition: Precondition) {
        self.0.lock().expect("nothing panics under this lock").insert(path, precondition);
    }

    /// Without a read by this instance, the run must have read the file.
    pub(super) fn get_precondition(&self, path: &Path) -> Precondition {
        let reads = self.0.lock().expect("nothing panics under this lock");
        reads.get(path).copied().unwrap_or(Precondition::Read)
    }
}
