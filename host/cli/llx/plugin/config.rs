//! `llx plugin config`.

use std::collections::BTreeSet;
use std::sync::Arc;

use clap::Args;

use super::super::{Error, Exit, print_line};
use super::lookup::{create_options, find_plugin, load_registry};
use super::output::write_message;
use crate::capability::{ConfigValues, Grant};
use crate::cli::flags::PluginFlags;
use crate::cli::terminal::format_table;
use crate::config::Config;
use crate::plugin::{Grants, Plugin, config_policy};

#[derive(Args)]
#[command(after_help = "Without assignments, it shows the plugin's keys and their values. \
    Your values override those in toolhost.toml.")]
pub struct Flags {
    /// The plugin's name
    plugin: String,

    /// A value to set; the plugin can read it, so grant a credential with --secret instead
    #[arg(value_name = "KEY=VALUE", value_parser = parse_assignment)]
    assignments: Vec<(String, String)>,

    /// Delete your value of this key
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,

    #[command(flatten)]
    plugins: PluginFlags,
}

impl Flags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        let registry = load_registry(config, &create_options(&self.plugins)).await?;
        let plugin = find_plugin(&registry, &self.plugin)?;
        if self.assignments.is_empty() && self.unset.is_empty() {
            let user_values = Grants::load(config)?.config.get_values(&plugin.get_id());
            print_values(config, plugin, &user_values)?;
        } else {
            let assignments = self.assignments.into_iter().collect();
            let user_values = config_policy::update_values(plugin, &assignments, &self.unset)?;
            print_values(config, plugin, &user_values)?;
            report_changed_grants(config, plugin, &user_values);
        }
        Ok(Exit::Success)
    }
}

pub fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let assignment = text.split_once('=').filter(|(key, _)| !key.is_empty());
    assignment.map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

fn print_values(config: &Config, plugin: &Plugin, user_values: &ConfigValues) -> Result<(), Error> {
    let (manifest, project_values) = (&plugin.manifest, plugin.get_project_values());
    let values = manifest.resolve_config(&project_values, user_values);
    let keys =
        BTreeSet::from_iter(manifest.config_keys.iter().map(|it| &it.name).chain(values.keys()));
    if keys.is_empty() {
        write_message(config, &format!("{} declares no configuration key.", plugin.name));
        return Ok(());
    }
    let rows = keys.into_iter().map(|key| {
        let declaration = manifest.config_keys.iter().find(|it| it.name == *key);
        let source = match values.get(key) {
            Some(_) if user_values.contains_key(key) => "user",
            Some(_) if project_values.contains_key(key) => "toolhost.toml",
            Some(_) => "default",
            None if declaration.is_some_and(|it| it.is_required) => "missing",
            None => "unset",
        };
        let description = declaration.map(|it| it.description.clone()).unwrap_or_default();
        [key.clone(), values.get(key).cloned().unwrap_or_default(), source.into(), description]
    });
    print_line(config, &format_table(["KEY", "VALUE", "FROM", "DESCRIPTION"], rows.collect()))
}

/// `plugin` has the values from before the change.
fn report_changed_grants(config: &Config, plugin: &Plugin, user_values: &ConfigValues) {
    let Plugin { name, manifest, access, .. } = plugin;
    let values = manifest.resolve_config(&plugin.get_project_values(), user_values);
    let [previous, current] = [&access.settings.config_values, &values]
        .map(|values| manifest.list_requested_grants(values, &config.directories));
    for grant in previous.difference(&current).filter(|it| access.permissions.allow.contains(it)) {
        let command = plugin.build_command("revoke");
        write_message(config, &format!("To revoke the previous origin, run: {command} {grant}"));
    }
    if current.iter().any(|grant: &Grant| !access.permissions.implies_grant(grant)) {
        let command = plugin.build_grant_command();
        write_message(config, &format!("To review and grant what {name} requests, run: {command}"));
    }
}
