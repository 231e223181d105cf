//! Adds, synchronizes, updates and removes the plugins of a project.
//!
//! A component is verified before it is written, and it never overwrites another version. So an
//! operation that fails leaves the installed plugins, the project's files and the grants unchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::differences::{Differences, Interface};
use super::error::Error;
use super::installer::{AddRequest, Installer, Progress};
use super::pruning::prune_components;
use super::source::{Component, Requirements, Source};
use crate::capability::{Permissions, resolve_symlinks};
use crate::config::{Config, resolve_directory};
use crate::plugin::grants::Provenance;
use crate::plugin::install::{self, ComponentFile, InstalledPlugin};
use crate::plugin::project::{
    self, Change, Declaration, LockEntry, LockedPlugin, MANIFEST_FILE_NAME, Project,
};
use crate::plugin::{
    Grants, Manifest, Need, PluginFile, PluginId, PluginOptions, PluginSource, grant_policy,
};

pub struct ProjectInstaller<'a> {
    installer: Installer<'a>,
    project: Project,
    /// Contains the components of all projects.
    install_directory: PathBuf,
}

/// A locked plugin that is installed, and whose permissions await the user's approval.
pub struct SyncedPlugin {
    pub name: String,
    pub source: String,
    pub config_values: BTreeMap<String, String>,
    /// What it requests, and what the user granted to its previous version, except what it has.
    pub proposed_permissions: Permissions,
    path: PathBuf,
    sha256: String,
    provenance: Provenance,
}

pub struct PluginUpdate {
    pub name: String,
    pub previous_sha256: Option<String>,
    /// If the previous version was not installed, every tool counts as added.
    pub differences: Differences,
    /// `None` if the manifest no longer declares it.
    pub plugin: Option<InstalledPlugin>,
}

/// One installed version of a plugin.
struct Version {
    declaration: Declaration,
    lock_entry: LockEntry,
    path: PathBuf,
    manifest: Manifest,
}

impl<'a> ProjectInstaller<'a> {
    /// Opens the project that contains the working directory.
    pub fn open(installer: Installer<'a>) -> Result<Self, Error> {
        let directory = resolve_directory(".".as_ref())?;
        Self::open_at(installer, project::find_root(&directory).ok_or(Error::NoProject(directory))?)
    }

    /// As [`Self::open`], but without a project, the working directory becomes the root of one.
    pub fn open_or_create(installer: Installer<'a>) -> Result<Self, Error> {
        let directory = resolve_directory(".".as_ref())?;
        Self::open_at(installer, project::find_root(&directory).unwrap_or(directory))
    }

    /// Also fails if the grants file is unreadable, so that no file changes without its grants.
    fn open_at(installer: Installer<'a>, root: PathBuf) -> Result<Self, Error> {
        Grants::load(installer.config)?;
        let install_directory = project::get_install_directory(&installer.config.directories)?;
        Ok(Self { installer, project: Project::open(root)?, install_directory })
    }

    pub fn get_plugin_id(&self, name: &str) -> PluginId {
        PluginId::from_project(&self.project.root, name)
    }

    pub fn get_manifest_path(&self) -> PathBuf {
        self.project.root.join(MANIFEST_FILE_NAME)
    }

    /// A plugin that is already declared keeps its public key and configuration, unless `request`
    /// replaces them.
    pub async fn add_plugin(&self, request: &AddRequest) -> Result<InstalledPlugin, Error> {
        let (source, name) = request.parse_source()?;
        let name = match name {
            Some(name) => name,
            None => self.installer.fetch_and_name(request, &self.install_directory).await?.0,
        };
        let mut declaration = self.project.declarations.get(&name).cloned().unwrap_or_default();
        declaration.source = self.format_source(&source)?;
        declaration.public_key = request.read_public_key()?.or(declaration.public_key);
        declaration.config.extend(request.config_values.clone());
        self.reject_secrets(&declaration)?;

        let mut other_paths = self.list_locked_paths();
        other_paths.remove(name.as_str());
        let sha256 = request.sha256.as_deref();
        let version = self.install_latest(&name, declaration, sha256, &other_paths).await?;
        project::apply_changes(&self.project.root, &[version.to_change(&name)])?;
        self.record_version(version).inspect(|_| self.prune_components())
    }

