//! Renders the loading of plugins and the events of their calls.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::terminal::{StderrWriter, start_spinner, to_single_line};
use crate::mcp::client::McpTools;
use crate::plugin::Registry;
use crate::tool::{CallEvent, ToolEvent};

/// Returns a callback that shows which file is being compiled, until it is dropped.
pub fn create_compile_spinner(is_quiet: bool) -> impl FnMut(&Path) + Send {
    let mut spinner = None;
    move |path| {
        drop(spinner.take());
        spinner =
            (!is_quiet).then(|| start_spinner(&format!("Compiling {}, once", path.display())));
    }
}

impl StderrWriter {
    /// Names the files that were skipped, and those that have lost their grants.
    pub fn write_load_failures(&mut self, registry: &Registry) {
        for failure in registry.get_load_failures() {
            let message = format!("Skipped {}: {}.", failure.source, failure.cause);
            self.write_line(&to_single_line(&message));
        }
        for (plugin, _) in registry.list_plugins().filter(|(plugin, _)| plugin.has_changed) {
            self.write_line(&to_single_line(&format!(
                "{} has changed, so it has lost its grants. See: {}",
                plugin.source,
                plugin.build_grant_command()
            )));
        }
    }

    /// Names each built-in tool that the working directory replaces.
    pub fn write_local_replacements(&mut self, registry: &Registry) {
        for (tool_name, plugin) in registry.list_local_replacements() {
            let message = format!("{} replaces the built-in tool {tool_name}.", plugin.source);
            self.write_line(&to_single_line(&message));
        }
    }

    /// Names the MCP servers and tools that were skipped.
    pub fn write_mcp_warnings(&mut self, tools: &McpTools) {
        for warning in &tools.warnings {
            self.write_line(&to_single_line(&self.redact(warning)));
        }
    }

    /// Returns a listener that writes the events of calls, from any thread.
    pub fn into_listener(self, verbose: bool) -> Arc<dyn Fn(&ToolEvent) + Send + Sync> {
        let stderr = Mutex::new(self);
        Arc::new(move |event| {
            if let ToolEvent::Reported(call, event) = event {
                let mut stderr = stderr.lock().expect("nothing panics under this lock");
                stderr.write_call_event(&call.name, event, verbose);
            }
        })
    }

    /// Writes steps always, progress on a terminal, and everything else only if `verbose`.
    pub fn write_call_event(&mut self, tool_name: &str, event: &CallEvent, verbose: bool) {
        let text = match event {
            CallEvent::Progress(text) if verbose || self.is_terminal() => text,
            CallEvent::Step(step) => &step.line,
            CallEvent::Printed(text) if verbose => text,
            CallEvent::Access { description, is_allowed } if verbose => {
                &format!("{}: {description}", if *is_allowed { "allowed" } else { "refused" })
            }
            _ => return,
        };
        // Redacted before the split, because a secret may contain a line ending.
        for line in self.redact(text).lines() {
            self.write_line(&to_single_line(&format!("[{tool_name}] {line}")));
        }
    }
}
