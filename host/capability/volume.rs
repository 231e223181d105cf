//! A private directory with a quota: an instance's `/tmp`, or a plugin's `/data`.
//!
//! A guest cannot create symlinks or hard links in one, so the host can traverse it by path.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::temporary_directory::TemporaryDirectory;
use crate::{limits, store};

const TEMPORARY_MOUNT_POINT: &str = "/tmp";
pub const STORAGE_MOUNT_POINT: &str = "/data";

/// What a file or a directory counts as, in addition to its contents.
pub const ENTRY_BYTES: u64 = 4096;

/// Nothing is created until [`Self::open_root`].
pub struct Volume {
    location: Location,
    state: Mutex<State>,
}

#[derive(PartialEq)]
enum Location {
    /// A new directory below this one.
    Temporary(PathBuf),
    Persistent(PathBuf),
}

#[derive(Default)]
struct State {
    /// `None` until the root is opened.
    root: Option<PathBuf>,
    temporary_directory: Option<TemporaryDirectory>,
    /// The last measurement plus all growth since. Deletions count only at the next measurement.
    used_bytes: Option<u64>,
    /// A deleted file occupies space until it is closed.
    open_files: Vec<Weak<File>>,
}

impl Volume {
    pub fn new_temporary(parent: PathBuf) -> Self {
        Self { location: Location::Temporary(parent), state: Mutex::default() }
    }

    pub fn new_persistent(path: PathBuf) -> Self {
        Self { location: Location::Persistent(path), state: Mutex::default() }
    }

    pub fn is_persistent(&self) -> bool {
        matches!(self.location, Location::Persistent(_))
    }

    /// Returns the path at which a guest sees it.
    pub fn get_mount_point(&self) -> &'static str {
        if self.is_persistent() { STORAGE_MOUNT_POINT } else { TEMPORARY_MOUNT_POINT }
    }

    /// Returns the host's directory that is or contains its root.
    pub fn get_host_path(&self) -> &Path {
        let (Location::Temporary(path) | Location::Persistent(path)) = &self.location;
        path
    }

    pub fn open_root(&self) -> io::Result<File> {
        let mut state = self.lock_state();
        let root = match &self.location {
            Location::Persistent(path) => path.clone(),
            Location::Temporary(parent) => {
                let directory = match state.temporary_directory.take() {
                    Some(directory) => directory,
                    None => TemporaryDirectory::create_in(parent, "toolhost-plugin-", "locked")?,
                };
                state.temporary_directory.insert(directory).get_path().join("files")
            }
        };
        store::create_directory(&root)?;
        File::open(state.root.insert(root))
    }

    /// Deletes the files of a temporary volume now, instead of when it is dropped.
    pub fn delete_temporary_files(&self) {
        let directory = self.lock_state().temporary_directory.take();
        drop(directory);
    }

    pub fn track_open_file(&self, file: &Arc<File>) {
        let open_files = &mut self.lock_state().open_files;
        open_files.retain(|file| file.strong_count() > 0);
        open_files.push(Arc::downgrade(file));
    }

    /// Counts `byte_count` more bytes as used, or returns false if they would exceed the quota.
    pub fn reserve_bytes(&self, byte_count: u64) -> io::Result<bool> {
        let add_within_quota = |used_bytes: u64| {
            let total = used_bytes.checked_add(byte_count);
            total.filter(|&total| total <= limits::MAX_VOLUME_BYTES.0 as u64)
        };
        let mut state = self.lock_state();
        let mut total = state.used_bytes.and_then(add_within_quota);
        if total.is_none() {
            let used_bytes = state.measure_usage()?;
            (state.used_bytes, total) = (Some(used_bytes), add_within_quota(used_bytes));
        }
        state.used_bytes = total.or(state.used_bytes);
        Ok(total.is_some())
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl PartialEq for Volume {
    fn eq(&self, other: &Self) -> bool {
        self.location == other.location
    }
}

impl State {
    fn measure_usage(&self) -> io::Result<u64> {
        let open_files = self.open_files.iter().filter_map(|file| file.upgrade()?.metadata().ok());
        let deleted_files = open_files.filter(|metadata| metadata.nlink() == 0);
        let deleted_bytes: u64 = deleted_files.map(|it| ENTRY_BYTES + it.len()).sum();
        Ok(deleted_bytes + self.root.as_deref().map_or(Ok(0), measure_tree)?)
    }
}

/// Returns the bytes that the entries below `root` count towards a quota.
fn measure_tree(root: &Path) -> io::Result<u64> {
    let (mut byte_count, mut directories) = (0, vec![root.to_owned()]);
    while let Some(directory) = directories.pop() {
        // A concurrent call may delete an entry.
        let entries = match fs::read_dir(directory) {
            Err(error) if store::is_not_found(&error) => continue,
            entries => entries?,
        };
        for entry in entries.flatten() {
            byte_count += ENTRY_BYTES;
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => directories.push(entry.path()),
                metadata => byte_count += metadata.map_or(0, |it| it.len()),
            }
        }
    }
    Ok(byte_count)
}
