//! A project's plugins: `toolhost.toml` declares them, and `toolhost.lock` pins their digests.
//!
//! Both files may be untrusted. They only select among components that the user has installed.

mod editing;
mod format;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub use self::editing::{Change, apply_changes};
pub use self::format::{Declaration, Error, LOCK_FILE_NAME, LockEntry, MANIFEST_FILE_NAME};
use super::cache::Cache;
use super::file::compute_digest;
use crate::config::{self, Directories};

pub struct Project {
    /// The canonical path of the directory that contains the two files.
    pub root: PathBuf,
    pub declarations: BTreeMap<String, Declaration>,
    pub lock_entries: BTreeMap<String, LockEntry>,
}

/// A plugin on which the manifest and the lock file agree.
pub struct LockedPlugin<'a> {
    pub name: &'a str,
    pub declaration: &'a Declaration,
    pub lock_entry: &'a LockEntry,
}

/// Returns the nearest directory at or above `directory` that contains a manifest.
pub fn find_root(directory: &Path) -> Option<PathBuf> {
    let directory = directory.canonicalize().ok()?;
    directory.ancestors().find(|it| it.join(MANIFEST_FILE_NAME).exists()).map(PathBuf::from)
}

/// Returns the directory in which the components of all projects are installed.
pub fn get_install_directory(directories: &Directories) -> Result<PathBuf, config::Error> {
    Ok(directories.cache.as_ref().ok_or(config::Error::NoHome)?.join("locked"))
}

impl Project {
    /// A missing file counts as one without plugins.
    pub fn open(root: PathBuf) -> Result<Self, Error> {
        Ok(Self {
            declarations: format::load_plugins(&root.join(MANIFEST_FILE_NAME))?,
            lock_entries: format::load_plugins(&root.join(LOCK_FILE_NAME))?,
            root,
        })
    }

    /// As [`Self::open`], but caches the parsed files by content. Parsing them would otherwise be a
    /// tenth of a run's startup.
    pub fn open_cached(root: PathBuf, directories: &Directories) -> Result<Self, Error> {
        let (manifest_path, lock_path) = (root.join(MANIFEST_FILE_NAME), root.join(LOCK_FILE_NAME));
        let (manifest, lock) = (format::read_text(&manifest_path)?, format::read_text(&lock_path)?);
        let digests =
            [&manifest, &lock].map(|it| compute_digest(it.as_deref().unwrap_or("").as_bytes()));
        let name = format!("project-{}-{}.json", digests.join("-"), env!("CARGO_PKG_VERSION"));
        let cache = Cache::open(directories.cache.clone());
        let (declarations, lock_entries) =
            match cache.get(&name).and_then(|json| serde_json::from_slice(&json).ok()) {
                Some(tables) => tables,
                None => {
                    let tables = (
                        format::parse_plugins(&manifest_path, manifest.as_deref())?,
                        format::parse_plugins(&lock_path, lock.as_deref())?,
                    );
                    cache.put(&name, &serde_json::to_vec(&tables).expect("the keys are strings"));
                    tables
                }
            };
        Ok(Self { root, declarations, lock_entries })
    }

    /// Returns the names that occur in either file, sorted.
    pub fn list_names(&self) -> BTreeSet<&str> {
        self.declarations.keys().chain(self.lock_entries.keys()).map(String::as_str).collect()
    }

    pub fn get_locked_plugin<'a>(&'a self, name: &'a str) -> Result<LockedPlugin<'a>, Error> {
        match (self.declarations.get(name), self.lock_entries.get(name)) {
            (Some(declaration), Some(lock_entry)) if declaration.source == lock_entry.source => {
                Ok(LockedPlugin { name, declaration, lock_entry })
            }
            _ => Err(Error::OutdatedLock(name.into())),
        }
    }
}

impl LockedPlugin<'_> {
    /// Returns the path at which the component is installed.
    ///
    /// The path is a hash of everything that installing verifies. So a file there proves that this
    /// digest came from this source, signed by this key, and an edit to any of them uninstalls it.
    pub fn get_path(&self, directories: &Directories) -> Result<PathBuf, config::Error> {
        let claims = serde_json::to_vec(&(self.lock_entry, &self.declaration.public_key));
        let hash = Sha256::digest(claims.expect("the fields are strings"));
        let relative_path = format!("{}/{}.wasm", hex::encode(&hash[..16]), self.name);
        Ok(get_install_directory(directories)?.join(relative_path))
    }
}
