//! `llx plugin list`.

use std::sync::Arc;

use super::super::{Error, Exit, print_line};
use super::lookup::load_registry;
use crate::cli::terminal::{StderrWriter, format_table, truncate_text};
use crate::config::Config;
use crate::mcp::client::McpServers;
use crate::plugin::PluginOptions;
use crate::tool::{Tool, ToolProvider};

const MAX_VERSION_LENGTH: usize = 24;

pub async fn run(config: &Arc<Config>, mut options: PluginOptions) -> Result<Exit, Error> {
    let mcp_tools = McpServers::load(config, &mut options)?.load_tools(false).await?;
    let registry = load_registry(config, &options).await?;
    let mut rows = Vec::new();
    for (plugin, served_tools) in registry.list_plugins() {
        let tools = plugin.manifest.tools.iter().map(|tool| {
            let is_served =
                served_tools.iter().any(|it| it.definition.name == tool.definition.name);
            let note = match registry.find_plugin_for_tool(&tool.definition.name) {
                _ if is_served => String::new(),
                None => " (excluded)".into(),
                Some(other) if other.source == plugin.source => {
                    " (disabled: its replacement did not load)".into()
                }
                Some(other) => format!(" (replaced by {})", other.name),
            };
            format!("{}{note}", tool.definition.name)
        });
        let skipped_count = Some(plugin.manifest.skipped.len()).filter(|&count| count > 0);
        let tools = tools
            .chain(skipped_count.map(|count| format!("({count} skipped; see inspect)")))
            .chain(plugin.has_changed.then(|| "(changed, so its grants are lost)".into()));
        let version = truncate_text(&plugin.manifest.version, MAX_VERSION_LENGTH);
        rows.push([
            plugin.name.clone(),
            version,
            plugin.source.to_string(),
            tools.collect::<Vec<_>>().join(", "),
        ]);
    }
    for failure in registry.get_load_failures() {
        let cause = format!("not loaded: {}", failure.cause);
        rows.push([failure.source.get_name(), "-".into(), failure.source.to_string(), cause]);
    }
    for tools in mcp_tools.list_tools().chunk_by(|first, second| first.owner == second.owner) {
        let names = Vec::from_iter(tools.iter().map(Tool::get_name)).join(", ");
        rows.push([tools[0].owner.clone(), "-".into(), "MCP server".into(), names]);
    }

    StderrWriter::new(config).write_mcp_warnings(&mcp_tools);
    print_line(config, &format_table(["PLUGIN", "VERSION", "FROM", "TOOLS"], rows))?;
    Ok(Exit::Success)
}
