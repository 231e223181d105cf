//! Saves a run to a file, and compares a replay with it.
//!
//! [`HttpLog`] records and replays the HTTP exchanges. This module adds the tool calls.

mod diff;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::agent::{AgentError, Event, Sink};
use crate::config::BaseUrl;
use crate::net::{HttpLog, Mode};
use crate::plugin::compute_digest;
use crate::redactor::{REDACTED, Redactor};
use crate::store::{self, Document};
use crate::tool::{
    Call, CallInterceptor, ClockAndRngState, Effects, Failure, Severity, ToolResult,
};
use crate::{input, limits};

/// Increase it in a release that changes the requests or results of a built-in plugin.
const BUILTIN_REVISION: u32 = 1;

/// The prompt, model and server of a recorded run.
#[derive(Clone, Deserialize, Serialize)]
pub struct RunMetadata {
    pub prompt: String,
    pub model: String,
    pub base_url: BaseUrl,
    /// The [`BUILTIN_REVISION`] of the recording's release. Release 0.1.0 stored none.
    #[serde(default)]
    builtin_revision: u32,
}

#[derive(Deserialize, Serialize)]
struct RecordingFile {
    #[serde(flatten)]
    metadata: RunMetadata,
    calls: Vec<RecordedCall>,
    exchanges: HttpLog,
}

impl Document for RecordingFile {
    const VERSION: u32 = 1;
}

#[derive(Clone, Deserialize, Serialize)]
struct RecordedCall {
    #[serde(rename = "round")]
    turn: u32,
    #[serde(rename = "position")]
    index: usize,
    /// For a nested call, its index at each level below the model's call `index`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    nested: Vec<usize>,
    tool: String,
    arguments: String,
    /// `None` if the run ended before the call.
    result: Option<CallResult>,
    #[serde(rename = "chance")]
    clock_and_rng: ClockAndRngState,
}

#[derive(Clone, Deserialize, Serialize)]
struct CallResult {
    failed: bool,
    output: String,
    /// The SHA-256 digest of each image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
}

/// The `turn`, `index` and `nested` of a [`RecordedCall`].
type CallKey = (u32, usize, Vec<usize>);

pub struct Recording {
    metadata: RunMetadata,
    calls: Mutex<IndexMap<CallKey, RecordedCall>>,
    http_log: HttpLog,
    /// `None` in a replay.
    destination: Option<PathBuf>,
}

impl Recording {
    pub fn start(path: &Path, model: String, base_url: BaseUrl) -> Result<Self, store::Error> {
        store::check_writable(path)?;
        Ok(Self {
            metadata: RunMetadata {
                prompt: String::new(),
                model,
                base_url,
                builtin_revision: BUILTIN_REVISION,
            },
            calls: Mutex::default(),
            http_log: HttpLog::default(),
            destination: Some(path.into()),
        })
    }

    pub fn open(path: &Path) -> Result<Self, store::Error> {
        let text = File::open(path)
            .and_then(|file| input::read_text(file, limits::MAX_RECORDING_BYTES))
            .map_err(|error| store::Error::Read(path.into(), error))?;
        let RecordingFile { metadata, calls, exchanges } = store::parse(path, &text)?;
        let get_key = |call: &RecordedCall| (call.turn, call.index, call.nested.clone());
        let calls = calls.into_iter().map(|call| (get_key(&call), call)).collect();
        Ok(Self { metadata, calls: Mutex::new(calls), http_log: exchanges, destination: None })
    }

    pub fn get_metadata(&self) -> &RunMetadata {
        &self.metadata
    }

    pub fn get_http_mode(&self) -> Mode {
        let http_log = self.http_log.clone();
        if self.destination.is_some() { Mode::Record(http_log) } else { Mode::Replay(http_log) }
    }

    /// Does nothing in a replay.
    pub fn save(&self, prompt: &str, redactor: &Redactor) -> Result<(), store::Error> {
        let Some(path) = &self.destination else { return Ok(()) };
        let metadata = RunMetadata {
            prompt: redactor.redact(prompt),
            model: redactor.redact(&self.metadata.model),
            ..self.metadata.clone()
        };
        let mut calls = Vec::from_iter(self.lock_calls().values().cloned());
        for RecordedCall { tool, arguments, result, .. } in &mut calls {
            let output = result.as_mut().map(|result| &mut result.output);
            [tool, arguments].into_iter().chain(output).for_each(|it| redactor.redact_in_place(it));
        }
        let exchanges = self.http_log.to_redacted(redactor);
        store::save(path, &RecordingFile { metadata, calls, exchanges })
    }

