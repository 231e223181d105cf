//! Fetches and validates components, and installs them for the user.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::error::Error;
use super::oci::{PublicKey, Reference};
use super::source::{Component, FetchError, Requirements, Source};
use crate::config::{self, Config};
use crate::plugin::install::{self, InstalledPlugin};
use crate::plugin::{PluginFile, validate_name};
use crate::{input, limits, store};

/// The file names that toolchains and servers give to any component.
const GENERIC_NAMES: [&str; 11] = [
    "",
    "app",
    "component",
    "download",
    "index",
    "lib",
    "main",
    "module",
    "out",
    "output",
    "plugin",
];

pub enum Progress {
    Download { received_bytes: usize, total_bytes: Option<usize> },
    Compile,
}

#[derive(Clone, Copy)]
pub struct Installer<'a> {
    pub config: &'a Config,
    /// Receives the plugin's name and the current step.
    pub on_progress: &'a (dyn Fn(&str, Progress) + Sync),
}

pub struct AddRequest {
    /// An OCI reference, a URL, or a path relative to the working directory.
    pub source: String,
    pub name: Option<String>,
    /// The component's expected digest, in hex.
    pub sha256: Option<String>,
    /// A PEM file with the key that must have signed the component.
    pub public_key_path: Option<PathBuf>,
    /// Only a project stores these.
    pub config_values: BTreeMap<String, String>,
}

impl AddRequest {
    /// Returns the source, and the plugin's name unless only the component can tell it.
    pub(super) fn parse_source(&self) -> Result<(Source, Option<String>), Error> {
        if Reference::lacks_scheme(&self.source) && !Path::new(&self.source).exists() {
            return Err(Error::MissingScheme(self.source.clone()));
        }
        let source = Source::parse(&self.source, Path::new(""))?;
        let default_name =
            Some(source.get_default_name()).filter(|it| !GENERIC_NAMES.contains(&&**it));
        let name = self.name.clone().or(default_name);
        name.as_deref().map(validate_name).transpose()?;
        Ok((source, name))
    }

    /// Returns the key in the form that a manifest stores.
    pub(super) fn read_public_key(&self) -> Result<Option<String>, Error> {
        let Some(path) = &self.public_key_path else { return Ok(None) };
        let pem = File::open(path)
            .and_then(|file| input::read(file, limits::MAX_SETTINGS_FILE_BYTES))
            .map_err(|error| store::Error::Read(path.clone(), error))?;
        Ok(Some(PublicKey::from_pem(path, &pem)?.to_string()))
    }
}

impl Installer<'_> {
    /// Installs into the user's plugin directory.
    pub async fn add_plugin(self, request: &AddRequest) -> Result<InstalledPlugin, Error> {
        let directory = self.config.directories.plugins.as_ref().ok_or(config::Error::NoHome)?;
        let (name, component) = self.fetch_and_name(request, directory).await?;
        Ok(install::install_plugin(self.config, &name, &*component.file, None).await?)
    }

    /// Returns the plugin's name and its component, which will be installed below `directory`.
    pub(super) async fn fetch_and_name(
        self,
        request: &AddRequest,
        directory: &Path,
    ) -> Result<(String, Component), Error> {
        let (source, name) = request.parse_source()?;
        let label = name.clone().unwrap_or_else(|| source.get_default_name());
        let public_key = request.read_public_key()?;
        let requirements = Requirements {
            sha256: request.sha256.as_deref(),
            public_key: public_key.as_deref(),
            manifest_digest: None,
        };
        let result = self.fetch_component(&label, &source, &requirements, None, directory).await;
        let component = result.map_err(|error| Error::Fetch(label.clone(), error))?;
        (self.on_progress)(&label, Progress::Compile);
        if let Some(name) = name {
            return Ok((name, component));
        }
        let manifest = install::validate_plugin(self.config, &label, &*component.file, []).await?;
        let name = if validate_name(&manifest.name).is_ok() { manifest.name } else { label };
        validate_name(&name)?;
        Ok((name, component))
    }

    pub(super) async fn fetch_component(
        self,
        name: &str,
        source: &Source,
        requirements: &Requirements<'_>,
        installed: Option<PluginFile>,
        directory: &Path,
    ) -> Result<Component, FetchError> {
        let on_progress = |received_bytes, total_bytes| {
            (self.on_progress)(name, Progress::Download { received_bytes, total_bytes })
        };
        source.fetch_component(self.config, requirements, installed, directory, &on_progress).await
    }
}
