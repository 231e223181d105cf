//! Lists the sources of plugins, in increasing order of precedence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::builtin;
use super::load_error::{LoadError, LoadFailure, UntrustedLimitError};
use super::options::{LocalPluginPolicy, PluginOptions};
use super::project::{self, LOCK_FILE_NAME, MANIFEST_FILE_NAME, Project};
use super::source::{GroupKind, PluginSource};
use crate::capability::{Grant, ReservedPaths, WritePolicy};
use crate::config::{Config, Directories, trust};
use crate::{limits, store};

#[derive(Clone)]
pub struct SearchPaths {
    directories: Directories,
    local_policy: LocalPluginPolicy,
    workspace: PathBuf,
    /// The files and directories that the user named.
    named_paths: Vec<PathBuf>,
    /// They name programs to run, so they are write-protected as plugins are.
    mcp_config_paths: Vec<PathBuf>,
    optional_builtins: Vec<OptionalBuiltin>,
}

/// A built-in that only some commands offer.
#[derive(Clone)]
pub struct OptionalBuiltin {
    name: &'static str,
    /// A plugin that replaces it does not inherit these.
    pub grants: Vec<Grant>,
    /// Its tools that this run cannot use.
    pub hidden_tools: &'static [&'static str],
}

/// Plugins of equal precedence.
pub struct SourceGroup {
    pub kind: GroupKind,
    /// The failure is that of a path that cannot be listed.
    pub sources: Result<Vec<PluginSource>, LoadFailure>,
    /// The project's declaration of each source, by path. Empty for other groups.
    pub locked_files: BTreeMap<PathBuf, LockedFile>,
}

#[derive(Clone)]
pub struct LockedFile {
    pub project_root: PathBuf,
    pub digest: String,
    pub config_values: BTreeMap<String, String>,
}

impl SearchPaths {
    pub fn new(config: &Config, options: &PluginOptions) -> Self {
        let files = options.files.as_ref().map(|policy| OptionalBuiltin {
            name: "files",
            grants: vec![Grant::Workspace],
            hidden_tools: if matches!(policy, WritePolicy::Never) {
                &["write_file", "edit_file", "move_file", "delete_file"]
            } else {
                &[]
            },
        });
        // Uploads and downloads use the workspace, so they require that the file tools are offered.
        let has_files =
            files.is_some() && !options.excluded_names.iter().any(|name| name == "files");
        let workspace_grant = has_files.then_some(Grant::Workspace);
        let browser = options.offers_browser.then(|| OptionalBuiltin {
            name: "browser",
            grants: [Grant::Browser, Grant::Decisions].into_iter().chain(workspace_grant).collect(),
            hidden_tools: &[],
        });
        // `readFile` and `listFiles` must not bypass the exclusion of the equivalent tools.
        let is_file_tool =
            |name: &String| ["files", "read_file", "list_files"].contains(&name.as_str());
        let reads_files = files.is_some() && !options.excluded_names.iter().any(is_file_tool);
        let script = options.offers_script.then(|| OptionalBuiltin {
            name: "script",
            grants: [Grant::Tools]
                .into_iter()
                .chain(reads_files.then_some(Grant::Workspace))
                .collect(),
            hidden_tools: &[],
        });
        Self {
            directories: config.directories.clone(),
            mcp_config_paths: options.mcp_config_paths.clone(),
            local_policy: options.local_policy,
            workspace: options.workspace.clone(),
            named_paths: [&config.plugin_paths[..], &options.paths].concat(),
            optional_builtins: files.into_iter().chain(script).chain(browser).collect(),
        }
    }

    /// Includes every path that a run here might load from, whether or not it exists.
    pub fn get_reserved_paths(&self) -> ReservedPaths {
        let mut plugin_paths = Vec::from_iter(self.directories.plugins.clone());
        plugin_paths.push(self.get_local_directory());
        plugin_paths.extend_from_slice(&self.named_paths);
        plugin_paths.extend(self.list_project_files());
        plugin_paths.extend_from_slice(&self.mcp_config_paths);
        ReservedPaths { directories: self.directories.clone(), plugin_paths }
    }

    /// Includes those in the workspace itself, which would take precedence if they were created.
    pub(super) fn list_project_files(&self) -> Vec<PathBuf> {
        let roots = project::find_root(&self.workspace).into_iter().chain([self.workspace.clone()]);
        roots.flat_map(|root| [root.join(MANIFEST_FILE_NAME), root.join(LOCK_FILE_NAME)]).collect()
    }

    pub(super) fn list_groups(&self) -> Vec<SourceGroup> {
        let builtins = builtin::ALL
            .iter()
            .map(|builtin| (builtin.is_standard, PluginSource::Builtin(builtin)))
            .filter(|(is_standard, source)| {
                *is_standard || self.find_optional_builtin(source).is_some()
            });
        let sources = Ok(builtins.map(|(_, source)| source).collect());
        let mut groups =
            vec![SourceGroup { kind: GroupKind::Standard, sources, locked_files: BTreeMap::new() }];
        groups.extend(self.list_user_group());
        groups.extend(self.list_project_groups().into_iter().flatten());
        groups.extend(self.list_local_group());
        for path in &self.named_paths {
            let group = list_named_group(path);
            // Naming a directory exempts it from the limits that it exceeded as `./plugins`.
            let is_named =
                |it: &LoadFailure| it.source.is_same_file(&PluginSource::File(path.clone()));
            groups.retain(|earlier| !earlier.sources.as_ref().is_err_and(is_named));
            // A file that is named again loads once, with the later precedence.
            for named_source in group.sources.iter().flatten() {
                for sources in groups.iter_mut().flat_map(|earlier| &mut earlier.sources) {
                    sources.retain(|source| !source.is_same_file(named_source));
                }
            }
            groups.push(group);
        }
        groups
    }

