//! Compares two versions of a plugin.

use std::collections::{BTreeMap, BTreeSet};

use crate::plugin::Manifest;

#[derive(Default)]
pub struct Differences {
    pub added_tools: Vec<String>,
    pub removed_tools: Vec<String>,
    /// Those with another description or schema.
    pub changed_tools: Vec<String>,
    pub added_permissions: Vec<String>,
    pub removed_permissions: Vec<String>,
}

/// What a version offers and requests.
#[derive(Default)]
pub struct Interface {
    /// The description and the schema, by tool name.
    tools: BTreeMap<String, [String; 2]>,
    permissions: BTreeSet<String>,
}

impl Interface {
    /// Without a `manifest`, it has no tools.
    pub fn new(manifest: Option<&Manifest>, permissions: &[String]) -> Self {
        let tools = manifest.iter().flat_map(|it| &it.tools).map(|tool| &tool.definition);
        let tools =
            tools.map(|it| (it.name.clone(), [it.description.clone(), it.parameters.to_string()]));
        Self { tools: tools.collect(), permissions: permissions.iter().cloned().collect() }
    }

    pub fn compare_with(&self, previous: &Self) -> Differences {
        let subtract_tools = |left: &Self, right: &Self| {
            left.tools.keys().filter(|name| !right.tools.contains_key(*name)).cloned().collect()
        };
        let is_changed =
            |name: &&String| previous.tools.get(*name).is_some_and(|it| *it != self.tools[*name]);
        Differences {
            added_tools: subtract_tools(self, previous),
            removed_tools: subtract_tools(previous, self),
            changed_tools: self.tools.keys().filter(is_changed).cloned().collect(),
            added_permissions: Vec::from_iter(&self.permissions - &previous.permissions),
            removed_permissions: Vec::from_iter(&previous.permissions - &self.permissions),
        }
    }
}
