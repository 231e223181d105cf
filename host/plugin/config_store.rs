//! The configuration values that the user has set, which are stored beside the grants.

use serde::{Deserialize, Serialize};

use super::id::PluginId;
use crate::capability::ConfigValues;

#[derive(Default, Deserialize, Serialize)]
pub struct ConfigStore(Vec<Entry>);

#[derive(Deserialize, Serialize)]
struct Entry {
    #[serde(flatten)]
    id: PluginId,
    values: ConfigValues,
}

impl ConfigStore {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether any plugin named `name` has a value.
    pub fn contains_name(&self, name: &str) -> bool {
        self.0.iter().any(|entry| entry.id.name == name)
    }

    pub fn get_values(&self, id: &PluginId) -> ConfigValues {
        self.0.iter().find(|it| it.id == *id).map(|it| it.values.clone()).unwrap_or_default()
    }

    /// Replaces all values of the plugin.
    pub fn set_values(&mut self, id: &PluginId, values: ConfigValues) {
        self.0.retain(|entry| entry.id != *id);
        if !values.is_empty() {
            self.0.push(Entry { id: id.clone(), values });
        }
    }
}
