//! Bounds the time by which an untrusted directory delays the start of a run.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::time::Instant;

use super::load_error::{FailureKind, LoadError, UntrustedLimitError};
use crate::limits::{UNTRUSTED_DESCRIBE_TIMEOUT, UNTRUSTED_LOAD_TIMEOUT};
use crate::timeout::PausableTimeout;

/// Shared by the uncached files of one directory. Each result is cached, so a later run continues
/// with the files that this one deferred.
pub struct LoadBudget {
    start_time: Instant,
    has_exceeded_limit: AtomicBool,
}

impl LoadBudget {
    pub fn start() -> Self {
        Self { start_time: Instant::now(), has_exceeded_limit: false.into() }
    }

    /// Runs `load` until the directory's deadline, or defers it.
    pub async fn run_load<T>(
        &self,
        load: impl Future<Output = Result<T, LoadError>>,
    ) -> Result<T, LoadError> {
        // A timeout is cached, so a file that starts gets at least half of the time. Once a file
        // has exceeded a limit, the directory is probably malicious and gets much less.
        let latest_start = match self.has_exceeded_limit.load(Ordering::Relaxed) {
            true => UNTRUSTED_DESCRIBE_TIMEOUT,
            false => UNTRUSTED_LOAD_TIMEOUT / 2,
        };
        let elapsed = self.start_time.elapsed();
        if elapsed >= latest_start {
            return Err(UntrustedLimitError::Deferred.into());
        }
        let result = PausableTimeout::new(UNTRUSTED_LOAD_TIMEOUT - elapsed).wait(load).await;
        let result = result.unwrap_or_else(|| Err(UntrustedLimitError::Timeout.into()));
        let failure_kind = result.as_ref().err().and_then(LoadError::get_failure_kind);
        if failure_kind.is_some_and(|kind| kind != FailureKind::Invalid) {
            self.has_exceeded_limit.store(true, Ordering::Relaxed);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    async fn load_in(budget: &LoadBudget, seconds: u64) -> Result<(), LoadError> {
        let load = async {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Ok(())
        };
        budget.run_load(load).await
    }

    #[tokio::test(start_paused = true)]
    async fn slow_files_share_one_deadline() {
        let budget = LoadBudget::start();
        load_in(&budget, 14).await.unwrap();
        let result = load_in(&budget, 17).await;
        assert!(matches!(result, Err(LoadError::Untrusted(UntrustedLimitError::Timeout))));
        assert_eq!(budget.start_time.elapsed().as_secs(), UNTRUSTED_LOAD_TIMEOUT.as_secs());
    }

    #[tokio::test(start_paused = true)]
    async fn late_file_is_deferred() {
        let budget = LoadBudget::start();
        load_in(&budget, 15).await.unwrap();
        let result = load_in(&budget, 0).await;
        assert!(matches!(result, Err(LoadError::Untrusted(UntrustedLimitError::Deferred))));
    }
}
