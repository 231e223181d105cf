//! The host's persistent files: private, versioned, and written atomically.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Serialize};

use crate::{input, limits};

/// The contents of a JSON file with a top-level `version`.
pub trait Document: Serialize + DeserializeOwned {
    const VERSION: u32;
    /// If false, a file without `version` has the current one.
    const REQUIRES_VERSION: bool = true;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot read {0}: {1}.")]
    Read(PathBuf, io::Error),
    #[error("Cannot write {0}: {1}.")]
    Write(PathBuf, io::Error),
    #[error("Invalid JSON in {0}: {1}. Fix or delete the file.")]
    Malformed(PathBuf, serde_json::Error),
    #[error("{0} has format version {1}, which this release does not support. Upgrade toolhost.")]
    Version(PathBuf, u32),
}

#[derive(Deserialize)]
struct Header {
    version: Option<u32>,
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// Returns the text of a settings file, or `None` if it does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>, Error> {
    match File::open(path).and_then(|file| input::read_text(file, limits::MAX_SETTINGS_FILE_BYTES))
    {
        Ok(text) => Ok(Some(text)),
        Err(error) if is_not_found(&error) => Ok(None),
        Err(error) => Err(Error::Read(path.into(), error)),
    }
}

pub fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// A missing file is an empty document.
pub fn load<T: Document + Default>(path: &Path) -> Result<T, Error> {
    read_text(path)?.map_or_else(|| Ok(T::default()), |text| parse(path, &text))
}

pub fn parse<T: Document>(path: &Path, text: &str) -> Result<T, Error> {
    let to_parse_error = |error| Error::Malformed(path.into(), error);
    match serde_json::from_str::<Header>(text).map_err(to_parse_error)?.version {
        Some(version) if version != T::VERSION => Err(Error::Version(path.into(), version)),
        None if T::REQUIRES_VERSION => Err(to_parse_error(de::Error::missing_field("version"))),
        _ => serde_json::from_str(text).map_err(to_parse_error),
    }
}

pub fn save<T: Document>(path: &Path, contents: &T) -> Result<(), Error> {
    write(path, format_document(contents).as_bytes())
}

fn format_document<T: Document>(contents: &T) -> String {
    let json = serde_json::to_string_pretty(&Versioned { version: T::VERSION, contents });
    json.expect("documents have string keys") + "\n"
}

/// Loads, modifies and saves a document under a lock, so that no concurrent update is lost.
pub fn update<T: Document + Default, R>(
    path: &Path,
    modify: impl FnOnce(&mut T) -> R,
) -> Result<R, Error> {
    let directory = get_parent_directory(path);
    let _lock = create_directory(directory)
        .and_then(|()| File::open(directory))
        .and_then(|directory| directory.lock().map(|()| directory))
        .map_err(|error| Error::Write(path.into(), error))?;
    let old_text = read_text(path)?;
    let mut document = old_text.as_ref().map_or_else(|| Ok(T::default()), |it| parse(path, it))?;
    let result = modify(&mut document);
    let new_text = format_document(&document);
    if old_text.as_ref() != Some(&new_text) {
        write(path, new_text.as_bytes())?;
    }
    Ok(result)
}

/// Replaces a file atomically, with mode 0600. A symlink is preserved, and its target replaced.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let written =
        prepare_target(path).and_then(|target| replace(&target, |file| file.write_all(bytes)));
    written.map_err(|error| Error::Write(path.into(), error))
}

/// Writes a user-specified file, with its existing mode or the default mode for a new file.
///
/// The file is replaced atomically if possible. A symlink, a hard link, a device, a mount point,
/// another user's file and a file in a read-only directory are written in place.
pub fn write_for_user(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    let written = File::options().append(true).create(true).open(path).and_then(|mut file| {
        let metadata = fs::symlink_metadata(path)?;
        if !file.metadata()?.is_file() {
            return file.write_all(bytes);
        }
        let write_contents = |temporary_file: &mut File| {
            fchown(&*temporary_file, Some(metadata.uid()), Some(metadata.gid()))?;
            temporary_file.set_permissions(metadata.permissions())?;
            temporary_file.write_all(bytes)
        };
        let has_single_link = metadata.is_file() && metadata.nlink() == 1;
        match has_single_link
            .then(|| replace(path, write_contents).map_err(|error| (error.kind(), error)))
        {
            None | Some(Err((PermissionDenied | ReadOnlyFilesystem | ResourceBusy, _))) => {
                fs::write(path, bytes)
            }
            Some(replaced) => replaced.map_err(|(_, error)| error),
        }
    });
    written.map_err(|error| Error::Write(path.into(), error))
}

/// Removes `path` and its temporary files from killed runs. Returns true if `path` existed.
pub fn remove(path: &Path) -> Result<bool, Error> {
    let prefix = get_temporary_prefix(path);
    for entry in fs::read_dir(get_parent_directory(path)).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            _ = fs::remove_file(entry.path());
        }
    }
    match fs::remove_file(path) {
        Err(error) if !is_not_found(&error) => Err(Error::Write(path.into(), error)),
        removed => Ok(removed.is_ok()),
    }
}

/// Checks that [`write`] can create `path`, so that a run fails before any billed request.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let probe = prepare_target(path)
        .and_then(|target| tempfile::tempfile_in(get_parent_directory(&target)));
    probe.map(drop).map_err(|error| Error::Write(path.into(), error))
}

fn prepare_target(path: &Path) -> io::Result<PathBuf> {
    // A rename would replace a device such as /dev/null with a regular file.
    if path.as_os_str().as_encoded_bytes().ends_with(b"/")
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
    {
        return Err(io::Error::other("it is not a regular file"));
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    create_directory(get_parent_directory(&target)).map(|()| target)
}

/// Calls `write_contents` on a private temporary file, syncs that file and renames it to `path`.
pub fn replace(
    path: &Path,
    write_contents: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::with_prefix_in(
        get_temporary_prefix(path),
        get_parent_directory(path),
    )?;
    write_contents(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Resolves the symlinks in a directory's path. The trailing slash makes it fail for a file.
pub fn canonicalize_directory(path: &Path) -> io::Result<PathBuf> {
    path.join("").canonicalize()
}

pub fn create_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn get_temporary_prefix(path: &Path) -> String {
    format!(".{:.32}.draft-", path.file_name().unwrap_or_default().to_string_lossy())
}

fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
