//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::agent::RunLimits;
use crate::capability::WritePolicy;
use crate::plugin::{LocalPluginPolicy, PluginOptions};

/// One day. The bound also prevents deadline overflow.
const MAX_SECONDS: f64 = 86_400.0;

#[derive(Args)]
#[command(next_help_heading = "Plugins")]
pub struct PluginFlags {
    /// Also load this .wasm file, or those in this directory; later paths take precedence [env: TOOLHOST_PLUGINS]
    #[arg(long, value_name = "PATH")]
    pub plugins: Vec<PathBuf>,

    /// Also use the MCP servers in this {"mcpServers": …} file; they run outside the sandbox
    #[arg(long, value_name = "FILE")]
    pub mcp_config: Vec<PathBuf>,

    /// Exclude this tool, plugin or MCP server
    #[arg(long, value_name = "NAME")]
    pub without: Vec<String>,

    /// The timeout for one tool call
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    pub tool_timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Send no further request once the reported cost exceeds this
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,

    /// The maximum number of tokens in one response
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_tokens: Option<u32>,

    #[command(flatten)]
    pub idle: IdleFlag,

    /// End the run when a plugin crashes, instead of telling the model
    #[arg(long)]
    pub fail_on_crash: bool,
}

#[derive(Args)]
pub struct IdleFlag {
    /// Fail when the server sends no data for this long
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    pub idle_timeout: Duration,
}

impl PluginFlags {
    pub fn to_options(&self, local_policy: LocalPluginPolicy) -> PluginOptions {
        PluginOptions {
            paths: self.plugins.clone(),
            mcp_config_paths: self.mcp_config.clone(),
            excluded_names: self.without.clone(),
            tool_timeout: self.tool_timeout,
            local_policy,
            ..PluginOptions::default()
        }
    }
}

impl LimitFlags {
    pub fn to_limits(&self, max_turn_count: u32) -> RunLimits {
        RunLimits { max_turn_count, budget: self.budget, fail_on_crash: self.fail_on_crash }
    }
}

#[derive(Args)]
pub struct WriteFlag {
    /// Let tools create and change files in the workspace
    #[arg(long)]
    pub allow_write: bool,
}

impl WriteFlag {
    pub fn to_policy(&self) -> WritePolicy {
        if self.allow_write { WritePolicy::Allowed } else { WritePolicy::Never }
    }
}

#[derive(Args)]
pub struct DecisionModelFlag {
    /// The model that plugins ask for decisions [env: LLX_DECISION_MODEL] [default: ~typesafe/jev-latest]
    #[arg(id = "decision_model", long = "decision-model", value_name = "SLUG", value_parser = parse_non_blank)]
    pub model: Option<String>,
}

pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MAX_SECONDS);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or(format!("expected seconds, above 0 and at most {MAX_SECONDS}"))
}

pub fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.ok_or("expected US dollars, such as 0.05")
}

pub fn parse_non_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("value must not be empty") } else { Ok(text.into()) }
}

#[derive(Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordingFlags {
    /// Save the run's HTTP exchanges and tool results, without keys
    #[arg(long, value_name = "FILE", conflicts_with = "replay")]
    pub record: Option<PathBuf>,

    /// Run the loop and plugins on a recording's responses, and fail if a tool's result differs
    #[arg(long, value_name = "FILE")]
    pub replay: Option<PathBuf>,
}
