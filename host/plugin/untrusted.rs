//! Selects the plugins of an untrusted directory that a run can use without failing.

use std::collections::HashMap;
use std::sync::Arc;

use super::exclusions::Exclusions;
use super::load_error::{LoadError, LoadFailure, UntrustedLimitError};
use super::loaded_plugin::Plugin;
use crate::limits::{MAX_UNTRUSTED_MANIFEST_BYTES, MAX_UNTRUSTED_TOOL_COUNT};

/// Rejects each plugin that shares a tool name with another, or that would take the directory past
/// what a request to the model can hold.
pub fn select_plugins(
    plugins: Vec<Arc<Plugin>>,
    exclusions: &mut Exclusions,
) -> (Vec<Arc<Plugin>>, Vec<LoadFailure>) {
    let mut duplicates = find_duplicates(&plugins, exclusions);
    let (mut selected, mut failures) = (Vec::new(), Vec::new());
    let (mut total_tool_count, mut total_size) = (0, 0);
    for (index, plugin) in plugins.into_iter().enumerate() {
        let tool_count = total_tool_count + plugin.manifest.tools.len();
        let size = total_size + plugin.manifest.compute_size();
        let cause = match duplicates.remove(&index) {
            Some(error) => error,
            None if tool_count > MAX_UNTRUSTED_TOOL_COUNT => UntrustedLimitError::ToolCount.into(),
            None if size > MAX_UNTRUSTED_MANIFEST_BYTES.0 => {
                UntrustedLimitError::ManifestSize.into()
            }
            None => {
                (total_tool_count, total_size) = (tool_count, size);
                selected.push(plugin);
                continue;
            }
        };
        failures.push(LoadFailure { source: plugin.source.clone(), cause });
    }
    (selected, failures)
}

/// The keys are indexes into `plugins`.
fn find_duplicates(
    plugins: &[Arc<Plugin>],
    exclusions: &mut Exclusions,
) -> HashMap<usize, LoadError> {
    let (mut first_indexes, mut duplicates) = (HashMap::new(), HashMap::new());
    for (index, plugin) in plugins.iter().enumerate() {
        let names = plugin.manifest.tools.iter().map(|tool| &tool.definition.name);
        for name in names.filter(|name| !exclusions.match_name(name)) {
            let first_index = *first_indexes.entry(name).or_insert(index);
            if first_index == index {
                continue;
            }
            for (index, other_index) in [(index, first_index), (first_index, index)] {
                duplicates.entry(index).or_insert_with(|| LoadError::DuplicateTool {
                    tool: name.clone(),
                    other: plugins[other_index].source.clone(),
                });
            }
        }
    }
    duplicates
}
