//! Slows a whole batch of requests to the rate that the server allows.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Error;
use crate::net::MAX_RETRY_DELAY;

const INITIAL_INTERVAL: Duration = Duration::from_millis(20);
/// Longer than the minute that rate limits are counted over.
pub(super) const RATE_LIMIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Pauses all requests while they are rate limited, and then starts them at an interval. Each period
/// of rate limiting doubles the interval, and each success shortens it.
#[derive(Default)]
pub struct Throttle {
    /// A fair mutex, so that requests start in arrival order.
    queue: tokio::sync::Mutex<()>,
    state: Mutex<ThrottleState>,
}

#[derive(Default)]
struct ThrottleState {
    interval: Duration,
    /// Doubles within a period of rate limiting, and is reset after it.
    pause: Duration,
    next_start: Option<Instant>,
    /// Lets requests that were rejected together cause only one slowdown.
    slowdown_count: u64,
    limited_since: Option<Instant>,
}

impl Throttle {
    /// Repeats `attempt` while it is rate limited, until all requests have been rate limited for
    /// [`RATE_LIMIT_TIMEOUT`].
    pub(super) async fn run_attempts<T, Attempt>(
        &self,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, Error>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        loop {
            let slowdown_count = self.wait_for_start().await;
            let result = attempt().await;
            let mut state = self.lock_state();
            match &result {
                Err(Error::Api(error)) if error.is_rate_limit() => {
                    let now = Instant::now();
                    if now - *state.limited_since.get_or_insert(now) > RATE_LIMIT_TIMEOUT {
                        (state.interval, state.next_start) = (Duration::ZERO, None);
                        return result;
                    }
                    if state.slowdown_count == slowdown_count {
                        state.slowdown_count += 1;
                        if state.pause.is_zero() {
                            state.interval =
                                (state.interval * 2).clamp(INITIAL_INTERVAL, MAX_RETRY_DELAY);
                        }
                        state.pause = (state.pause * 2).clamp(state.interval, MAX_RETRY_DELAY);
                    }
                    let delay =
                        error.retry_after.unwrap_or_default().clamp(state.pause, MAX_RETRY_DELAY);
                    state.next_start = state.next_start.max(Some(now + delay));
                }
                _ => {
                    // A request that started before the pause does not show that the limit ended.
                    if state.slowdown_count == slowdown_count {
                        (state.interval, state.pause, state.limited_since) =
                            (state.interval.mul_f64(0.9), Duration::ZERO, None);
                    }
                    return result;
                }
            }
        }
    }

    async fn wait_for_start(&self) -> u64 {
        let _queue_guard = self.queue.lock().await;
        loop {
            let start = {
                let (mut state, now) = (self.lock_state(), Instant::now());
                let Some(start) = state.next_start.filter(|&start| start > now) else {
                    // Timers count in milliseconds, so a shorter interval would be rounded up.
                    state.next_start =
                        (state.interval.as_millis() > 0).then(|| now + state.interval);
                    return state.slowdown_count;
                };
                start
            };
            sleep_until(start).await;
        }
    }

    fn lock_state(&self) -> MutexGuard<'_, ThrottleState> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, StatusCode};

    use super::*;

    async fn run_limited_until(throttle: &Throttle, limit_end: Instant) -> Result<(), Error> {
        let create_error =
            || Error::from_response(StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new(), "".into());
        throttle
            .run_attempts(|| async {
                if Instant::now() < limit_end { Err(create_error()) } else { Ok(()) }
            })
            .await
    }

    #[tokio::test(start_paused = true)]
    async fn retries_until_rate_limit_timeout() {
        run_limited_until(&Throttle::default(), Instant::now() + RATE_LIMIT_TIMEOUT).await.unwrap();
        run_limited_until(&Throttle::default(), Instant::now() + 2 * RATE_LIMIT_TIMEOUT)
            .await
            .unwrap_err();
    }

    #[tokio::test(start_paused = true)]
    async fn rate_recovers_after_long_rate_limit() {
        let throttle = Throttle::default();
        run_limited_until(&throttle, Instant::now() + RATE_LIMIT_TIMEOUT / 2).await.unwrap();
        let limit_end = Instant::now();
        for _ in 0..100 {
            run_limited_until(&throttle, limit_end).await.unwrap();
        }
        assert!(limit_end.elapsed() < Duration::from_secs(1));
    }
}
