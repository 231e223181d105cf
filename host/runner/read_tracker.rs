//! Tells the workspace which of its reads have reached the model.

use crate::agent::{AgentError, Compaction, Event, Sink};
use crate::capability::Workspace;

pub struct ReadTracker<'a>(pub &'a Workspace);

impl Sink for ReadTracker<'_> {
    fn handle_event(&mut self, event: Event<'_>) -> Result<(), AgentError> {
        match event {
            Event::Request(..) => self.0.begin_turn(),
            Event::Compacted { compaction: Compaction::Truncation { .. }, .. } => {
                self.0.mark_reads_truncated();
            }
            _ => {}
        }
        Ok(())
    }
}
