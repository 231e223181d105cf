//! Decides which configuration values the user may set, and stores them.

use super::grants::Grants;
use super::loaded_plugin::Plugin;
use super::manifest::is_valid_config_key;
use crate::capability::{ConfigValues, InvalidGrant};
use crate::{config, limits};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name} has no configuration key {key:?}. Its keys are: {}.", .keys.join(", "))]
    UnknownKey { name: String, key: String, keys: Vec<String> },
    #[error("Invalid key {0:?}: expected up to 64 letters, digits, _, - and dots.")]
    InvalidKey(String),
    #[error("You have set no value for {0:?}.")]
    NotSet(String),
    #[error("The value of {0} exceeds the limit of {limit}.", limit = limits::MAX_CONFIG_VALUE_BYTES)]
    TooLarge(String),
    #[error("A plugin may have at most {} configuration values.", limits::MAX_CONFIG_KEY_COUNT)]
    TooManyKeys,
    #[error("The value of {0} contains a key or a secret, which a plugin never sees.")]
    Secret(String),
    #[error("Invalid value for {0}: {1}.")]
    InvalidOrigin(String, InvalidGrant),
    #[error(transparent)]
    Config(#[from] config::Error),
}

/// Applies all changes or none, and returns the values that the user has then set.
///
/// No grant changes, so an origin that comes from a new value is not granted.
pub fn update_values(
    plugin: &Plugin,
    assignments: &ConfigValues,
    unset_keys: &[String],
) -> Result<ConfigValues, Error> {
    assignments.iter().try_for_each(|(key, value)| validate_assignment(plugin, key, value))?;
    let id = plugin.get_id();
    Grants::update(&plugin.config, |grants| {
        let mut values = grants.config.get_values(&id);
        if let Some(key) = unset_keys.iter().find(|key| !values.contains_key(*key)) {
            return Err(Error::NotSet(key.clone()));
        }
        values.retain(|key, _| !unset_keys.contains(key));
        values.extend(assignments.clone());
        if values.len() > limits::MAX_CONFIG_KEY_COUNT {
            return Err(Error::TooManyKeys);
        }
        let resolved_values = plugin.manifest.resolve_config(&plugin.get_project_values(), &values);
        for need in &plugin.manifest.needs {
            if let Some(key) = need.list_config_keys().find(|key| assignments.contains_key(*key))
                && let Some(Err(error @ InvalidGrant::Url(_))) =
                    need.to_grant(&resolved_values, &plugin.config.directories)
            {
                return Err(Error::InvalidOrigin(key.into(), error));
            }
        }
        grants.config.set_values(&id, values.clone());
        Ok(values)
    })?
}

/// A component may use `wasi:config` without declaring keys, and then any key is accepted.
fn validate_assignment(plugin: &Plugin, key: &str, value: &str) -> Result<(), Error> {
    let keys = Vec::from_iter(plugin.manifest.config_keys.iter().map(|it| it.name.clone()));
    if !keys.is_empty() && !keys.iter().any(|it| it == key) {
        Err(Error::UnknownKey { name: plugin.name.clone(), key: key.into(), keys })
    } else if !is_valid_config_key(key) {
        Err(Error::InvalidKey(key.into()))
    } else if value.len() > limits::MAX_CONFIG_VALUE_BYTES.0 {
        Err(Error::TooLarge(key.into()))
    } else if plugin.config.redactor.contains_secret(value.as_bytes()) {
        Err(Error::Secret(key.into()))
    } else {
        Ok(())
    }
}
