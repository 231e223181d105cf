//! `llx doctor`: checks what a task needs, and names the remedy for each problem.

use std::sync::Arc;

use clap::Args;
use http::StatusCode;

use super::exec::ToolFlags;
use super::{Error, Exit, login, plugin, print_line};
use crate::capability::{Grant, browser};
use crate::cli::flags::parse_non_blank;
use crate::cli::terminal::format_table;
use crate::config::Config;
use crate::mcp::client::McpServers;
use crate::openrouter::Client;
use crate::plugin::{Plugin, find_writable_cache_directory};
use crate::tool::ToolProvider;
use crate::{limits, net};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 a task can run, 3 it cannot")]
pub struct Flags {
    /// Check this model instead of the default one
    #[arg(short, long, value_name = "SLUG", value_parser = parse_non_blank)]
    model: Option<String>,

    #[command(flatten)]
    tools: ToolFlags,
}

enum CheckResult {
    Ok(String),
    /// A task can still run.
    Warning(String),
    Problem(String),
}

impl Flags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        // The catalog needs no key, so the models are checked even if the key is invalid.
        let (base_url, key) = (config.base_url.clone()?, config.require_api_key().ok());
        let client =
            Client::new(net::Client::default(), base_url, key, limits::DEFAULT_IDLE_TIMEOUT);
        let check_chat_model = async {
            match config.select_model(self.model.as_deref()) {
                Ok(slug) => check_model(&client, &slug, true).await,
                Err(error) => CheckResult::Problem(Error::from(error).to_string()),
            }
        };
        let decision_model = config.select_decision_model(self.tools.decisions.model.as_deref());
        let (key, chat_model, decision_model, plugins) = tokio::join!(
            check_key(config, &client),
            check_chat_model,
            check_model(&client, &decision_model, false),
            check_plugins(config, &self.tools)
        );
        let plugins = plugins.unwrap_or_else(|error| vec![CheckResult::Problem(error.to_string())]);
        let mut results = vec![
            ("key", key),
            ("model", chat_model),
            ("decision model", decision_model),
            ("cache", check_cache(config)),
            ("browser", check_browser(config)),
        ];
        results.extend(plugins.into_iter().map(|result| ("plugins", result)));
        let has_problem =
            results.iter().any(|(_, result)| matches!(result, CheckResult::Problem(_)));
        let rows = results.into_iter().map(|(name, result)| match result {
            CheckResult::Ok(detail) => [name.into(), "ok".into(), detail],
            CheckResult::Warning(detail) => [name.into(), "warning".into(), detail],
            CheckResult::Problem(detail) => [name.into(), "problem".into(), detail],
        });
        print_line(config, &format_table(["CHECK", "STATE", "DETAIL"], rows.collect()))?;
        Ok(if has_problem { Exit::NotReady } else { Exit::Success })
    }
}

async fn check_key(config: &Config, client: &Client) -> CheckResult {
    if let Err(error) = config.require_api_key() {
        return CheckResult::Problem(error.to_string());
    }
    match client.check_api_key().await.map(login::get_key_warning) {
        Ok(None) => CheckResult::Ok("The server accepts it.".into()),
        Ok(Some(warning)) => CheckResult::Warning(warning.into()),
        Err(error) => CheckResult::Problem(format!("{error} `llx login` saves another key.")),
    }
}

/// A task cannot run without its chat model, but needs the decision model only for some tools.
async fn check_model(client: &Client, slug: &str, is_chat_model: bool) -> CheckResult {
    let report = if is_chat_model { CheckResult::Problem } else { CheckResult::Warning };
    match client.get_model_info(slug).await {
        Ok(info) if is_chat_model && !info.supports_tools => report(format!(
            "{slug} cannot call tools. Choose another with `llx login --model`, LLX_MODEL or -m."
        )),
        Ok(_) => CheckResult::Ok(slug.into()),
        Err(error) if error.is_model_not_found() => report(format!(
            "{slug} is not in the catalog. Choose another at https://openrouter.ai/models."
        )),
        Err(error) if error.get_status() == Some(StatusCode::NOT_FOUND) => {
            CheckResult::Warning(format!("The server has no catalog to look {slug} up in."))
        }
        Err(error) => report(error.to_string()),
    }
}

/// Loads the tools that `llx exec` would load with the same flags.
async fn check_plugins(config: &Arc<Config>, flags: &ToolFlags) -> Result<Vec<CheckResult>, Error> {
    let mut options = flags.to_plugin_options(config, flags.resolve_workspace(".".as_ref())?)?;
    let mcp_tools = McpServers::load(config, &mut options)?.load_tools(false).await?;
    let registry = plugin::load_registry(config, &options).await?;
    let tool_count = registry.list_tools().len() + mcp_tools.list_tools().len();
    let mut results = vec![CheckResult::Ok(format!("{tool_count} tools are loaded."))];
    results.extend(mcp_tools.warnings.iter().cloned().map(CheckResult::Warning));
    for failure in registry.get_load_failures() {
        results.push(CheckResult::Warning(format!(
            "{} is skipped: {}.",
            failure.source, failure.cause
        )));
    }
    for (plugin, _) in registry.list_plugins() {
        results.extend(list_plugin_warnings(plugin).map(CheckResult::Warning));
    }
    Ok(results)
}

/// Names each configuration value, grant and secret that `plugin` lacks.
fn list_plugin_warnings(plugin: &Plugin) -> impl Iterator<Item = String> {
    let Plugin { name, access, config, .. } = plugin;
    let unmet_grants = Vec::from_iter(plugin.list_unmet_grants().iter().map(Grant::to_string));
    let grant_warning = match unmet_grants.is_empty() {
        true => plugin.has_changed.then(|| "has changed, so it has lost its grants".into()),
        false => Some(format!("lacks access that it requests: {}", unmet_grants.join(" "))),
    };
    let grant_warning =
        grant_warning.map(|it| format!("{name} {it}. Run: {}", plugin.build_grant_command()));
    let secrets = access.permissions.list_secret_grants();
    let secret_warnings =
        secrets.filter(|it| config.environment.get(&it.variable).is_none()).map(move |it| {
            format!("{name} cannot send requests to {} until you set {}.", it.origin, it.variable)
        });
    plugin.describe_missing_config().into_iter().chain(grant_warning).chain(secret_warnings)
}

fn check_cache(config: &Config) -> CheckResult {
    match find_writable_cache_directory(&config.directories) {
        Some(directory) => CheckResult::Ok(directory.display().to_string()),
        None => CheckResult::Warning(
            "Plugins are compiled on every run. Point XDG_CACHE_HOME at a directory that only you \
             can write to."
                .into(),
        ),
    }
}

fn check_browser(config: &Config) -> CheckResult {
    match browser::find_executable(&config.environment) {
        Ok(path) => CheckResult::Ok(path.display().to_string()),
        Err(error) => CheckResult::Warning(error.to_string()),
    }
}
