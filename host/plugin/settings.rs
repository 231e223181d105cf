//! Resolves a plugin's configuration values and its storage when it loads.

use std::sync::Arc;

use super::discovery::LockedFile;
use super::grants::Grants;
use super::id::PluginId;
use super::manifest::Manifest;
use super::need::Need;
use super::source::PluginSource;
use crate::capability::volume::Volume;
use crate::capability::{Grant, Permissions, Settings};
use crate::config::Directories;

/// `locked_file` is the plugin's declaration, if a project locks it.
pub fn resolve_settings(
    source: &PluginSource,
    locked_file: Option<&LockedFile>,
    manifest: &Manifest,
    permissions: &Permissions,
    grants: &Grants,
    directories: &Directories,
) -> Settings {
    // It resolves symlinks, and most plugins need no id.
    let get_id = || PluginId::new(source, locked_file.map(|it| &*it.project_root));
    let user_values = match grants.config.contains_name(&source.get_name()) {
        true => grants.config.get_values(&get_id()),
        false => Default::default(),
    };
    let project_values = locked_file.map(|it| it.config_values.clone()).unwrap_or_default();
    let uses_storage =
        manifest.needs.contains(&Need::Storage) || permissions.allow.contains(&Grant::Storage);
    let storage_path = uses_storage.then(|| get_id().get_storage_path(directories)).flatten();
    Settings {
        config_values: manifest.resolve_config(&project_values, &user_values),
        storage: storage_path.map(|path| Arc::new(Volume::new_persistent(path))),
    }
}
