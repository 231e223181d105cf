//! Loads the registry for `llx plugin`, and finds the plugin that an argument names.

use std::sync::Arc;

use super::super::Error;
use crate::capability::WritePolicy;
use crate::cli::flags::PluginFlags;
use crate::cli::plugins::create_compile_spinner;
use crate::config::Config;
use crate::plugin::{LocalPluginPolicy, Plugin, PluginOptions, Registry, RegistryBuilder};

/// Selects every built-in.
pub fn create_options(flags: &PluginFlags) -> PluginOptions {
    PluginOptions {
        files: Some(WritePolicy::Refused),
        offers_browser: true,
        offers_script: true,
        ..flags.to_options(LocalPluginPolicy::MayReplace)
    }
}

pub async fn load_registry(
    config: &Arc<Config>,
    options: &PluginOptions,
) -> Result<Registry, Error> {
    Ok(RegistryBuilder::from_config(config, options)?.load(create_compile_spinner(false)).await?)
}

/// Returns the plugin name in `argument`. If it is a `.wasm` path, adds that path to `options`.
pub fn resolve_argument<'a>(argument: &'a str, options: &mut PluginOptions) -> &'a str {
    let Some(stem) = argument.strip_suffix(".wasm") else { return argument };
    options.paths.push(argument.into());
    stem.rsplit('/').next().unwrap_or(stem)
}

/// Returns the plugin named `name` that has the highest precedence.
pub fn find_plugin<'a>(registry: &'a Registry, name: &str) -> Result<&'a Plugin, Error> {
    let mut failures = registry.get_load_failures().iter();
    if let Some(failure) = failures.find(|failure| failure.source.get_name() == name) {
        let message = format!("The plugin {} did not load: {}.", failure.source, failure.cause);
        return Err(Error::Usage(message));
    }
    let mut plugins = registry.list_plugins().map(|(plugin, _)| plugin);
    plugins.rfind(|plugin| plugin.name == name).ok_or_else(|| {
        Error::Usage(format!("There is no plugin named {name}. `llx plugin list` shows them."))
    })
}
