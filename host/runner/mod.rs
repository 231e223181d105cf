//! The one setup and teardown of a task: live or replay, tools, session, recording and trace.

mod backend;
mod instructions;
mod prepared_task;
mod read_tracker;
mod result_tool;
mod role;
mod task_result;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;

pub use self::backend::Backend;
use self::instructions::ProjectInstructions;
pub use self::prepared_task::PreparedTask;
pub use self::result_tool::{ResultTool, SchemaError};
pub use self::role::Role;
pub use self::task_result::{Status, TaskError, TaskResult};
use crate::agent::{Conversation, RunLimits, Sink};
use crate::config::{self, Config};
use crate::mcp::client::{self as mcp, McpServers};
use crate::openrouter::{Client, Model};
use crate::plugin::{self, PluginOptions, RegistryBuilder};
use crate::recording::Recording;
use crate::session::{SavedSession, Session};
use crate::tool::{Image, ToolDispatcher, ToolProvider};
use crate::trace::Trace;
use crate::{limits, store};

/// Runs tasks one after another, in one conversation. Runners share no state, so any number of
/// them can run concurrently.
pub struct Runner {
    config: Arc<Config>,
    options: RunOptions,
    backend: Backend,
    client: Client,
    plugins: RegistryBuilder,
    mcp_servers: McpServers,
    providers: Vec<Arc<dyn ToolProvider>>,
    /// Otherwise `run_script` is offered only to reach deferred tools.
    is_script_requested: bool,
    recording: Option<Arc<Recording>>,
    session: Option<Session>,
    conversation: Conversation,
    /// Everything that the user has typed in this conversation. It names the browser's hosts.
    user_input: String,
}

/// The choices that apply to every task of a [`Runner`].
#[derive(Clone)]
pub struct RunOptions {
    /// The chat model, instead of the configured one.
    pub model: Option<String>,
    /// The plugins to load.
    pub plugins: PluginOptions,
    /// The limits on each task's turns and cost.
    pub limits: RunLimits,
    /// The time limit for each task.
    pub timeout: Option<Duration>,
    /// How long the model's server may send nothing.
    pub idle_timeout: Duration,
    /// The limit on the tokens of each response.
    pub max_tokens: Option<u32>,
    /// Text to append to the system prompt.
    pub instructions: Option<String>,
    /// Whether the workspace's `AGENTS.md` files are appended to the system prompt.
    pub reads_project_instructions: bool,
    pub(crate) role: Role,
    pub(crate) reasoning_effort: Option<String>,
    pub(crate) recording_path: Option<PathBuf>,
}

/// One request of the user.
#[derive(Default)]
pub(crate) struct Task {
    /// The message to the model, including any piped context.
    pub prompt: String,
    /// The part of `prompt` that the user typed.
    pub user_input: String,
    pub images: Vec<Image>,
    pub result_tool: Option<Arc<ResultTool>>,
}

