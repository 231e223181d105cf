//! Fetches a component from a registry, a URL or a file, and verifies it.

use std::path::{Path, PathBuf};

use url::Url;

use super::download::DownloadWriter;
use super::oci::{
    self, Digest, InvalidPublicKey, InvalidReference, PublicKey, Reference, Repository, Scope,
};
use super::transfer::{self, ProgressCallback};
use crate::config::Config;
use crate::plugin::PluginFile;
use crate::plugin::install::{self, ComponentFile};
use crate::store;

/// Each message is a clause, which the caller completes.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    InvalidReference(#[from] InvalidReference),
    #[error(transparent)]
    InvalidPublicKey(#[from] InvalidPublicKey),
    #[error(transparent)]
    Registry(#[from] oci::Error),
    #[error(transparent)]
    Download(#[from] transfer::Error),
    #[error(transparent)]
    File(#[from] store::Error),
    #[error("its SHA-256 is {actual}, expected {expected}")]
    DigestMismatch { actual: String, expected: String },
    #[error("its source names the manifest {0}, but the lock file names {1}")]
    ConflictingDigests(Digest, Digest),
    #[error(
        "a public key requires an oci:// source, because signatures are stored in the registry"
    )]
    SignatureWithoutRegistry,
}

pub enum Source {
    Registry(Reference),
    Url(Url),
    File(PathBuf),
}

/// What a fetched component must satisfy.
pub struct Requirements<'a> {
    /// In hex.
    pub sha256: Option<&'a str>,
    /// Fetches this manifest instead of following the tag.
    pub manifest_digest: Option<&'a str>,
    pub public_key: Option<&'a str>,
}

pub struct Component {
    pub file: Box<dyn ComponentFile>,
    /// Set if it came from a registry.
    pub manifest_digest: Option<Digest>,
}

impl Source {
    /// A relative path is resolved against `base_directory`.
    pub fn parse(text: &str, base_directory: &Path) -> Result<Self, InvalidReference> {
        if Reference::has_scheme(text) {
            return text.parse().map(Self::Registry);
        }
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(url.map_or_else(|| Self::File(base_directory.join(text)), Self::Url))
    }

    /// Returns the last segment of the repository, or the stem of the file.
    pub fn get_default_name(&self) -> String {
        let name = match self {
            Self::Registry(reference) => Path::new(&reference.repository).file_name(),
            Self::Url(url) => Path::new(url.path()).file_stem(),
            Self::File(path) => path.file_stem(),
        };
        name.unwrap_or_default().to_string_lossy().into()
    }

    /// A registry's layer is not downloaded if it has the digest of `installed`. `directory` is
    /// where the component will be installed.
    pub async fn fetch_component(
        &self,
        config: &Config,
        requirements: &Requirements<'_>,
        installed: Option<PluginFile>,
        directory: &Path,
        on_progress: ProgressCallback<'_>,
    ) -> Result<Component, FetchError> {
        let component = match self {
            Self::Registry(reference) => {
                pull_component(config, reference, requirements, installed, directory, on_progress)
                    .await?
            }
            _ if requirements.public_key.is_some() => {
                return Err(FetchError::SignatureWithoutRegistry);
            }
            Self::Url(url) => {
                let is_pinned = requirements.sha256.is_some();
                let mut writer = create_writer(directory)?;
                transfer::download_file(url, is_pinned, &mut writer, on_progress).await?;
                Component { file: Box::new(writer.finish()), manifest_digest: None }
            }
            Self::File(path) => {
                Component { file: Box::new(install::read_component(path)?), manifest_digest: None }
            }
        };
        let actual = component.file.get_digest();
        match requirements.sha256.map(|it| it.trim().trim_start_matches("sha256:")) {
            Some(expected) if !expected.eq_ignore_ascii_case(actual) => {
                Err(FetchError::DigestMismatch { actual: actual.into(), expected: expected.into() })
            }
            _ => Ok(component),
        }
    }
}

async fn pull_component(
    config: &Config,
    reference: &Reference,
    requirements: &Requirements<'_>,
    installed: Option<PluginFile>,
    directory: &Path,
    on_progress: ProgressCallback<'_>,
) -> Result<Component, FetchError> {
    let public_key = requirements.public_key.map(str::parse::<PublicKey>).transpose()?;
    let locked_digest =
        requirements.manifest_digest.map(|it| Digest::try_from(it.to_owned())).transpose()?;
    let pinned_digest = match (reference.digest.clone(), locked_digest) {
        (Some(named), Some(locked)) if named != locked => {
            return Err(FetchError::ConflictingDigests(named, locked));
        }
        (named, locked) => named.or(locked),
    };

    let mut repository = Repository::connect(config, reference, Scope::Pull).await;
    let tag_or_digest = pinned_digest.as_ref().map_or(reference.get_tag(), Digest::as_str);
    let (manifest, manifest_digest) = repository.get_manifest(tag_or_digest).await?;
    let layer = oci::find_component_layer(&manifest)?;
    if let Some(public_key) = &public_key {
        oci::verify_signature(&mut repository, &manifest_digest, public_key).await?;
    }
    let file: Box<dyn ComponentFile> = match installed {
        Some(installed) if installed.digest == layer.digest.as_hex() => Box::new(installed),
        _ => Box::new(
            repository.download_layer(layer, create_writer(directory)?, on_progress).await?,
        ),
    };
    Ok(Component { file, manifest_digest: Some(manifest_digest) })
}

fn create_writer(directory: &Path) -> Result<DownloadWriter, store::Error> {
    DownloadWriter::create(directory).map_err(|error| store::Error::Write(directory.into(), error))
}
