//! Pulls and pushes components as OCI artifacts, and verifies their cosign signatures.

mod artifact;
mod authorization;
mod error;
mod manifest;
mod reference;
mod repository;
mod signature;

pub use self::artifact::{find_component_layer, push_component};
pub use self::error::Error;
pub use self::reference::{Digest, InvalidReference, Reference};
pub use self::repository::{Repository, Scope};
pub use self::signature::{InvalidPublicKey, PublicKey, verify_signature};
