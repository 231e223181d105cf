//! Determines which plugin serves each tool name.

use std::sync::Arc;

use indexmap::IndexMap;

use super::exclusions::Exclusions;
use super::load_error::{Error, LoadError, LoadFailure};
use super::loaded_plugin::Plugin;
use super::manifest::ExportedTool;
use super::source::PluginSource;

#[derive(Default)]
pub struct ToolTable {
    pub plugins: Vec<Arc<Plugin>>,
    pub failures: Vec<LoadFailure>,
    /// A replacement keeps the index of the tool that it replaces.
    pub entries: IndexMap<String, ToolEntry>,
}

#[derive(Clone, Copy)]
pub struct ToolEntry {
    pub plugin_index: usize,
    pub tool_index: usize,
    /// The file that was meant to replace the plugin, and did not load.
    pub failure_index: Option<usize>,
}

impl ToolTable {
    pub fn resolve_entry(&self, entry: &ToolEntry) -> (&Arc<Plugin>, &ExportedTool) {
        let plugin = &self.plugins[entry.plugin_index];
        (plugin, &plugin.manifest.tools[entry.tool_index])
    }

    pub fn find_plugin_for_tool(&self, name: &str) -> Option<&Arc<Plugin>> {
        self.entries.get(name).map(|entry| &self.plugins[entry.plugin_index])
    }

    /// Adds plugins of equal precedence, which is higher than that of all earlier ones. `previous`
    /// is the table that a reload replaces.
    pub fn add_group(
        &mut self,
        plugins: Vec<Arc<Plugin>>,
        exclusions: &mut Exclusions,
        previous: Option<&Self>,
    ) -> Result<(), Error> {
        let group_start = self.plugins.len();
        for plugin in plugins {
            let plugin_index = self.plugins.len();
            self.plugins.push(plugin.clone());
            for (tool_index, tool) in plugin.manifest.tools.iter().enumerate() {
                let name = &tool.definition.name;
                if exclusions.match_name(name) {
                    continue;
                }
                let takes_precedence = match self.entries.get(name).map(|it| it.plugin_index) {
                    Some(index) if index >= group_start => {
                        self.resolve_duplicate(name, index, &plugin.source, previous)?
                    }
                    Some(_) if !plugin.group_kind.may_replace() => {
                        let cause = LoadError::ReplacementDenied(name.clone());
                        self.failures.push(LoadFailure { source: plugin.source.clone(), cause });
                        false
                    }
                    _ => true,
                };
                if takes_precedence {
                    let entry = ToolEntry { plugin_index, tool_index, failure_index: None };
                    self.entries.insert(name.clone(), entry);
                }
            }
        }
        Ok(())
    }

    /// Also disables the plugin that has the failed file's name, so that a broken replacement is
    /// never mistaken for a working one.
    pub fn add_blocking_failure(&mut self, failure: LoadFailure) {
        let name = failure.source.get_name();
        for entry in self.entries.values_mut() {
            if self.plugins[entry.plugin_index].name == name {
                entry.failure_index = Some(self.failures.len());
            }
        }
        self.failures.push(failure);
    }

    pub fn is_blocked_by(&self, source: &PluginSource) -> bool {
        let mut failure_indexes = self.entries.values().filter_map(|entry| entry.failure_index);
        failure_indexes.any(|index| self.failures[index].source == *source)
    }

    /// Returns whether `second` serves `tool`. A duplicate is an error, except in a reload, where
    /// the file that served the tool continues to.
    fn resolve_duplicate(
        &mut self,
        tool: &str,
        first_index: usize,
        second: &PluginSource,
        previous: Option<&Self>,
    ) -> Result<bool, Error> {
        let first = self.plugins[first_index].source.clone();
        let Some(previous) = previous else {
            return Err(Error::DuplicateTool { tool: tool.into(), first, second: second.clone() });
        };
        let cause = LoadError::DuplicateTool { tool: tool.into(), other: first };
        self.failures.push(LoadFailure { source: second.clone(), cause });
        Ok(previous.find_plugin_for_tool(tool).is_some_and(|plugin| plugin.source == *second))
    }
}
