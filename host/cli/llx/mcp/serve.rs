//! `llx mcp` without a subcommand, which serves the tools.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::http::HttpFlags;
use crate::capability::TaintFlag;
use crate::cli::browser::BrowserFlags;
use crate::cli::flags::{DecisionModelFlag, PluginFlags, WriteFlag};
use crate::cli::llx::{Error, Exit};
use crate::cli::plugins::create_compile_spinner;
use crate::cli::terminal::StderrWriter;
use crate::config::{self, Config, trust};
use crate::limits::MAX_MCP_MESSAGE_BYTES;
use crate::mcp::server::{Server, ServerEvent};
use crate::plugin::{LocalPluginPolicy, PluginOptions, RegistryBuilder};

#[derive(Args)]
pub struct ServeFlags {
    /// Also offer the tools that read the workspace's files; --allow-write implies it
    #[arg(long)]
    files: bool,

    #[command(flatten)]
    write: WriteFlag,

    /// Also offer the browser, which reaches only the hosts given by --allow-host
    #[arg(long)]
    browser: bool,

    /// Also offer run_script, which runs JavaScript that calls the other tools
    #[arg(long)]
    script: bool,

    #[command(flatten)]
    decisions: DecisionModelFlag,

    /// The workspace; its plugins directory is loaded only after `llx trust`
    #[arg(short = 'C', long = "cd", value_name = "DIR", default_value = ".")]
    workspace: PathBuf,

    /// Log what plugins print and access to stderr
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    http: HttpFlags,

    #[command(flatten)]
    plugins: PluginFlags,

    #[command(flatten)]
    browser_flags: BrowserFlags,
}

impl ServeFlags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        if !self.plugins.mcp_config.is_empty() {
            let message = "`llx mcp` does not serve other servers' tools. Leave out --mcp-config.";
            return Err(Error::Usage(message.into()));
        }
        let builder = RegistryBuilder::from_config(config, &self.to_plugin_options(config)?)?;
        let listener = create_listener(config.clone(), self.verbose);
        let server = Server::load(config, builder, create_compile_spinner(false), listener).await?;
        match self.http.bind_listener(config).await? {
            Some(listener) => match server.serve_http(listener).await {},
            None => server.serve_stdio().await.map(|()| Exit::Success).map_err(Error::Start),
        }
    }

    fn to_plugin_options(&self, config: &Config) -> Result<PluginOptions, Error> {
        let workspace = config::resolve_directory(&self.workspace)?;
        // What the client's model has read is unknown, so it counts as private data.
        let taint = TaintFlag::default();
        taint.set();
        // The client chooses the working directory, which may be an untrusted repository.
        let local_policy = match trust::is_trusted(&config.directories, &workspace)? {
            true => LocalPluginPolicy::Trusted,
            false => LocalPluginPolicy::Denied,
        };
        Ok(PluginOptions {
            files: (self.files || self.write.allow_write).then(|| self.write.to_policy()),
            workspace,
            taint,
            offers_browser: self.browser,
            offers_script: self.script,
            browser: self.browser_flags.to_options(),
            decision_model: self.decisions.model.clone(),
            ..self.plugins.to_options(local_policy)
        })
    }
}

/// Returns a listener that writes the server's events to stderr.
fn create_listener(config: Arc<Config>, verbose: bool) -> impl Fn(ServerEvent) + Send + Sync {
    let tool_listener = verbose.then(|| StderrWriter::new(&config).into_listener(true));
    move |event| {
        let open_stderr = || StderrWriter::new(&config);
        match event {
            ServerEvent::Tool(event) => tool_listener.iter().for_each(|listener| listener(event)),
            ServerEvent::Loaded(registry) => open_stderr().write_load_failures(registry),
            ServerEvent::ReloadFailed(error) => {
                open_stderr().write_line(&format!("The tools were not reloaded. {error}"));
            }
            ServerEvent::OversizedMessage => open_stderr().write_line(&format!(
                "Dropped a message over the limit of {MAX_MCP_MESSAGE_BYTES}."
            )),
        }
    }
}
