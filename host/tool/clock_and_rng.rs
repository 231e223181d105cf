//! The clock readings and random numbers of one call, in a form that a recording can store.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use serde::{Deserialize, Serialize};

/// Bounds the memory that a guest can consume by polling the clock.
const MAX_READING_COUNT: usize = 10_000;

/// Clones share their state.
#[derive(Clone, Deserialize, Serialize)]
pub struct ClockAndRngState(Arc<Mutex<State>>);

/// Times are nanoseconds since the Unix epoch.
#[derive(Deserialize, Serialize)]
struct State {
    #[serde(with = "hex")]
    seed: [u8; 32],
    #[serde(rename = "started")]
    start_time: u64,
    readings: Vec<u64>,
    #[serde(skip)]
    read_count: usize,
    /// The latest stored time that was returned, and the instant of its return.
    #[serde(skip)]
    anchor: Option<(u64, Instant)>,
    #[serde(skip)]
    generator: Option<ChaCha20Rng>,
}

impl Default for ClockAndRngState {
    /// Starts at the current time, with a random seed.
    fn default() -> Self {
        let start_time =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        Self(Arc::new(Mutex::new(State {
            seed: rand::random(),
            start_time,
            readings: Vec::new(),
            read_count: 0,
            anchor: Some((start_time, Instant::now())),
            generator: None,
        })))
    }
}

impl ClockAndRngState {
    /// Returns the stored readings in order. After the last one the clock advances in real time,
    /// and new readings are stored.
    pub fn read_clock(&self) -> u64 {
        let state = &mut *self.lock_state();
        state.read_count += 1;
        if let Some(&reading) = state.readings.get(state.read_count - 1) {
            state.anchor = Some((reading, Instant::now()));
            return reading;
        }
        let (time, instant) = *state.anchor.get_or_insert((state.start_time, Instant::now()));
        let reading = time.saturating_add(instant.elapsed().as_nanos() as u64);
        if state.readings.len() < MAX_READING_COUNT {
            state.readings.push(reading);
        }
        reading
    }

    pub fn with_generator<T>(&self, generate: impl FnOnce(&mut ChaCha20Rng) -> T) -> T {
        let state = &mut *self.lock_state();
        generate(state.generator.get_or_insert_with(|| ChaCha20Rng::from_seed(state.seed)))
    }

    /// Returns a generator whose use does not advance [`Self::with_generator`]'s sequence.
    pub fn create_independent_generator(&self) -> ChaCha20Rng {
        ChaCha20Rng::from_seed(self.lock_state().seed.map(|byte| !byte))
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
