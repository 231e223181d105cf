//! Native code and load results on disk. The cache only saves time, so its I/O errors are ignored.

use std::fs::{self, File, FileTimes, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{limits, store};

/// Returns the modification time of every complete entry. Any later write changes it, which reveals
/// corruption without reading what may be 60 MB of code.
fn get_sentinel_mtime() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_000_000_000)
}

pub struct Cache {
    directory: Option<PathBuf>,
    /// Whether an entry was added since the last pruning.
    has_grown: AtomicBool,
}

impl Cache {
    /// Uses `directory` only if no other user can write to it, because cached code runs without validation.
    pub fn open(directory: Option<PathBuf>) -> Self {
        let is_usable = |directory: &PathBuf| {
            fs::metadata(directory)
                .or_else(|_| {
                    store::create_directory(directory).and_then(|()| fs::metadata(directory))
                })
                .is_ok_and(|metadata| is_owner_writable_only(&metadata))
        };
        Self { directory: directory.filter(is_usable), has_grown: false.into() }
    }

    /// Returns the path of an entry that is unchanged since [`Self::put`] wrote it.
    pub fn find_intact_entry(&self, name: &str) -> Option<PathBuf> {
        let path = self.directory.as_ref()?.join(name);
        is_intact(&fs::symlink_metadata(&path).ok()?).then_some(path)
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.directory.as_ref()?.join(name)).ok()?;
        let mut bytes = vec![0; file.metadata().ok().filter(is_intact)?.len() as usize];
        file.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        let Some(directory) = &self.directory else { return };
        _ = store::replace(&directory.join(name), |file| {
            file.write_all(bytes)?;
            file.set_times(FileTimes::new().set_modified(get_sentinel_mtime()))
        });
        self.has_grown.store(true, Ordering::Relaxed);
    }

    /// Evicts the least recently used entries down to the size limit. It scans the directory, so
    /// call it once after a load.
    pub fn prune(&self) {
        if self.has_grown.swap(false, Ordering::Relaxed) {
            self.prune_to(limits::MAX_CACHE_BYTES.0 as u64);
        }
    }

    fn prune_to(&self, limit: u64) {
        let listing = self.directory.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut entries: Vec<_> =
            listing.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.accessed().ok()));
        let mut total_size = 0;
        for (metadata, path) in entries {
            total_size += metadata.len().next_multiple_of(4096);
            if total_size > limit {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// Returns the cache directory, unless it is unsafe or read-only.
pub fn find_writable_cache_directory(directories: &crate::config::Directories) -> Option<PathBuf> {
    Cache::open(directories.cache.clone())
        .directory
        .filter(|directory| tempfile::tempfile_in(directory).is_ok())
}

fn is_owner_writable_only(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn is_intact(metadata: &Metadata) -> bool {
    is_owner_writable_only(metadata)
        && metadata.modified().is_ok_and(|time| time == get_sentinel_mtime())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn modified_entry_is_a_miss() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(home.path().join("cache")));
        cache.put("entry", b"original");
        assert_eq!(cache.get("entry").unwrap(), b"original");
        fs::write(cache.find_intact_entry("entry").unwrap(), b"modified").unwrap();
        assert_eq!((cache.get("entry"), cache.find_intact_entry("entry")), (None, None));
    }

    #[test]
    fn world_writable_directory_is_not_used() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("cache");
        Cache::open(Some(path.clone())).put("entry", b"original");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(Cache::open(Some(path)).get("entry"), None);
    }

    #[test]
    fn pruning_evicts_only_least_recently_used() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(home.path().join("cache")));
        let names = ["middle", "oldest", "newest"];
        for (name, access_time) in names.into_iter().zip([2, 1, 3]) {
            cache.put(name, &[0; 4096]);
            let times = FileTimes::new()
                .set_accessed(get_sentinel_mtime() + Duration::from_secs(access_time));
            File::open(cache.find_intact_entry(name).unwrap()).unwrap().set_times(times).unwrap();
        }
        let list_presence = || names.map(|name| cache.find_intact_entry(name).is_some());
        cache.prune_to(3 * 4096);
        assert_eq!(list_presence(), [true, true, true]);
        cache.prune_to(3 * 4096 - 1);
        assert_eq!(list_presence(), [true, false, true]);
    }
}
