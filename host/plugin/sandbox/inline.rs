//! Starts a call on the caller's thread if it is likely to be short, because two thread switches
//! would take longer than the call.
//!
//! The call moves to the guest threads as soon as it yields, which it does at the next epoch tick
//! or, after [`MAX_DURATION`], at its next call to the host. So it blocks its caller only briefly,
//! and its plugin's next call starts on the guest threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use wasmtime::{CallHook, CallHookHandler, StoreHookState};

use super::store_state::StoreState;

const MAX_DURATION: Duration = Duration::from_millis(1);

/// Whether a component's latest call was short. Clones share the flag.
#[derive(Clone, Default)]
pub struct DurationPredictor(Arc<AtomicBool>);

/// Yields once, at the first call to the host after its deadline. Code without loops and function
/// calls has no epoch checks, but may call the host any number of times.
pub struct YieldHook {
    deadline: Instant,
    has_yielded: AtomicBool,
}

impl DurationPredictor {
    /// Returns true at most once for each short call that ends.
    pub fn take_is_short(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }

    pub async fn measure_call<T>(self, call: impl Future<Output = T>) -> T {
        let start_time = Instant::now();
        let result = call.await;
        self.0.store(start_time.elapsed() < MAX_DURATION, Ordering::Relaxed);
        result
    }
}

impl YieldHook {
    pub fn start() -> Self {
        Self { deadline: Instant::now() + MAX_DURATION, has_yielded: false.into() }
    }
}

#[wasmtime_wasi::async_trait]
impl CallHookHandler<StoreState> for YieldHook {
    async fn handle_call_event(
        &self,
        _: StoreHookState<'_, StoreState>,
        hook: CallHook,
    ) -> wasmtime::Result<()> {
        if matches!(hook, CallHook::CallingHost)
            && !self.has_yielded.load(Ordering::Relaxed)
            && Instant::now() > self.deadline
        {
            self.has_yielded.store(true, Ordering::Relaxed);
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

#[cfg(test)]
#[tokio::test]
async fn call_without_epoch_checks_yields_at_host_call() {
    use futures_util::FutureExt;

    use super::{CallContext, Instance, Sandbox};

    let wasm = wat::parse_str(
        r#"(component
          (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock (export "now" (func (result u64)))))
          (core func $now (canon lower (func $clock "now")))
          (core module $m
            (import "" "now" (func $now (result i64)))
            (func (export "run") (drop (call $now))))
          (core instance $i (instantiate $m (with "" (instance (export "now" (func $now))))))
          (func (export "run") (canon lift (core func $i "run"))))"#,
    );
    let sandbox = Sandbox::default();
    let engine = sandbox.get_engine().unwrap();
    // SAFETY: the compiler has just produced the code.
    let component = unsafe { engine.load_native_code(&engine.compile(&wasm.unwrap()).unwrap()) };
    let (component, context) = (component.unwrap(), CallContext::new(drop, None, None));
    let slot = Arc::new(tokio::sync::Semaphore::new(1)).try_acquire_owned().unwrap();
    let mut instance = Instance::new(&component, Arc::default(), context.clone()).with_slot(slot);
    assert!(!instance.try_prepare_inline_call());
    component.predictor.0.store(true, Ordering::Relaxed);
    assert!(instance.try_prepare_inline_call());

    std::thread::sleep(MAX_DURATION * 2);
    let mut call = Box::pin(instance.call_tool("run", "{}", context));
    assert!(call.as_mut().now_or_never().is_none());
    assert!(matches!(call.await, Ok(Ok(_))));
}
