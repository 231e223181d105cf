//! The resources that a guest may access. This module does not depend on Wasmtime.

mod approval;
pub mod browser;
mod catalog;
mod decisions;
mod denial;
mod grant;
mod origin;
mod reserved;
mod taint;
mod temporary_directory;
pub mod volume;
mod web;
pub mod workspace;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use self::approval::{Answer, ApprovalPrompt, Question};
use self::browser::Browser;
use self::catalog::Catalog;
pub use self::decisions::DecisionError;
pub use self::denial::Denial;
pub use self::grant::{
    Grant, InvalidGrant, Limits, Permissions, SecretGrant, parse_variable_name, quote_shell_word,
};
pub use self::origin::Origin;
pub use self::reserved::{Conflict, ReservedPaths, resolve_symlinks};
pub use self::taint::TaintFlag;
pub use self::temporary_directory::remove_tree;
use self::volume::Volume;
pub use self::web::HttpError;
pub use self::workspace::{Tokens, Workspace, WritePolicy, contains_private_key};
use crate::config::Config;
use crate::{limits, net, openrouter};

/// The host services that the plugins of one run share.
pub struct Services {
    pub config: Arc<Config>,
    pub client: openrouter::Client,
    pub catalog: Catalog,
    pub reserved: ReservedPaths,
    pub workspace: Workspace,
    taint: TaintFlag,
    pub browser: Arc<Browser>,
    decision_model: String,
}

/// One plugin's access to the host services. The default denies everything.
#[derive(Default)]
pub struct Access {
    services: Option<Arc<Services>>,
    pub permissions: Permissions,
    pub settings: Settings,
    http: OnceLock<net::Client>,
}

pub type ConfigValues = BTreeMap<String, String>;

/// What belongs to a plugin across its versions, unlike its grants.
#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    /// What the plugin reads through `wasi:config`.
    pub config_values: ConfigValues,
    /// `None` unless the plugin requests or has the storage grant.
    pub storage: Option<Arc<Volume>>,
}

/// An open handle to a granted directory.
pub struct Directory {
    pub path: PathBuf,
    pub handle: File,
    pub is_writable: bool,
}

impl Services {
    pub fn new(
        config: Arc<Config>,
        client: openrouter::Client,
        reserved: ReservedPaths,
        workspace: Workspace,
        taint: TaintFlag,
        browser: browser::Options,
        decision_model: String,
    ) -> Self {
        let catalog = Catalog::new(client.clone());
        let browser = Browser::new(config.clone(), browser, taint.clone()).into();
        Self { config, client, catalog, reserved, workspace, taint, browser, decision_model }
    }
}

impl Access {
    pub fn new(services: Arc<Services>, permissions: Permissions, settings: Settings) -> Self {
        Self { services: Some(services), permissions, settings, http: OnceLock::new() }
    }

    /// Returns the granted variables that are set.
    pub fn read_granted_variables(&self) -> Vec<(String, String)> {
        let granted = self.permissions.allow.iter().filter_map(|grant| match grant {
            Grant::Env(name) => Some((
                name.clone(),
                self.services.as_ref()?.config.environment.get_raw(name)?.to_str()?.into(),
            )),
            _ => None,
        });
        granted.inspect(|_| self.mark_tainted()).collect()
    }

    /// Returns a new `/tmp` for one instance.
    pub fn create_temporary_volume(&self) -> Option<Volume> {
        Some(Volume::new_temporary(self.services.as_ref()?.config.directories.temporary.clone()))
    }

    /// Returns the plugin's `/data`, if it is granted.
    pub fn get_storage(&self) -> Option<&Arc<Volume>> {
        self.settings.storage.as_ref().filter(|_| self.permissions.allow.contains(&Grant::Storage))
    }

    pub fn get_working_directory(&self) -> Option<&Path> {
        self.services.as_ref()?.config.directories.working.as_deref()
    }

    pub fn get_workspace(&self) -> Option<&Workspace> {
        Some(&self.get_services(Grant::Workspace).ok()?.workspace)
    }

    pub fn get_browser(&self) -> Result<Arc<Browser>, Denial> {
        Ok(self.get_services(Grant::Browser)?.browser.clone())
    }

    /// Returns one call's decision limit: the HTTP request limit, or the browser step limit if higher.
    pub fn get_max_decision_count(&self) -> usize {
        let steps = self.get_browser().map_or(0, |browser| browser.max_steps);
        limits::MAX_CALL_REQUEST_COUNT.max(steps as usize)
    }

    fn get_services(&self, grant: Grant) -> Result<&Services, Denial> {
        let services = self.services.as_deref();
        services.filter(|_| self.permissions.allow.contains(&grant)).ok_or(Denial::Import(grant))
    }

    /// Records that the plugin has read private data.
    pub fn mark_tainted(&self) {
        self.services.iter().for_each(|services| services.taint.set());
    }

    /// Opens the granted directories. Each is revalidated, since the directories and the run's plugin paths may have changed.
    pub fn open_directories(&self) -> impl Iterator<Item = Result<Directory, Conflict>> {
        self.permissions.allow.iter().filter_map(|grant| {
            let (path, is_writable) = match grant {
                // A redundant read grant would make a part of the writable directory read-only.
                Grant::Read(path)
                    if self.permissions.implies_grant(&Grant::Write(path.clone())) =>
                {
                    return None;
                }
                Grant::Read(path) => (path, false),
                Grant::Write(path) => (path, true),
                _ => return None,
            };
            Some(self.services.as_ref()?.reserved.check(path, is_writable).and_then(|canonical| {
                if canonical != *path {
                    return Err(Conflict::Moved(path.clone()));
                }
                let handle = File::open(path)
                    .map_err(|error| Conflict::Unusable(canonical, error.to_string()))?;
                Ok(Directory { path: path.clone(), handle, is_writable })
            }))
        })
    }

    /// Returns `grant`, with a missing directory replaced by its nearest existing ancestor, or the
    /// conflict that prevents granting it.
    pub fn resolve_grant(&self, grant: Grant) -> Result<Grant, Conflict> {
        let (Some(services), Grant::Read(directory) | Grant::Write(directory)) =
            (&self.services, &grant)
        else {
            return Ok(grant);
        };
        let (is_write, existing_ancestor) = (
            matches!(grant, Grant::Write(_)),
            directory.ancestors().find(|directory| directory.is_dir()).unwrap_or(directory),
        );
        match services.reserved.check(existing_ancestor, is_write)? {
            canonical if canonical != existing_ancestor => {
                Err(Conflict::Linked(existing_ancestor.into(), canonical))
            }
            canonical => {
                Ok(if is_write { Grant::Write(canonical) } else { Grant::Read(canonical) })
            }
        }
    }

    /// Returns true if a call has no local or remote side effects.
    pub fn is_read_only(&self) -> bool {
        !self.has_side_effects()
            && !self.can_call_tools()
            && self.permissions.allow.iter().all(|it| it.get_origin().is_none())
    }

    pub fn can_call_tools(&self) -> bool {
        self.permissions.allow.contains(&Grant::Tools)
    }

    /// Returns true if a call may have side effects that a replay must not repeat.
    pub fn has_side_effects(&self) -> bool {
        self.get_workspace().is_some_and(Workspace::is_writable)
            || self
                .permissions
                .allow
                .iter()
                .any(|grant| matches!(grant, Grant::Write(_) | Grant::Storage | Grant::Browser))
    }
}
