//! Reports a task's progress on stderr.

use indicatif::ProgressBar;

use super::usage::{format_cost, format_usage};
use crate::agent::{AgentError, Event, Sink};
use crate::cli::remedy::describe_task_error;
use crate::cli::terminal::{StderrWriter, start_spinner, to_single_line, truncate_text};
use crate::config::Config;
use crate::openrouter::Delta;
use crate::runner::{PreparedTask, TaskResult};

/// In characters.
const MAX_LINE_LENGTH: usize = 200;
/// In characters. Longer than a line, because a failure may end in a command to run.
const MAX_FAILURE_LENGTH: usize = 1000;

pub struct ProgressReporter {
    stderr: StderrWriter,
    verbose: bool,
    /// Shown while a request is pending.
    spinner: Option<ProgressBar>,
}

impl ProgressReporter {
    /// Names the plugins and instruction files that `task` skipped.
    pub fn start(config: &Config, verbose: bool, task: &PreparedTask<'_>) -> Self {
        let mut stderr = StderrWriter::new(config);
        stderr.write_load_failures(&task.registry);
        stderr.write_mcp_warnings(&task.mcp_tools);
        for error in &task.skipped_instructions {
            stderr.write_line(&to_single_line(&format!("Skipped project instructions. {error}")));
        }
        Self { stderr, verbose, spinner: None }
    }

    pub fn stop_spinner(&mut self) {
        self.spinner = None;
    }

    pub fn write_summary(&mut self, result: &TaskResult, suffix: &str) {
        let summary = result.data.as_ref().map(|_| &result.answer).filter(|it| !it.is_empty());
        let mismatch = result.data.as_ref().and_then(|data| data.as_ref().err());
        let error = result.error.as_ref().map(describe_task_error);
        for text in [summary, mismatch, error.as_ref()].into_iter().flatten() {
            self.stderr.write_line(text);
        }
        self.stderr.end_line();
        let status = result.status.get_name().replace('_', " ");
        self.stderr.write_dimmed(&format!("{status}: {}; {suffix}\n", format_usage(&result.usage)));
    }

    /// Redacts before truncation, which could split a secret.
    fn write_truncated(&mut self, text: &str, max_length: usize) {
        let line = to_single_line(&self.stderr.redact(text));
        self.stderr.write_line(&truncate_text(&line, max_length));
    }
}

impl Sink for ProgressReporter {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        match event {
            Event::Request(_, usage) if self.stderr.is_terminal() => {
                let (turn, cost) = (usage.chat.request_count + 1, format_cost(usage.get_cost()));
                self.spinner = Some(start_spinner(&format!("Turn {turn}, {cost} so far")));
            }
            Event::Delta(Delta::Thinking(text)) if self.verbose => {
                self.stop_spinner();
                self.stderr.write_dimmed(text);
            }
            Event::Response(response, _) => {
                self.stop_spinner();
                self.stderr.end_line();
                if !response.calls.is_empty() && !response.text.trim().is_empty() {
                    self.stderr.write_line(response.text.trim());
                }
            }
            Event::Compacted { size_before, size_after, .. } => {
                self.stop_spinner();
                let [before, after] = [size_before, size_after].map(|size| size.div_ceil(1024));
                self.stderr.write_line(&format!(
                    "Compacted the history from {before} KiB to {after} KiB."
                ));
            }
            Event::CallStarted(call) => {
                let indent = "  ".repeat(call.get_depth());
                let line = format!("{indent}→ {} {}", call.name, call.arguments);
                self.write_truncated(&line, MAX_LINE_LENGTH)
            }
            Event::CallReported(call, event) => {
                self.stderr.write_call_event(&call.name, event, self.verbose)
            }
            Event::CallFinished { call, result, .. } => match &result.failure {
                Some(failure) => {
                    let line = format!("✗ {}: {}", call.name, failure.message);
                    self.write_truncated(&line, MAX_FAILURE_LENGTH)
                }
                None if self.verbose => self
                    .write_truncated(&format!("← {} {}", call.name, result.text), MAX_LINE_LENGTH),
                None => {}
            },
            _ => {}
        }
        Ok(())
    }
}
