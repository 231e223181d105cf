//! Installs plugins into the user's plugin directory, and removes them.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::discovery;
use super::file::PluginFile;
use super::grants::{Grants, Provenance};
use super::id::PluginId;
use super::load_error::LoadError;
use super::loader::Loader;
use super::manifest::Manifest;
use super::name::{InvalidName, validate_name};
use super::source::PluginSource;
use crate::capability::ConfigValues;
use crate::config::{self, Config};
use crate::{input, limits, store};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    InvalidName(#[from] InvalidName),
    #[error("{0} was not installed: {1}.")]
    Load(String, LoadError),
    #[error("{name} was not installed: the plugin {other_name} already offers the tool {tool}.")]
    DuplicateTool { name: String, other_name: String, tool: String },
    #[error("{0} does not exist.")]
    NotInstalled(PathBuf),
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// A component whose digest is known, in memory or on disk.
pub trait ComponentFile: Send + Sync {
    /// Returns the SHA-256, in hex.
    fn get_digest(&self) -> &str;
    fn read_bytes(&self) -> io::Result<Vec<u8>>;
    /// Replaces `path` atomically. A symlink there is replaced, not followed.
    fn write_to(&self, path: &Path) -> io::Result<()>;
}

impl ComponentFile for PluginFile {
    fn get_digest(&self) -> &str {
        &self.digest
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        Ok(self.wasm.clone())
    }

    fn write_to(&self, path: &Path) -> io::Result<()> {
        store::replace(path, |file| file.write_all(&self.wasm))
    }
}

pub struct InstalledPlugin {
    pub name: String,
    pub path: PathBuf,
    pub manifest: Manifest,
    /// Whether it replaced a file whose grants it did not inherit.
    pub has_lost_grants: bool,
    pub has_unmet_grants: bool,
    /// The required configuration keys that have no value.
    pub missing_keys: Vec<String>,
}

/// Changes nothing unless `file` loads and shares no tool name with another installed plugin.
/// `build_directory` is the source project that it was built in.
pub async fn install_plugin(
    config: &Config,
    name: &str,
    file: &dyn ComponentFile,
    build_directory: Option<&Path>,
) -> Result<InstalledPlugin, Error> {
    let path = get_install_path(config, name)?;
    let directory = path.parent().expect("the path has a file name");
    let mut other_paths = discovery::list_plugin_files(directory).unwrap_or_default();
    other_paths.retain(|other_path| *other_path != path);
    let manifest = validate_plugin(config, name, file, other_paths).await?;

    write_component(&path, file)?;
    let provenance = build_directory.map(|directory| Provenance {
        directory: directory.into(),
        source: None,
        public_key: None,
        requested_permissions: manifest.needs.clone(),
    });
    record_installation(config, path, manifest, provenance, &ConfigValues::new())
}

/// Deletes the file, its grants and its configuration, but not its storage. Returns its path.
pub fn remove_plugin(config: &Config, name: &str) -> Result<PathBuf, Error> {
    let path = get_install_path(config, name)?;
    if !store::remove(&path)? {
        return Err(Error::NotInstalled(path));
    }
    Grants::update(config, |grants| grants.remove_plugin(&PluginSource::File(path.clone())))?;
    Ok(path)
}

/// Returns the id of the plugin `name` in the user's plugin directory, whether or not it exists.
pub fn get_plugin_id(config: &Config, name: &str) -> Result<PluginId, Error> {
    Ok(PluginId::new(&PluginSource::File(get_install_path(config, name)?), None))
}

/// Returns the manifest of `file`. Fails if a plugin at `other_paths` offers one of its tools.
pub async fn validate_plugin(
    config: &Config,
    name: &str,
    file: &dyn ComponentFile,
    other_paths: impl IntoIterator<Item = PathBuf>,
) -> Result<Manifest, Error> {
    let loader = Loader::from_config(config, limits::DESCRIBE_TIMEOUT);
    let manifest = match loader.find_cached_manifest(file.get_digest()) {
        Some(manifest) => manifest,
        None => {
            let load = async { loader.load_manifest_from_bytes(file.read_bytes()?).await };
            load.await.map_err(|error| Error::Load(name.into(), error))?
        }
    };
    for other_path in other_paths {
        let Ok(other_manifest) = loader.load_manifest(&other_path).await else { continue };
        let mut other_tools = other_manifest.tools.iter().map(|tool| &tool.definition.name);
        let is_offered =
            |name: &&String| manifest.tools.iter().any(|it| it.definition.name == **name);
        if let Some(tool) = other_tools.find(is_offered) {
            let other_name = PluginSource::File(other_path).get_name();
            return Err(Error::DuplicateTool { name: name.into(), other_name, tool: tool.clone() });
        }
    }
    Ok(manifest)
}

/// Updates the grants file for the plugin that was written to `path`.
pub fn record_installation(
    config: &Config,
    path: PathBuf,
    manifest: Manifest,
    provenance: Option<Provenance>,
    project_values: &ConfigValues,
) -> Result<InstalledPlugin, Error> {
    let (source, directories) = (PluginSource::File(path.clone()), &config.directories);
    let id = PluginId::new(&source, provenance.as_ref().and_then(Provenance::get_project_root));
    let (has_lost_grants, permissions, user_values) = Grants::update(config, |grants| {
        let has_lost_grants =
            grants.replace_plugin(&source, &manifest.digest, provenance, directories);
        (
            has_lost_grants,
            grants.get_status(&source, &manifest.digest).permissions,
            grants.config.get_values(&id),
        )
    })?;
    let values = manifest.resolve_config(project_values, &user_values);
    let has_unmet_grants =
        !manifest.list_unmet_grants(&values, &permissions, directories).is_empty();
    let missing_keys =
        manifest.list_missing_keys(&values).iter().map(|it| it.name.clone()).collect();
    Ok(InstalledPlugin {
        name: source.get_name(),
        path,
        manifest,
        has_lost_grants,
        has_unmet_grants,
        missing_keys,
    })
}

pub fn read_component(path: &Path) -> Result<PluginFile, store::Error> {
    File::open(path)
        .and_then(|file| input::read(file, limits::MAX_PLUGIN_FILE_BYTES))
        .map(PluginFile::from_bytes)
        .map_err(|error| store::Error::Read(path.into(), error))
}

pub fn read_plugin(source: &PluginSource) -> Result<PluginFile, store::Error> {
    match source {
        PluginSource::Builtin(builtin) => Ok(PluginFile::from_bytes(builtin.wasm.into())),
        PluginSource::File(path) => read_component(path),
    }
}

pub fn write_component(path: &Path, file: &dyn ComponentFile) -> Result<(), store::Error> {
    store::create_directory(path.parent().expect("the path has a file name"))
        .and_then(|()| file.write_to(path))
        .map_err(|error| store::Error::Write(path.into(), error))
}

/// Also fails if the grants file is unreadable, so that no file changes without its grants.
fn get_install_path(config: &Config, name: &str) -> Result<PathBuf, Error> {
    Grants::load(config)?;
    validate_name(name)?;
    let directory = config.directories.plugins.as_ref().ok_or(config::Error::NoHome)?;
    Ok(directory.join(format!("{name}.wasm")))
}
