//! The channel through which a running call makes nested calls.
//!
//! The provider holds the [`NestedCaller`]. The dispatcher runs each [`NestedRequest`] within the
//! parent's future, so cancelling the parent cancels its nested calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::future;
use tokio::sync::{mpsc, oneshot};

use super::definition::ToolDefinition;
use super::result::ToolResult;
use crate::limits::{MAX_CALL_TRAFFIC_BYTES, MAX_NESTED_CALL_COUNT, MAX_PENDING_NESTED_CALL_COUNT};
use crate::timeout::PauseSwitch;

/// Starts the nested calls of one call, and waits for their results.
pub struct NestedCaller {
    /// The tools that can be called.
    pub definitions: Vec<Arc<ToolDefinition>>,
    /// Paused during [`Self::wait_for_call`], because each nested call has its own timeout.
    pub(super) pause_switch: PauseSwitch,
    requests: mpsc::UnboundedSender<NestedRequest>,
    /// Each call's index and result, in start order.
    pending: Vec<(usize, oneshot::Receiver<Arc<ToolResult>>)>,
    started_count: usize,
    usage: Arc<NestedUsage>,
    /// Whether results are delivered in start order, which makes a replay deterministic.
    is_ordered: bool,
    timeout: Duration,
    /// When the parent call started, plus the time that it has spent waiting.
    start_time: Instant,
}

pub struct NestedRequest {
    pub index: usize,
    pub name: String,
    pub arguments: String,
    pub result_sender: oneshot::Sender<Arc<ToolResult>>,
}

/// Totals over all calls below one top-level call.
#[derive(Default)]
pub struct NestedUsage {
    call_count: AtomicUsize,
    /// Of arguments and results, which traces and recordings keep.
    byte_count: AtomicUsize,
}

#[derive(Debug, thiserror::Error)]
pub enum NestedLimitError {
    #[error("One call may make at most {MAX_NESTED_CALL_COUNT} nested calls.")]
    CallCount,
    #[error("At most {MAX_PENDING_NESTED_CALL_COUNT} nested calls may be pending at once.")]
    PendingCount,
    #[error("The arguments and results of nested calls exceed {MAX_CALL_TRAFFIC_BYTES}.")]
    TotalSize,
}

impl NestedCaller {
    /// `timeout` is that of the parent call.
    pub(super) fn new(
        definitions: Vec<Arc<ToolDefinition>>,
        usage: Arc<NestedUsage>,
        is_ordered: bool,
        timeout: Duration,
    ) -> (Self, mpsc::UnboundedReceiver<NestedRequest>) {
        let (requests, receiver) = mpsc::unbounded_channel();
        let caller = Self {
            definitions,
            pause_switch: PauseSwitch::default(),
            requests,
            pending: Vec::new(),
            started_count: 0,
            usage,
            is_ordered,
            timeout,
            start_time: Instant::now(),
        };
        (caller, receiver)
    }

    /// Returns the call's index among the nested calls of its parent.
    pub fn start_call(
        &mut self,
        name: String,
        arguments: String,
    ) -> Result<usize, NestedLimitError> {
        if self.pending.len() >= MAX_PENDING_NESTED_CALL_COUNT {
            return Err(NestedLimitError::PendingCount);
        }
        if self.usage.call_count.fetch_add(1, Ordering::Relaxed) >= MAX_NESTED_CALL_COUNT {
            return Err(NestedLimitError::CallCount);
        }
        if self.usage.add_bytes(name.len() + arguments.len()) > MAX_CALL_TRAFFIC_BYTES.0 {
            return Err(NestedLimitError::TotalSize);
        }
        let (index, (result_sender, result)) = (self.started_count, oneshot::channel());
        self.started_count += 1;
        self.pending.push((index, result));
        // The receiver is dropped only when the parent call has ended.
        _ = self.requests.send(NestedRequest { index, name, arguments, result_sender });
        Ok(index)
    }

    /// Returns the index and result of the next call to finish, or `None` if none is pending.
    pub async fn wait_for_call(&mut self) -> Option<(usize, Arc<ToolResult>)> {
        let candidate_count = if self.is_ordered { 1 } else { self.pending.len().max(1) };
        let candidates = self.pending.get_mut(..candidate_count)?;
        let (_pause, wait_start) = (self.pause_switch.pause(), Instant::now());
        let (result, position, _) =
            future::select_all(candidates.iter_mut().map(|(_, result)| result)).await;
        self.start_time += wait_start.elapsed();
        let (index, _) = self.pending.remove(position);
        let result = result.ok()?;
        self.usage.add_bytes(result.text.len() + result.state.as_ref().map_or(0, String::len));
        Some((index, result))
    }

    /// Returns the time until the parent call's timeout.
    pub fn get_remaining_time(&self) -> Duration {
        self.timeout.saturating_sub(self.start_time.elapsed())
    }
}

impl NestedUsage {
    /// Returns the new total.
    fn add_bytes(&self, byte_count: usize) -> usize {
        self.byte_count.fetch_add(byte_count, Ordering::Relaxed) + byte_count
    }
}
