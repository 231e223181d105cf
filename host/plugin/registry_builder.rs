//! Builds a [`Registry`] from the search paths.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;

use super::cached_result::CachedLoadResult;
use super::discovery::{LockedFile, SearchPaths, SourceGroup};
use super::exclusions::Exclusions;
use super::grants::{self, GrantStatus, Grants};
use super::lazy_component::LazyComponent;
use super::load_budget::LoadBudget;
use super::load_error::{Error, LoadError, LoadFailure};
use super::loaded_plugin::Plugin;
use super::loader::{LoadedFile, Loader};
use super::options::PluginOptions;
use super::registry::Registry;
use super::settings::resolve_settings;
use super::snapshot::FileSnapshot;
use super::source::{GroupKind, PluginSource};
use super::tool_table::ToolTable;
use super::untrusted;
use crate::capability::browser::BrowserGuard;
use crate::capability::{
    Access, Permissions, ReservedPaths, Services, Settings, Workspace, WritePolicy, browser,
};
use crate::config::{self, Config};
use crate::limits;
use crate::openrouter::Client;
use crate::timeout::PauseSwitch;

/// Reusable: each load sees the files and the grants as they are then.
pub struct RegistryBuilder {
    search_paths: SearchPaths,
    options: PluginOptions,
    services: Arc<Services>,
    browser: Arc<BrowserGuard>,
    loader: Loader,
    pause_switch: PauseSwitch,
}

/// What the groups of one load share.
struct LoadContext<'a> {
    grants: Grants,
    /// The table that a reload replaces.
    previous: Option<&'a ToolTable>,
    on_compile: &'a (dyn Fn(&Path) + Sync),
}

impl RegistryBuilder {
    /// Plugins reach the catalog and the decision model through `client`.
    pub fn new(config: &Arc<Config>, options: &PluginOptions, client: &Client) -> Self {
        let search_paths = SearchPaths::new(config, options);
        let services = create_services(config, options, client, search_paths.get_reserved_paths());
        Self {
            search_paths,
            options: options.clone(),
            browser: BrowserGuard(services.browser.clone()).into(),
            services: services.into(),
            loader: Loader::from_config(config, options.tool_timeout),
            pause_switch: options
                .approval
                .as_ref()
                .map(|it| it.pause_switch.clone())
                .unwrap_or_default(),
        }
    }

    /// As [`Self::new`], with a client for the configured server. No API key is required.
    pub fn from_config(
        config: &Arc<Config>,
        options: &PluginOptions,
    ) -> Result<Self, config::Error> {
        Ok(Self::new(config, options, &Client::from_config(config, limits::DEFAULT_IDLE_TIMEOUT)?))
    }

    /// `on_compile` is called with each file that is not in the cache, which may take seconds.
    pub async fn load(&self, on_compile: impl FnMut(&Path) + Send) -> Result<Registry, Error> {
        let on_compile = Mutex::new(on_compile);
        let on_compile = |path: &Path| on_compile.lock().expect("no earlier call panicked")(path);
        let grants = Grants::load(&self.services.config)?;
        self.build_registry(LoadContext { grants, previous: None, on_compile: &on_compile }).await
    }

    /// Loads for a running program. An unchanged plugin is kept with its state, and a file that
    /// does not load displaces nothing.
    pub async fn reload(&self, previous: &Registry) -> Result<Registry, Error> {
        let (grants, grants_error) = match Grants::load(&self.services.config) {
            Ok(grants) => (grants, None),
            // Keeping the previous grants might ignore a revocation.
            Err(error) => (Grants::default(), Some(error)),
        };
        let context = LoadContext { grants, previous: Some(&previous.table), on_compile: &|_| {} };
        let mut registry = self.build_registry(context).await?;
        if let Some((error, path)) = grants_error.zip(self.get_grants_path()) {
            let (source, cause) = (PluginSource::File(path), LoadError::Grants(error));
            registry.table.failures.push(LoadFailure { source, cause });
        }
        Ok(registry)
    }

    pub fn get_workspace(&self) -> &Workspace {
        &self.services.workspace
    }

