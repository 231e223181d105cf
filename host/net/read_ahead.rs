//! Reads a response body in a background task, so that the consumer receives chunks in batches.
//!
//! A model's response has one HTTP chunk per token. Without batching, each would cost a task
//! switch and a write to the terminal.

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Error, Response};

const MAX_BUFFERED_CHUNK_COUNT: usize = 128;

/// Stops reading when dropped.
pub struct ReadAhead {
    chunks: mpsc::Receiver<Result<Bytes, Error>>,
    _task: AbortOnDropHandle<()>,
}

impl ReadAhead {
    pub fn new(mut response: Response) -> Self {
        let (sender, chunks) = mpsc::channel(MAX_BUFFERED_CHUNK_COUNT);
        let task = tokio::spawn(async move {
            while let Some(chunk) = response.read_chunk().await.transpose() {
                let is_last = chunk.is_err();
                if sender.send(chunk).await.is_err() || is_last {
                    break;
                }
            }
        });
        Self { chunks, _task: AbortOnDropHandle::new(task) }
    }

    /// Waits for one chunk and returns all that are buffered, or none at the end of the body.
    pub async fn read_batch(&mut self) -> Vec<Result<Bytes, Error>> {
        let mut batch = Vec::new();
        self.chunks.recv_many(&mut batch, MAX_BUFFERED_CHUNK_COUNT).await;
        batch
    }
}
