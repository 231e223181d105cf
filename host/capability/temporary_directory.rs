//! A private temporary directory that a later run removes if this one is killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Removed when dropped.
pub struct TemporaryDirectory {
    path: PathBuf,
    /// The kernel releases the lock on any exit, so an unlocked directory is orphaned.
    _lock: File,
}

impl TemporaryDirectory {
    /// Creates a directory that contains the empty file `marker_name`, and removes the orphaned
    /// directories in `parent` that have the same `prefix`.
    pub fn create_in(parent: &Path, prefix: &str, marker_name: &str) -> io::Result<Self> {
        let entries = fs::read_dir(parent)?.flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        {
            _ = remove_if_orphaned(&entry.path(), marker_name);
        }
        let permissions = Permissions::from_mode(0o700);
        let directory =
            tempfile::Builder::new().prefix(prefix).permissions(permissions).tempdir_in(parent)?;
        let lock = File::open(directory.path())?;
        lock.lock()?;
        File::create(directory.path().join(marker_name))?;
        Ok(Self { path: directory.keep(), _lock: lock })
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        _ = remove_tree(&self.path);
    }
}

fn remove_if_orphaned(path: &Path, marker_name: &str) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    let is_owned = metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw();
    // The marker is created after the lock is taken, so a directory without it may be in use.
    if is_owned && path.join(marker_name).exists() && File::open(path)?.try_lock().is_ok() {
        remove_tree(path)?;
    }
    Ok(())
}

/// Removes a directory of any depth, by moving each subdirectory up to `root` before emptying it.
/// [`fs::remove_dir_all`] needs a stack frame and a descriptor per level, which a guest could exhaust.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    let mut directories = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(&directory)?.collect::<io::Result<Vec<_>>>()? {
            if entry.file_type()?.is_dir() {
                let new_path = root.join(format!("{:x}", rand::random::<u64>()));
                fs::rename(entry.path(), &new_path)?;
                directories.push(new_path);
            } else {
                fs::remove_file(entry.path())?;
            }
        }
        if directory != root {
            fs::remove_dir(directory)?;
        }
    }
    fs::remove_dir(root)
}

#[test]
fn removes_tree_deeper_than_path_limit() {
    let parent = tempfile::tempdir().unwrap();
    let directory = TemporaryDirectory::create_in(parent.path(), "test-", "marker").unwrap();
    let [top, next] = ["top", "next"].map(|name| directory.get_path().join(name));
    fs::create_dir(&top).unwrap();
    for _ in 0..2000 {
        fs::create_dir(&next).unwrap();
        fs::rename(&top, next.join("level")).unwrap();
        fs::rename(&next, &top).unwrap();
    }
    drop(directory);
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}
