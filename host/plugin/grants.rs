//! The user's grants file, which maps each plugin to its permissions and configuration values.
//!
//! Permissions belong to a name and a digest, so copies of one file share them. Each copy that was
//! granted has its own entry, so deleting one copy does not affect the others.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::config_store::ConfigStore;
use super::id::PluginId;
use super::need::Need;
use super::source::PluginSource;
use crate::capability::{ConfigValues, Permissions};
use crate::config::{self, Config, Directories};
use crate::store::{self, Document};

#[derive(Default, Deserialize, Serialize)]
pub struct Grants {
    #[serde(rename = "plugins")]
    entries: Vec<Entry>,
    #[serde(default, skip_serializing_if = "ConfigStore::is_empty")]
    pub config: ConfigStore,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    name: String,
    /// `None` for a built-in, which keeps its grants across upgrades.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<PinnedFile>,
    #[serde(rename = "project", skip_serializing_if = "Option::is_none")]
    provenance: Option<Provenance>,
    #[serde(flatten)]
    pub permissions: Permissions,
}

#[derive(Deserialize, Serialize)]
struct PinnedFile {
    path: PathBuf,
    sha256: String,
}

/// Where an installed file came from, which decides whether its next version inherits its grants.
#[derive(Deserialize, Serialize)]
pub struct Provenance {
    /// The source project that it was built in, or the root of the project that locks it.
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    /// Set only for a locked plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<String>,
    #[serde(rename = "asks")]
    pub requested_permissions: Vec<Need>,
}

impl Document for Grants {
    const VERSION: u32 = 1;
}

#[derive(Default)]
pub struct GrantStatus {
    pub permissions: Permissions,
    /// Whether a different file at the same path had grants.
    pub has_changed: bool,
}

impl Grants {
    /// Also adds the granted secrets to the redactor, including those of files that have changed.
    pub fn load(config: &Config) -> Result<Self, store::Error> {
        let Ok(path) = get_file_path(&config.directories) else { return Ok(Self::default()) };
        let grants: Self = store::load(&path)?;
        let secrets =
            grants.entries.iter().flat_map(|it| it.permissions.read_secrets(&config.environment));
        config.redactor.add_secrets(secrets);
        Ok(grants)
    }

    /// Applies `modify` to the file, under a lock.
    pub fn update<R>(
        config: &Config,
        modify: impl FnOnce(&mut Self) -> R,
    ) -> Result<R, config::Error> {
        Ok(store::update(&get_file_path(&config.directories)?, |grants: &mut Self| {
            let result = modify(grants);
            grants.entries.retain(|entry| entry.provenance.is_some() || entry.has_grants());
            result
        })?)
    }

    pub fn get_status(&self, source: &PluginSource, digest: &str) -> GrantStatus {
        let name = source.get_name();
        let mut entries = self.entries.iter().filter(|it| it.name == name && it.has_grants());
        match entries.clone().find(|entry| entry.applies_to(source, digest)) {
            Some(entry) => {
                GrantStatus { permissions: entry.permissions.clone(), has_changed: false }
            }
            None => GrantStatus {
                permissions: Permissions::default(),
                has_changed: entries.any(|entry| entry.is_located_at(source)),
            },
        }
    }

    /// Returns whether any plugin was granted the variable `name` as a secret.
    pub fn is_secret_variable(&self, name: &str) -> bool {
        let mut secrets =
            self.entries.iter().flat_map(|entry| entry.permissions.list_secret_grants());
        secrets.any(|secret| secret.variable == name)
    }

    /// Returns all permissions of the plugin. Those of a different file at its path are deleted.
    pub fn add_permissions(
        &mut self,
        source: &PluginSource,
        digest: &str,
        added: Permissions,
    ) -> Permissions {
        let mut permissions = self.get_status(source, digest).permissions;
        permissions.allow.extend(added.allow);
        permissions.limits = added.limits.or(permissions.limits);

        self.entries.retain(|it| it.applies_to(source, digest) || !it.is_located_at(source));
        if !self.entries.iter().any(|entry| entry.is_located_at(source)) {
            self.entries.push(Entry::new(source, digest));
        }
        for entry in self.entries.iter_mut().filter(|entry| entry.applies_to(source, digest)) {
            entry.permissions = permissions.clone();
        }
        permissions
    }

    /// Returns the entries of all plugins named `name`, whether or not their files exist.
    pub fn find_entries_mut(&mut self, name: &str) -> Vec<&mut Entry> {
        self.entries.iter_mut().filter(|entry| entry.name == name).collect()
    }

    /// Deletes the plugin's entry and its configuration values.
    pub fn remove_plugin(&mut self, source: &PluginSource) {
        self.config.set_values(&PluginId::new(source, None), ConfigValues::new());
        self.entries.retain(|entry| !entry.is_located_at(source));
    }

