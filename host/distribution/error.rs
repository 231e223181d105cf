//! The errors of installing and pushing.

use std::path::PathBuf;

use super::source::FetchError;
use super::{oci, transfer};
use crate::plugin::project::{self, LOCK_FILE_NAME, MANIFEST_FILE_NAME};
use crate::plugin::{InvalidName, grant_policy, install};
use crate::{config, store};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} was not installed: {clause}.", clause = to_clause(.1))]
    Fetch(String, FetchError),
    #[error("{0} was not installed from {LOCK_FILE_NAME}: {clause}.", clause = to_clause(.1))]
    FetchLocked(String, FetchError),
    #[error("Cannot push to {0}: {clause}.", clause = to_clause(.1))]
    Push(String, oci::Error),
    #[error("Cannot push to {0}: expected a tag, not a digest.")]
    PushToDigest(String),
    #[error("{0}.")]
    InvalidReference(#[from] oci::InvalidReference),
    #[error("{0}.")]
    InvalidPublicKey(#[from] oci::InvalidPublicKey),
    #[error("There is no file {0}. For a registry, write oci://{0}")]
    MissingScheme(String),
    #[error("There is no {MANIFEST_FILE_NAME} in {0} or any directory above it.")]
    NoProject(PathBuf),
    #[error("{0} declares no plugin named {1}.")]
    Undeclared(PathBuf, String),
    #[error(
        "{name} was not installed: it requests the permission {permission:?}, which \
         {MANIFEST_FILE_NAME} does not list."
    )]
    UndeclaredPermission { name: String, permission: String },
    #[error(
        "{0} is outside the project {1}, so other checkouts would not have it. Copy it into the \
         project, or push it to a registry."
    )]
    OutsideProject(PathBuf, PathBuf),
    #[error(
        "{0} is in the project's plugins directory, which is loaded without the lock file. Move it \
         to another directory."
    )]
    InPluginDirectory(PathBuf),
    #[error("The URL contains a user name or password, which {MANIFEST_FILE_NAME} would publish.")]
    CredentialInUrl,
    #[error(
        "{0} contains a key, a password or a granted secret, which {MANIFEST_FILE_NAME} would publish."
    )]
    SecretInManifest(String),
    #[error(transparent)]
    InvalidName(#[from] InvalidName),
    #[error(transparent)]
    Project(#[from] project::Error),
    #[error(transparent)]
    Install(#[from] install::Error),
    #[error(transparent)]
    Grant(#[from] grant_policy::Error),
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}

impl Error {
    /// Returns whether a URL was refused because it has neither TLS nor a digest.
    pub fn is_unpinned_plain_http(&self) -> bool {
        matches!(self, Self::Fetch(_, FetchError::Download(transfer::Error::PlainHttp(_))))
    }
}

fn to_clause(error: &dyn std::error::Error) -> String {
    error.to_string().trim_end_matches('.').into()
}
