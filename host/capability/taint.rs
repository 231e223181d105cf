//! Tracks whether a run has read private data.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Set once the run holds private data: piped input, a file, an environment variable, or a
/// response that was fetched with a secret. Clones share the flag.
#[derive(Clone, Default)]
pub struct TaintFlag(Arc<AtomicBool>);

impl TaintFlag {
    pub fn set(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Returns an independent flag with the same value.
    pub fn fork(&self) -> Self {
        Self(Arc::new(self.is_set().into()))
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
