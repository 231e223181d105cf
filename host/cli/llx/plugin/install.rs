//! `llx plugin add` and `llx plugin remove`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;

use super::super::{Error, Exit};
use super::config::parse_assignment;
use super::output::{report_installation, run_with_progress, write_message};
use crate::cli::prompt;
use crate::config::Config;
use crate::distribution::{self, AddRequest, Installer, ProjectInstaller};
use crate::plugin::install;

#[derive(Args)]
pub struct AddFlags {
    /// A .wasm file, an https URL, or oci://REGISTRY/REPOSITORY[:TAG|@DIGEST]
    source: String,

    /// Record it in the project's toolhost.toml and toolhost.lock, instead of your plugin directory
    #[arg(long)]
    project: bool,

    /// The name to install it under [default: its file stem or repository name; for a name such as plugin.wasm, its own]
    #[arg(long)]
    name: Option<String>,

    /// Refuse the component unless it has this digest; required for an http URL
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,

    /// Refuse the artifact unless it has a cosign signature by this key
    #[arg(long, value_name = "FILE")]
    public_key: Option<PathBuf>,

    /// A configuration value for the plugin; it is committed, so it must not be a secret
    #[arg(long, value_name = "KEY=VALUE", requires = "project", value_parser = parse_assignment)]
    config: Vec<(String, String)>,
}

#[derive(Args)]
pub struct RemoveFlags {
    /// The plugin's name
    plugin: String,

    /// Remove it from the project's toolhost.toml and toolhost.lock
    #[arg(long)]
    project: bool,

    /// Delete the files that it stored in /data without prompting [default without a terminal: keep them]
    #[arg(short, long)]
    yes: bool,
}

impl AddFlags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let Self { source, project: is_for_project, name, sha256, public_key, config: values } =
            self;
        let config_values = values.into_iter().collect();
        let request =
            AddRequest { source, name, sha256, public_key_path: public_key, config_values };
        let (plugin, manifest_path) = run_with_progress(config, async |installer| {
            if !is_for_project {
                return Ok::<_, Error>((installer.add_plugin(&request).await?, None));
            }
            let project = ProjectInstaller::open_or_create(installer)?;
            Ok((project.add_plugin(&request).await?, Some(project.get_manifest_path())))
        })
        .await?;
        let location = match manifest_path {
            Some(path) => format!("{} for {}", plugin.name, path.display()),
            None => plugin.path.display().to_string(),
        };
        report_installation(config, &location, &plugin);
        Ok(Exit::Success)
    }
}

impl RemoveFlags {
    /// For a plugin that was removed earlier, it offers to delete the storage that was kept.
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let name = &self.plugin;
        let installer = Installer { config, on_progress: &|_, _| {} };
        let project = self.project.then(|| ProjectInstaller::open(installer)).transpose()?;
        let id = match &project {
            Some(project) => project.get_plugin_id(name),
            None => install::get_plugin_id(config, name)?,
        };
        let storage_path = id.get_storage_path(&config.directories).filter(|path| path.exists());
        let removed =
            match project {
                Some(project) => match project.remove_plugin(name) {
                    Err(distribution::Error::Undeclared(..)) if storage_path.is_some() => None,
                    result => Some(result.map(|()| {
                        format!("{name} from {}", project.get_manifest_path().display())
                    })?),
                },
                None => match install::remove_plugin(config, name) {
                    Err(install::Error::NotInstalled(_)) if storage_path.is_some() => None,
                    result => Some(result?.display().to_string()),
                },
            };
        if let Some(removed) = removed {
            write_message(
                config,
                &format!("Removed {removed}, with its grants and configuration."),
            );
        }

        let Some(path) = storage_path else { return Ok(Exit::Success) };
        let question = "Delete the files that it stored in /data?";
        let is_approved = self.yes
            || (io::stdin().is_terminal()
                && prompt::confirm_yes_or_no(question).await.map_err(Error::Stdin)?);
        let message = if is_approved {
            id.delete_storage(&config.directories)?;
            "Deleted its storage.".into()
        } else {
            format!(
                "Kept its storage, {}. To delete it, repeat this command with --yes.",
                path.display()
            )
        };
        write_message(config, &message);
        Ok(Exit::Success)
    }
}
