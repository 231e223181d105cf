//! Locates a repository's files.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_ignore::glob::pattern::Case;

use super::settings::Settings;
use super::{file, index};
use crate::config::Config;

pub struct Repository {
    /// The global ignore file and `info/exclude`, in increasing precedence.
    pub exclude_paths: Vec<PathBuf>,
    pub case: Case,
    git_directory: PathBuf,
    hash_length: usize,
    /// Sorted. Read when the first ignored entry is found.
    tracked_paths: OnceLock<Vec<Vec<u8>>>,
}

impl Repository {
    pub fn open(root: &Path, config: &Config) -> io::Result<Self> {
        let git_directory = find_git_directory(root);
        // A linked worktree shares the configuration of the main one.
        let common_directory = read_path(&git_directory.join("commondir"), "")
            .map_or_else(|| git_directory.clone(), |path| git_directory.join(path));
        let settings = Settings::load(&git_directory, &common_directory, config)?;
        let global_path = settings.excludes_path.map(|path| root.join(path));
        Ok(Self {
            exclude_paths: global_path
                .into_iter()
                .chain([common_directory.join("info/exclude")])
                .collect(),
            case: if settings.ignores_case { Case::Fold } else { Case::Sensitive },
            git_directory,
            hash_length: if settings.uses_sha256 { 32 } else { 20 },
            tracked_paths: OnceLock::new(),
        })
    }

    /// Returns true if the index has `path`, or a file below it.
    pub fn is_tracked(&self, path: &[u8]) -> bool {
        let paths = self
            .tracked_paths
            .get_or_init(|| index::read_paths(&self.git_directory, self.hash_length));
        let find_successor = |key: &[u8]| paths.get(paths.partition_point(|it| &it[..] < key));
        let prefix = [path, b"/"].concat();
        find_successor(path).is_some_and(|found| found == path)
            || find_successor(&prefix).is_some_and(|found| found.starts_with(&prefix))
    }
}

pub fn is_root(directory: &Path) -> bool {
    directory.join(".git").exists() && find_git_directory(directory).join("HEAD").exists()
}

/// In a submodule or a linked worktree, `.git` is a file that names the directory.
fn find_git_directory(root: &Path) -> PathBuf {
    root.join(read_path(&root.join(".git"), "gitdir: ").unwrap_or(".git".into()))
}

/// Returns the path that follows `prefix` in the file at `path`.
fn read_path(path: &Path, prefix: &str) -> Option<PathBuf> {
    let contents = file::read_settings(path).ok()?;
    let path = contents.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    (!path.is_empty()).then(|| OsStr::from_bytes(path).into())
}
