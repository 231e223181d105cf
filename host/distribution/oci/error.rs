//! The errors of a registry operation. Each message is a clause, which the caller completes.

use std::path::PathBuf;

use http::StatusCode;

use super::super::transfer;
use super::reference::Digest;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Transfer(#[from] transfer::Error),
    #[error("{url} responded with status {status}{detail}")]
    Status { url: String, status: StatusCode, detail: String },
    #[error(
        "{registry} denied access ({reason}); run `docker login {registry}` or `oras login {registry}`"
    )]
    Unauthorized { registry: String, reason: String },
    #[error("cannot read the Docker configuration {0}: {1}")]
    DockerConfig(PathBuf, String),
    #[error("the response from {0} is invalid: {1}")]
    InvalidResponse(String, String),
    #[error("{url} has the digest {actual}, expected {expected}")]
    DigestMismatch { url: String, expected: Digest, actual: Digest },
    #[error("the artifact has {0} WebAssembly layers, expected 1")]
    LayerCount(usize),
    #[error("the artifact {0} has no cosign signature")]
    MissingSignature(Digest),
    #[error("no cosign signature of the artifact {0} is valid for the public key")]
    InvalidSignature(Digest),
}
