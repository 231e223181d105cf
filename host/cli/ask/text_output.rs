//! The output without `--json`: the answer streams to stdout, and everything else to stderr.

use std::io;

use super::flags::Flags;
use super::transcript::Transcript;
use crate::agent::{AgentError, Event, ModelUsage, Sink};
use crate::cli::terminal::{Output, StderrWriter, to_single_line, truncate_text};
use crate::config::Config;
use crate::openrouter::{Delta, Usage};
use crate::redactor::Redactor;
use crate::runner::PreparedTask;

/// In characters.
const MAX_ARGUMENTS_LENGTH: usize = 200;

pub struct TextOutput {
    stdout: Output,
    stderr: StderrWriter,
    shows_thinking: bool,
    verbose: bool,
}

impl TextOutput {
    /// Writes the state of the plugins and of tracing.
    pub fn start(config: &Config, flags: &Flags, task: &PreparedTask<'_>) -> Self {
        let mut stderr = StderrWriter::new(config);
        stderr.write_load_failures(&task.registry);
        stderr.write_mcp_warnings(&task.mcp_tools);
        stderr.write_local_replacements(&task.registry);
        match task.get_trace_id() {
            Some(id) if flags.verbose => stderr.write_line(&format!("trace: {id}")),
            Some(_) => {}
            None if task.is_replay() => {
                stderr.write_line("Replaying a recording: nothing is sent, and tracing is off.")
            }
            None => stderr.write_line(
                "Tracing is off. Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY to turn it on.",
            ),
        }
        Self {
            // The contract passes the answer through as the model wrote it.
            stdout: Output::stdout(&Redactor::default()),
            shows_thinking: flags.get_thinking().unwrap_or(stderr.is_terminal()),
            stderr,
            verbose: flags.verbose,
        }
    }

    pub fn write_summary(&mut self, transcript: &Transcript) -> io::Result<()> {
        self.stdout.write("\n")?;
        let ModelUsage { model, usage, .. } = &transcript.usage;
        let Usage { prompt_tokens, completion_tokens, total_tokens, reasoning_tokens, .. } = usage;
        let reasoning =
            reasoning_tokens.map(|count| format!(" ({count} reasoning)")).unwrap_or_default();
        self.stderr.write_line(&to_single_line(&format!("model: {model}")));
        self.stderr.write_line(&format!(
            "tokens: {prompt_tokens} prompt, {completion_tokens} completion{reasoning}, {total_tokens} total"
        ));
        Ok(())
    }

    /// Ends any partial line on either stream.
    pub fn end_lines(&mut self) {
        _ = self.stdout.end_line();
        self.stderr.end_line();
    }
}

impl Sink for TextOutput {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        match event {
            Event::Delta(Delta::Thinking(text)) if self.shows_thinking => {
                self.stderr.write_dimmed(text)
            }
            Event::Delta(Delta::Text(text)) => {
                self.stderr.end_line();
                self.stdout.write(text)?;
            }
            Event::CallStarted(call) => {
                self.stderr.end_line();
                self.stdout.end_line()?;
                if self.verbose {
                    // Redacted before truncation, which could split a secret.
                    let arguments = to_single_line(&self.stderr.redact(&call.arguments));
                    let arguments = truncate_text(&arguments, MAX_ARGUMENTS_LENGTH);
                    let name = to_single_line(&call.name);
                    self.stderr.write_line(&format!("tool: {name} {arguments}"));
                }
            }
            Event::CallReported(call, event) => {
                self.stderr.write_call_event(&call.name, event, self.verbose)
            }
            _ => {}
        }
        Ok(())
    }
}