    /// Installs the locked version of every plugin. Grants nothing, and needs no network for a
    /// plugin that is already installed.
    pub async fn sync_plugins(&self) -> Result<Vec<SyncedPlugin>, Error> {
        let names = self.project.list_names().into_iter();
        let locked_plugins = names.map(|name| self.project.get_locked_plugin(name));
        let mut synced_plugins = Vec::new();
        for plugin in locked_plugins.collect::<Result<Vec<_>, _>>()? {
            let version = self.install_locked(&plugin).await?;
            synced_plugins.push(SyncedPlugin {
                name: plugin.name.into(),
                source: plugin.declaration.source.clone(),
                config_values: plugin.declaration.config.clone(),
                proposed_permissions: self.propose_permissions(plugin.name, &version)?,
                provenance: self.create_provenance(&version),
                path: version.path,
                sha256: version.lock_entry.sha256,
            });
        }
        self.prune_components();
        Ok(synced_plugins)
    }

    /// Locks what the declared source of the plugin `name`, or of every plugin, refers to now.
    pub async fn update_plugins(&self, name: Option<&str>) -> Result<Vec<PluginUpdate>, Error> {
        let names = match name {
            Some(name) => BTreeSet::from([self.require_name(name)?]),
            None => self.project.list_names(),
        };
        // A tool may move between plugins, so each is checked only against current versions.
        let mut other_paths = self.list_locked_paths();
        other_paths.retain(|name, _| !names.contains(name));
        let mut resolved_plugins = Vec::new();
        for name in names {
            let previous = self.load_locked_interface(name).await;
            let mut version = None;
            if let Some(declaration) = self.project.declarations.get(name) {
                // Without TLS, only the locked digest can authenticate the file.
                let locked = self.project.get_locked_plugin(name).ok();
                let locked = locked.filter(|it| it.declaration.source.starts_with("http://"));
                let sha256 = locked.map(|it| it.lock_entry.sha256.as_str());
                let latest = self.install_latest(name, declaration.clone(), sha256, &other_paths);
                let latest = version.insert(latest.await?);
                other_paths.insert(name, latest.path.clone());
            }
            resolved_plugins.push((name, previous, version));
        }

        let changes = resolved_plugins.iter().map(|(name, _, version)| {
            version.as_ref().map_or(Change::Remove { name }, |version| version.to_change(name))
        });
        project::apply_changes(&self.project.root, &Vec::from_iter(changes))?;
        let to_update = |(name, previous, version): (&str, Interface, Option<Version>)| {
            let current = version
                .as_ref()
                .map(|it| Interface::new(Some(&it.manifest), &it.declaration.permissions));
            Ok::<_, Error>(PluginUpdate {
                name: name.into(),
                previous_sha256: self.project.lock_entries.get(name).map(|it| it.sha256.clone()),
                differences: current.unwrap_or_default().compare_with(&previous),
                plugin: match version {
                    Some(version) => Some(self.record_version(version)?),
                    None => self.remove_grants(name).map(|()| None)?,
                },
            })
        };
        let updates: Result<_, _> = resolved_plugins.into_iter().map(to_update).collect();
        updates.inspect(|_| self.prune_components())
    }

    /// Removes the plugin from both files, and deletes this project's grants for it.
    pub fn remove_plugin(&self, name: &str) -> Result<(), Error> {
        let name = self.require_name(name)?;
        project::apply_changes(&self.project.root, &[Change::Remove { name }])?;
        self.remove_grants(name).inspect(|()| self.prune_components())
    }

    /// `self.project` predates this command's changes, so the versions that it replaced count as
    /// used until now.
    fn prune_components(&self) {
        let Ok(grants) = Grants::load(self.installer.config) else { return };
        let project_paths = self.list_locked_paths();
        let other_paths = grants.list_locked_paths().filter(|(root, _)| root.exists());
        let paths = project_paths.values().map(PathBuf::as_path).chain(other_paths.map(|it| it.1));
        prune_components(&self.install_directory, paths);
    }

    fn remove_grants(&self, name: &str) -> Result<(), Error> {
        let root = &self.project.root;
        Ok(Grants::update(self.installer.config, |it| it.remove_locked_plugin(root, name))?)
    }

