//! The identity of a plugin across its versions.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::compute_digest;
use super::source::PluginSource;
use crate::capability::remove_tree;
use crate::config::Directories;
use crate::store;

/// Owns configuration values and storage. Unlike a grant, they survive any change to the file, and
/// a plugin of the same name at another location shares neither.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct PluginId {
    pub name: String,
    /// Its file, or the root of the project that locks it; `None` for a built-in.
    location: Option<PathBuf>,
}

impl PluginId {
    /// `project_root` is that of the project that locks the plugin, if one does.
    pub fn new(source: &PluginSource, project_root: Option<&Path>) -> Self {
        match project_root {
            Some(root) => Self::from_project(root, &source.get_name()),
            None => Self { name: source.get_name(), location: source.resolve_path() },
        }
    }

    pub fn from_project(root: &Path, name: &str) -> Self {
        // JSON cannot store a path that is not UTF-8.
        Self { name: name.into(), location: Some(root.to_string_lossy().into_owned().into()) }
    }

    /// Returns the directory that the plugin sees as `/data`. It may not exist.
    pub fn get_storage_path(&self, directories: &Directories) -> Option<PathBuf> {
        let location = self.location.as_deref().unwrap_or("".as_ref());
        let digest = compute_digest(location.as_os_str().as_encoded_bytes());
        Some(directories.storage.as_ref()?.join(format!("{}-{digest:.32}", self.name)))
    }

    pub fn delete_storage(&self, directories: &Directories) -> Result<(), store::Error> {
        let Some(path) = self.get_storage_path(directories) else { return Ok(()) };
        remove_tree(&path).map_err(|error| store::Error::Write(path, error))
    }
}
