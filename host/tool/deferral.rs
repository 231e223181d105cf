//! Selects the tools whose definitions stay out of the request. The model reaches them through the
//! script tool, or calls them by name.

use serde_json::Value;

use super::definition::ToolDefinition;
use super::provider::Tool;
use crate::limits::{MAX_OFFERED_DEFINITION_BYTES, MAX_REQUEST_TOOL_COUNT};

/// The tool through which deferred tools are found and called.
pub const SCRIPT_TOOL_NAME: &str = "run_script";

/// The script tool's description names at most this many deferred tools.
const MAX_LISTED_TOOL_COUNT: usize = 12;
/// A longer list of parameter names is omitted there.
const MAX_SIGNATURE_LENGTH: usize = 80;

/// Returns the rarely used tools, and those that exceed the limits on a request.
/// Earlier tools have priority. The script tool and final tools are never deferred.
pub fn select_deferred_tools<'a>(
    tools: &[&'a Tool],
    is_rare: impl Fn(&Tool) -> bool,
) -> Vec<&'a Tool> {
    let get_size = |tool: &Tool| {
        let ToolDefinition { name, description, parameters, .. } = &*tool.definition;
        name.len() + description.len() + parameters.get().len()
    };
    let (required, optional): (Vec<&Tool>, Vec<_>) =
        tools.iter().copied().partition(|tool| tool.is_final || tool.is_script_tool());
    let mut tool_count = required.len();
    let mut byte_count: usize = required.into_iter().map(get_size).sum();
    let mut deferred = Vec::new();
    for tool in optional {
        let fits = tool_count < MAX_REQUEST_TOOL_COUNT
            && byte_count + get_size(tool) <= MAX_OFFERED_DEFINITION_BYTES.0;
        if fits && !is_rare(tool) {
            tool_count += 1;
            byte_count += get_size(tool);
        } else {
            deferred.push(tool);
        }
    }
    deferred
}

/// Returns the definition of `script`, extended to tell the model about the `deferred` tools.
pub fn describe_deferred_tools(script: &ToolDefinition, deferred: &[&Tool]) -> ToolDefinition {
    let notice = if deferred.len() <= MAX_LISTED_TOOL_COUNT {
        let signatures = Vec::from_iter(deferred.iter().map(|it| format_signature(&it.definition)));
        format!("More tools: {}; see describeTool(name).", signatures.join(", "))
    } else {
        format!(
            "{} more tools are available: find them with searchTools(query) and describeTool(name).",
            deferred.len()
        )
    };
    let description = format!("{} {notice}", script.description);
    ToolDefinition::new(script.name.clone(), description, script.parameters.clone())
}

/// Returns the name and the required parameters, such as `get_model({slug})`.
fn format_signature(definition: &ToolDefinition) -> String {
    let schema: Value = serde_json::from_str(definition.parameters.get()).unwrap_or_default();
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match Vec::from_iter(required).join(",") {
        names if (1..=MAX_SIGNATURE_LENGTH).contains(&names.len()) => {
            format!("{}({{{names}}})", definition.name)
        }
        _ => definition.name.clone(),
    }
}

impl Tool {
    /// A plugin that merely has the same name cannot reach deferred tools.
    pub(crate) fn is_script_tool(&self) -> bool {
        self.calls_tools && self.get_name() == SCRIPT_TOOL_NAME
    }
}
