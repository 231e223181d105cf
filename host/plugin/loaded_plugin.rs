//! A plugin that can be called.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::call_error::ToolCallError;
use super::discovery::LockedFile;
use super::id::PluginId;
use super::lazy_component::LazyComponent;
use super::manifest::{ExportedTool, Manifest};
use super::sandbox::{CallContext, Instance, LinkedComponent, wit};
use super::source::{GroupKind, PluginSource};
use crate::capability::volume::Volume;
use crate::capability::{Access, ConfigValues, Denial, Grant, quote_shell_word};
use crate::config::Config;
use crate::limits::BROWSER_CALL_TIMEOUT;
use crate::tool::{Effects, Tool};

pub struct Plugin {
    pub name: String,
    pub source: PluginSource,
    pub manifest: Arc<Manifest>,
    pub access: Arc<Access>,
    /// Whether an earlier file at its path had grants, which it has lost.
    pub has_changed: bool,
    pub(super) group_kind: GroupKind,
    /// Its declaration, if a project locks it.
    pub(super) locked_file: Option<LockedFile>,
    pub config: Arc<Config>,
    pub(super) component: Arc<LazyComponent>,
    /// A stateful plugin's instance, between calls. The lock is fair, which keeps calls in order.
    pub(super) persistent_instance: Mutex<Option<Instance>>,
}

/// Deletes the `/tmp` of a cancelled call, because the process may exit before its guest stops.
struct TemporaryFileGuard(Option<Arc<Volume>>);

impl Drop for TemporaryFileGuard {
    fn drop(&mut self) {
        self.0.iter().for_each(|volume| volume.delete_temporary_files());
    }
}

impl Plugin {
    pub async fn load_component(&self) -> Result<&LinkedComponent, ToolCallError> {
        let result = self.component.load(&self.source, &self.manifest.digest).await;
        result.map_err(|error| ToolCallError::from_load_error(&self.name, &error))
    }

    /// Returns a plugin that shares this one's compiled code, but not its instance.
    pub(super) fn with_access(&self, access: Arc<Access>) -> Self {
        Self {
            name: self.name.clone(),
            source: self.source.clone(),
            manifest: self.manifest.clone(),
            access,
            locked_file: self.locked_file.clone(),
            config: self.config.clone(),
            component: self.component.clone(),
            persistent_instance: Mutex::default(),
            ..*self
        }
    }

    pub fn list_unmet_grants(&self) -> BTreeSet<Grant> {
        let Access { permissions, settings, .. } = &*self.access;
        self.manifest.list_unmet_grants(
            &settings.config_values,
            permissions,
            &self.config.directories,
        )
    }

    pub fn get_id(&self) -> PluginId {
        PluginId::new(&self.source, self.locked_file.as_ref().map(|it| &*it.project_root))
    }

    /// Returns the configuration values in `toolhost.toml`.
    pub fn get_project_values(&self) -> ConfigValues {
        self.locked_file.as_ref().map(|it| it.config_values.clone()).unwrap_or_default()
    }

    /// Names the required keys that have no value, and the command that sets them.
    pub fn describe_missing_config(&self) -> Option<String> {
        let keys = self.manifest.list_missing_keys(&self.access.settings.config_values);
        let (labels, assignments): (Vec<_>, Vec<_>) = keys
            .iter()
            .map(|key| {
                let label = match key.description.trim_end_matches('.') {
                    "" => key.name.clone(),
                    description => format!("{} ({description})", key.name),
                };
                (label, format!("{}=VALUE", key.name))
            })
            .unzip();
        (!keys.is_empty()).then(|| {
            format!(
                "The plugin {} has no value for {}. To configure it, the user can run: {} {}",
                self.name,
                labels.join(", "),
                self.build_command("config"),
                assignments.join(" ")
            )
        })
    }