    /// Returns the tools of `shared` for one client of a server. They share compiled code and the
    /// catalog, but no instance, browser, workspace state or taint. `previous` is that client's fork
    /// from before a reload, whose state is kept. Does no I/O.
    pub fn fork_registry(&self, shared: &Registry, previous: Option<&Registry>) -> Registry {
        let (services, browser) = match previous {
            Some(previous) => (previous.services.clone(), previous.browser.clone()),
            None => {
                let services = Arc::new(self.fork_services());
                (services.clone(), BrowserGuard(services.browser.clone()).into())
            }
        };
        let fork_plugin = |plugin: &Arc<Plugin>| {
            let Access { permissions, settings, .. } = &*plugin.access;
            let mut candidates = previous.iter().flat_map(|previous| &previous.table.plugins);
            let unchanged = candidates.find(|it| {
                Arc::ptr_eq(&it.component, &plugin.component)
                    && (&it.access.permissions, &it.access.settings) == (permissions, settings)
            });
            unchanged.cloned().unwrap_or_else(|| {
                let access = Access::new(services.clone(), permissions.clone(), settings.clone());
                plugin.with_access(access.into()).into()
            })
        };
        let copy_failure = |LoadFailure { source, cause }: &LoadFailure| LoadFailure {
            source: source.clone(),
            cause: LoadError::Cached(cause.to_string()),
        };
        Registry {
            table: ToolTable {
                plugins: shared.table.plugins.iter().map(fork_plugin).collect(),
                failures: shared.table.failures.iter().map(copy_failure).collect(),
                entries: shared.table.entries.clone(),
            },
            redactor: shared.redactor.clone(),
            sandbox: shared.sandbox.clone(),
            pause_switch: shared.pause_switch.clone(),
            services,
            browser,
            ..*shared
        }
    }

    fn fork_services(&self) -> Services {
        let options = PluginOptions { taint: self.options.taint.fork(), ..self.options.clone() };
        let Services { config, client, catalog, reserved, .. } = &*self.services;
        let mut services = create_services(config, &options, client, reserved.clone());
        services.catalog = catalog.clone();
        services
    }

    pub fn take_snapshot(&self) -> FileSnapshot {
        FileSnapshot::new(&self.search_paths, self.get_grants_path())
    }

    fn get_grants_path(&self) -> Option<PathBuf> {
        grants::get_file_path(&self.services.config.directories).ok()
    }

    async fn build_registry(&self, context: LoadContext<'_>) -> Result<Registry, Error> {
        let table = self.build_table(&context).await;
        // A load that fails may also have added entries.
        self.loader.code_store.cache.prune();
        Ok(Registry {
            table: table?,
            tool_timeout: self.options.tool_timeout,
            redactor: self.services.config.redactor.clone(),
            sandbox: self.loader.code_store.sandbox.clone(),
            pause_switch: self.pause_switch.clone(),
            browser: self.browser.clone(),
            services: self.services.clone(),
        })
    }

    async fn build_table(&self, context: &LoadContext<'_>) -> Result<ToolTable, Error> {
        let mut table = ToolTable::default();
        let mut exclusions = Exclusions::new(&self.options.excluded_names);
        self.options.external_names.iter().for_each(|name| _ = exclusions.match_name(name));
        let is_first_load = context.previous.is_none();
        for SourceGroup { kind, sources, locked_files } in self.search_paths.list_groups() {
            let mut sources = match sources {
                Ok(sources) => sources,
                Err(failure) if kind == GroupKind::NamedDirectory && is_first_load => {
                    return Err(Error::Path(failure));
                }
                Err(failure) => {
                    table.failures.push(failure);
                    continue;
                }
            };
            sources.retain(|source| !exclusions.match_name(&source.get_name()));
            let mut plugins =
                self.load_group(sources, kind, &locked_files, context, &mut table).await?;
            if kind.is_untrusted() {
                let failures;
                (plugins, failures) = untrusted::select_plugins(plugins, &mut exclusions);
                table.failures.extend(failures);
            }
            table.add_group(plugins, &mut exclusions, context.previous)?;
        }
        match exclusions.find_unmatched_name() {
            Some(name) if is_first_load => Err(Error::UnknownExclusion(name.clone())),
            _ => Ok(table),
        }
    }

    /// Loads `sources` concurrently, and adds their failures to `table`.
    async fn load_group(
        &self,
        sources: Vec<PluginSource>,
        kind: GroupKind,
        locked_files: &BTreeMap<PathBuf, LockedFile>,
        context: &LoadContext<'_>,
        table: &mut ToolTable,
    ) -> Result<Vec<Arc<Plugin>>, Error> {
        let budget = kind.is_untrusted().then(LoadBudget::start);
        let cached_results = self.loader.find_cached_files(&sources);
        let loads = sources.iter().zip(cached_results).map(|(source, cached)| {
            self.load_plugin(source, cached, kind, locked_files, budget.as_ref(), context)
        });
        let results = join_all(loads).await;
        let mut plugins = Vec::new();
        for (source, result) in sources.into_iter().zip(results) {
            let previous_plugin = self.find_previous_plugin(&source, context);
            let cause = match result {
                Ok(plugin) => {
                    let (name, digest) = (&plugin.name, &plugin.manifest.digest);
                    tracing::debug!(name, %source, digest, "loaded a plugin");
                    let unchanged_plugin = previous_plugin.filter(|it| {
                        it.manifest.digest == plugin.manifest.digest
                            && it.access.settings == plugin.access.settings
                    });
                    plugins.push(unchanged_plugin.unwrap_or_else(|| plugin.into()));
                    continue;
                }
                Err(cause) => cause,
            };
            tracing::debug!(%source, %cause, "a plugin did not load");
            let failure = LoadFailure { source, cause };
            match context.previous {
                None if kind == GroupKind::NamedFile => return Err(Error::NamedFile(failure)),
                _ if kind.is_untrusted() => table.failures.push(failure),
                Some(previous) if !previous.is_blocked_by(&failure.source) => {
                    table.failures.push(failure)
                }
                _ => table.add_blocking_failure(failure),
            }
            plugins.extend(previous_plugin);
        }
        Ok(plugins)
    }

