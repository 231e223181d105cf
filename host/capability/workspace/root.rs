//! Resolves paths within the workspace, and decides which of them may be accessed.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, FileType, OpenOptions, OpenOptionsExt};
use path_clean::PathClean;
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::credentials;
use super::error::Error;
use crate::capability::reserved::{ReservedPath, ReservedPaths};
use crate::limits;

/// In one path, as on Linux.
const MAX_SYMLINK_COUNT: usize = 40;
/// A shell would expand these, so a model that writes one means the home directory.
pub const HOME_ALIASES: [&str; 3] = ["~", "$HOME", "${HOME}"];
/// The directory entries that are compared with a name that does not exist.
const MAX_SIMILAR_CANDIDATE_COUNT: usize = 1000;
const MIN_NAME_SIMILARITY: f64 = 0.6;

/// The opened workspace directory. Unless stated otherwise, a `&Path` parameter is a result of
/// [`Self::resolve`].
pub struct Root {
    pub directory: Dir,
    pub canonical_path: PathBuf,
    configured_path: PathBuf,
    home: Option<PathBuf>,
    reserved_paths: Vec<ReservedPath>,
}

impl Root {
    pub fn open(path: &Path, reserved: &ReservedPaths) -> io::Result<Self> {
        let canonical_path = path.canonicalize()?;
        let mut reserved_paths = reserved.list_paths();
        reserved_paths.retain(|reserved| reserved.overlaps(&canonical_path));
        Ok(Self {
            directory: Dir::open_ambient_dir(&canonical_path, cap_std::ambient_authority())?,
            canonical_path,
            configured_path: path.into(),
            home: reserved.directories.home.clone(),
            reserved_paths,
        })
    }

