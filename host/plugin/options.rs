//! The choices that determine which plugins load and what they may access.

use std::path::PathBuf;
use std::time::Duration;

use crate::capability::{ApprovalPrompt, TaintFlag, WritePolicy, browser};
use crate::limits;

/// Selects the plugins of a run. The default loads the standard built-ins and the user's plugin
/// directory, and nothing from the working directory.
#[derive(Clone)]
pub struct PluginOptions {
    /// Additional `.wasm` files, or directories of them. A later one takes precedence.
    pub paths: Vec<PathBuf>,
    /// The names of tools or plugins to leave out.
    pub excluded_names: Vec<String>,
    /// The time limit for one tool call.
    pub tool_timeout: Duration,
    /// The directory that file tools work in.
    pub workspace: PathBuf,
    /// The model for plugins' decisions, instead of the configured one.
    pub decision_model: Option<String>,
    /// Whether to offer `run_script`. A [`Runner`](crate::Runner) also offers it if there are too
    /// many tools for one request.
    pub offers_script: bool,
    /// Files in the `mcpServers` format, whose servers a `Runner` adds to the user's. Each
    /// server is a native program that runs outside the sandbox.
    pub mcp_config_paths: Vec<PathBuf>,
    /// The excluded names that refer to something other than a plugin, such as an MCP server.
    pub(crate) external_names: Vec<String>,
    pub(crate) local_policy: LocalPluginPolicy,
    /// `None` leaves out the `files` built-in.
    pub(crate) files: Option<WritePolicy>,
    pub(crate) offers_browser: bool,
    /// Applies to every plugin with the browser grant.
    pub(crate) browser: browser::Options,
    /// `None` denies whatever needs the user's approval.
    pub(crate) approval: Option<ApprovalPrompt>,
    pub(crate) taint: TaintFlag,
}

/// How the `plugins` directory of the workspace is treated.
#[derive(Clone, Copy, PartialEq)]
pub enum LocalPluginPolicy {
    /// It ranks above the user's plugin directory, under the same rules.
    Trusted,
    /// It may add and replace tools, but is untrusted unless the user has run `llx trust`.
    MayReplace,
    /// It is untrusted, and may add tools but replace none.
    AddOnly,
    /// It is untrusted, and not loaded. The plugins of a trusted project that contains it are.
    Denied,
    /// Neither it nor any project's plugins are loaded.
    Ignored,
}

impl Default for PluginOptions {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            excluded_names: Vec::new(),
            tool_timeout: limits::DEFAULT_TOOL_TIMEOUT,
            workspace: ".".into(),
            decision_model: None,
            offers_script: false,
            mcp_config_paths: Vec::new(),
            external_names: Vec::new(),
            local_policy: LocalPluginPolicy::Ignored,
            files: None,
            offers_browser: false,
            browser: browser::Options::default(),
            approval: None,
            taint: TaintFlag::default(),
        }
    }
}
