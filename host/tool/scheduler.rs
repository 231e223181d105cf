//! Bounds the number of concurrent calls, and shares that capacity fairly between tool owners.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Tool;
use crate::limits::MAX_CONCURRENT_CALL_COUNT;

/// Each owner has one reserved slot, and competes for the shared ones. An owner with many slow
/// calls therefore cannot block another owner.
///
/// A call holds its permits while it waits for its nested calls. That cannot deadlock: a concurrent
/// tool that calls tools has one queue per depth, and the dispatcher lets a sequential tool call
/// only tools that call none.
pub struct Scheduler {
    shared_slots: Arc<Semaphore>,
    /// Keyed by [`Tool::owner`], [`Tool::is_sequential`] and the depth.
    queues: Mutex<HashMap<(String, bool, usize), OwnerQueue>>,
}

#[derive(Clone)]
struct OwnerQueue {
    /// First in, first out. Bounds how many of the owner's calls run or wait for a slot.
    admission: Arc<Semaphore>,
    reserved_slot: Arc<Semaphore>,
}

impl Default for Scheduler {
    fn default() -> Self {
        let shared_slots = Semaphore::new(MAX_CONCURRENT_CALL_COUNT - 1).into();
        Self { shared_slots, queues: Mutex::default() }
    }
}

impl Scheduler {
    /// Waits until a call of `tool` at `depth` may run. It holds the permits until it ends.
    pub async fn acquire_permits(&self, tool: &Tool, depth: usize) -> [OwnedSemaphorePermit; 2] {
        let OwnerQueue { admission, reserved_slot } = self.get_queue(tool, depth);
        let admitted = admission.acquire_owned().await;
        let slot = tokio::select! {
            biased;
            slot = reserved_slot.acquire_owned() => slot,
            slot = self.shared_slots.clone().acquire_owned() => slot,
        };
        [admitted, slot].map(|permit| permit.expect("the semaphores are never closed"))
    }

    fn get_queue(&self, tool: &Tool, depth: usize) -> OwnerQueue {
        let create_queue = || {
            let call_count = if tool.is_sequential { 1 } else { MAX_CONCURRENT_CALL_COUNT };
            let [admission, reserved_slot] = [call_count, 1].map(|it| Semaphore::new(it).into());
            OwnerQueue { admission, reserved_slot }
        };
        let depth = if tool.calls_tools && !tool.is_sequential { depth } else { 0 };
        let mut queues = self.queues.lock().expect("nothing panics under this lock");
        queues
            .entry((tool.owner.clone(), tool.is_sequential, depth))
            .or_insert_with(create_queue)
            .clone()
    }
}
