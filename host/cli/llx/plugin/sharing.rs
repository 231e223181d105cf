//! `llx plugin sync`, `llx plugin update` and `llx plugin push`.

use std::sync::Arc;

use clap::Args;

use super::super::{Error, Exit, print_line};
use super::lookup::{create_options, find_plugin, load_registry, resolve_argument};
use super::output::{confirm_grants, report_grant_status, run_with_progress, write_message};
use crate::cli::flags::PluginFlags;
use crate::cli::terminal::start_spinner;
use crate::config::Config;
use crate::distribution::{Installer, PluginUpdate, ProjectInstaller, Reference, push_plugin};

/// As Docker abbreviates a digest.
const SHORT_DIGEST_LENGTH: usize = 12;

#[derive(Args)]
#[command(
    after_help = "Exit codes: 0 installed and granted, 1 a permission was declined, 3 not ready"
)]
pub struct SyncFlags {
    /// Grant the requested permissions without prompting
    #[arg(short, long)]
    yes: bool,
}

#[derive(Args)]
pub struct UpdateFlags {
    /// The plugin's name [default: every plugin of the project]
    plugin: Option<String>,
}

#[derive(Args)]
#[command(
    after_help = "Prints a reference by digest. Credentials come from Docker's configuration."
)]
pub struct PushFlags {
    /// The plugin's name, or the path of a .wasm file
    plugin: String,

    /// oci://REGISTRY/REPOSITORY[:TAG]
    reference: Reference,

    #[command(flatten)]
    plugins: PluginFlags,
}

impl SyncFlags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let sync = async |installer: Installer<'_>| {
            ProjectInstaller::open(installer)?.sync_plugins().await
        };
        let plugins = run_with_progress(config, sync).await?;
        let mut exit = Exit::Success;
        for plugin in plugins {
            let label = format!("{} ({})", plugin.name, plugin.source);
            for (key, value) in &plugin.config_values {
                write_message(config, &format!("{} is configured with {key}={value}", plugin.name));
            }
            let grants = &plugin.proposed_permissions.allow;
            if grants.is_empty() || confirm_grants(config, &label, grants, self.yes).await? {
                plugin.approve(config)?;
                write_message(config, &format!("{label} is ready."));
            } else {
                exit = Exit::Negative;
            }
        }
        Ok(exit)
    }
}

impl UpdateFlags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let update = async |installer: Installer<'_>| {
            ProjectInstaller::open(installer)?.update_plugins(self.plugin.as_deref()).await
        };
        run_with_progress(config, update).await?.iter().for_each(|it| report_update(config, it));
        Ok(Exit::Success)
    }
}

impl PushFlags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        let mut options = create_options(&self.plugins);
        let name = resolve_argument(&self.plugin, &mut options);
        let registry = load_registry(config, &options).await?;
        let plugin = find_plugin(&registry, name)?;
        let spinner = start_spinner(&format!("Pushing {name} to {}", self.reference));
        let reference = push_plugin(config, plugin, &self.reference).await?;
        drop(spinner);
        print_line(config, &reference.to_string())?;
        Ok(Exit::Success)
    }
}

fn report_update(config: &Config, update: &PluginUpdate) {
    let PluginUpdate { name, previous_sha256, differences, plugin } = update;
    let Some(plugin) = plugin else {
        return write_message(config, &format!("Removed {name} from the lock file."));
    };
    let sha256 = &plugin.manifest.digest;
    let summary = match previous_sha256 {
        Some(previous) if previous == sha256 => format!("{name} is up to date."),
        Some(previous) => format!(
            "Updated {name} from {previous:.SHORT_DIGEST_LENGTH$} to {sha256:.SHORT_DIGEST_LENGTH$}."
        ),
        None => format!("Locked {name} at {sha256:.SHORT_DIGEST_LENGTH$}."),
    };
    write_message(config, &summary);
    for (label, items) in [
        ("Added tool", &differences.added_tools),
        ("Removed tool", &differences.removed_tools),
        ("Changed tool", &differences.changed_tools),
        ("Added permission", &differences.added_permissions),
        ("Removed permission", &differences.removed_permissions),
    ] {
        items.iter().for_each(|item| write_message(config, &format!("  {label}: {item}")));
    }
    report_grant_status(config, plugin);
}
