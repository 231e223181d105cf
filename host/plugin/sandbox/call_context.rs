//! Records a call's output, traffic and denials. It outlives a guest that is terminated.

use std::sync::{Arc, Mutex, MutexGuard};

use super::crash::Crash;
use crate::capability::{Denial, HttpError};
use crate::limits;
use crate::tool::{CallEvent, ClockAndRngState, NestedCaller};

/// Clones share the state.
#[derive(Clone)]
pub struct CallContext(Arc<Inner>);

struct Inner {
    listener: Box<dyn Fn(CallEvent) + Send + Sync>,
    clock_and_rng: Option<ClockAndRngState>,
    nested_caller: Option<Arc<tokio::sync::Mutex<NestedCaller>>>,
    state: Mutex<CallState>,
}

#[derive(Default)]
struct CallState {
    stdio: Vec<u8>,
    /// The index in `stdio` after the latest write to stdout.
    stderr_tail_start: usize,
    /// Bytes printed and reported.
    output_bytes: usize,
    request_count: usize,
    decision_count: usize,
    /// Bytes in HTTP bodies.
    traffic_bytes: usize,
    denials: Denials,
}

/// The first denial of each kind, and the latest error of an allowed request.
#[derive(Default)]
pub struct Denials {
    /// It fails the call.
    pub fatal: Option<Denial>,
    /// It may have been a harmless probe, so it only explains a call that failed anyway.
    nonfatal: Option<Denial>,
    /// It too only explains a failed call. JavaScript's `fetch` reports no cause.
    pub request_error: Option<String>,
}

impl Denials {
    /// Returns the denial to report. A withheld directory explains the denial of a path in it.
    pub fn select_denial(self) -> Option<Denial> {
        match (self.nonfatal, self.fatal) {
            (withheld @ Some(Denial::Withheld(_)), Some(Denial::Path { .. })) => withheld,
            (nonfatal, fatal) => fatal.or(nonfatal),
        }
    }
}

impl CallContext {
    /// Without `clock_and_rng`, the guest gets the system's clocks and randomness.
    pub fn new(
        listener: impl Fn(CallEvent) + Send + Sync + 'static,
        clock_and_rng: Option<ClockAndRngState>,
        nested_caller: Option<NestedCaller>,
    ) -> Self {
        Self(Arc::new(Inner {
            listener: Box::new(listener),
            clock_and_rng,
            nested_caller: nested_caller.map(|caller| Arc::new(caller.into())),
            state: Mutex::default(),
        }))
    }

    pub(super) fn get_clock_and_rng(&self) -> Option<&ClockAndRngState> {
        self.0.clock_and_rng.as_ref()
    }

    /// Returns `None` unless the plugin may call tools.
    pub(super) fn get_nested_caller(&self) -> Option<Arc<tokio::sync::Mutex<NestedCaller>>> {
        self.0.nested_caller.clone()
    }

    /// Returns a guard that reports the guest's stdout and stderr when the call ends or is cancelled.
    pub fn report_output_on_drop(&self) -> impl Send {
        struct Guard<'a>(&'a CallContext);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                let text = String::from_utf8_lossy(&self.0.lock_state().stdio).into_owned();
                if !text.is_empty() {
                    (self.0.0.listener)(CallEvent::Printed(text));
                }
            }
        }
        Guard(self)
    }

    pub fn take_denials(&self) -> Denials {
        std::mem::take(&mut self.lock_state().denials)
    }

    pub(super) fn write_stdio(&self, bytes: &[u8], is_stderr: bool) -> Result<(), Crash> {
        let mut state = self.lock_state();
        state.count_output(bytes.len())?;
        state.stdio.extend_from_slice(bytes);
        if !is_stderr {
            state.stderr_tail_start = state.stdio.len();
        }
        Ok(())
    }

    /// `size` is the number of bytes in `event` that came from the guest.
    pub(super) fn report_event(&self, event: CallEvent, size: usize) -> Result<(), Crash> {
        // The line ending counts, which also bounds the number of empty events.
        self.lock_state().count_output(size + 1)?;
        (self.0.listener)(event);
        Ok(())
    }

    pub(super) fn count_traffic(
        &self,
        request_count: usize,
        bytes: usize,
    ) -> Result<(), HttpError> {
        let mut state = self.lock_state();
        state.request_count += request_count;
        state.traffic_bytes += bytes;
        let is_within_limits = state.request_count <= limits::MAX_CALL_REQUEST_COUNT
            && state.traffic_bytes <= limits::MAX_CALL_TRAFFIC_BYTES.0;
        if is_within_limits { Ok(()) } else { Err(Denial::Traffic.into()) }
    }

    pub(super) fn count_decision(&self, max_count: usize) -> Result<(), Denial> {
        let mut state = self.lock_state();
        state.decision_count += 1;
        if state.decision_count <= max_count { Ok(()) } else { Err(Denial::Decisions(max_count)) }
    }

    pub(super) fn record_access(&self, description: String, is_allowed: bool) {
        (self.0.listener)(CallEvent::Access { description, is_allowed });
    }

    pub(super) fn record_denial(&self, denial: Denial) {
        self.lock_state().denials.fatal.get_or_insert(denial);
    }

    pub(super) fn record_nonfatal_denial(&self, denial: Denial) {
        self.lock_state().denials.nonfatal.get_or_insert(denial);
    }

    pub(super) fn record_request_error(&self, error: &HttpError) {
        self.lock_state().denials.request_error = Some(error.to_string());
    }

    /// Returns the stderr output written since the last stdout write, for crash messages.
    pub(super) fn get_stderr_tail(&self) -> String {
        let state = self.lock_state();
        String::from_utf8_lossy(&state.stdio[state.stderr_tail_start..]).into()
    }

    fn lock_state(&self) -> MutexGuard<'_, CallState> {
        self.0.state.lock().expect("nothing panics under this lock")
    }
}

impl CallState {
    fn count_output(&mut self, bytes: usize) -> Result<(), Crash> {
        self.output_bytes += bytes;
        if self.output_bytes > limits::MAX_STDIO_BYTES.0 { Err(Crash::StdioLimit) } else { Ok(()) }
    }
}

/// The context of the call that an instance is running. A stateful instance outlives its calls.
#[derive(Clone)]
pub(super) struct CurrentCall(Arc<Mutex<CallContext>>);

impl CurrentCall {
    pub fn new(context: CallContext) -> Self {
        Self(Arc::new(Mutex::new(context)))
    }

    pub fn get(&self) -> CallContext {
        self.0.lock().expect("nothing panics under this lock").clone()
    }

    pub fn set(&self, context: CallContext) {
        *self.0.lock().expect("nothing panics under this lock") = context;
    }
}

#[test]
fn decision_count_is_limited() {
    let context = CallContext::new(drop, None, None);
    assert_eq!(
        [2; 3].map(|max_count| context.count_decision(max_count).is_ok()),
        [true, true, false]
    );
}