/// A failure before a task's first request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A setting is missing or invalid.
    #[error(transparent)]
    Config(#[from] config::Error),
    /// The plugins could not be loaded.
    #[error(transparent)]
    Plugins(#[from] plugin::Error),
    /// The configuration of the MCP servers is invalid.
    #[error(transparent)]
    Mcp(#[from] mcp::ConfigError),
    /// The recording cannot be read or written.
    #[error(transparent)]
    Recording(#[from] store::Error),
}

impl Default for RunOptions {
    fn default() -> Self {
        let max_turn_count = limits::DEFAULT_TURN_COUNT;
        Self {
            model: None,
            plugins: PluginOptions::default(),
            limits: RunLimits { max_turn_count, budget: None, fail_on_crash: false },
            timeout: None,
            idle_timeout: limits::DEFAULT_IDLE_TIMEOUT,
            max_tokens: None,
            instructions: None,
            reads_project_instructions: false,
            role: Role::Executor,
            reasoning_effort: None,
            recording_path: None,
        }
    }
}

impl Runner {
    /// Creates a runner for the configured server. It saves no session.
    ///
    /// # Errors
    ///
    /// Fails if the API key or the model is missing, or if a setting is invalid.
    pub fn new(config: &Arc<Config>, options: RunOptions) -> Result<Self, SetupError> {
        Self::with_backend(config, Backend::connect(config, options.model.as_deref())?, options)
    }

    /// Offers the tools of `provider` beside the plugins'. They take precedence on equal names.
    pub fn add_provider(&mut self, provider: Arc<dyn ToolProvider>) {
        self.providers.push(provider);
    }

    /// Runs `prompt` until the model answers or a limit is reached, and reports events to `sink`.
    /// Dropping the future cancels the task.
    ///
    /// # Errors
    ///
    /// Fails if the plugins cannot be loaded. Later failures are in the [`TaskResult`].
    pub async fn run_task(
        &mut self,
        prompt: &str,
        sink: &mut dyn Sink,
    ) -> Result<TaskResult, SetupError> {
        let task = Task { prompt: prompt.into(), ..Task::default() };
        let mut task = self.prepare_task(task, |_| {}).await?;
        let result = task.run(sink, std::future::pending()).await;
        let failure = result.error.as_ref().map(TaskError::to_string);
        if let Err(error) = task.flush_trace(&result.answer, failure.as_deref()).await {
            tracing::warn!(%error, "the trace was not delivered");
        }
        Ok(result)
    }

    pub(crate) fn with_backend(
        config: &Arc<Config>,
        backend: Backend,
        mut options: RunOptions,
    ) -> Result<Self, SetupError> {
        let effort = options.reasoning_effort.take().map(config::parse_effort).transpose()?;
        options.reasoning_effort =
            effort.map_or(config.reasoning_effort.clone(), |it| Ok(Some(it)))?;
        if backend.replay.is_some() {
            options.plugins.files = options.plugins.files.map(|policy| policy.for_replay());
        }
        // Whether any tool is deferred is known only after loading, so the script plugin always loads.
        let is_script_requested = std::mem::replace(&mut options.plugins.offers_script, true);
        let recording = backend.open_recording(options.recording_path.as_deref())?;
        let client = backend.create_client(recording.as_deref(), options.idle_timeout);
        Ok(Self {
            mcp_servers: McpServers::load(config, &mut options.plugins)?,
            plugins: RegistryBuilder::new(config, &options.plugins, &client),
            config: config.clone(),
            options,
            backend,
            client,
            providers: Vec::new(),
            is_script_requested,
            recording,
            session: None,
            conversation: Conversation::default(),
            user_input: String::new(),
        })
    }

    /// Saves the conversation to a new session file, unless this is a replay.
    pub(crate) fn start_session(&mut self) {
        self.session = Some(Session::new(&self.config, self.options.plugins.taint.clone()));
    }

    /// Continues the conversation of `saved`, which `session` appends to.
    pub(crate) fn resume_session(&mut self, mut session: Session, saved: SavedSession) {
        session.track_taint(self.options.plugins.taint.clone());
        self.session = Some(session);
        self.conversation = Conversation::resume(saved.history);
        self.user_input = saved.tasks.join("\n");
    }

    /// Applies a changed model or API key to later tasks. A changed key closes an open browser.
    pub(crate) fn reconnect(&mut self, config: &Arc<Config>, backend: Backend) {
        if backend.api_key != self.backend.api_key {
            self.client = backend.create_client(None, self.options.idle_timeout);
            self.plugins = RegistryBuilder::new(config, &self.options.plugins, &self.client);
        }
        (self.config, self.backend) = (config.clone(), backend);
    }

    /// Loads the tools as they are now, opens the session and starts the trace. `on_compile` is
    /// called with each plugin file that must be compiled.
    pub(crate) async fn prepare_task(
        &mut self,
        mut task: Task,
        on_compile: impl FnMut(&Path) + Send,
    ) -> Result<PreparedTask<'_>, SetupError> {
        let registry = Arc::new(self.plugins.load(on_compile).await?);
        let mcp_tools = self.mcp_servers.load_tools(self.backend.replay.is_some()).await?;
        let result_tool = task.result_tool.clone().map(|tool| tool as _);
        let providers = self.providers.iter().cloned().chain(result_tool);
        let tools = registry.create_dispatcher().with_provider(mcp_tools.clone());
        let tools = providers.fold(tools, ToolDispatcher::with_provider);
        let tools = tools.defer_tools(self.is_script_requested, |tool| {
            self.is_script_requested
                && self.options.role.list_rare_tools().contains(&tool.get_name())
                && registry.is_builtin(tool)
        });
        registry
            .precompile_builtins(|name| tools.find_tool(name).is_some_and(|it| !it.is_deferred));

        // The model's answer may repeat its input, so the input must contain no secret.
        self.config.redactor.redact_in_place(&mut task.prompt);
        if let Some(session) = self.session.as_mut().filter(|_| self.backend.replay.is_none()) {
            session.open_file(&self.options.plugins.workspace);
        }
        let session_id = self.session.as_ref().map(|session| session.id.clone());
        let trace = self.backend.langfuse.clone().map(|langfuse| {
            let name = self.options.role.get_trace_name();
            Trace::start(langfuse, name, &task.prompt, session_id.clone())
        });
        // OpenRouter routes a session to one provider, whose prompt cache is then warm.
        let session_header = session_id
            .and_then(|id| Some((HeaderName::from_static("x-session-id"), id.parse().ok()?)));
        let client = (session_header.into_iter().chain(trace.as_ref().map(Trace::get_header)))
            .fold(self.client.clone(), |client, (name, value)| client.with_header(name, value));
        let instructions = match self.options.reads_project_instructions {
            true => ProjectInstructions::load(self.get_workspace()),
            false => ProjectInstructions::default(),
        };
        let mut paragraphs = vec![self.options.role.build_system_prompt(&tools)];
        paragraphs
            .extend(instructions.paragraphs.into_iter().chain(self.options.instructions.clone()));
        let system_prompt = self.config.redactor.redact(&paragraphs.join("\n\n"));
        Ok(PreparedTask {
            model: self.get_model(),
            system_prompt,
            skipped_instructions: instructions.skipped,
            runner: self,
            task,
            registry,
            mcp_tools,
            tools,
            client,
            trace,
        })
    }

    pub(crate) fn get_workspace(&self) -> &Path {
        &self.options.plugins.workspace
    }

    fn get_model(&self) -> Model {
        Model {
            slug: self.backend.model.clone(),
            effort: self.options.reasoning_effort.clone(),
            enable_prompt_caching: self.options.role == Role::Executor,
            max_tokens: self.options.max_tokens,
        }
    }
}

/// Loads the plugins that `options` selects, for use without a model.
///
/// # Errors
///
/// Fails if a setting is invalid, or if a plugin in [`PluginOptions::paths`] cannot be loaded.
pub async fn load_plugins(
    config: &Arc<Config>,
    options: &PluginOptions,
) -> Result<ToolDispatcher, SetupError> {
    let registry = RegistryBuilder::from_config(config, options)?.load(|_| {}).await?;
    Ok(Arc::new(registry).create_dispatcher())
}
