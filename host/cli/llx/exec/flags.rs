//! The command line of `llx exec`, and of the REPL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, value_parser};

use super::super::Error;
use super::task_input::read_inline_or_file;
use crate::capability::WritePolicy;
use crate::cli::browser::BrowserFlags;
use crate::cli::flags::{
    DecisionModelFlag, LimitFlags, PluginFlags, RecordingFlags, WriteFlag, parse_non_blank,
    parse_seconds,
};
use crate::cli::prompt::create_approval_prompt;
use crate::config::{self, Config, REASONING_EFFORTS, trust};
use crate::limits;
use crate::plugin::{LocalPluginPolicy, PluginOptions};
use crate::runner::RunOptions;

pub const AFTER_HELP: &str = "\
Exit codes: 0 achieved or not stated, 1 not achieved, 2 turns, time or budget ran out, 3 not ready, 130 interrupted

Examples:
  llx exec \"Which modules have no tests?\"
  git diff | llx exec \"Rate the risk\" --schema '{\"type\": \"integer\"}'
  llx exec resume --last \"Now write them\" --allow-write";

#[derive(Args)]
pub struct Flags {
    /// The task, with piped stdin as its context; with none, stdin is the task. `resume ID` or `resume --last` comes first to continue a session
    #[arg(value_name = "TASK")]
    pub words: Vec<String>,

    /// After `resume`: the newest session in this workspace
    #[arg(long)]
    pub last: bool,

    /// Print one JSON event per line
    #[arg(long)]
    pub json: bool,

    /// Print data that matches this JSON Schema, given inline or as @FILE
    #[arg(long, value_name = "SCHEMA")]
    pub schema: Option<String>,

    /// Also write the answer to this file
    #[arg(short, long = "output-last-message", visible_alias = "output", value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Attach a PNG, JPEG, GIF or WebP image to the task
    #[arg(short, long = "image", value_name = "FILE")]
    pub images: Vec<PathBuf>,

    /// Use the first 256 KiB of a longer stdin, instead of failing
    #[arg(long)]
    pub truncate: bool,

    #[command(flatten)]
    pub agent: AgentFlags,

    #[command(flatten)]
    pub recording: RecordingFlags,
}

/// The flags that the REPL also accepts.
#[derive(Args)]
pub struct AgentFlags {
    /// The model [env: LLX_MODEL, else OPENROUTER_MODEL, else the one saved by `llx login`]
    #[arg(short, long, value_name = "SLUG", value_parser = parse_non_blank)]
    pub model: Option<String>,

    /// Append this text, or the contents of @FILE, to the system prompt
    #[arg(long, value_name = "TEXT|@FILE")]
    system: Option<String>,

    /// The model's reasoning effort [env: LLX_REASONING]
    #[arg(long, value_name = "EFFORT", value_parser = REASONING_EFFORTS)]
    pub reasoning: Option<String>,

    /// Show thinking, results, and what plugins print and access; also under --json
    #[arg(short, long)]
    pub verbose: bool,

    /// The maximum number of requests to the model; the last may not call tools
    #[arg(long, help_heading = "Limits", value_name = "N", default_value_t = limits::DEFAULT_TURN_COUNT, value_parser = value_parser!(u32).range(1..=10_000))]
    pub max_turns: u32,

    /// The timeout for a whole task
    #[arg(long, help_heading = "Limits", value_name = "SECONDS", default_value = "1800", value_parser = parse_seconds)]
    pub timeout: Duration,

    #[command(flatten)]
    pub tools: ToolFlags,

    #[command(flatten)]
    pub limits: LimitFlags,
}

/// The flags that determine a task's tools.
#[derive(Args)]
pub struct ToolFlags {
    /// The workspace [default: the current directory]
    #[arg(short = 'C', long = "cd", value_name = "DIR")]
    workspace: Option<PathBuf>,

    #[command(flatten)]
    write_flag: WriteFlag,

    #[command(flatten)]
    pub decisions: DecisionModelFlag,

    #[command(flatten)]
    plugins: PluginFlags,

    #[command(flatten)]
    browser: BrowserFlags,
}

impl ToolFlags {
    pub fn resolve_workspace(&self, default: &Path) -> Result<PathBuf, config::Error> {
        config::resolve_directory(self.workspace.as_deref().unwrap_or(default))
    }

    pub fn to_plugin_options(
        &self,
        config: &Config,
        workspace: PathBuf,
    ) -> Result<PluginOptions, config::Error> {
        let approval = create_approval_prompt(&config.redactor);
        let write_policy = match self.write_flag.to_policy() {
            WritePolicy::Never => approval.clone().map_or(WritePolicy::Never, WritePolicy::Ask),
            policy => policy,
        };
        let local_policy = match trust::is_trusted(&config.directories, &workspace)? {
            true => LocalPluginPolicy::Trusted,
            false => LocalPluginPolicy::AddOnly,
        };
        Ok(PluginOptions {
            workspace,
            decision_model: self.decisions.model.clone(),
            files: Some(write_policy),
            offers_browser: true,
            offers_script: true,
            browser: self.browser.to_options(),
            approval,
            ..self.plugins.to_options(local_policy)
        })
    }
}

impl AgentFlags {
    pub fn to_run_options(&self, config: &Config, workspace: PathBuf) -> Result<RunOptions, Error> {
        Ok(RunOptions {
            plugins: self.tools.to_plugin_options(config, workspace)?,
            max_tokens: self.limits.max_tokens,
            instructions: self.system.as_deref().map(read_inline_or_file).transpose()?,
            reads_project_instructions: true,
            limits: self.limits.to_limits(self.max_turns),
            timeout: Some(self.timeout),
            idle_timeout: self.limits.idle.idle_timeout,
            reasoning_effort: self.reasoning.clone(),
            ..RunOptions::default()
        })
    }
}

impl Flags {
    /// Returns true if any given flag requires a single task.
    pub fn is_for_one_task(&self) -> bool {
        let RecordingFlags { record, replay } = &self.recording;
        self.json
            || self.last
            || self.truncate
            || !self.images.is_empty()
            || self.schema.is_some()
            || [&self.output, record, replay].iter().any(|path| path.is_some())
    }
}