    pub(super) fn find_optional_builtin(&self, source: &PluginSource) -> Option<&OptionalBuiltin> {
        let PluginSource::Builtin(builtin) = source else { return None };
        self.optional_builtins.iter().find(|optional| optional.name == builtin.name)
    }

    fn get_local_directory(&self) -> PathBuf {
        self.workspace.join("plugins")
    }

    fn list_user_group(&self) -> Option<SourceGroup> {
        let path = self.directories.plugins.as_ref()?;
        let files = filter_missing(list_plugin_files(path))?;
        Some(SourceGroup::new(GroupKind::Standard, path, files.map_err(LoadError::from)))
    }

    /// Returns a group of the locked plugins, and one for each error in the project's files.
    fn list_project_groups(&self) -> Option<Vec<SourceGroup>> {
        let policy = Some(self.local_policy).filter(|it| *it != LocalPluginPolicy::Ignored)?;
        let root = project::find_root(&self.workspace)?;
        let is_trusted = trust::is_trusted(&self.directories, &root).unwrap_or(false);
        if !is_trusted && policy == LocalPluginPolicy::Denied {
            return None;
        }
        let may_replace = is_trusted || policy == LocalPluginPolicy::MayReplace;
        let kind = GroupKind::Local { is_trusted, may_replace };
        let manifest_path = root.join(MANIFEST_FILE_NAME);
        let create_failed_group = |error| SourceGroup::new(kind, &manifest_path, Err(error));
        let project = match Project::open_cached(root, &self.directories) {
            Ok(project) => project,
            Err(error) => return Some(vec![create_failed_group(LoadError::Project(error))]),
        };
        let names = project.list_names();
        if !is_trusted && names.len() > limits::MAX_UNTRUSTED_FILE_COUNT {
            return Some(vec![create_failed_group(UntrustedLimitError::FileCount.into())]);
        }

        let (mut groups, mut sources, mut locked_files) = (Vec::new(), Vec::new(), BTreeMap::new());
        for name in names {
            match project.get_locked_plugin(name) {
                Ok(plugin) => {
                    let path = plugin.get_path(&self.directories).ok()?;
                    let digest = plugin.lock_entry.sha256.clone();
                    let config_values = plugin.declaration.config.clone();
                    sources.push(PluginSource::File(path.clone()));
                    let project_root = project.root.clone();
                    locked_files.insert(path, LockedFile { project_root, digest, config_values });
                }
                Err(error) => groups.push(create_failed_group(LoadError::Project(error))),
            }
        }
        groups.push(SourceGroup { kind, sources: Ok(sources), locked_files });
        Some(groups)
    }

    fn list_local_group(&self) -> Option<SourceGroup> {
        let path = self.get_local_directory();
        let (is_trusted, may_replace) = match self.local_policy {
            LocalPluginPolicy::Denied | LocalPluginPolicy::Ignored => return None,
            _ if filter_missing(fs::metadata(&path)).is_none() => return None,
            LocalPluginPolicy::Trusted => (true, true),
            LocalPluginPolicy::AddOnly => (false, false),
            LocalPluginPolicy::MayReplace => {
                (trust::is_trusted(&self.directories, &self.workspace).unwrap_or(false), true)
            }
        };
        let max_file_count = if is_trusted { usize::MAX } else { limits::MAX_UNTRUSTED_FILE_COUNT };
        let files = match filter_missing(list_files_up_to(&path, max_file_count.saturating_add(1)))?
        {
            Ok(files) if files.len() > max_file_count => Err(UntrustedLimitError::FileCount.into()),
            files => files.map_err(LoadError::from),
        };
        Some(SourceGroup::new(GroupKind::Local { is_trusted, may_replace }, &path, files))
    }
}

impl SourceGroup {
    fn new(kind: GroupKind, path: &Path, files: Result<Vec<PathBuf>, LoadError>) -> Self {
        let sources = files
            .map(|files| files.into_iter().map(PluginSource::File).collect())
            .map_err(|cause| LoadFailure { source: PluginSource::File(path.into()), cause });
        Self { kind, sources, locked_files: BTreeMap::new() }
    }
}

/// Lists `*.wasm` as a shell would: sorted, and without hidden files such as macOS's `._name.wasm`.
pub fn list_plugin_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    list_files_up_to(directory, usize::MAX)
}

fn list_files_up_to(directory: &Path, max_file_count: usize) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(directory)?.map(|entry| entry.map(|entry| entry.file_name()));
    let plugin_names = names.filter(|name| match name.as_ref().map(|it| it.as_encoded_bytes()) {
        Ok(name) => name.ends_with(b".wasm") && !name.starts_with(b"."),
        Err(_) => true,
    });
    let mut names = plugin_names.take(max_file_count).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names.into_iter().map(|name| directory.join(name)).collect())
}

fn list_named_group(path: &Path) -> SourceGroup {
    let (kind, files) = match fs::metadata(path) {
        Ok(metadata) if !metadata.is_dir() => (GroupKind::NamedFile, Ok(vec![path.into()])),
        _ => (GroupKind::NamedDirectory, list_plugin_files(path)),
    };
    SourceGroup::new(kind, path, files.map_err(LoadError::from))
}

/// A default directory need not exist.
fn filter_missing<T>(result: io::Result<T>) -> Option<io::Result<T>> {
    (!result.as_ref().is_err_and(store::is_not_found)).then_some(result)
}
