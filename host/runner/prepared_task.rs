//! Runs one task whose tools are loaded.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::read_tracker::ReadTracker;
use super::role::DATA_RESULT_RULE;
use super::{Role, Runner, Task, TaskError, TaskResult};
use crate::agent::{Agent, AgentError, Conversation, Sink};
use crate::mcp::client::McpTools;
use crate::openrouter::{Client, Message, Model, Part};
use crate::plugin::Registry;
use crate::store;
use crate::timeout::PausableTimeout;
use crate::tool::ToolDispatcher;
use crate::trace::{self, Trace};

pub struct PreparedTask<'a> {
    pub(super) runner: &'a mut Runner,
    pub(super) task: Task,
    pub registry: Arc<Registry>,
    pub mcp_tools: Arc<McpTools>,
    pub(super) tools: ToolDispatcher,
    /// The reason for each `AGENTS.md` file that is not in the system prompt.
    pub skipped_instructions: Vec<store::Error>,
    pub(super) system_prompt: String,
    pub(super) model: Model,
    pub(super) client: Client,
    pub(super) trace: Option<Trace>,
}

impl PreparedTask<'_> {
    /// Returns the redacted prompt.
    pub fn get_prompt(&self) -> &str {
        &self.task.prompt
    }

    pub fn get_model(&self) -> &str {
        &self.model.slug
    }

    pub fn get_session_id(&self) -> Option<&str> {
        self.runner.session.as_ref().map(|session| session.id.as_str())
    }

    pub fn get_trace_id(&self) -> Option<String> {
        self.trace.as_ref().map(Trace::get_id)
    }

    pub fn is_replay(&self) -> bool {
        self.runner.backend.replay.is_some()
    }

    /// Runs the task until it ends, `interrupt` completes or the browser's window is closed. Then
    /// saves the session and the recording.
    pub async fn run(
        &mut self,
        output: &mut dyn Sink,
        interrupt: impl Future<Output = ()>,
    ) -> TaskResult {
        let session_id = self.get_session_id().map(String::from);
        let workspace = self.runner.plugins.get_workspace();
        let _task_guard = workspace.begin_task(session_id);
        let mut read_tracker = ReadTracker(workspace);
        let Runner { config, options, session, conversation, user_input, recording, .. } =
            self.runner;
        let mut agent =
            Agent::new(&self.client, &self.tools, &self.model, &self.system_prompt, options.limits);
        agent.interceptor = recording.clone().map(|recording| recording as _);
        session
            .iter_mut()
            .for_each(|session| session.begin_task(&self.task.user_input, &self.model.slug));
        user_input.extend(["\n", &self.task.user_input]);
        self.registry.browser.allow_hosts_in(user_input);

        let mut sinks: [&mut dyn Sink; _] =
            [&mut *session, &mut self.trace, output, &mut recording.as_deref(), &mut read_tracker];
        let limit = options.timeout.unwrap_or(Duration::MAX);
        let mut timeout =
            PausableTimeout::new(limit).with_pause_switch(&self.registry.pause_switch);
        let agent_loop = converse(&mut agent, conversation, &self.task, options.role, &mut sinks);
        let mut interrupt = pin!(interrupt);
        let result = tokio::select! {
            biased;
            () = &mut interrupt => Err(TaskError::Interrupted),
            () = self.registry.browser.wait_for_window_close() => Err(TaskError::Interrupted),
            result = timeout.wait(agent_loop) => match result {
                // An interrupt redirects blocked output, which can itself complete the task.
                _ if interrupt.now_or_never().is_some() => Err(TaskError::Interrupted),
                Some(result) => result.map_err(TaskError::Agent),
                None => Err(TaskError::Timeout(limit)),
            },
        };
        let mut result = TaskResult { usage: agent.usage, ..result.unwrap_or_else(Into::into) };

        // A session reports write errors through `take_session_error`, not through the sink.
        _ = conversation.close_calls(session);
        session.iter_mut().for_each(|session| session.end_task(&result.status.get_name()));
        if let Some(recording) = recording
            && let Err(error) = recording.save(&self.task.prompt, &config.redactor)
            && (result.error.is_none() || options.role == Role::Executor)
        {
            result.set_error(TaskError::Store(error));
        }
        result
    }

    /// Instead of running the task, replaces the conversation's earlier turns by a summary.
    pub async fn compact(&mut self, output: &mut dyn Sink) -> TaskResult {
        let Runner { options, session, conversation, .. } = &mut *self.runner;
        let mut agent =
            Agent::new(&self.client, &self.tools, &self.model, &self.system_prompt, options.limits);
        let mut sinks: [&mut dyn Sink; _] = [session, &mut self.trace, output];
        let result = match agent.compact(conversation, &mut sinks).await {
            Ok(()) => TaskResult::from_answer(String::new()),
            Err(error) => TaskError::Agent(error).into(),
        };
        TaskResult { usage: agent.usage, ..result }
    }

    /// Returns the error that stopped the session from being saved, if any.
    pub fn take_session_error(&mut self) -> Option<io::Error> {
        self.runner.session.as_mut()?.write_error.take()
    }

    /// Delivers the trace, if the task is traced, with `failure` as the status of unfinished spans.
    pub async fn flush_trace(
        self,
        output: &str,
        failure: Option<&str>,
    ) -> Result<(), trace::Error> {
        let Some(trace) = self.trace else { return Ok(()) };
        trace.flush(output, failure, &self.runner.config).await
    }
}

async fn converse(
    agent: &mut Agent<'_>,
    conversation: &mut Conversation,
    task: &Task,
    role: Role,
    sink: &mut dyn Sink,
) -> Result<TaskResult, AgentError> {
    let images = task.images.iter().map(|image| Part::from_image(&image.media_type, &image.data));
    let message = match task.images.is_empty() {
        true => Message::from_user_text(task.prompt.clone()),
        false => Message::from_user_parts(
            [Part::from_text(task.prompt.clone())].into_iter().chain(images).collect(),
        ),
    };
    conversation.add_task(message, sink)?;
    let response = agent.run(conversation, sink).await?;
    let Some(result_tool) = &task.result_tool else {
        return Ok(match role {
            Role::Adviser => TaskResult::from_answer(response.text),
            Role::Executor => TaskResult::parse_answer(&response.text),
        });
    };
    if let Some(result) = result_tool.take_result() {
        return Ok(result);
    }
    let correction = format!("That is not a result. {DATA_RESULT_RULE}");
    conversation.add_message(Message::from_user_text(correction), sink)?;
    let response = agent.run(conversation, sink).await?;
    Ok(result_tool.take_result().unwrap_or_else(|| TaskResult {
        answer: TaskResult::parse_answer(&response.text).answer,
        ..TaskResult::from_data_error("The model answered in text, and delivered no data.".into())
    }))
}
