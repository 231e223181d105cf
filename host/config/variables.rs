//! Merges `./.env` under the environment, as far as the working directory's trust allows.

use std::collections::HashMap;

use super::{API_KEY, BASE_URL, BaseUrl, DEFAULT_BASE_URL, Environment, Error, MODEL, langfuse};

/// The variables that `./.env` may set.
pub const DOTENV_NAMES: [&str; 8] = [
    BASE_URL,
    langfuse::BASE_URL,
    API_KEY,
    MODEL,
    langfuse::PUBLIC_KEY,
    langfuse::SECRET_KEY,
    langfuse::ENVIRONMENT,
    langfuse::RELEASE,
];

type SavedValue = Result<Option<String>, Error>;

pub struct Variables {
    environment: Environment,
    /// Only the entries that take effect.
    dotenv: HashMap<&'static str, String>,
    is_trusted: bool,
}

impl Variables {
    /// If the user has an API key, an untrusted `dotenv` may supply only a model that the user has
    /// not set. Any other entry that would take effect is an error, because it could redirect the
    /// conversation to another account or server.
    pub fn merge(
        environment: &Environment,
        mut dotenv: HashMap<&'static str, String>,
        (saved_key, saved_model): (&SavedValue, &SavedValue),
        is_trusted: impl FnOnce() -> Result<bool, Error>,
    ) -> Result<Self, Error> {
        dotenv.retain(|name, _| environment.get(name).is_none());
        let is_trusted = dotenv.is_empty() || is_trusted()?;
        let is_saved = |value: &SavedValue| !matches!(value, Ok(None));
        if !is_trusted && (environment.get(API_KEY).is_some() || is_saved(saved_key)) {
            let is_traced = [langfuse::PUBLIC_KEY, langfuse::SECRET_KEY]
                .into_iter()
                .any(|name| dotenv.contains_key(name) || environment.get(name).is_some());
            let is_url = |value: &str, url| BaseUrl::parse(value) == BaseUrl::parse(url);
            dotenv.retain(|&name, value| match name {
                MODEL => !is_saved(saved_model),
                API_KEY => !matches!(saved_key, Ok(Some(key)) if key == value),
                BASE_URL => !is_url(value, DEFAULT_BASE_URL),
                langfuse::BASE_URL => is_traced && !is_url(value, langfuse::DEFAULT_BASE_URL),
                _ => is_traced,
            });
            let is_forbidden = |name: &&str| *name != MODEL && dotenv.contains_key(name);
            if let Some(name) = DOTENV_NAMES.into_iter().find(is_forbidden) {
                return Err(Error::UntrustedSetting(name));
            }
        }
        Ok(Self { environment: environment.clone(), dotenv, is_trusted })
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.environment.get(name).or_else(|| self.dotenv.get(name).cloned())
    }

    /// Returns the URL that `key_names` are sent to. An untrusted `./.env` may set it only if it
    /// also supplies all of those keys.
    pub fn get_url(
        &self,
        name: &'static str,
        default: &'static str,
        key_names: &[&str],
    ) -> Result<BaseUrl, Error> {
        let url = BaseUrl::parse(self.get(name).as_deref().unwrap_or(default))
            .ok_or(Error::MalformedUrl { name, example: default })?;
        let is_from_dotenv = |name: &&str| self.dotenv.contains_key(name);
        if !self.is_trusted
            && is_from_dotenv(&name)
            && !key_names.iter().all(is_from_dotenv)
            && Some(&url) != BaseUrl::parse(default).as_ref()
        {
            return Err(Error::UntrustedUrl { name, keys: key_names.join(" and ") });
        }
        Ok(url)
    }
}
