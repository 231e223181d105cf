//! The messages, prompts and progress that several subcommands write to stderr.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};

use indicatif::HumanBytes;

use super::super::Error;
use crate::capability::Grant;
use crate::cli::prompt;
use crate::cli::terminal::{StderrWriter, start_spinner, to_single_line};
use crate::config::Config;
use crate::distribution::{Installer, Progress};
use crate::plugin::install::InstalledPlugin;

/// Writes one line, even if `message` contains text from a plugin or a server.
pub fn write_message(config: &Config, message: &str) {
    StderrWriter::new(config).write_line(&to_single_line(message));
}

/// Runs `operation` with a spinner that shows its current step on a terminal.
pub async fn run_with_progress<T>(
    config: &Config,
    operation: impl AsyncFnOnce(Installer) -> T,
) -> T {
    let spinner = start_spinner("Resolving");
    let on_progress = |name: &str, progress: Progress| {
        spinner.set_message(match progress {
            Progress::Download { received_bytes, total_bytes } => {
                let total = total_bytes.map(|it| format!(" of {}", HumanBytes(it as u64)));
                let received = HumanBytes(received_bytes as u64);
                format!("Downloading {name}: {received}{}", total.unwrap_or_default())
            }
            Progress::Compile => format!("Compiling {name}, once"),
        })
    };
    operation(Installer { config, on_progress: &on_progress }).await
}

/// `location` is the installed file, or the manifest that declares it.
pub fn report_installation(config: &Config, location: &str, plugin: &InstalledPlugin) {
    let tool_names = plugin.manifest.tools.iter().map(|tool| tool.definition.name.as_str());
    let tool_names = Vec::from_iter(tool_names).join(", ");
    write_message(config, &format!("Installed {location}, which offers: {tool_names}"));
    for skipped_function in &plugin.manifest.skipped {
        write_message(config, &format!("Skipped {skipped_function}."));
    }
    report_grant_status(config, plugin);
}

pub fn report_grant_status(config: &Config, plugin: &InstalledPlugin) {
    if plugin.has_lost_grants {
        write_message(config, "The grants of the previous version were revoked.");
    }
    if !plugin.missing_keys.is_empty() {
        let assignments =
            String::from_iter(plugin.missing_keys.iter().map(|key| format!(" {key}=VALUE")));
        write_message(
            config,
            &format!("To configure it, run: llx plugin config {}{assignments}", plugin.name),
        );
    }
    if plugin.has_unmet_grants {
        let hint = "To review and grant the permissions that it requests, run: llx plugin grant";
        write_message(config, &format!("{hint} {}", plugin.name));
    }
}

/// Lists the `grants` that the plugin `label` requests, and prompts unless they are `is_approved`.
pub async fn confirm_grants(
    config: &Config,
    label: &str,
    grants: &BTreeSet<Grant>,
    is_approved: bool,
) -> Result<bool, Error> {
    write_message(config, &format!("{label} requests permission to:"));
    grants
        .iter()
        .for_each(|grant| write_message(config, &format!("  {}", grant.get_description())));
    if !is_approved && !io::stdin().is_terminal() {
        let message = "Cannot prompt, because stdin is not a terminal. Pass --yes to grant them.";
        return Err(Error::Usage(message.into()));
    }
    let is_approved =
        is_approved || prompt::confirm_yes_or_no("Allow it?").await.map_err(Error::Stdin)?;
    if !is_approved {
        write_message(config, "Nothing was granted.");
    }
    Ok(is_approved)
}
