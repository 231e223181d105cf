//! `llx plugin grant` and `llx plugin revoke`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, value_parser};

use super::super::{Error, Exit};
use super::lookup::{create_options, find_plugin, load_registry};
use super::output::{confirm_grants, write_message};
use crate::capability::{
    Grant, Limits, Origin, Permissions, SecretGrant, parse_variable_name, quote_shell_word,
    resolve_symlinks,
};
use crate::cli::flags::PluginFlags;
use crate::config::Config;
use crate::plugin::{Grants, PluginOptions, grant_policy};

#[derive(Args)]
#[command(
    after_help = "Without flags, it shows the permissions that the plugin requests and prompts for them."
)]
pub struct GrantFlags {
    /// The plugin's name
    plugin: String,

    /// Grant the requested permissions without prompting
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    permissions: PermissionFlags,

    #[command(flatten)]
    limits: LimitFlags,

    #[command(flatten)]
    plugins: PluginFlags,
}

#[derive(Args)]
#[command(after_help = "Without permission flags, it revokes all permissions and limits.")]
pub struct RevokeFlags {
    /// The plugin's name
    plugin: String,

    /// Revoke only from the plugin at this .wasm path, or in this directory
    #[arg(long, value_name = "PATH")]
    plugins: Vec<PathBuf>,

    #[command(flatten)]
    permissions: PermissionFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Permissions")]
struct PermissionFlags {
    /// Send requests to an origin, such as https://api.example.com
    #[arg(long, value_name = "ORIGIN")]
    http: Vec<Origin>,

    /// Read the files in a directory and its subdirectories
    #[arg(long, value_name = "DIR")]
    read: Vec<PathBuf>,

    /// Read and write the files in a directory and its subdirectories
    #[arg(long, value_name = "DIR")]
    write: Vec<PathBuf>,

    /// Add a variable's value, hidden from the plugin, to its requests to an origin: as a bearer token, or in HEADER
    #[arg(long, value_name = "[HEADER=]ENV@ORIGIN")]
    secret: Vec<SecretGrant>,

    /// Read an environment variable
    #[arg(long, value_name = "NAME", value_parser = parse_variable_name)]
    env: Vec<String>,

    /// Call the decision model, at your expense
    #[arg(long)]
    decisions: bool,

    /// Access the files of a task's workspace
    #[arg(long)]
    workspace: bool,

    /// Control a browser
    #[arg(long)]
    browser: bool,

    /// Call every other tool, as the model can
    #[arg(long)]
    tools: bool,

    /// Keep files between runs, in a private /data
    #[arg(long)]
    storage: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// The timeout for one call; overrides --tool-timeout
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..=86_400))]
    time_limit: Option<u32>,

    /// The maximum memory of one instance [default: 256]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u16).range(1..))]
    memory_limit: Option<u16>,

    /// The maximum size of one call's result text [default: 256]
    #[arg(long, value_name = "KIB", value_parser = value_parser!(u16).range(1..))]
    text_limit: Option<u16>,
}

impl GrantFlags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        let options = create_options(&self.plugins);
        let registry = load_registry(config, &options).await?;
        let plugin = find_plugin(&registry, &self.plugin)?;
        let (name, manifest) = (&plugin.name, &plugin.manifest);
        let LimitFlags { time_limit: seconds, memory_limit: memory_mib, text_limit: text_kib } =
            self.limits;
        let mut added = Permissions {
            allow: self.permissions.into_grants(),
            limits: Limits { seconds, memory_mib, text_kib },
        };

        let has_no_flags = added == Permissions::default();
        if has_no_flags {
            let (values, permissions) =
                (&plugin.access.settings.config_values, &plugin.access.permissions);
            added.allow =
                grant_policy::list_requested_grants(config, name, manifest, values, permissions)?;
        }
        grant_policy::validate_grants(config, &options, &added.allow)?;
        if has_no_flags && added.allow.is_empty() {
            write_message(config, &format!("{name} requests no further permissions."));
        } else if has_no_flags {
            let label = format!("{name} ({})", plugin.source);
            if !confirm_grants(config, &label, &added.allow, self.yes).await? {
                return Ok(Exit::Negative);
            }
        }

        let permissions = Grants::update(config, |grants| {
            grants.add_permissions(&plugin.source, &manifest.digest, added)
        })?;
        report_permissions(config, name, &permissions);
        if let Some(message) = plugin.describe_missing_config() {
            write_message(config, &message);
        }
        Ok(Exit::Success)
    }
}

impl RevokeFlags {
    pub fn run(self, config: &Config) -> Result<Exit, Error> {
        let (name, grants) = (&self.plugin, self.permissions.into_grants());
        let options = PluginOptions { paths: self.plugins, ..PluginOptions::default() };
        let revocation = grant_policy::revoke_grants(config, &options, name, &grants)?;
        report_permissions(config, name, &revocation.remaining_permissions);
        for path in &revocation.other_paths {
            let message = format!(
                "Another plugin of that name keeps its grants. To revoke them, run: \
                 llx plugin revoke {} --plugins {}",
                quote_shell_word(name),
                quote_shell_word(&path.to_string_lossy())
            );
            write_message(config, &message);
        }
        match grants.iter().find(|grant| revocation.remaining_permissions.implies_grant(grant)) {
            Some(grant) => Err(Error::Usage(format!("A broader grant still allows {grant}."))),
            None if !revocation.is_changed => {
                Err(Error::Usage("Nothing was revoked. Check the name and the flags.".into()))
            }
            None => Ok(Exit::Success),
        }
    }
}

impl PermissionFlags {
    fn into_grants(self) -> BTreeSet<Grant> {
        let switches = [
            (self.decisions, Grant::Decisions),
            (self.workspace, Grant::Workspace),
            (self.browser, Grant::Browser),
            (self.tools, Grant::Tools),
            (self.storage, Grant::Storage),
        ];
        (self.http.into_iter().map(Grant::Http))
            .chain(self.read.iter().map(|directory| Grant::Read(resolve_symlinks(directory))))
            .chain(self.write.iter().map(|directory| Grant::Write(resolve_symlinks(directory))))
            .chain(self.secret.into_iter().map(Grant::Secret))
            .chain(self.env.into_iter().map(Grant::Env))
            .chain(switches.into_iter().filter_map(|(is_set, grant)| is_set.then_some(grant)))
            .collect()
    }
}

fn report_permissions(config: &Config, name: &str, permissions: &Permissions) {
    let flags = permissions.to_flags().join(" ");
    let flags = if flags.is_empty() { "no grants" } else { &flags };
    write_message(config, &format!("{name} has: {flags}"));
}
