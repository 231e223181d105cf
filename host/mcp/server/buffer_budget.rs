//! Bounds the memory of unanswered requests and unwritten responses.
//!
//! Back-pressure has two stages. Unwritten responses first stop new calls from starting. Requests
//! are still read, so cancellations arrive and a client can send a batch before it reads. Reading
//! stops only when the whole budget is used.

use std::sync::Arc;

use tokio::sync::{Mutex, watch};

use crate::limits::{MAX_MCP_BUFFER_BYTES, MAX_MCP_UNWRITTEN_BYTES};

/// An estimate of the task and the bookkeeping of one request.
const REQUEST_OVERHEAD_BYTES: usize = 16 << 10;
/// An estimate of the queue entry and the allocation of one response.
const RESPONSE_OVERHEAD_BYTES: usize = 64;

/// Clones share the budget.
#[derive(Clone, Default)]
pub struct BufferBudget {
    usage: watch::Sender<Usage>,
    /// Resumes blocked calls one at a time, so that each one sees the previous responses.
    resume_queue: Arc<Mutex<()>>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    total_bytes: usize,
    response_bytes: usize,
}

/// Counts against the budget until it is dropped.
pub struct Reservation {
    usage: watch::Sender<Usage>,
    amount: Usage,
}

impl BufferBudget {
    pub fn reserve_request(&self, length: usize) -> Reservation {
        self.reserve_bytes(Usage {
            total_bytes: length + REQUEST_OVERHEAD_BYTES,
            response_bytes: 0,
        })
    }

    pub fn reserve_response(&self, length: usize) -> Reservation {
        let total_bytes = length + RESPONSE_OVERHEAD_BYTES;
        self.reserve_bytes(Usage { total_bytes, response_bytes: total_bytes })
    }

    pub fn has_request_capacity(&self) -> bool {
        self.usage.borrow().has_request_capacity()
    }

    pub fn has_response_capacity(&self) -> bool {
        self.usage.borrow().has_response_capacity()
    }

    pub async fn wait_for_request_capacity(&self) {
        if !self.has_request_capacity() {
            _ = self.usage.subscribe().wait_for(Usage::has_request_capacity).await;
        }
    }

    pub async fn wait_for_response_capacity(&self) {
        let _guard = self.resume_queue.lock().await;
        if !self.has_response_capacity() {
            _ = self.usage.subscribe().wait_for(Usage::has_response_capacity).await;
        }
    }

    fn reserve_bytes(&self, amount: Usage) -> Reservation {
        // No waiter needs to be woken for an increase.
        self.usage.send_if_modified(|usage| {
            usage.total_bytes += amount.total_bytes;
            usage.response_bytes += amount.response_bytes;
            false
        });
        Reservation { usage: self.usage.clone(), amount }
    }
}

impl Usage {
    fn has_request_capacity(&self) -> bool {
        self.total_bytes < MAX_MCP_BUFFER_BYTES.0
    }

    fn has_response_capacity(&self) -> bool {
        self.response_bytes < MAX_MCP_UNWRITTEN_BYTES.0
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.usage.send_if_modified(|usage| {
            let was_full = !usage.has_request_capacity() || !usage.has_response_capacity();
            usage.total_bytes -= self.amount.total_bytes;
            usage.response_bytes -= self.amount.response_bytes;
            was_full
        });
    }
}
