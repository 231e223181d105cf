//! The command line of `ask-openrouter`.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use crate::cli::browser::BrowserFlags;
use crate::cli::flags::{
    DecisionModelFlag, LimitFlags, PluginFlags, RecordingFlags, parse_non_blank,
};
use crate::cli::prompt::create_approval_prompt;
use crate::config::Config;
use crate::plugin::{LocalPluginPolicy, PluginOptions};
use crate::runner::{Role, RunOptions, SetupError};

/// Eight turns that may call tools, and one for the answer.
const MAX_TURN_COUNT: u32 = 9;

const AFTER_HELP: &str = "\
Settings, from the environment or else ./.env:
  OPENROUTER_API_KEY    Your key; else the one saved by `llx login`
  OPENROUTER_MODEL      The model; else the one saved by `llx login`
  OPENROUTER_BASE_URL   Any compatible server [default: https://openrouter.ai/api/v1]
  LANGFUSE_PUBLIC_KEY, LANGFUSE_SECRET_KEY, LANGFUSE_BASE_URL,
  LANGFUSE_TRACING_ENVIRONMENT, LANGFUSE_RELEASE   Tracing

Exit codes: 0 answered, 1 usage or settings, 2 failed, 3 limit reached, 130 or 143 interrupted

Example:
  ask-openrouter --model openai/gpt-4o-mini -q \"Which paid model has the cheapest input?\"";

/// Answers questions about OpenRouter's models and prices, using sandboxed tools.
#[derive(Parser)]
#[command(
    name = "ask-openrouter",
    bin_name = "ask-openrouter",
    args_override_self = true,
    disable_help_flag = true,
    after_help = AFTER_HELP
)]
pub struct Flags {
    /// The question; without this flag it is read from stdin
    #[arg(short, value_name = "QUESTION", allow_hyphen_values = true)]
    pub question: Option<String>,

    /// The model that answers
    #[arg(long, value_name = "SLUG", value_parser = parse_non_blank)]
    pub model: Option<String>,

    /// Show the model's thinking on stderr [default: when that is a terminal]
    #[arg(long, conflicts_with = "no_thinking")]
    thinking: bool,

    /// Hide the model's thinking
    #[arg(long)]
    no_thinking: bool,

    /// Show the trace id, each tool call, and what plugins print and access
    #[arg(long)]
    pub verbose: bool,

    /// Write only one JSON object, at the end: to stdout, or on failure to stderr
    #[arg(long)]
    json: bool,

    /// Print this help
    #[arg(short, long)]
    help: bool,

    /// Print the version
    #[arg(short, long)]
    version: bool,

    /// Let the model run JavaScript that calls the other tools
    #[arg(long = "script", help_heading = "Plugins")]
    offers_script: bool,

    /// Offer the model a web browser
    #[arg(long = "browser", help_heading = "Browser")]
    pub offers_browser: bool,

    #[command(flatten)]
    pub decisions: DecisionModelFlag,

    #[command(flatten)]
    pub browser: BrowserFlags,

    #[command(flatten)]
    pub plugins: PluginFlags,

    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub recording: RecordingFlags,
}

impl Flags {
    pub fn get_thinking(&self) -> Option<bool> {
        (self.thinking || self.no_thinking).then_some(self.thinking)
    }

    pub fn to_run_options(&self, config: &Config) -> Result<RunOptions, SetupError> {
        let plugins = PluginOptions {
            decision_model: self.decisions.model.clone(),
            offers_browser: self.offers_browser,
            offers_script: self.offers_script,
            browser: self.browser.to_options(),
            approval: create_approval_prompt(&config.redactor),
            ..self.plugins.to_options(LocalPluginPolicy::MayReplace)
        };
        // Without `-q` the question was piped in.
        if self.question.is_none() {
            plugins.taint.set();
        }
        Ok(RunOptions {
            plugins,
            limits: self.limits.to_limits(MAX_TURN_COUNT),
            idle_timeout: self.limits.idle.idle_timeout,
            max_tokens: self.limits.max_tokens,
            role: Role::Adviser,
            recording_path: self.recording.record.clone(),
            ..RunOptions::default()
        })
    }

    pub fn render_help() -> String {
        Self::command().render_help().to_string()
    }
}

/// The flags that apply even when the rest of the command line is invalid.
#[derive(Default)]
pub struct EarlyFlags {
    pub help: bool,
    pub version: bool,
    pub json: bool,
}

impl EarlyFlags {
    pub fn scan(arguments: &[OsString]) -> Self {
        let mut flags = Self::default();
        let mut arguments = arguments.iter().skip(1);
        while let Some(argument) = arguments.next() {
            let argument = argument.to_string_lossy();
            match argument.strip_prefix('-') {
                Some("-help") => flags.help = true,
                Some("-version") => flags.version = true,
                Some("-json") => flags.json = true,
                Some(letters) => {
                    let rest = letters.trim_start_matches(['h', 'v']);
                    let switches = &letters[..letters.len() - rest.len()];
                    if rest.is_empty() || rest.starts_with('q') {
                        flags.help |= switches.contains('h');
                        flags.version |= switches.contains('v');
                    }
                    if rest == "q" {
                        arguments.next();
                    }
                }
                None => {}
            }
        }
        flags
    }
}
