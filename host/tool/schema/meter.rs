//! Bounds the time, memory and stack of one validation, and keeps it off the event loop.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::{io, thread};

use tokio::sync::oneshot;

use crate::limits::{ByteSize, MAX_VALIDATION_STEP_COUNT};

/// The largest schema, and the largest input, that may be validated on the calling thread.
const MAX_INLINE_BYTES: ByteSize = ByteSize::kib(16);
/// Schema text that makes compiling or matching cost more than its size or its steps indicate.
const EXPENSIVE_FEATURES: [&str; 6] = [
    "\"patternProperties\"",
    "\"unevaluated",
    "\"$id\"",
    "\"$dynamicRef\"",
    "\"$recursiveRef\"",
    "(?i",
];
/// Under a millisecond of work.
const INLINE_BUDGET: Budget = Budget { step_count: 50_000, stack_size: ByteSize::kib(128) };
const WORKER_BUDGET: Budget =
    Budget { step_count: MAX_VALIDATION_STEP_COUNT, stack_size: ByteSize::mib(16) };
/// Leaves room for a chain of references between two checks of the stack.
const WORKER_STACK_SIZE: ByteSize = ByteSize::mib(64);

#[derive(Debug, thiserror::Error)]
pub enum MeterError {
    #[error("it needs more than the limit of {MAX_VALIDATION_STEP_COUNT} steps")]
    StepLimit,
    #[error("it needs more than the limit of {} of stack", WORKER_BUDGET.stack_size)]
    StackLimit,
    #[error("it was cancelled")]
    Cancelled,
    #[error("the validator panicked")]
    Panic,
    #[error("its thread could not be started: {0}")]
    Thread(#[from] io::Error),
}

struct Budget {
    step_count: usize,
    stack_size: ByteSize,
}

/// Counts steps. A step takes a few nanoseconds and allocates at most a few bytes.
pub struct Meter<'a> {
    budget: Budget,
    step_count: Cell<usize>,
    stack_base: usize,
    is_cancelled: &'a dyn Fn() -> bool,
}

/// Runs `job` on `input`, which it validates against `schema`. Dropping the future stops the job.
///
/// A small job is tried on the calling thread, and restarted on its own if it exceeds a small budget.
pub async fn run_metered<T: Send + 'static>(
    schema: &str,
    input: &str,
    job: impl Fn(&str, &Meter) -> T + Send + 'static,
) -> Result<T, MeterError> {
    if cfg!(panic = "unwind")
        && schema.len().max(input.len()) <= MAX_INLINE_BYTES.0
        && !EXPENSIVE_FEATURES.iter().any(|feature| schema.contains(feature))
        && let Ok(output) = Meter::new(INLINE_BUDGET, &|| false).run_job(|meter| job(input, meter))
    {
        return Ok(output);
    }
    let (input, (sender, receiver)) = (input.to_owned(), oneshot::channel());
    thread::Builder::new().name("validator".into()).stack_size(WORKER_STACK_SIZE.0).spawn(
        move || {
            let is_cancelled = || sender.is_closed();
            let result = Meter::new(WORKER_BUDGET, &is_cancelled).run_job(|it| job(&input, it));
            _ = sender.send(result);
        },
    )?;
    receiver.await.unwrap_or(Err(MeterError::Panic))
}

impl<'a> Meter<'a> {
    fn new(budget: Budget, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        Self { budget, step_count: Cell::new(0), stack_base: get_stack_address(), is_cancelled }
    }

    /// Creates a meter with the full budget, for use outside [`run_metered`].
    pub(super) fn new_detached() -> Self {
        Self::new(WORKER_BUDGET, &|| false)
    }

    #[cfg(test)]
    pub(super) fn get_step_count(&self) -> usize {
        self.step_count.get()
    }

    /// Adds `step_count` steps. Past a limit it unwinds to [`run_metered`], because the traits of
    /// `jsonschema` cannot return an error. That bypasses the panic hook, so nothing is printed.
    pub(super) fn charge_steps(&self, step_count: usize) {
        self.step_count.update(|total| total.saturating_add(step_count));
        let error = if self.step_count.get() > self.budget.step_count {
            MeterError::StepLimit
        } else if self.stack_base.abs_diff(get_stack_address()) > self.budget.stack_size.0 {
            MeterError::StackLimit
        } else if (self.is_cancelled)() {
            MeterError::Cancelled
        } else {
            return;
        };
        panic::resume_unwind(Box::new(error))
    }

    fn run_job<T>(&self, job: impl FnOnce(&Self) -> T) -> Result<T, MeterError> {
        panic::catch_unwind(AssertUnwindSafe(|| job(self)))
            .map_err(|payload| payload.downcast().map_or(MeterError::Panic, |error| *error))
    }
}

fn get_stack_address() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_small_jobs_run_inline() {
        let long_text = " ".repeat(MAX_INLINE_BYTES.0 + 1);
        for (schema, input, step_count, is_inline) in [
            ("{}", "{}", 100, true),
            ("{}", "{}", INLINE_BUDGET.step_count + 1, false),
            ("{}", &*long_text, 0, false),
            (&*long_text, "{}", 0, false),
            (r#"{"patternProperties":{}}"#, "{}", 0, false),
        ] {
            let job = move |_: &str, meter: &Meter| {
                meter.charge_steps(step_count);
                thread::current().id()
            };
            let thread_id = run_metered(schema, input, job).await.unwrap();
            assert_eq!(thread_id == thread::current().id(), is_inline);
        }
    }

    #[tokio::test]
    async fn stops_at_step_and_stack_limits() {
        fn recurse(meter: &Meter, depth: usize) -> usize {
            meter.charge_steps(0);
            if depth == 0 { 0 } else { std::hint::black_box(recurse(meter, depth - 1)) + 1 }
        }
        let result = run_metered("", "", |_, it| it.charge_steps(MAX_VALIDATION_STEP_COUNT + 1));
        assert!(matches!(result.await, Err(MeterError::StepLimit)));
        let result = run_metered("", "", |_, meter| recurse(meter, usize::MAX));
        assert!(matches!(result.await, Err(MeterError::StackLimit)));
    }

    #[test]
    fn dropping_future_stops_worker() {
        let (sender, receiver) = mpsc::channel::<()>();
        let job = move |_: &str, meter: &Meter| {
            while sender.send(()).is_ok() {
                meter.charge_steps(0);
                thread::yield_now();
            }
        };
        assert!(run_metered("\"$id\"", "", job).now_or_never().is_none());
        // The channel closes when the worker drops the job.
        assert!(receiver.iter().nth(10_000_000).is_none());
    }
}
