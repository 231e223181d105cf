//! A timeout that excludes time during which the thread is blocked or suspended.
//!
//! A pager that is not reading, or Ctrl-Z, can block the thread for minutes. That time must not
//! count against the server or plugin that the thread was waiting for.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{Instant, timeout};

/// The most that one blocked interval counts as.
const MAX_STEP: Duration = Duration::from_millis(250);

pub struct PausableTimeout {
    remaining: Duration,
    step: Duration,
    pause_switches: Vec<PauseSwitch>,
}

/// Pauses the timeouts of one run. Clones share the number of active pauses.
#[derive(Clone, Default)]
pub struct PauseSwitch(Arc<AtomicUsize>);

/// Keeps timeouts paused until it is dropped.
pub struct PauseGuard(PauseSwitch);

impl PausableTimeout {
    pub fn new(limit: Duration) -> Self {
        let step = (limit / 4).clamp(Duration::from_millis(1), MAX_STEP);
        Self { remaining: limit, step, pause_switches: Vec::new() }
    }

    /// Also excludes the time during which `pause_switch` is paused.
    pub fn with_pause_switch(mut self, pause_switch: &PauseSwitch) -> Self {
        self.pause_switches.push(pause_switch.clone());
        self
    }

    /// Returns `None` once all calls together have waited for the limit.
    pub async fn wait<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        while !self.remaining.is_zero() {
            let (start, step) = (Instant::now(), self.step.min(self.remaining));
            let result = timeout(step, &mut future).await;
            if !self.pause_switches.iter().any(PauseSwitch::is_paused) {
                self.remaining -= start.elapsed().min(step);
            }
            if let Ok(output) = result {
                return Some(output);
            }
        }
        None
    }
}

impl PauseSwitch {
    pub fn pause(&self) -> PauseGuard {
        self.0.fetch_add(1, Ordering::Relaxed);
        PauseGuard(self.clone())
    }

    fn is_paused(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }
}

impl Drop for PauseGuard {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn pause_affects_only_timeouts_of_its_run() {
    let (paused_run, other_run) = (PauseSwitch::default(), PauseSwitch::default());
    let _guard = paused_run.pause();
    for (pause_switch, expected) in [(&paused_run, Some(())), (&other_run, None)] {
        let mut timeout =
            PausableTimeout::new(Duration::from_secs(1)).with_pause_switch(pause_switch);
        assert_eq!(timeout.wait(tokio::time::sleep(Duration::from_secs(5))).await, expected);
    }
}
