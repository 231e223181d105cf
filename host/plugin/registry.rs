//! The plugins of a run, as a [`ToolProvider`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::builtin;
use super::call_error::{ToolCallError, build_result};
use super::load_error::LoadFailure;
use super::loaded_plugin::Plugin;
use super::manifest::ExportedTool;
use super::sandbox::{CallContext, Denials, Sandbox};
use super::source::{GroupKind, PluginSource};
use super::tool_table::ToolTable;
use crate::capability::Services;
use crate::capability::browser::BrowserGuard;
use crate::redactor::Redactor;
use crate::timeout::PauseSwitch;
use crate::tool::{Tool, ToolDispatcher, ToolProvider, ToolRequest, ToolResult, schema};

pub struct Registry {
    pub(super) table: ToolTable,
    pub(super) tool_timeout: Duration,
    pub(super) redactor: Redactor,
    pub(super) sandbox: Arc<Sandbox>,
    pub(super) services: Arc<Services>,
    /// Paused while the run asks the user for approval.
    pub pause_switch: PauseSwitch,
    pub browser: Arc<BrowserGuard>,
}

impl Registry {
    pub fn get_load_failures(&self) -> &[LoadFailure] {
        &self.table.failures
    }

    /// Lists each plugin that loaded, with the tools that it serves.
    pub fn list_plugins(&self) -> impl DoubleEndedIterator<Item = (&Plugin, Vec<&ExportedTool>)> {
        self.table.plugins.iter().enumerate().map(|(index, plugin)| {
            let is_served = |tool: &&ExportedTool| {
                let entry = self.table.entries.get(&tool.definition.name);
                entry.is_some_and(|it| it.plugin_index == index && it.failure_index.is_none())
            };
            (&**plugin, plugin.manifest.tools.iter().filter(is_served).collect())
        })
    }

    pub fn find_plugin_for_tool(&self, name: &str) -> Option<&Plugin> {
        self.table.find_plugin_for_tool(name).map(|plugin| &**plugin)
    }

    /// Lists each built-in tool that the workspace's `plugins` directory replaces, with the plugin
    /// that replaces it.
    pub fn list_local_replacements(&self) -> impl Iterator<Item = (&str, &Plugin)> {
        let plugins = self.table.plugins.iter();
        let builtins = plugins.filter(|plugin| matches!(plugin.source, PluginSource::Builtin(_)));
        builtins.flat_map(|builtin| &builtin.manifest.tools).filter_map(|tool| {
            let name = tool.definition.name.as_str();
            let plugin = self.find_plugin_for_tool(name)?;
            matches!(plugin.group_kind, GroupKind::Local { .. }).then_some((name, plugin))
        })
    }

    /// Returns whether a reload has changed nothing that a caller could observe.
    pub fn has_same_tools(&self, other: &Self) -> bool {
        let list_identities = |table: &ToolTable| {
            Vec::from_iter(table.entries.values().map(|entry| {
                let plugin = Arc::as_ptr(&table.plugins[entry.plugin_index]);
                (plugin, entry.tool_index, entry.failure_index.is_some())
            }))
        };
        list_identities(&self.table) == list_identities(&other.table)
    }

    pub fn create_dispatcher(self: &Arc<Self>) -> ToolDispatcher {
        ToolDispatcher::new(self.redactor.clone(), self.pause_switch.clone())
            .with_provider(self.clone())
    }

    /// Returns true if a built-in serves `tool`, and nothing has replaced it.
    pub fn is_builtin(&self, tool: &Tool) -> bool {
        self.find_plugin_for_tool(tool.get_name()).is_some_and(|plugin| {
            matches!(plugin.source, PluginSource::Builtin(_))
                && tool.digest.as_ref() == Some(&plugin.manifest.digest)
        })
    }

    /// Loads the built-ins of the tools whose names pass `is_offered` in the background, so that a
    /// first run compiles them while it waits for the model.
    pub fn precompile_builtins(&self, is_offered: impl Fn(&str) -> bool) {
        let find_builtin = |name: &&str| {
            let entries = self.table.entries.iter().filter(|(name, _)| is_offered(name));
            let mut plugins = entries.map(|(_, entry)| self.table.resolve_entry(entry).0);
            plugins
                .find(|it| matches!(it.source, PluginSource::Builtin(it) if it.name == *name))
                .cloned()
        };
        let builtins = Vec::from_iter(builtin::COMPILE_ORDER.iter().filter_map(find_builtin));
        if builtins.is_empty() {
            return;
        }
        // The call that needs a built-in reports any error.
        self.sandbox.spawn_background(async move {
            for plugin in builtins {
                _ = plugin.load_component().await;
            }
        });
        self.sandbox.spawn_background(async { schema::compile_meta_schema() });
    }
}

impl ToolProvider for Registry {
    fn list_tools(&self) -> Vec<Tool> {
        let tools = self.table.entries.values().map(|entry| self.table.resolve_entry(entry));
        tools.map(|(plugin, tool)| plugin.describe_tool(tool, self.tool_timeout)).collect()
    }

    fn prepare_tool<'a>(&'a self, name: &'a str) -> BoxFuture<'a, ()> {
        let (plugin, _) = self.table.resolve_entry(&self.table.entries[name]);
        Box::pin(async {
            if plugin.component.get_load_result().is_none() {
                self.sandbox.spawn_background(async { schema::compile_meta_schema() });
            }
            _ = plugin.load_component().await
        })
    }

    fn call_tool(&self, request: ToolRequest) -> BoxFuture<'_, ToolResult> {
        Box::pin(async {
            let entry = &self.table.entries[request.get_name()];
            if let Some(index) = entry.failure_index {
                let LoadFailure { source, cause } = &self.table.failures[index];
                let error = ToolCallError::from_load_error(&source.get_name(), cause);
                return build_result(Err(error), Denials::default(), |_| None);
            }
            let (plugin, tool) = self.table.resolve_entry(entry);
            let reporter = request.create_reporter();
            let context = CallContext::new(reporter, request.clock_and_rng, request.nested_caller);
            let _guard = context.report_output_on_drop();
            let result = plugin.call_tool(tool, request.arguments, &context).await;
            build_result(result, context.take_denials(), |denial| plugin.build_grant_hint(denial))
        })
    }
}
