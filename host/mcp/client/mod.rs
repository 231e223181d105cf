//! Offers the tools of the user's MCP servers. The servers run outside the sandbox.

mod connection;
mod conversion;
mod endpoint;
mod error;
mod handler;
mod process;
pub mod server_config;
mod tool_cache;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use indexmap::IndexMap;

use self::conversion::{RemoteTool, format_tool_prefix};
pub use self::conversion::{ToolList, is_valid_server_name};
pub use self::error::{ConfigError, ServerError};
pub use self::upstream::Upstream;
use crate::capability::TaintFlag;
use crate::config::Config;
use crate::plugin::PluginOptions;
use crate::tool::{Tool, ToolProvider, ToolRequest, ToolResult};

/// The MCP servers of one run. Dropping it and its [`McpTools`] stops their processes.
pub struct McpServers {
    servers: Vec<Arc<Upstream>>,
    excluded_names: Vec<String>,
    tool_timeout: Duration,
    taint: TaintFlag,
}

/// The tools of [`McpServers`] at the start of a task.
pub struct McpTools {
    /// One message for each server or tool that was skipped.
    pub warnings: Vec<String>,
    tools: IndexMap<String, (Arc<Upstream>, RemoteTool)>,
    tool_timeout: Duration,
    taint: TaintFlag,
}

impl McpServers {
    /// Reads the configuration and starts nothing. Records in `options` the excluded names that
    /// refer to a server, so that they need not match a plugin.
    pub fn load(config: &Config, options: &mut PluginOptions) -> Result<Self, ConfigError> {
        let mut servers = Vec::new();
        for (name, entry) in server_config::load_entries(config, &options.mcp_config_paths)? {
            let prefix = format_tool_prefix(&name);
            let matches = |excluded: &&String| **excluded == name || excluded.starts_with(&prefix);
            options.external_names.extend(options.excluded_names.iter().filter(matches).cloned());
            if entry.is_enabled() && !options.excluded_names.contains(&name) {
                servers.push(Upstream::new(config, name, &entry).into());
            }
        }
        Ok(Self {
            servers,
            excluded_names: options.excluded_names.clone(),
            tool_timeout: options.tool_timeout,
            taint: options.taint.clone(),
        })
    }

    /// Starts only the servers whose tool lists are not cached, and none if `is_replay`.
    pub async fn load_tools(&self, is_replay: bool) -> Result<Arc<McpTools>, ConfigError> {
        let lists = join_all(self.servers.iter().map(|server| server.load_tool_list(!is_replay)));
        let (mut tools, mut warnings) = (IndexMap::new(), Vec::new());
        for (server, list) in self.servers.iter().zip(lists.await) {
            let list = match list {
                Ok(list) => list,
                Err(error) => {
                    warnings.push(format!("Skipped the MCP server {}: {error}.", server.name));
                    continue;
                }
            };
            // A misspelled exclusion would leave in the tool that the user meant to exclude.
            let prefix = format_tool_prefix(&server.name);
            if let Some(name) = self.excluded_names.iter().find(|name| {
                name.starts_with(&prefix)
                    && !is_replay
                    && !list.tools.iter().any(|tool| tool.definition.name == **name)
            }) {
                return Err(ConfigError::UnknownExclusion(name.clone(), server.name.clone()));
            }
            warnings.extend_from_slice(&list.warnings);
            for tool in &list.tools {
                if !self.excluded_names.contains(&tool.definition.name) {
                    tools.insert(tool.definition.name.clone(), (server.clone(), tool.clone()));
                }
            }
        }
        let (tool_timeout, taint) = (self.tool_timeout, self.taint.clone());
        Ok(Arc::new(McpTools { warnings, tools, tool_timeout, taint }))
    }
}

impl ToolProvider for McpTools {
    fn list_tools(&self) -> Vec<Tool> {
        let create_tool = |(server, tool): &(Arc<Upstream>, RemoteTool)| Tool {
            owner: format!("mcp:{}", server.name),
            // The server decides which arguments are valid.
            validates_arguments: true,
            timeout: self.tool_timeout,
            ..Tool::from_definition(tool.definition.clone())
        };
        self.tools.values().map(create_tool).collect()
    }

    fn prepare_tool<'a>(&'a self, name: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(self.tools[name].0.ensure_started())
    }

    fn call_tool(&self, request: ToolRequest) -> BoxFuture<'_, ToolResult> {
        Box::pin(async move {
            let (server, tool) = &self.tools[request.get_name()];
            // Arguments that the schema rejects even after coercion are sent unchanged.
            let coerced = tool.definition.validate_arguments(request.get_arguments()).await;
            let arguments = coerced.as_deref().unwrap_or(request.get_arguments());
            let arguments = match conversion::parse_arguments(arguments) {
                Ok(arguments) => arguments,
                Err(error) => return ToolResult::from_error(error),
            };
            // A server can return anything that the user can read.
            self.taint.set();
            match server.call_tool(&tool.remote_name, arguments).await {
                Ok(result) => conversion::convert_result(result),
                Err(error) => error.to_result(&server.name, &server.redactor),
            }
        })
    }
}