    async fn load_plugin(
        &self,
        source: &PluginSource,
        cached: Option<CachedLoadResult>,
        group_kind: GroupKind,
        locked_files: &BTreeMap<PathBuf, LockedFile>,
        budget: Option<&LoadBudget>,
        context: &LoadContext<'_>,
    ) -> Result<Plugin, LoadError> {
        let mut locked_file = None;
        let LoadedFile { mut manifest, component } = match source {
            PluginSource::Builtin(builtin) => {
                LoadedFile { manifest: builtin.parse_manifest(), component: None }
            }
            PluginSource::File(path) => {
                let result = match cached {
                    Some(result) => LoadedFile::from_cached(result),
                    None => {
                        self.loader.load_file(path, budget, || (context.on_compile)(path)).await
                    }
                };
                // An untrusted project could otherwise configure a plugin that the user installed
                // and granted for another project.
                let is_accepted = |locked: &LockedFile| {
                    locked.config_values.is_empty()
                        || !group_kind.is_untrusted()
                        || context
                            .grants
                            .has_locked_plugin(&locked.project_root, &source.get_name())
                };
                match (result, locked_files.get(path)) {
                    (Ok(file), Some(locked))
                        if file.manifest.digest == locked.digest && is_accepted(locked) =>
                    {
                        locked_file = Some(locked);
                        file
                    }
                    (Ok(_) | Err(LoadError::Unreadable(_)), Some(_)) => {
                        return Err(LoadError::NotSynced);
                    }
                    (result, _) => result?,
                }
            }
        };
        if let Some(builtin) = self.search_paths.find_optional_builtin(source) {
            manifest.tools.retain(|tool| !builtin.hidden_tools.contains(&&*tool.definition.name));
        }
        let GrantStatus { permissions, has_changed } =
            self.get_grant_status(source, &manifest.digest, &context.grants);
        let directories = &self.services.config.directories;
        let settings = resolve_settings(
            source,
            locked_file,
            &manifest,
            &permissions,
            &context.grants,
            directories,
        );
        let code_store = self.loader.code_store.clone();
        Ok(Plugin {
            name: source.get_name(),
            source: source.clone(),
            manifest: manifest.into(),
            access: self.create_access(permissions, settings),
            locked_file: locked_file.cloned(),
            has_changed,
            group_kind,
            config: self.services.config.clone(),
            component: LazyComponent::new(code_store, component).into(),
            persistent_instance: Default::default(),
        })
    }

    /// Returns the plugin that `source` had before a reload, with its current grants.
    fn find_previous_plugin(
        &self,
        source: &PluginSource,
        context: &LoadContext<'_>,
    ) -> Option<Arc<Plugin>> {
        let plugin = context.previous?.plugins.iter().find(|plugin| plugin.source == *source)?;
        let status = self.get_grant_status(source, &plugin.manifest.digest, &context.grants);
        Some(match status.permissions == plugin.access.permissions {
            true => plugin.clone(),
            false => plugin
                .with_access(self.create_access(status.permissions, plugin.access.settings.clone()))
                .into(),
        })
    }

    fn get_grant_status(
        &self,
        source: &PluginSource,
        digest: &str,
        grants: &Grants,
    ) -> GrantStatus {
        let mut status = grants.get_status(source, digest);
        if let Some(builtin) = self.search_paths.find_optional_builtin(source) {
            status.permissions.allow.extend(builtin.grants.iter().cloned());
        }
        status
    }

    fn create_access(&self, permissions: Permissions, settings: Settings) -> Arc<Access> {
        Access::new(self.services.clone(), permissions, settings).into()
    }
}

fn create_services(
    config: &Arc<Config>,
    options: &PluginOptions,
    client: &Client,
    reserved: ReservedPaths,
) -> Services {
    let write_policy = options.files.clone().unwrap_or(WritePolicy::Never);
    let workspace =
        Workspace::new(options.workspace.clone(), write_policy, reserved.clone(), config);
    Services::new(
        config.clone(),
        client.clone(),
        reserved,
        workspace,
        options.taint.clone(),
        browser::Options { approval: options.approval.clone(), ..options.browser.clone() },
        config.select_decision_model(options.decision_model.as_deref()),
    )
}
