//! Connects a guest's clocks and random numbers to a recorded [`ClockAndRngState`].

use std::convert::Infallible;
use std::time::Duration;

use rand::{RngExt, TryRng};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

use super::call_context::CurrentCall;
use crate::tool::ClockAndRngState;

/// Replaces the system's clocks and random numbers if the instance's first call has its own.
pub(super) fn install_sources(current_call: &CurrentCall, wasi: &mut WasiCtxBuilder) {
    if let Some(state) = current_call.get().get_clock_and_rng() {
        let create_source = || RecordedSource(current_call.clone());
        // A call's random numbers must not depend on whether it created the instance.
        let hash_seed = state.create_independent_generator().random();
        wasi.wall_clock(create_source()).monotonic_clock(create_source());
        wasi.secure_random(create_source()).insecure_random(create_source());
        wasi.insecure_random_seed(hash_seed);
    }
}

/// Reads from the state of the call that is currently running.
struct RecordedSource(CurrentCall);

impl RecordedSource {
    fn get_state(&self) -> ClockAndRngState {
        self.0.get().get_clock_and_rng().cloned().unwrap_or_default()
    }
}

impl HostWallClock for RecordedSource {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.get_state().read_clock())
    }
}

impl HostMonotonicClock for RecordedSource {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.get_state().read_clock()
    }
}

impl TryRng for RecordedSource {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.get_state().with_generator(TryRng::try_next_u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.get_state().with_generator(TryRng::try_next_u64)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.get_state().with_generator(|generator| generator.try_fill_bytes(bytes))
    }
}