    fn require_name<'n>(&self, name: &'n str) -> Result<&'n str, Error> {
        let is_known = self.project.list_names().contains(name);
        is_known
            .then_some(name)
            .ok_or_else(|| Error::Undeclared(self.get_manifest_path(), name.into()))
    }

    fn reject_secrets(&self, declaration: &Declaration) -> Result<(), Error> {
        let values = declaration.config.iter().map(|(key, value)| (key.as_str(), value));
        for (label, value) in values.chain([("The source", &declaration.source)]) {
            if self.installer.config.redactor.redact_message(value) != *value {
                return Err(Error::SecretInManifest(label.into()));
            }
        }
        Ok(())
    }

    /// Returns `source` in a form that is valid in every checkout and safe to commit.
    fn format_source(&self, source: &Source) -> Result<String, Error> {
        let root = &self.project.root;
        match source {
            Source::Registry(reference) => Ok(reference.to_string()),
            Source::Url(url) if url.password().is_some() || !url.username().is_empty() => {
                Err(Error::CredentialInUrl)
            }
            Source::Url(url) => Ok(url.to_string()),
            Source::File(path) => match resolve_symlinks(path).strip_prefix(root) {
                Ok(relative_path) if relative_path.parent() == Some(Path::new("plugins")) => {
                    Err(Error::InPluginDirectory(path.clone()))
                }
                Ok(relative_path) => Ok(relative_path.to_string_lossy().into()),
                Err(_) => Err(Error::OutsideProject(path.clone(), root.clone())),
            },
        }
    }

    fn list_locked_paths(&self) -> BTreeMap<&str, PathBuf> {
        let get_entry = |name| {
            let plugin = self.project.get_locked_plugin(name).ok()?;
            Some((name, plugin.get_path(&self.installer.config.directories).ok()?))
        };
        self.project.list_names().into_iter().filter_map(get_entry).collect()
    }

    /// Returns `None` if the file is missing or does not have the locked digest.
    fn read_installed_component(&self, plugin: &LockedPlugin) -> Option<PluginFile> {
        let path = plugin.get_path(&self.installer.config.directories).ok()?;
        install::read_component(&path).ok().filter(|file| file.digest == plugin.lock_entry.sha256)
    }

    async fn load_locked_interface(&self, name: &str) -> Interface {
        let Project { declarations, lock_entries, .. } = &self.project;
        let Some((declaration, lock_entry)) = declarations.get(name).zip(lock_entries.get(name))
        else {
            return Interface::default();
        };
        let manifest =
            match self.read_installed_component(&LockedPlugin { name, declaration, lock_entry }) {
                Some(it) => {
                    install::validate_plugin(self.installer.config, name, &it, []).await.ok()
                }
                None => None,
            };
        Interface::new(manifest.as_ref(), &declaration.permissions)
    }

    /// Follows the source of `declaration`, and replaces its permissions with the requested ones.
    async fn install_latest(
        &self,
        name: &str,
        mut declaration: Declaration,
        sha256: Option<&str>,
        other_paths: &BTreeMap<&str, PathBuf>,
    ) -> Result<Version, Error> {
        let config = self.installer.config;
        let source = Source::parse(&declaration.source, &self.project.root)?;
        let public_key = declaration.public_key.as_deref();
        let requirements = Requirements { sha256, public_key, manifest_digest: None };
        let locked = self.project.get_locked_plugin(name).ok();
        let installed = locked.and_then(|plugin| self.read_installed_component(&plugin));
        let directory = &self.install_directory;
        let fetch =
            self.installer.fetch_component(name, &source, &requirements, installed, directory);
        let Component { file, manifest_digest } =
            fetch.await.map_err(|error| Error::Fetch(name.into(), error))?;

        (self.installer.on_progress)(name, Progress::Compile);
        let other_paths = Vec::from_iter(other_paths.values().cloned());
        let manifest = install::validate_plugin(config, name, &*file, other_paths).await?;
        declaration.permissions = manifest.needs.iter().map(Need::to_string).collect();
        let lock_entry = LockEntry {
            source: declaration.source.clone(),
            manifest_digest: manifest_digest.map(|digest| digest.to_string()),
            sha256: file.get_digest().into(),
        };
        let plugin = LockedPlugin { name, declaration: &declaration, lock_entry: &lock_entry };
        let path = plugin.get_path(&config.directories)?;
        install::write_component(&path, &*file)?;
        Ok(Version { declaration, lock_entry, path, manifest })
    }

    async fn install_locked(&self, plugin: &LockedPlugin<'_>) -> Result<Version, Error> {
        let (config, &LockedPlugin { name, declaration, lock_entry }) =
            (self.installer.config, plugin);
        let installed = self.read_installed_component(plugin);
        let is_installed = installed.is_some();
        let file: Box<dyn ComponentFile> = match installed {
            Some(file) => Box::new(file),
            None => {
                let source = Source::parse(&declaration.source, &self.project.root)?;
                let requirements = Requirements {
                    sha256: Some(&lock_entry.sha256),
                    manifest_digest: lock_entry.manifest_digest.as_deref(),
                    public_key: declaration.public_key.as_deref(),
                };
                let directory = &self.install_directory;
                let fetch =
                    self.installer.fetch_component(name, &source, &requirements, None, directory);
                fetch.await.map_err(|error| Error::FetchLocked(name.into(), error))?.file
            }
        };

        (self.installer.on_progress)(name, Progress::Compile);
        let manifest = install::validate_plugin(config, name, &*file, []).await?;
        let mut permissions = manifest.needs.iter().map(Need::to_string);
        if let Some(permission) = permissions.find(|it| !declaration.permissions.contains(it)) {
            return Err(Error::UndeclaredPermission { name: name.into(), permission });
        }
        let path = plugin.get_path(&config.directories)?;
        if !is_installed {
            install::write_component(&path, &*file)?;
        }
        Ok(Version {
            declaration: declaration.clone(),
            lock_entry: lock_entry.clone(),
            path,
            manifest,
        })
    }

    /// Anyone who can edit the lock file can select another version, so a version that arrives that
    /// way inherits nothing without the user's approval.
    fn propose_permissions(&self, name: &str, version: &Version) -> Result<Permissions, Error> {
        let (config, manifest) = (self.installer.config, &version.manifest);
        let grants = Grants::load(config)?;
        let source = PluginSource::File(version.path.clone());
        let current = grants.get_status(&source, &manifest.digest).permissions;
        let mut proposed = grants.get_previous_permissions(name, &self.create_provenance(version));
        proposed.allow.retain(|grant| !current.implies_grant(grant));
        let user_values = grants.config.get_values(&self.get_plugin_id(name));
        let values = manifest.resolve_config(&version.declaration.config, &user_values);
        let requested =
            grant_policy::list_requested_grants(config, name, manifest, &values, &current)?;
        grant_policy::validate_grants(config, &PluginOptions::default(), &requested)?;
        proposed.allow.extend(requested);
        Ok(proposed)
    }

    fn record_version(&self, version: Version) -> Result<InstalledPlugin, Error> {
        let provenance = Some(self.create_provenance(&version));
        let Version { path, manifest, declaration, .. } = version;
        Ok(install::record_installation(
            self.installer.config,
            path,
            manifest,
            provenance,
            &declaration.config,
        )?)
    }

    fn create_provenance(&self, version: &Version) -> Provenance {
        Provenance {
            directory: self.project.root.clone(),
            source: Some(version.declaration.source.clone()),
            public_key: version.declaration.public_key.clone(),
            requested_permissions: version.manifest.needs.clone(),
        }
    }
}

impl SyncedPlugin {
    /// Grants the proposed permissions, and revokes those of the previous version.
    pub fn approve(self, config: &Config) -> Result<(), Error> {
        let source = PluginSource::File(self.path);
        Ok(Grants::update(config, |grants| {
            grants.replace_plugin(
                &source,
                &self.sha256,
                Some(self.provenance),
                &config.directories,
            );
            grants.add_permissions(&source, &self.sha256, self.proposed_permissions);
        })?)
    }
}

impl Version {
    fn to_change<'a>(&'a self, name: &'a str) -> Change<'a> {
        Change::Set { name, declaration: &self.declaration, lock_entry: &self.lock_entry }
    }
}
