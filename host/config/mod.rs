//! Resolves the user's configuration, once, from the environment, `./.env` and saved files.

mod base_url;
mod directories;
mod dotenv;
mod environment;
mod error;
mod langfuse;
pub mod saved;
pub mod trust;
mod variables;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::base_url::BaseUrl;
pub use self::directories::Directories;
pub use self::environment::Environment;
pub use self::error::Error;
pub use self::langfuse::Langfuse;
use self::variables::Variables;
use crate::redactor::{Redactor, Secret};
use crate::store;

pub const API_KEY: &str = "OPENROUTER_API_KEY";
const MODEL: &str = "OPENROUTER_MODEL";
const BASE_URL: &str = "OPENROUTER_BASE_URL";
const DEFAULT_BASE_URL: &str = "https://openrouter.ai/api/v1";
const DEFAULT_DECISION_MODEL: &str = "~typesafe/jev-latest";

pub const KEY_NAMES: [&str; 3] = [API_KEY, langfuse::PUBLIC_KEY, langfuse::SECRET_KEY];
pub const REASONING_EFFORTS: [&str; 8] =
    ["off", "none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// Everything that the host reads from the environment and from the user's saved settings.
///
/// An invalid setting is stored as its error, which is reported only by the operations that need
/// that setting.
pub struct Config {
    pub(crate) environment: Environment,
    pub(crate) directories: Directories,
    pub(crate) redactor: Redactor,
    pub(crate) api_key: Result<Option<Secret>, Error>,
    pub(crate) base_url: Result<BaseUrl, Error>,
    pub(crate) model: Result<String, Error>,
    pub(crate) langfuse: Result<Option<Langfuse>, Error>,
    pub(crate) reasoning_effort: Result<Option<String>, Error>,
    pub(crate) decision_model: String,
    /// From `TOOLHOST_PLUGINS`.
    pub(crate) plugin_paths: Vec<PathBuf>,
    profile: Profile,
}

/// The sources that only one of the two commands reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// Reads `./.env`.
    AskOpenRouter,
    /// Reads `LLX_MODEL` and `LLX_REASONING`.
    Llx,
}

impl Config {
    /// Reads the environment variables and saved settings that `llx` reads.
    pub fn load() -> Arc<Self> {
        Self::resolve(Environment::capture(), Profile::Llx, Redactor::default())
    }

    /// Reads the saved settings again. The redactor is shared with `self`.
    pub(crate) fn reload(&self) -> Arc<Self> {
        Self::resolve(self.environment.clone(), self.profile, self.redactor.clone())
    }

    /// Adds every API key that it finds to `redactor`.
    pub(crate) fn resolve(
        environment: Environment,
        profile: Profile,
        redactor: Redactor,
    ) -> Arc<Self> {
        let directories = Directories::locate(&environment);
        let saved_key = saved::read_key(&directories);
        let saved_model = saved::read_model(&directories);
        let is_trusted = || trust::is_trusted(&directories, ".".as_ref());
        let has_own_key = environment.get(API_KEY).is_some() || !matches!(saved_key, Ok(None));
        let dotenv = match profile {
            Profile::AskOpenRouter => dotenv::load(
                &variables::DOTENV_NAMES,
                |name| environment.get(name).is_some(),
                || !has_own_key || is_trusted().unwrap_or(false),
            ),
            Profile::Llx => Ok(Default::default()),
        };

        // Keys that another source overrides are redacted too.

        let keys = KEY_NAMES.into_iter().flat_map(|name| {
            [environment.get(name), dotenv.as_ref().ok().and_then(|file| file.get(name).cloned())]
        });
        let keys = keys.chain([saved_key.clone().ok().flatten()]);
        redactor.add_api_keys(keys.flatten().map(Secret::new));

        let variables = dotenv.and_then(|dotenv| {
            Variables::merge(&environment, dotenv, (&saved_key, &saved_model), is_trusted)
        });
        let variables = variables.as_ref().map_err(Error::clone);
        let get_llx_variable = |name| environment.get(name).filter(|_| profile == Profile::Llx);
        let plugin_paths = environment.get_raw("TOOLHOST_PLUGINS").unwrap_or_default();
        Arc::new(Self {
            api_key: variables.clone().and_then(|variables| match variables.get(API_KEY) {
                Some(key) => parse_key(API_KEY, &key).map(Some),
                None => saved_key?.map(|key| parse_key("The saved key", &key)).transpose(),
            }),
            base_url: (variables.clone())
                .and_then(|variables| variables.get_url(BASE_URL, DEFAULT_BASE_URL, &[API_KEY])),
            model: variables.clone().and_then(|variables| {
                let model = get_llx_variable("LLX_MODEL").or_else(|| variables.get(MODEL));
                model.map_or_else(|| saved_model?.ok_or(Error::NoModel), Ok)
            }),
            langfuse: variables.and_then(Langfuse::resolve),
            reasoning_effort: get_llx_variable("LLX_REASONING").map(parse_effort).transpose(),
            decision_model: (environment.get("LLX_DECISION_MODEL"))
                .unwrap_or_else(|| DEFAULT_DECISION_MODEL.into()),
            plugin_paths: env::split_paths(plugin_paths)
                .filter(|path| !path.as_os_str().is_empty())
                .collect(),
            environment,
            directories,
            redactor,
            profile,
        })
    }

    pub(crate) fn require_api_key(&self) -> Result<Secret, Error> {
        self.api_key.clone()?.ok_or(Error::NoKey)
    }

    /// Returns `requested`, or else the configured chat model.
    pub(crate) fn select_model(&self, requested: Option<&str>) -> Result<String, Error> {
        requested.and_then(trim_to_option).map_or_else(|| self.model.clone(), Ok)
    }

    /// Returns `requested`, or else the configured decision model.
    pub(crate) fn select_decision_model(&self, requested: Option<&str>) -> String {
        requested.and_then(trim_to_option).unwrap_or_else(|| self.decision_model.clone())
    }
}

/// `source` names the origin of `key` in the error.
pub fn parse_key(source: &'static str, key: &str) -> Result<Secret, Error> {
    let is_valid = key.bytes().all(|byte| byte.is_ascii_graphic());
    is_valid.then(|| Secret::new(key)).ok_or(Error::MalformedKey(source))
}

/// Returns the API's name for a reasoning effort.
pub fn parse_effort(effort: String) -> Result<String, Error> {
    match effort.as_str() {
        "off" => Ok("none".into()),
        name if REASONING_EFFORTS.contains(&name) => Ok(effort),
        _ => Err(Error::MalformedEffort(effort)),
    }
}

/// Returns the canonical path of a directory that the user named.
pub fn resolve_directory(path: &Path) -> Result<PathBuf, Error> {
    store::canonicalize_directory(path)
        .map_err(|error| Error::NoDirectory(path.into(), error.into()))
}

fn trim_to_option(value: &str) -> Option<String> {
    Some(value.trim()).filter(|value| !value.is_empty()).map(String::from)
}
