//! Recovers the lock directories that a stopped guest has left in `/data`.
//!
//! WASI has no file locks, so SQLite locks `FILE` by creating the directory `FILE.lock`. After a
//! timeout or a crash, that would block every later call. The host therefore holds a kernel lock on
//! each such directory for its creator, and one without a kernel lock can be acquired again.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::descriptor_paths::DescriptorPath;

/// Each uses one of the host's descriptors.
const MAX_LOCK_COUNT: usize = 64;

/// The locks of one instance, by host path.
#[derive(Default)]
pub struct LockDirectories(HashMap<PathBuf, File>);

impl LockDirectories {
    /// Returns whether this instance has acquired the existing directory at `location`, or `None`
    /// if it is not a lock directory.
    pub fn try_acquire(&mut self, location: &DescriptorPath) -> Option<bool> {
        let path = find_lock_path(location)
            .filter(|path| self.0.len() < MAX_LOCK_COUNT && path.with_extension("").is_file())?;
        // Its holder may remove it between these steps.
        let handle = File::open(&path).ok().filter(|handle| {
            handle.try_lock().is_ok()
                && handle.metadata().is_ok_and(|it| it.is_dir() && it.nlink() > 0)
        });
        Some(handle.map(|handle| self.0.insert(path, handle)).is_some())
    }

    pub fn release(&mut self, location: &DescriptorPath) {
        if let Some(path) = find_lock_path(location) {
            self.0.remove(&path);
        }
    }
}

/// Returns the host path of `location`, if it is in `/data` and has the extension `lock`.
fn find_lock_path(DescriptorPath { path, volume, .. }: &DescriptorPath) -> Option<PathBuf> {
    let volume = volume.as_ref().filter(|it| it.is_persistent())?;
    let relative_path = path.strip_prefix(volume.get_mount_point()).ok()?;
    (path.extension()? == "lock").then(|| volume.get_host_path().join(relative_path))
}
