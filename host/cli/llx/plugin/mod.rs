//! `llx plugin`, which needs no key and no model.

mod authoring;
mod call;
mod config;
mod grant;
mod inspect;
mod install;
pub mod list;
mod lookup;
mod output;
mod remedy;
mod sharing;

use std::sync::Arc;

use clap::Subcommand;

use self::lookup::create_options;
pub use self::lookup::load_registry;
use super::{Error, Exit};
use crate::cli::flags::PluginFlags;
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Show every plugin, the tools that it serves, and any file that did not load
    List(PluginFlags),
    /// Show a plugin's tools, schemas, imports, requested permissions, grants and digest
    Inspect(inspect::Flags),
    /// Call a tool, and print the result that the model would get
    Call(call::Flags),
    /// Install a component from a file, a URL or a registry
    Add(install::AddFlags),
    /// Uninstall a plugin, and delete its grants and configuration
    Remove(install::RemoveFlags),
    /// Install the plugins that toolhost.lock pins, and prompt for their permissions
    Sync(sharing::SyncFlags),
    /// Lock the current version of the project's plugins
    Update(sharing::UpdateFlags),
    /// Upload a plugin to an OCI registry
    Push(sharing::PushFlags),
    /// Show or set a plugin's configuration values
    Config(config::Flags),
    /// Grant a plugin permissions, or change its limits
    Grant(grant::GrantFlags),
    /// Revoke a plugin's permissions
    Revoke(grant::RevokeFlags),
    /// Create a plugin project in Rust, Python or JavaScript
    New(authoring::NewFlags),
    /// Build a project, and install its plugin
    Build(authoring::BuildFlags),
}

impl Command {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        match self {
            Self::List(flags) => list::run(config, create_options(&flags)).await,
            Self::Inspect(flags) => flags.run(config).await,
            Self::Call(flags) => flags.run(config).await,
            Self::Add(flags) => flags.run(config).await,
            Self::Remove(flags) => flags.run(config).await,
            Self::Sync(flags) => flags.run(config).await,
            Self::Update(flags) => flags.run(config).await,
            Self::Push(flags) => flags.run(config).await,
            Self::Config(flags) => flags.run(config).await,
            Self::Grant(flags) => flags.run(config).await,
            Self::Revoke(flags) => flags.run(config),
            Self::New(flags) => flags.run(config),
            Self::Build(flags) => flags.run(config).await,
        }
    }
}
