//! `llx mcp list`.

use std::path::PathBuf;

use clap::Args;
use futures_util::future::join_all;
use serde_json::{Map, json};

use crate::cli::llx::{Error, Exit, print_line};
use crate::cli::terminal::to_single_line;
use crate::config::Config;
use crate::mcp::client::server_config::{self, ServerEntry};
use crate::mcp::client::{ToolList, Upstream};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 every server listed its tools, 1 one failed, 3 not ready")]
pub struct ListFlags {
    /// Also list the servers in this {"mcpServers": …} file
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,

    /// Print one object with each server's tools, as the server describes them, or its error
    #[arg(long)]
    json: bool,
}

impl ListFlags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let mut entries = server_config::load_entries(config, &self.mcp_config)?;
        entries.retain(|_, entry| entry.is_enabled());
        let results = join_all(entries.iter().map(async |(name, entry)| {
            Upstream::new(config, name.clone(), entry).fetch_tools().await
        }));
        let results = results.await;

        let (mut servers, mut lines) = (Map::new(), Vec::new());
        for ((name, entry), result) in entries.iter().zip(&results) {
            let (value, text) = match result {
                Ok((tools, list)) => (json!({"tools": tools}), format_tools(list)),
                Err(error) => {
                    let message = config.redactor.redact_message(&error.to_string());
                    (json!({"error": message}), format!("  Failed: {}.", to_single_line(&message)))
                }
            };
            servers.insert(name.clone(), value);
            let endpoint = config.redactor.redact_message(&format_endpoint(entry));
            lines.push(format!("{name}: {endpoint}\n{text}"));
        }
        let output = match (self.json, lines.is_empty()) {
            (true, _) => json!(servers).to_string(),
            (false, true) => "No MCP server is enabled. Add one with `llx mcp add`.".into(),
            (false, false) => lines.join("\n"),
        };
        print_line(config, &output)?;
        Ok(if results.iter().all(Result::is_ok) { Exit::Success } else { Exit::Negative })
    }
}

/// Returns one indented line for each tool and each warning.
pub fn format_tools(list: &ToolList) -> String {
    let names = list.tools.iter().map(|tool| &tool.definition.name);
    let lines = Vec::from_iter(names.chain(&list.warnings).map(|line| format!("  {line}")));
    if lines.is_empty() { "  No tools.".into() } else { lines.join("\n") }
}

fn format_endpoint(entry: &ServerEntry) -> String {
    let words = entry.url.iter().chain(&entry.command).chain(&entry.args);
    Vec::from_iter(words.map(String::as_str)).join(" ")
}
