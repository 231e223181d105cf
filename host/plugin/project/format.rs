//! The formats of `toolhost.toml` and `toolhost.lock`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml_edit::{Document, TomlError};

use super::super::name::{InvalidName, validate_name};
use crate::{input, limits, store};

pub const MANIFEST_FILE_NAME: &str = "toolhost.toml";
pub const LOCK_FILE_NAME: &str = "toolhost.lock";
/// The format version of both files.
pub const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path} is invalid at line {line_number}: {message}.")]
    Syntax { path: PathBuf, line_number: usize, message: String },
    #[error("{0}: {1}")]
    InvalidName(PathBuf, InvalidName),
    #[error(
        "{0} has format version {1}, but this release supports only {VERSION}. Upgrade toolhost."
    )]
    UnsupportedVersion(PathBuf, i64),
    #[error(
        "{LOCK_FILE_NAME} does not match {MANIFEST_FILE_NAME} for the plugin {0}. Restore the \
         edited file, or run `llx plugin update {0}`."
    )]
    OutdatedLock(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// The contents of either file.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectFile<T> {
    pub version: u32,
    #[serde(default = "BTreeMap::new")]
    pub plugins: BTreeMap<String, T>,
}

/// A plugin's table in the manifest.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    /// An OCI reference, a URL, or a path relative to the project's root.
    pub source: String,
    /// The key that must have signed the plugin, as base64 of its DER encoding.
    pub public_key: Option<String>,
    /// The permissions that the plugin requests, for reviewers. They grant nothing.
    #[serde(default)]
    pub permissions: Vec<String>,
    #[serde(default)]
    pub config: BTreeMap<String, String>,
}

/// A plugin's table in the lock file.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LockEntry {
    /// The declaration's source at the time of locking.
    pub source: String,
    /// The digest of the OCI manifest, if the source is a registry.
    pub manifest_digest: Option<String>,
    /// The digest of the component, in hex.
    pub sha256: String,
}

pub fn load_plugins<T: DeserializeOwned>(path: &Path) -> Result<BTreeMap<String, T>, Error> {
    parse_plugins(path, read_text(path)?.as_deref())
}

/// `text` is what [`read_text`] returned for `path`.
pub fn parse_plugins<T: DeserializeOwned>(
    path: &Path,
    text: Option<&str>,
) -> Result<BTreeMap<String, T>, Error> {
    let Some(text) = text else { return Ok(BTreeMap::new()) };
    let to_error = |error| describe_syntax_error(path, text, &error);
    let document = Document::parse(text.to_owned()).map_err(to_error)?;
    let version = document.get("version").and_then(|item| item.as_integer());
    if let Some(version) = version.filter(|&version| version != i64::from(VERSION)) {
        return Err(Error::UnsupportedVersion(path.into(), version));
    }
    let ProjectFile { plugins, .. } =
        toml_edit::de::from_document(document).map_err(|error| to_error(error.into()))?;
    for name in plugins.keys() {
        validate_name(name).map_err(|error| Error::InvalidName(path.into(), error))?;
    }
    Ok(plugins)
}

/// Returns `None` if the file is missing or blank.
pub fn read_text(path: &Path) -> Result<Option<String>, Error> {
    // A FIFO would block every run, and a symlink could redirect a write out of the project.
    let text = fs::symlink_metadata(path).and_then(|metadata| match metadata.is_file() {
        true => input::read_text(File::open(path)?, limits::MAX_PROJECT_FILE_BYTES),
        false => Err(io::Error::other("it is not a regular file")),
    });
    match text {
        Ok(text) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Err(error) if store::is_not_found(&error) => Ok(None),
        Err(error) => Err(store::Error::Read(path.into(), error).into()),
    }
}

pub fn describe_syntax_error(path: &Path, text: &str, error: &TomlError) -> Error {
    let offset = error.span().map_or(0, |span| span.start);
    let line_number = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    Error::Syntax { path: path.into(), line_number, message: error.message().into() }
}