    fn lock_calls(&self) -> MutexGuard<'_, IndexMap<CallKey, RecordedCall>> {
        self.calls.lock().expect("nothing panics under this lock")
    }

    /// Creates the entry for `call` if there is none.
    fn with_entry<T>(&self, call: &Call, action: impl FnOnce(&mut RecordedCall) -> T) -> T {
        let mut nested = call.get_index_path();
        let index = nested.remove(0);
        let key = (call.turn, index, nested.clone());
        let create_entry = || RecordedCall {
            turn: call.turn,
            index,
            nested,
            tool: call.name.clone(),
            arguments: call.arguments.clone(),
            result: None,
            clock_and_rng: ClockAndRngState::default(),
        };
        action(self.lock_calls().entry(key).or_insert_with(create_entry))
    }

    /// A replay must have no side effects. It can restore neither a secret in the arguments nor
    /// the built-ins of another release.
    fn uses_recorded_result(&self, call: &Call) -> bool {
        let has_side_effects = match &call.tool {
            Some(tool) => tool.effects == Effects::Unrestricted,
            // The tool of an MCP server, SERVER__TOOL, which a replay does not start.
            None => call.name.contains("__"),
        };
        let has_changed = self.metadata.builtin_revision != BUILTIN_REVISION
            && call.tool.as_ref().is_some_and(|tool| tool.is_builtin);
        self.destination.is_none()
            && (has_side_effects || has_changed || call.arguments.contains(REDACTED))
    }
}

impl CallResult {
    /// A redacted secret in the recorded output matches any text.
    fn matches_replay(&self, replayed: &Self) -> bool {
        let is_same_text = match Vec::from_iter(self.output.split(REDACTED))[..] {
            [first, ref middle @ .., last] => (replayed.output.strip_prefix(first))
                .and_then(|rest| rest.strip_suffix(last))
                .and_then(|rest| {
                    middle.iter().try_fold(rest, |rest, it| Some(rest.split_once(it)?.1))
                })
                .is_some(),
            _ => self.output == replayed.output,
        };
        is_same_text && (self.failed, &self.images) == (replayed.failed, &replayed.images)
    }
}

/// Restores the message, which a nested call's caller receives, from `{"error":"…"}` and any state.
fn parse_failure(output: &str) -> Failure {
    let json = serde_json::from_str::<serde_json::Value>(output.lines().next().unwrap_or_default());
    let message = json.as_ref().ok().and_then(|json| json["error"].as_str()).unwrap_or(output);
    Failure { message: message.into(), severity: Severity::Error }
}

impl From<&ToolResult> for CallResult {
    fn from(result: &ToolResult) -> Self {
        let images = result.images.iter().map(|image| compute_digest(&image.data)).collect();
        Self { failed: result.failure.is_some(), output: result.to_model_text(), images }
    }
}

impl CallInterceptor for Recording {
    fn get_clock_and_rng(&self, call: &Call) -> ClockAndRngState {
        self.with_entry(call, |entry| entry.clock_and_rng.clone())
    }

    fn get_recorded_result(&self, call: &Call) -> Option<ToolResult> {
        self.uses_recorded_result(call).then(|| {
            match self.with_entry(call, |entry| entry.result.clone()) {
                Some(CallResult { output, failed, .. }) => ToolResult {
                    failure: failed.then(|| parse_failure(&output)),
                    ..ToolResult::from_text(output)
                },
                None => ToolResult::from_error("The recording has no result for this call."),
            }
        })
    }
}

impl Sink for &Recording {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        let Event::CallFinished { call, result, .. } = event else { return Ok(()) };
        if self.uses_recorded_result(call) {
            return Ok(());
        }
        let result = CallResult::from(result);
        self.with_entry(call, |entry| match &entry.result {
            Some(recorded) if !recorded.matches_replay(&result) => Err(AgentError::Diverged {
                tool: entry.tool.clone(),
                turn: call.turn,
                diff: diff::diff_results(recorded, &result),
            }),
            _ => {
                entry.result = Some(result);
                Ok(())
            }
        })
    }
}
