//! Compare-and-swap for files: each operation is atomic, and fails with [`Error::Changed`] unless
//! the file has the expected contents.
//!
//! toolhost processes exclude each other with a lock on the directory. Editors take no lock, so
//! the old file is checked again after it has been renamed away, and is put back if it changed.

use std::fs::{File, Permissions, TryLockError};
use std::io::{Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use cap_tempfile::TempFile;
use rustix::fs::{RenameFlags, renameat_with};
use rustix::io::Errno;

use super::attributes::{self, Attributes};
use super::error::Error;
use super::lease::Lease;
use super::root::{self, Root};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for an editor to finish saving.
const WRITER_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// A name in a directory that is locked until this is dropped.
pub struct LockedPath {
    directory: Dir,
    name: PathBuf,
    _lock: File,
}

/// An open file that had the expected contents.
struct VerifiedFile<'a> {
    file: File,
    lease: Lease,
    expected: &'a [u8],
}

impl LockedPath {
    /// Creates any missing parent directories.
    pub fn open(root: &Root, path: &Path) -> Result<Self, Error> {
        let (directory, name) = open_parent(root, path)?;
        let lock = directory.open(".")?.into_std();
        // Some network file systems have no locks, which leaves the check after the rename.
        let try_lock = || (!matches!(lock.try_lock(), Err(TryLockError::WouldBlock))).then_some(());
        poll_until(LOCK_TIMEOUT, try_lock).ok_or(Error::Locked)?;
        Ok(Self { directory, name, _lock: lock })
    }

    /// A file that is restored gets as many of its `attributes` as this user can set.
    pub fn create(&self, contents: &[u8], attributes: Option<&Attributes>) -> Result<(), Error> {
        let (temporary, file) = self.write_temporary_file(contents, attributes.is_some())?;
        _ = attributes.map(|attributes| attributes.apply(&file));
        let staged_name = create_staged_name();
        temporary.replace(&staged_name)?;
        rename_without_replacing(&self.directory, &staged_name, &self.directory, &self.name)
            .inspect_err(|_| _ = self.directory.remove_file(&staged_name))
    }

    pub fn replace(&self, expected: &[u8], contents: &[u8]) -> Result<(), Error> {
        let (temporary, new_file) = self.write_temporary_file(contents, true)?;
        let old_file = self.verify_file(expected)?;
        attributes::copy(&old_file.file, &new_file)?;
        // cap-tempfile can only replace unconditionally, so it just gives the file a name.
        let staged_name = create_staged_name();
        temporary.replace(&staged_name)?;

        let directory = &self.directory;
        let exchange =
            || renameat_with(directory, &staged_name, directory, &self.name, RenameFlags::EXCHANGE);
        let result = match old_file.is_intact(directory, &self.name).then(exchange) {
            Some(Ok(())) if old_file.is_intact(directory, &staged_name) => Ok(()),
            // If this fails, the other process's contents stay under the staged name.
            Some(Ok(())) => exchange().map(|()| Err(Error::Changed))?,
            Some(Err(errno)) if is_unsupported(errno) => {
                directory.rename(&staged_name, directory, &self.name).map_err(Error::from)
            }
            None | Some(Err(Errno::NOENT)) => Err(Error::Changed),
            Some(Err(errno)) => Err(errno.into()),
        };
        _ = directory.remove_file(&staged_name);
        result
    }

    pub fn remove(&self, expected: &[u8]) -> Result<(), Error> {
        let (file, staged_name) = (self.verify_file(expected)?, create_staged_name());
        let directory = &self.directory;
        directory.rename(&self.name, directory, &staged_name)?;
        if file.is_intact(directory, &staged_name) {
            return Ok(directory.remove_file(&staged_name)?);
        }
        rename_without_replacing(directory, &staged_name, directory, &self.name)?;
        Err(Error::Changed)
    }

    /// Fails if `destination` exists. Creates its missing parent directories.
    pub fn rename(&self, root: &Root, destination: &Path, expected: &[u8]) -> Result<(), Error> {
        let _file = self.verify_file(expected)?;
        let (directory, name) = open_parent(root, destination)?;
        rename_without_replacing(&self.directory, &self.name, &directory, &name)
    }

    /// On Linux the file has no name yet, so a killed process leaves nothing behind.
    fn write_temporary_file(
        &self,
        contents: &[u8],
        is_private: bool,
    ) -> Result<(TempFile<'_>, File), Error> {
        let temporary = TempFile::new(&self.directory)?;
        let mut file = temporary.as_file().try_clone()?.into_std();
        if is_private {
            // A file system without modes rejects this.
            _ = file.set_permissions(Permissions::from_mode(0o600));
        }
        file.write_all(contents)?;
        file.sync_all()?;
        Ok((temporary, file))
    }

    fn verify_file<'a>(&self, expected: &'a [u8]) -> Result<VerifiedFile<'a>, Error> {
        let file = root::open_file(&self.directory, &self.name)?.ok_or(Error::Changed)?;
        let lease = poll_until(WRITER_TIMEOUT, || Lease::acquire(&file)).ok_or(Error::InUse)?;
        attributes::check_writable(&self.directory, &self.name, &file)?;
        let file = VerifiedFile { file, lease, expected };
        if file.is_intact(&self.directory, &self.name) { Ok(file) } else { Err(Error::Changed) }
    }
}

impl VerifiedFile<'_> {
    /// Returns true if `name` is this file, it is unchanged, and no process is about to write it.
    fn is_intact(&self, directory: &Dir, name: &Path) -> bool {
        let compare = || -> Result<bool, Error> {
            let named = directory.symlink_metadata(name)?;
            (&self.file).rewind()?;
            Ok(cap_std::fs::MetadataExt::ino(&named) == self.file.metadata()?.ino()
                && root::read_contents(&self.file)? == self.expected)
        };
        compare().unwrap_or(false) && !self.lease.is_broken(&self.file)
    }
}

fn open_parent(root: &Root, path: &Path) -> Result<(Dir, PathBuf), Error> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Error::NotAFile)?;
    root.directory.create_dir_all(parent)?;
    Ok((root.directory.open_dir(Path::new(".").join(parent))?, name.into()))
}

fn rename_without_replacing(
    source_directory: &Dir,
    source: &Path,
    directory: &Dir,
    name: &Path,
) -> Result<(), Error> {
    match renameat_with(source_directory, source, directory, name, RenameFlags::NOREPLACE) {
        Err(errno) if is_unsupported(errno) && directory.symlink_metadata(name).is_err() => {
            Ok(source_directory.rename(source, directory, name)?)
        }
        Err(errno) if errno == Errno::EXIST || is_unsupported(errno) => Err(Error::Changed),
        result => Ok(result?),
    }
}

/// Returns true if the file system does not support a flag of `renameat2`.
fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&errno)
}

fn create_staged_name() -> PathBuf {
    format!(".toolhost-{:016x}", rand::random::<u64>()).into()
}

fn poll_until<T>(timeout: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + timeout;
    loop {
        match attempt() {
            None if Instant::now() < deadline => thread::sleep(POLL_INTERVAL),
            result => return result,
        }
    }
}
