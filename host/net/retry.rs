//! Retries a failed request with exponential backoff.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};

use super::Client;

const MAX_ATTEMPT_COUNT: u32 = 5;
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(300);
/// Caps the delay that a server requests.
pub const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

/// The error of one attempt.
pub trait Retryable: Display {
    /// Returns true if the same request may succeed shortly.
    fn is_transient(&self) -> bool;

    /// Returns the delay that the server requested.
    fn get_retry_after(&self) -> Option<Duration> {
        None
    }
}

/// The retry state of one request.
#[derive(Default)]
pub struct Backoff {
    retry_count: u32,
}

impl Client {
    /// Repeats `attempt` until it succeeds, fails permanently or reaches the attempt limit.
    pub async fn run_with_retries<T, E: Retryable, F: Future<Output = Result<T, E>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, E> {
        let mut backoff = Backoff::default();
        loop {
            match attempt().await {
                Ok(output) => return Ok(output),
                Err(error) => backoff.wait_or_fail(error, self).await?,
            }
        }
    }
}

impl Backoff {
    /// Waits until the next attempt is due, or returns `error` if there is to be none.
    pub async fn wait_or_fail<E: Retryable>(&mut self, error: E, client: &Client) -> Result<(), E> {
        let Some(delay) = self.compute_next_delay(&error) else { return Err(error) };
        tracing::debug!(%error, ?delay, retry_count = self.retry_count, "retrying a request");
        if !client.is_replaying() {
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    fn compute_next_delay(&mut self, error: &impl Retryable) -> Option<Duration> {
        if !error.is_transient() || self.retry_count + 1 == MAX_ATTEMPT_COUNT {
            return None;
        }
        let jitter = rand::random_range(0.75..1.25);
        let default_delay = (INITIAL_RETRY_DELAY * (1 << self.retry_count)).mul_f64(jitter);
        self.retry_count += 1;
        Some(error.get_retry_after().unwrap_or(default_delay).min(MAX_RETRY_DELAY))
    }
}

pub fn is_transient_status(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..600)
}

/// Parses `Retry-After`, which is a number of seconds or a date.
pub fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    match value.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("busy")]
    struct BusyError(Option<Duration>);

    impl Retryable for BusyError {
        fn is_transient(&self) -> bool {
            true
        }

        fn get_retry_after(&self) -> Option<Duration> {
            self.0
        }
    }

    #[test]
    fn four_delays_double_from_300_ms() {
        let mut backoff = Backoff::default();
        for expected in [0.3, 0.6, 1.2, 2.4] {
            let delay = backoff.compute_next_delay(&BusyError(None)).unwrap().as_secs_f64();
            assert!((0.74..1.26).contains(&(delay / expected)), "{delay}");
        }
        assert_eq!(backoff.compute_next_delay(&BusyError(None)), None);
    }

    #[test]
    fn caps_retry_after() {
        for (requested, expected) in [(7, 7), (86400, 30)] {
            let error = BusyError(Some(Duration::from_secs(requested)));
            let delay = Backoff::default().compute_next_delay(&error);
            assert_eq!(delay, Some(Duration::from_secs(expected)));
        }
    }

    #[test]
    fn parses_retry_after_as_seconds_or_date() {
        let parse_value = |value: &str| {
            parse_retry_after(&HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]))
        };
        assert_eq!(parse_value("2"), Some(Duration::from_secs(2)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert!(parse_value(&date).unwrap() > Duration::from_secs(3000));
        assert_eq!(parse_value("-1"), None);
    }
}
