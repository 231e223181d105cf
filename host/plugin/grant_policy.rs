//! Decides which grants the user may give, and which plugins a revocation applies to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::discovery::SearchPaths;
use super::grants::{Entry, Grants};
use super::manifest::Manifest;
use super::options::PluginOptions;
use super::project::{self, Project};
use super::source::PluginSource;
use super::{builtin, install};
use crate::capability::{ConfigValues, Conflict, Grant, InvalidGrant, Permissions};
use crate::config::{self, Config};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} requests an invalid permission: {1}.")]
    InvalidRequest(String, InvalidGrant),
    #[error("Cannot grant {0}: {1}.")]
    ReservedPath(Grant, Conflict),
    #[error("Cannot grant {0}: a plugin never sees your keys.")]
    ApiKey(Grant),
}

#[derive(Default)]
pub struct Revocation {
    pub is_changed: bool,
    pub remaining_permissions: Permissions,
    /// The paths of other plugins with the same name, which keep their grants.
    pub other_paths: Vec<PathBuf>,
}

/// Returns the grants that the plugin `name` requests and `permissions` does not cover. Fails if
/// any request is invalid, so that the user never approves an incomplete list.
pub fn list_requested_grants(
    config: &Config,
    name: &str,
    manifest: &Manifest,
    config_values: &ConfigValues,
    permissions: &Permissions,
) -> Result<BTreeSet<Grant>, Error> {
    for need in &manifest.needs {
        need.to_grant(config_values, &config.directories)
            .transpose()
            .map_err(|error| Error::InvalidRequest(name.into(), error))?;
    }
    Ok(manifest.list_unmet_grants(config_values, permissions, &config.directories))
}

/// Fails if a grant would expose an API key, the host's own files or a plugin path of `options`.
pub fn validate_grants(
    config: &Config,
    options: &PluginOptions,
    grants: &BTreeSet<Grant>,
) -> Result<(), Error> {
    let reserved_paths = SearchPaths::new(config, options).get_reserved_paths();
    grants.iter().try_for_each(|grant| match grant {
        Grant::Read(directory) | Grant::Write(directory) => reserved_paths
            .check(directory, matches!(grant, Grant::Write(_)))
            .map(drop)
            .map_err(|conflict| Error::ReservedPath(grant.clone(), conflict)),
        Grant::Env(name) if config::KEY_NAMES.contains(&name.as_str()) => {
            Err(Error::ApiKey(grant.clone()))
        }
        _ => Ok(()),
    })
}

/// Revokes `revoked_grants`, or all grants and limits if it is empty, from the plugins named `name`.
///
/// It applies to the plugins at `options.paths` if there are any, otherwise to those that a run in
/// the workspace finds, and if there are none of those either, to every plugin of that name. No
/// plugin is loaded, so a deleted or invalid file can be revoked too.
pub fn revoke_grants(
    config: &Config,
    options: &PluginOptions,
    name: &str,
    revoked_grants: &BTreeSet<Grant>,
) -> Result<Revocation, config::Error> {
    let candidates = Vec::from_iter(list_candidates(config, options, name).map(|source| {
        let digest = read_digest(&source);
        (source, digest)
    }));
    let project_root = project::find_root(&options.workspace).filter(|_| options.paths.is_empty());
    let is_local = |entry: &Entry| {
        project_root.as_ref().is_some_and(|root| entry.is_locked_by(root, name))
            || candidates.iter().any(|(source, digest)| {
                entry.is_located_at(source)
                    || digest.as_ref().is_some_and(|digest| entry.applies_to(source, digest))
            })
    };
    Grants::update(config, |grants| {
        let entries = grants.find_entries_mut(name);
        let is_scoped = !options.paths.is_empty()
            || candidates.iter().any(|(_, digest)| digest.is_some())
            || entries.iter().any(|entry| is_local(entry));
        let mut revocation = Revocation::default();
        for entry in entries.into_iter().filter(|entry| entry.has_grants()) {
            if is_scoped && !is_local(entry) {
                revocation.other_paths.extend(entry.get_path().map(PathBuf::from));
                continue;
            }
            let previous_permissions = entry.permissions.clone();
            match revoked_grants.is_empty() {
                true => entry.permissions = Permissions::default(),
                false => entry.permissions.allow.retain(|grant| !revoked_grants.contains(grant)),
            }
            revocation.is_changed |= entry.permissions != previous_permissions;
            let remaining = &mut revocation.remaining_permissions;
            remaining.allow.extend(entry.permissions.allow.clone());
            remaining.limits = remaining.limits.or(entry.permissions.limits);
        }
        revocation
    })
}

/// Lists every source that the plugin `name` could be loaded from, whether or not it exists.
fn list_candidates(
    config: &Config,
    options: &PluginOptions,
    name: &str,
) -> impl Iterator<Item = PluginSource> {
    let has_explicit_paths = !options.paths.is_empty();
    let mut search_paths = options.paths.clone();
    if !has_explicit_paths {
        search_paths = SearchPaths::new(config, options).get_reserved_paths().plugin_paths;
        search_paths.extend(find_locked_path(config, &options.workspace, name));
    }
    let to_file =
        move |path: PathBuf| match path.file_stem() == Some(name.as_ref()) && !path.is_dir() {
            true => PluginSource::File(path),
            false => PluginSource::File(path.join(format!("{name}.wasm"))),
        };
    let builtins = builtin::ALL.iter().filter(move |it| it.name == name && !has_explicit_paths);
    builtins.map(PluginSource::Builtin).chain(search_paths.into_iter().map(to_file))
}

fn find_locked_path(config: &Config, workspace: &Path, name: &str) -> Option<PathBuf> {
    let project = Project::open(project::find_root(workspace)?).ok()?;
    project.get_locked_plugin(name).ok()?.get_path(&config.directories).ok()
}

/// Returns `None` if the plugin cannot be read.
fn read_digest(source: &PluginSource) -> Option<String> {
    match source {
        // Opening a FIFO would block.
        PluginSource::File(path) if !path.is_file() => None,
        _ => install::read_plugin(source).ok().map(|file| file.digest),
    }
}
