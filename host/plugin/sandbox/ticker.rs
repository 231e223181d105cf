//! Increments the engine's epoch, so that a looping guest yields and a timeout can stop it.

use std::io;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK_INTERVAL: Duration = Duration::from_millis(10);

pub struct Ticker {
    thread: Thread,
    /// Its reference count exceeds one while a guest runs.
    guard: Arc<()>,
}

impl Ticker {
    /// The thread sleeps while no guest runs.
    pub fn start(engine: &Engine) -> io::Result<Self> {
        let guard = Arc::new(());
        let (engine, weak_guard) = (engine.weak(), Arc::downgrade(&guard));
        let tick = move || {
            loop {
                thread::sleep(TICK_INTERVAL);
                let Some(engine) = engine.upgrade() else { return };
                engine.increment_epoch();
                drop(engine);
                if weak_guard.strong_count() == 1 {
                    thread::park();
                }
            }
        };
        let thread = thread::Builder::new().name("epoch".into()).spawn(tick)?.thread().clone();
        Ok(Self { thread, guard })
    }

    /// Increments the epoch until the returned guard is dropped.
    pub fn start_ticking(&self) -> impl Send + use<> {
        let guard = self.guard.clone();
        self.thread.unpark();
        guard
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}
