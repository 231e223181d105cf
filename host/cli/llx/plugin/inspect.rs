//! `llx plugin inspect`.

use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::super::{Error, Exit, print_line};
use super::lookup::{create_options, find_plugin, load_registry, resolve_argument};
use crate::cli::flags::PluginFlags;
use crate::cli::terminal::to_single_line;
use crate::config::Config;
use crate::plugin::{Need, Plugin};

#[derive(Args)]
pub struct Flags {
    /// The plugin's name, or the path of a .wasm file
    plugin: String,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    plugins: PluginFlags,
}

impl Flags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        let mut options = create_options(&self.plugins);
        let name = resolve_argument(&self.plugin, &mut options);
        let registry = load_registry(config, &options).await?;
        let plugin = find_plugin(&registry, name)?;
        let component = plugin.load_component().await;
        let imports = component.map_err(|error| Error::Usage(error.to_string()))?.list_imports();
        let format = if self.json { format_json } else { format_text };
        print_line(config, &format(plugin, &imports))?;
        Ok(Exit::Success)
    }
}

/// Formats each requested permission as the flag that grants it.
fn format_needs(plugin: &Plugin) -> Vec<String> {
    let values = &plugin.access.settings.config_values;
    let format_need = |need: &Need| match need.to_grant(values, &plugin.config.directories) {
        Some(Ok(grant)) => grant.to_string(),
        Some(Err(error)) => format!("malformed: {error}"),
        None => format!("--{need}"),
    };
    plugin.manifest.needs.iter().map(format_need).collect()
}

fn format_json(plugin: &Plugin, imports: &[String]) -> String {
    let manifest = &plugin.manifest;
    let tools = manifest.tools.iter().map(|tool| &tool.definition);
    let config_keys = manifest.config_keys.iter().map(|key| {
        let value = plugin.access.settings.config_values.get(&key.name);
        json!({"name": key.name, "description": key.description, "required": key.is_required, "value": value})
    });
    json!({
        "name": plugin.name,
        "version": manifest.version,
        "from": plugin.source.to_string(),
        "sha256": manifest.digest,
        "stateful": manifest.stateful,
        "tools": Vec::from_iter(tools),
        "skipped": manifest.skipped,
        "imports": imports,
        "needs": format_needs(plugin),
        "config": Vec::from_iter(config_keys),
        "grants": plugin.access.permissions.to_flags(),
        "changed_since_granted": plugin.has_changed,
    })
    .to_string()
}

fn format_text(plugin: &Plugin, imports: &[String]) -> String {
    let manifest = &plugin.manifest;
    let mut lines = vec![
        format!("{} {}", plugin.name, manifest.version).trim_end().into(),
        format!("From: {}", plugin.source),
        format!("SHA-256: {}", manifest.digest),
    ];
    lines.extend(manifest.stateful.then(|| "It keeps state between calls.".into()));
    lines.extend(
        plugin.has_changed.then(|| "The file has changed, so it has lost its grants.".into()),
    );
    let tools = manifest.tools.iter().flat_map(|tool| {
        [
            format!("{}: {}", tool.definition.name, tool.definition.description),
            format!("  {}", tool.definition.parameters),
        ]
        .into_iter()
        .chain(tool.definition.output_schema.iter().map(|schema| format!("  Returns {schema}")))
    });
    let config_keys =
        manifest.config_keys.iter().map(|it| format!("{}: {}", it.name, it.description));
    for (heading, items) in [
        ("Tools", tools.collect()),
        ("Skipped", manifest.skipped.clone()),
        ("Imports", imports.into()),
        ("Configuration", config_keys.collect()),
        ("Needs", format_needs(plugin)),
        ("Grants", plugin.access.permissions.to_flags()),
    ] {
        lines.push(format!("{heading}:{}", if items.is_empty() { " none" } else { "" }));
        lines.extend(items.iter().map(|item| format!("  {item}")));
    }
    Vec::from_iter(lines.iter().map(|line| to_single_line(line))).join("\n")
}
