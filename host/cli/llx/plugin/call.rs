//! `llx plugin call`.

use std::io;
use std::sync::Arc;

use clap::Args;

use super::super::{Error, Exit, print_line};
use super::lookup::{create_options, load_registry};
use crate::capability::WritePolicy;
use crate::cli::browser::BrowserFlags;
use crate::cli::flags::{DecisionModelFlag, PluginFlags, WriteFlag};
use crate::cli::prompt::create_approval_prompt;
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::mcp::client::McpServers;
use crate::plugin::PluginOptions;
use crate::tool::{CallScope, Severity};
use crate::{input, limits};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 the call succeeded, 1 it failed, 3 not ready")]
pub struct Flags {
    /// The tool's name
    tool: String,

    /// The arguments, as a JSON object; - reads them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,

    /// Show what the plugin prints, and each access that it makes
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    write: WriteFlag,

    #[command(flatten)]
    decisions: DecisionModelFlag,

    #[command(flatten)]
    plugins: PluginFlags,

    #[command(flatten)]
    browser: BrowserFlags,
}

impl Flags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        let Self { tool, mut arguments, verbose, write, decisions, plugins, browser } = self;
        if arguments == "-" {
            arguments =
                input::read_text(io::stdin(), limits::MAX_STDIN_BYTES).map_err(Error::Stdin)?;
        }
        let mut options = PluginOptions {
            files: Some(if write.allow_write {
                WritePolicy::Allowed
            } else {
                WritePolicy::Refused
            }),
            browser: browser.to_options(),
            approval: create_approval_prompt(&config.redactor),
            decision_model: decisions.model,
            ..create_options(&plugins)
        };
        let mcp_tools = McpServers::load(config, &mut options)?.load_tools(false).await?;
        let registry = Arc::new(load_registry(config, &options).await?);
        StderrWriter::new(config).write_load_failures(&registry);
        StderrWriter::new(config).write_mcp_warnings(&mcp_tools);
        let listener = StderrWriter::new(config).into_listener(verbose);
        let dispatcher = registry.create_dispatcher().with_provider(mcp_tools);
        let call = dispatcher.create_call(tool.clone(), arguments).into();
        let result = tokio::select! {
            biased;
            () = registry.browser.wait_for_window_close() => return Ok(Exit::Interrupted),
            result = dispatcher.dispatch_call(call, CallScope::new(move |event| listener(&event))) => result,
        };
        print_line(config, &result.to_model_text())?;
        for image in &result.images {
            StderrWriter::new(config).write_line(&format!(
                "[{tool}] returned an image: {}, {} bytes",
                image.media_type,
                image.data.len()
            ));
        }
        Ok(match result.failure.as_ref().map(|failure| failure.severity) {
            None => Exit::Success,
            Some(Severity::Error | Severity::Crash) => Exit::Negative,
            Some(Severity::Host) => Exit::NotReady,
        })
    }
}
