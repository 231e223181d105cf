//! Sends a call's progress, and what it prints, to a client that requested them.
#![expect(deprecated, reason = "logging is part of every supported protocol revision")]

use rmcp::RoleServer;
use rmcp::model::{LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::sync::mpsc::UnboundedReceiver;

use super::state::ServerState;
use crate::tool::{CallEvent, Step, ToolEvent};

pub enum Notification {
    Progress(String),
    /// What the call printed. Each line is one log message at the level `info`.
    Log(String),
}

impl Notification {
    pub fn from_event(event: ToolEvent) -> Option<Self> {
        let ToolEvent::Reported(_, event) = event else { return None };
        match event {
            CallEvent::Progress(line) | CallEvent::Step(Step { line, .. }) => {
                Some(Self::Progress(line))
            }
            CallEvent::Printed(text) => Some(Self::Log(text)),
            _ => None,
        }
    }
}

/// Returns whether a client whose minimum level is `level` receives [`Notification::Log`].
pub fn enables_logs(level: LoggingLevel) -> bool {
    matches!(level, LoggingLevel::Debug | LoggingLevel::Info)
}

/// Returns after receiving `None`. A request's log level overrides `session_enables_logs`.
///
/// Notifications are optional, so they are dropped while the client is not reading.
pub async fn forward_notifications(
    state: &ServerState,
    context: &RequestContext<RoleServer>,
    session_enables_logs: bool,
    mut notifications: UnboundedReceiver<Option<Notification>>,
) {
    let sends_logs = context.meta.log_level().map_or(session_enables_logs, enables_logs);
    let progress_token = context.meta.get_progress_token();
    let mut progress_count = 0.0;
    while let Some(Some(notification)) = notifications.recv().await {
        match (notification, &progress_token) {
            (Notification::Progress(message), Some(token)) => {
                progress_count += 1.0;
                if state.budget.has_response_capacity() {
                    let progress = ProgressNotificationParam::new(token.clone(), progress_count)
                        .with_message(state.redactor.redact(&message));
                    _ = context.peer.notify_progress(progress).await;
                }
            }
            (Notification::Log(text), _) if sends_logs => {
                for line in state.redactor.redact(&text).lines().filter(|it| !it.is_empty()) {
                    if state.budget.has_response_capacity() {
                        let message =
                            LoggingMessageNotificationParam::new(LoggingLevel::Info, line.into());
                        _ = context.peer.notify_logging_message(message).await;
                    }
                }
            }
            _ => {}
        }
    }
}
