//! The reasons for which a guest is denied access to a resource.

use std::net::IpAddr;
use std::path::PathBuf;

use super::reserved::Conflict;
use super::{Grant, Origin};
use crate::limits;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Denial {
    #[error("The plugin may not connect to {0}.")]
    Origin(Origin),
    #[error("{0} resolves to the private address {1}.")]
    Address(Origin, IpAddr),
    #[error("The plugin made a request that is not plain HTTP or HTTPS.")]
    Request,
    #[error(
        "The catalog serves only GET /models, /model/{{author}}/{{name}} and \
         /models/{{author}}/{{name}}/endpoints."
    )]
    CatalogRequest,
    #[error(
        "One call may make at most {} HTTP requests, and transfer {} in total.",
        limits::MAX_CALL_REQUEST_COUNT,
        limits::MAX_CALL_TRAFFIC_BYTES
    )]
    Traffic,
    #[error("One call may request at most {0} decisions.")]
    Decisions(usize),
    #[error("The plugin's secret is missing: set {0} to a valid HTTP header value.")]
    SecretUnset(String),
    #[error("The plugin may not {} {path}.", if *is_write { "write to" } else { "read" })]
    Path { path: PathBuf, is_directory: bool, is_write: bool },
    #[error(
        "{0} resolves through an absolute symlink, or through a path outside the granted directory."
    )]
    Symlink(PathBuf),
    #[error(
        "{0} does not exist. A plugin has no working directory, so a relative path starts at /."
    )]
    RelativePath(PathBuf),
    #[error("The grant of a directory is withheld: {0}.")]
    Withheld(#[from] Conflict),
    #[error("{0} may hold at most {limit}.", limit = limits::MAX_VOLUME_BYTES)]
    Quota(&'static str),
    #[error("The plugin's {0} is unavailable: {1}.")]
    Unmountable(&'static str, Conflict),
    #[error("Permission denied: the plugin lacks the {0} grant.")]
    Import(Grant),
}

impl Denial {
    /// Returns the grant that would have allowed the access.
    pub fn get_required_grant(&self) -> Option<Grant> {
        match self {
            Self::Origin(origin) => Some(Grant::Http(origin.clone())),
            Self::Address(origin, address) => Some(Grant::Http(origin.with_address(*address))),
            Self::Path { path, is_directory, is_write } => {
                let directory = if *is_directory { path } else { path.parent()? }.into();
                Some(if *is_write { Grant::Write(directory) } else { Grant::Read(directory) })
            }
            Self::Import(grant) => Some(grant.clone()),
            _ => None,
        }
    }
}
