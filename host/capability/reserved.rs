//! The paths that no grant reaches.

use std::path::{self, Path, PathBuf};

use crate::config::Directories;
use crate::store;

/// They would expose the host's own memory and environment.
const SYSTEM_PATHS: [&str; 2] = ["/proc", "/dev/fd"];

#[derive(Clone, Debug, Default)]
pub struct ReservedPaths {
    pub directories: Directories,
    /// The paths from which this run loads plugins.
    pub plugin_paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Conflict {
    #[error("{0} overlaps {1}, which no plugin may reach; choose a narrower directory")]
    Private(PathBuf, PathBuf),
    #[error(
        "{0} overlaps {1}, where plugins are loaded from, so it cannot be written to; choose a narrower directory"
    )]
    Plugins(PathBuf, PathBuf),
    #[error("{0} is not a directory that can be opened ({1})")]
    Unusable(PathBuf, String),
    #[error("{0} is now a symlink to another directory")]
    Moved(PathBuf),
    #[error("{0} contains a symlink, so the plugin must use {1} instead")]
    Linked(PathBuf, PathBuf),
}

/// A reserved path, with its symlinks resolved.
pub struct ReservedPath {
    pub path: PathBuf,
    /// False for a plugin path, which may be read.
    pub is_private: bool,
}

impl ReservedPaths {
    /// Returns the canonical path of `directory`, if it may be granted.
    pub fn check(&self, directory: &Path, is_write: bool) -> Result<PathBuf, Conflict> {
        let canonical = store::canonicalize_directory(directory)
            .map_err(|error| Conflict::Unusable(directory.into(), error.to_string()))?;
        let conflicts = |it: &ReservedPath| (it.is_private || is_write) && it.overlaps(&canonical);
        match self.list_paths().into_iter().find(conflicts) {
            Some(ReservedPath { path, is_private: true }) => {
                Err(Conflict::Private(canonical, path))
            }
            Some(ReservedPath { path, is_private: false }) => {
                Err(Conflict::Plugins(canonical, path))
            }
            None => Ok(canonical),
        }
    }

    pub fn list_paths(&self) -> Vec<ReservedPath> {
        let Directories { config, cache, credentials, sessions, storage, .. } = &self.directories;
        let own_paths = [config, cache, credentials, sessions, storage].map(Option::clone);
        // An entry of the configuration directory may be a symlink into a dotfiles repository.
        let config_entries = config.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let config_paths =
            config_entries.filter(|entry| entry.file_name() != "plugins").map(|entry| entry.path());
        let private_paths = own_paths
            .into_iter()
            .flatten()
            .chain(config_paths)
            .chain(SYSTEM_PATHS.map(PathBuf::from));
        let plugin_files = self.plugin_paths.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let plugin_symlinks = plugin_files
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some("wasm".as_ref()) && path.is_symlink());
        let reserve = |is_private| {
            move |path: PathBuf| ReservedPath { path: resolve_symlinks(&path), is_private }
        };
        private_paths
            .map(reserve(true))
            .chain(self.plugin_paths.iter().cloned().chain(plugin_symlinks).map(reserve(false)))
            .collect()
    }
}

impl ReservedPath {
    /// Returns true if either path contains the other.
    pub fn overlaps(&self, canonical_path: &Path) -> bool {
        self.path.starts_with(canonical_path) || canonical_path.starts_with(&self.path)
    }
}

/// Resolves the symlinks in the longest prefix of `path` that exists.
pub fn resolve_symlinks(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    let resolved = path.ancestors().find_map(|prefix| {
        let mut canonical = prefix.canonicalize().ok()?;
        canonical.extend(path.strip_prefix(prefix).ok()?);
        Some(canonical)
    });
    resolved.unwrap_or(path)
}
