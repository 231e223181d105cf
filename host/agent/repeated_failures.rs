//! Detects a model that repeats a failing call.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use super::AgentError;
use crate::limits::MAX_REPEATED_FAILURE_COUNT;
use crate::tool::{Call, ToolResult};

/// From this many identical failures on, each request points them out.
const REMINDER_THRESHOLD: u32 = 3;

/// Counts the turns in which a call failed with the same arguments and the same error, since the
/// latest turn that made progress: one without a failure, and with a result that is new.
#[derive(Default)]
pub struct RepeatedFailures {
    /// Keyed by tool name, arguments and result text.
    counts: HashMap<[String; 3], u32>,
    /// The hash of each successful call with its result.
    success_hashes: HashSet<u64>,
    /// The most repeated failure of the latest turn: its count and the tool's name.
    most_repeated: Option<(u32, String)>,
}

impl RepeatedFailures {
    pub fn record_turn(
        &mut self,
        calls: &[Arc<Call>],
        results: &[Arc<ToolResult>],
    ) -> Result<(), AgentError> {
        let failures = calls.iter().zip(results).filter(|(_, result)| result.is_failure());
        let failures: HashSet<_> = failures
            .map(|(call, result)| [&call.name, &call.arguments, &result.text].map(String::clone))
            .collect();
        if failures.is_empty() {
            let known_count = self.success_hashes.len();
            let hasher = self.counts.hasher();
            self.success_hashes.extend(calls.iter().zip(results).map(|(call, result)| {
                hasher.hash_one((&call.name, &call.arguments, &result.text, &result.state))
            }));
            if self.success_hashes.len() > known_count {
                self.counts.clear();
            }
        }
        let counts = failures.into_iter().map(|key| {
            let name = key[0].clone();
            (*self.counts.entry(key).and_modify(|count| *count += 1).or_insert(1), name)
        });
        self.most_repeated = counts.max();
        match &self.most_repeated {
            Some((count, tool)) if *count >= MAX_REPEATED_FAILURE_COUNT => {
                Err(AgentError::RepeatedFailure { tool: tool.clone(), count: *count })
            }
            _ => Ok(()),
        }
    }

    pub fn build_reminder(&self) -> Option<String> {
        let (count, tool) = self.most_repeated.as_ref().filter(|it| it.0 >= REMINDER_THRESHOLD)?;
        Some(format!(
            "The same call of {tool} has failed {count} times with the same error. Do not repeat \
             it: change the arguments, use another tool, or answer with what you have."
        ))
    }
}
