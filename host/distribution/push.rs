//! Publishes a plugin to a registry.

use super::error::Error;
use super::oci::{self, Reference, Repository, Scope};
use crate::config::Config;
use crate::plugin::{Plugin, install};

/// Returns a reference to the pushed manifest by digest.
pub async fn push_plugin(
    config: &Config,
    plugin: &Plugin,
    target: &Reference,
) -> Result<Reference, Error> {
    if target.digest.is_some() {
        return Err(Error::PushToDigest(target.to_string()));
    }
    let wasm = install::read_plugin(&plugin.source)?.wasm;
    let mut repository = Repository::connect(config, target, Scope::Push).await;
    let result = oci::push_component(&mut repository, target.get_tag(), &plugin.name, wasm.into());
    let digest = result.await.map_err(|error| Error::Push(target.to_string(), error))?;
    Ok(Reference { tag: None, digest: Some(digest), ..target.clone() })
}
