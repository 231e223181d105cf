//! The values that the user sets with `llx plugin config`, read through the standard `wasi:config`.

use std::collections::BTreeMap;

use crate::bindings::exports::toolhost::plugin::metadata::ConfigKey;
use crate::bindings::wasi::config::store;
use crate::{Failure, Result};

/// The declaration of a key, for the `config` list of [`plugin!`](crate::plugin).
#[derive(Clone, Debug)]
pub struct Key(ConfigKey);

impl Key {
    /// Declares a key without which the host fails every call.
    pub fn required(name: &str, description: &str) -> Self {
        Self(ConfigKey { is_required: true, ..Self::optional(name, description).0 })
    }

    /// Declares a key that may have no value.
    pub fn optional(name: &str, description: &str) -> Self {
        let (name, description) = (name.into(), description.into());
        Self(ConfigKey { name, description, is_required: false, default_value: None })
    }

    /// Declares a key that has `default_value` unless the user sets another.
    pub fn with_default(name: &str, description: &str, default_value: &str) -> Self {
        let default_value = Some(default_value.into());
        Self(ConfigKey { default_value, ..Self::optional(name, description).0 })
    }
}

impl From<Key> for ConfigKey {
    fn from(Key(key): Key) -> Self {
        key
    }
}

/// Returns the value of `key`, or `None` if it is unset and has no default.
pub fn get(key: &str) -> Option<String> {
    store::get(key).expect("the host holds the values in memory")
}

/// As [`get`], but a missing value is an error.
pub fn require(key: &str) -> Result<String> {
    get(key).ok_or_else(|| Failure::new(format!("The configuration key {key} has no value.")))
}

/// Returns every key that has a value, with the value.
pub fn get_all() -> BTreeMap<String, String> {
    store::get_all().expect("the host holds the values in memory").into_iter().collect()
}