    /// Returns whether the user has added or synced the plugin `name` in the project at `root`.
    pub fn has_locked_plugin(&self, root: &Path, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.is_locked_by(root, name))
    }

    /// Lists the project root and the installed file of each locked plugin that was added or synced.
    pub fn list_locked_paths(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.entries.iter().filter_map(|entry| {
            Some((entry.provenance.as_ref()?.get_project_root()?, entry.get_path()?))
        })
    }

    /// As [`Self::remove_plugin`], for the plugin `name` that the project at `root` locks.
    pub fn remove_locked_plugin(&mut self, root: &Path, name: &str) {
        self.config.set_values(&PluginId::from_project(root, name), ConfigValues::new());
        self.entries.retain(|entry| !entry.is_locked_by(root, name));
    }

    /// Returns the permissions of the last version of the plugin `name` with the same `provenance`.
    pub fn get_previous_permissions(&self, name: &str, provenance: &Provenance) -> Permissions {
        let mut entries = self.entries.iter().filter(|entry| entry.name == name);
        let previous =
            entries.find(|it| it.provenance.as_ref().is_some_and(|it| it.is_same(provenance)));
        previous.map(|entry| entry.permissions.clone()).unwrap_or_default()
    }

    /// Records that a new file was installed at `source`. It inherits the grants of the previous
    /// file if it has the same digest, or the same provenance and requests nothing new.
    ///
    /// Returns whether grants were lost.
    pub fn replace_plugin(
        &mut self,
        source: &PluginSource,
        digest: &str,
        provenance: Option<Provenance>,
        directories: &Directories,
    ) -> bool {
        // Each version of a locked plugin has its own path, which other projects may share.
        let is_previous = |entry: &mut Entry| match &provenance {
            Some(Provenance { directory, source: Some(_), .. }) => {
                entry.is_locked_by(directory, &source.get_name())
                    || (entry.provenance.is_none() && entry.is_located_at(source))
            }
            _ => entry.is_located_at(source),
        };
        let previous = self.entries.extract_if(.., is_previous).last();
        let previous = previous.filter(Entry::has_grants);
        let is_inherited = |previous: &Entry| {
            previous.applies_to(source, digest)
                || provenance.as_ref().is_some_and(|it| previous.is_upgraded_by(it, directories))
        };
        let has_lost_grants = previous.as_ref().is_some_and(|it| !is_inherited(it));
        let permissions =
            previous.filter(is_inherited).map(|it| it.permissions).unwrap_or_default();
        self.entries.push(Entry { provenance, permissions, ..Entry::new(source, digest) });
        has_lost_grants
    }
}

impl Entry {
    fn new(source: &PluginSource, digest: &str) -> Self {
        Self {
            name: source.get_name(),
            file: source.resolve_path().map(|path| PinnedFile { path, sha256: digest.into() }),
            provenance: None,
            permissions: Permissions::default(),
        }
    }

    /// Returns `None` for a built-in.
    pub fn get_path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    pub fn has_grants(&self) -> bool {
        self.permissions != Permissions::default()
    }

    /// Returns whether the plugin at `source` with `digest` has this entry's permissions.
    pub fn applies_to(&self, source: &PluginSource, digest: &str) -> bool {
        let is_same_code = match (&self.file, source) {
            (Some(file), PluginSource::File(_)) => file.sha256 == digest,
            (None, PluginSource::Builtin(_)) => true,
            _ => false,
        };
        is_same_code && self.name == source.get_name()
    }

    pub fn is_located_at(&self, source: &PluginSource) -> bool {
        self.name == source.get_name() && self.get_path() == source.resolve_path().as_deref()
    }

    pub fn is_locked_by(&self, root: &Path, name: &str) -> bool {
        let is_in_project = |it: &Provenance| it.get_project_root() == Some(root);
        self.name == name && self.provenance.as_ref().is_some_and(is_in_project)
    }

    fn is_upgraded_by(&self, next: &Provenance, directories: &Directories) -> bool {
        let Some(previous) = &self.provenance else { return false };
        let is_known = |need: &Need| {
            previous.requested_permissions.contains(need)
                || need
                    .to_grant(&ConfigValues::new(), directories)
                    .is_some_and(|it| it.is_ok_and(|grant| self.permissions.implies_grant(&grant)))
        };
        previous.is_same(next) && next.requested_permissions.iter().all(is_known)
    }
}

impl Provenance {
    /// Returns the root of the project that locks the plugin, or `None` if it was built locally.
    pub(super) fn get_project_root(&self) -> Option<&Path> {
        self.source.is_some().then_some(&self.directory)
    }

    fn is_same(&self, other: &Self) -> bool {
        self.directory == other.directory
            && self.source == other.source
            && self.public_key == other.public_key
    }
}

pub(super) fn get_file_path(directories: &Directories) -> Result<PathBuf, config::Error> {
    directories.get_config_path("grants.json")
}