    /// Returns `path` relative to the root and without symlinks. Both the result and `path` itself
    /// must pass [`Self::check_access`].
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let requested = self.make_relative(&self.expand_home(path.as_ref())?);
        let resolved = match self.canonicalize(&requested).map_err(Error::from) {
            Err(Error::Outside) => self.canonicalize(&self.expand_symlinks(&requested)?)?,
            resolved => resolved?,
        };
        self.check_access(&resolved)?;
        if resolved != requested {
            self.check_access(&requested.clean())?;
        }
        Ok(resolved)
    }

    /// As [`Self::resolve`], for a file that is to be created, replaced or removed.
    pub fn resolve_for_write(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let (requested, resolved) = (path.as_ref(), self.resolve(&path)?);
        let absolute = self.canonical_path.join(&resolved);
        // Git would run a hook, or a command in its configuration, outside the sandbox.
        if credentials::is_in_git_directory(&absolute)
            || credentials::is_in_git_directory(requested)
        {
            return Err(Error::GitDirectory);
        }
        if requested.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(Error::NotAFile);
        }
        let is_wasm = absolute.extension().is_some_and(|it| it.eq_ignore_ascii_case("wasm"));
        let is_plugin = |reserved: &ReservedPath| {
            absolute == reserved.path || (is_wasm && absolute.parent() == Some(&reserved.path))
        };
        if self.reserved_paths.iter().any(is_plugin) { Err(Error::Reserved) } else { Ok(resolved) }
    }

    /// As [`Self::resolve_for_write`], but fails if the last component is a symlink, because moving
    /// or deleting its target would affect a different file than the one named.
    pub fn resolve_for_removal(&self, path: &str) -> Result<PathBuf, Error> {
        let (resolved, path) = (self.resolve_for_write(path)?, Path::new(path));
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Error::NotAFile)?;
        if self
            .directory
            .symlink_metadata(self.resolve(parent)?.join(name))
            .is_ok_and(|it| it.is_symlink())
        {
            return Err(Error::Symlink);
        }
        Ok(resolved)
    }

    /// Fails if a component of `path` has become a symlink since it was resolved.
    pub fn check_unredirected(&self, path: &Path) -> Result<(), Error> {
        let resolved = self.resolve_for_write(Path::new(".").join(path))?;
        if resolved == path { Ok(()) } else { Err(Error::Changed) }
    }

    pub fn check_access(&self, path: &Path) -> Result<(), Error> {
        let absolute = self.canonical_path.join(path);
        if self.reserved_paths.iter().any(|it| it.is_private && absolute.starts_with(&it.path)) {
            return Err(Error::Reserved);
        }
        // The workspace's own name counts, but not the names of its ancestors.
        let parent = self.canonical_path.parent();
        let named_path = parent.and_then(|it| absolute.strip_prefix(it).ok()).unwrap_or(&absolute);
        if credentials::is_credential_path(named_path) {
            Err(Error::CredentialFile)
        } else {
            Ok(())
        }
    }

    pub fn list_entries(&self, path: &Path) -> io::Result<Vec<(OsString, FileType)>> {
        let entries = self.directory.read_dir(path)?;
        entries.map(|entry| entry.and_then(|it| Ok((it.file_name(), it.file_type()?)))).collect()
    }

    /// Returns the unmasked contents, or `None` if the file does not exist.
    pub fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        open_file(&self.directory, path)?.map(|file| read_contents(&file)).transpose()
    }

    /// Returns the results of [`Self::resolve`] and [`Self::read_file`]. A path that needs no resolving
    /// is opened with one system call, which matters to a search.
    pub fn resolve_and_read(&self, path: &str) -> Result<(PathBuf, Option<Vec<u8>>), Error> {
        let requested = self.make_relative(&self.expand_home(path.as_ref())?);
        if requested.components().all(|component| matches!(component, Component::Normal(_)))
            && self.check_access(&requested).is_ok()
            && let Some(file) = open_without_symlinks(&self.directory, &requested)
        {
            return Ok((requested.components().collect(), Some(read_contents(&file)?)));
        }
        let resolved = self.resolve(path)?;
        self.read_file(&resolved).map(|contents| (resolved, contents))
    }

    /// Names the most similar existing path, since a model cannot see a difference such as a
    /// no-break space or a decomposed accent.
    pub fn create_not_found_error(&self, path: &Path) -> Error {
        let find_similar_path = || {
            let missing = path.ancestors().take_while(|it| !self.exists(it)).last()?;
            let (parent, name) = (missing.parent()?, missing.file_name()?.to_str()?.to_lowercase());
            let entries = self.directory.read_dir(Path::new(".").join(parent)).ok()?;
            let candidates = entries.take(MAX_SIMILAR_CANDIDATE_COUNT).filter_map(|entry| {
                let candidate = entry.ok()?.file_name().into_string().ok()?;
                let similarity = strsim::normalized_levenshtein(&name, &candidate.to_lowercase());
                let candidate = parent.join(candidate);
                (similarity >= MIN_NAME_SIMILARITY && self.check_access(&candidate).is_ok())
                    .then_some((similarity, candidate))
            });
            candidates
                .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))?
                .1
                .to_str()
                .map(String::from)
        };
        find_similar_path().map_or(Error::NotFound, Error::NotFoundButSimilar)
    }

    /// Returns the number of directories that must be created to create the file `path`.
    pub fn count_missing_directories(&self, path: &Path) -> usize {
        path.ancestors().skip(1).take_while(|ancestor| !self.exists(ancestor)).count()
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.directory.symlink_metadata(Path::new(".").join(path)).is_ok()
    }

    /// Also rejects `~user/a`, `$PWD/a`, `%TEMP%/a` and `C:/a`, which would create such a directory.
    fn expand_home(&self, path: &Path) -> Result<PathBuf, Error> {
        let mut components = path.iter();
        let (first, rest) = (components.next().unwrap_or_default(), components.as_path());
        let name = first.to_string_lossy();
        if HOME_ALIASES.contains(&&*name) {
            return Ok(self.home.as_ref().ok_or(Error::Outside)?.join(rest));
        }
        let is_external = (name.starts_with('~')
            || name.ends_with([':', '%'])
            || matches!(&*name, "$PWD" | "${PWD}"))
            && !rest.as_os_str().is_empty()
            && !self.exists(first.as_ref());
        if is_external { Err(Error::Outside) } else { Ok(path.into()) }
    }

    /// Leaves an absolute path that does not start with the root unchanged.
    fn make_relative(&self, path: &Path) -> PathBuf {
        let roots = [&self.canonical_path, &self.configured_path];
        let path = roots.into_iter().find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        if path.as_os_str().is_empty() { ".".into() } else { path.into() }
    }

    /// Replaces each symlink with its target, because cap-std treats any absolute symlink as an
    /// escape. Nothing outside the root is accessed, and cap-std still checks the result.
    fn expand_symlinks(&self, path: &Path) -> io::Result<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..=MAX_SYMLINK_COUNT {
            let expanded = path.ancestors().find_map(|symlink| {
                let target = self.directory.read_link_contents(symlink).ok()?;
                let (target, rest) = (symlink.parent()?.join(target), path.strip_prefix(symlink));
                Some(target.iter().chain(rest.ok()?).collect::<PathBuf>())
            });
            let Some(expanded) = expanded else { return Ok(path) };
            path = self.make_relative(&expanded);
        }
        Err(Errno::LOOP.into())
    }

    /// Keeps the trailing components that do not exist yet.
    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        match (self.directory.canonicalize(path), path.parent().zip(path.file_name())) {
            (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
                if self.exists(path) {
                    return Err(io::Error::other("it is a dangling symlink"));
                }
                Ok(self.canonicalize(&Path::new(".").join(parent))?.join(name).clean())
            }
            (canonical, _) => canonical,
        }
    }
}

/// Opens `path` for reading, or returns `None` if it does not exist.
pub fn open_file(directory: &Dir, path: &Path) -> Result<Option<File>, Error> {
    // Opening a FIFO would otherwise block.
    let flags = OFlags::NONBLOCK.bits() as i32;
    match directory.open_with(path, OpenOptions::new().read(true).custom_flags(flags)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(Some(file?.into_std())),
    }
}

/// Returns `None` if any component of `path` is a symlink, and after any error.
fn open_without_symlinks(directory: &Dir, path: &Path) -> Option<File> {
    cfg_select! {
        target_os = "linux" => {
            use rustix::fs::{Mode, ResolveFlags, openat2};
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
            let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
            openat2(directory, path, flags, Mode::empty(), resolve).ok().map(File::from)
        }
        _ => {
            _ = (directory, path);
            None
        }
    }
}

/// Reads a regular file from its current position.
pub fn read_contents(file: &File) -> Result<Vec<u8>, Error> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(Error::NotAFile);
    }
    if metadata.len() > limits::MAX_WORKSPACE_FILE_BYTES.0 as u64 {
        return Err(Error::TooLarge);
    }
    let mut contents = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut contents)?;
    Ok(contents)
}
