//! Asks the user to approve an action during a tool call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use crate::timeout::PauseSwitch;

/// Shows one question at a time, and pauses the run's timeouts while it is open.
#[derive(Clone)]
pub struct ApprovalPrompt {
    handler: Arc<dyn Fn(Question) -> BoxFuture<'static, Answer> + Send + Sync>,
    queue: Arc<Mutex<()>>,
    pub pause_switch: PauseSwitch,
}

pub struct Question {
    pub text: String,
    /// The unified diff, possibly empty, if the action changes a file.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    No,
    Yes,
    /// Yes, also to all later file changes of this task.
    All,
}

impl ApprovalPrompt {
    pub fn new(
        handler: impl Fn(Question) -> BoxFuture<'static, Answer> + Send + Sync + 'static,
    ) -> Self {
        Self { handler: Arc::new(handler), queue: Arc::default(), pause_switch: Default::default() }
    }

    pub async fn ask(&self, text: String) -> bool {
        let _guards = (self.queue.lock().await, self.pause_switch.pause());
        (self.handler)(Question { text, diff: None }).await == Answer::Yes
    }

    /// Asks about a file change, unless `is_task_approved` is set. [`Answer::All`] sets it.
    pub async fn ask_to_change(
        &self,
        text: String,
        create_diff: impl FnOnce() -> String,
        is_task_approved: &AtomicBool,
    ) -> bool {
        let _guards = (self.queue.lock().await, self.pause_switch.pause());
        if is_task_approved.load(Ordering::SeqCst) {
            return true;
        }
        let answer = (self.handler)(Question { text, diff: Some(create_diff()) }).await;
        is_task_approved.store(answer == Answer::All, Ordering::SeqCst);
        answer != Answer::No
    }
}