    pub(super) fn describe_tool(&self, tool: &ExportedTool, tool_timeout: Duration) -> Tool {
        let limits = self.access.permissions.limits;
        // A browser goal takes many actions, and the step limit bounds it.
        let default_timeout = match self.access.get_browser() {
            Ok(_) => tool_timeout.max(BROWSER_CALL_TIMEOUT),
            Err(_) => tool_timeout,
        };
        Tool {
            owner: self.name.clone(),
            digest: Some(self.manifest.digest.clone()),
            is_builtin: matches!(self.source, PluginSource::Builtin(_)),
            effects: match (self.access.is_read_only(), self.access.has_side_effects()) {
                (true, _) => Effects::None,
                (false, false) => Effects::Http,
                (false, true) => Effects::Unrestricted,
            },
            is_sequential: self.manifest.stateful,
            calls_tools: self.access.can_call_tools(),
            timeout: limits.get_timeout(default_timeout),
            max_text_size: limits.get_text_limit(),
            ..Tool::from_definition(tool.definition.clone())
        }
    }

    pub(super) async fn call_tool(
        &self,
        tool: &ExportedTool,
        arguments: String,
        context: &CallContext,
    ) -> Result<wit::Output, ToolCallError> {
        if let Some(message) = self.describe_missing_config() {
            return Err(ToolCallError::Unconfigured(message));
        }
        // A failure of the load that prepared this call is reported, and not retried.
        let component = match self.component.get_load_result() {
            Some(result) => result.map_err(|it| ToolCallError::from_load_error(&self.name, &it))?,
            None => self.load_component().await?,
        };
        let is_stateful = self.manifest.stateful;
        let mut slot = if is_stateful { Some(self.persistent_instance.lock().await) } else { None };
        let instance = match &mut slot {
            Some(slot) => slot.take(),
            None => (self.component.request_pool(&self.manifest.digest))
                .and_then(|pool| pool.create_instance(&self.access, context)),
        };
        let instance = instance
            .unwrap_or_else(|| Instance::new(component, self.access.clone(), context.clone()));
        let mut cleanup = TemporaryFileGuard(instance.get_temporary_volume());
        let sandbox = self.component.get_sandbox();
        let call = sandbox.call_tool(instance, is_stateful, &tool.export, arguments, context);
        // An instance that crashed is not returned, so the next call gets a new one.
        let (instance, result) =
            call.await.map_err(|error| ToolCallError::from_guest_error(&self.name, error))?;
        if let Some(slot) = &mut slot {
            (**slot, cleanup.0) = (instance, None);
        }
        result.map_err(ToolCallError::Reported)
    }

    /// Returns the command that grants what the plugin requests. Flags may be appended.
    pub fn build_grant_command(&self) -> String {
        self.build_command("grant")
    }

    /// Returns the `llx plugin` command that applies `subcommand` to this plugin.
    pub fn build_command(&self, subcommand: &str) -> String {
        let command = format!("llx plugin {subcommand} {}", quote_shell_word(&self.name));
        match (&self.source, self.group_kind) {
            (PluginSource::File(path), GroupKind::NamedFile | GroupKind::NamedDirectory) => {
                format!("{command} --plugins {}", quote_shell_word(&path.to_string_lossy()))
            }
            _ => command,
        }
    }

    /// Returns the remedy for a failed call, if a missing grant may have caused it.
    pub(super) fn build_grant_hint(&self, denial: Option<&Denial>) -> Option<String> {
        let unmet_grants = self.list_unmet_grants();
        // Granting only the origin of a requested secret would send requests without that secret.
        let is_requested = |grant: &Grant| {
            let has_same_origin =
                |it: &Grant| it.get_origin().is_some_and(|it| grant.get_origin() == Some(it));
            unmet_grants.contains(grant) || unmet_grants.iter().any(has_same_origin)
        };
        let command = match denial.map(Denial::get_required_grant) {
            Some(Some(grant)) if !is_requested(&grant) => match self.access.resolve_grant(grant) {
                Ok(grant) => {
                    format!("To allow it, the user can run: {} {grant}", self.build_grant_command())
                }
                Err(conflict) => format!("No grant can allow it: {conflict}."),
            },
            Some(None) => return None,
            _ if unmet_grants.is_empty() && !self.has_changed => return None,
            _ => format!(
                "To grant what it asks for, the user can run: {}",
                self.build_grant_command()
            ),
        };
        let change =
            if self.has_changed { "Its file has changed, so it has lost its grants. " } else { "" };
        Some(format!("{change}{command}"))
    }
}
