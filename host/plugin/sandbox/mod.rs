//! Runs guests under their limits. Only this module depends on Wasmtime.
//!
//! Guests run on dedicated threads and the caller enforces their timeouts, so no guest can delay
//! its own timeout or the model's stream. [`inline`] is the bounded exception.

mod bindings;
mod browser;
mod call_context;
pub mod compiler;
mod config;
mod crash;
mod decisions;
mod determinism;
mod dispatcher;
mod engine;
mod filesystem;
mod generic;
mod inline;
mod instance;
mod memory;
mod outbound;
mod pool;
mod progress;
mod stdio;
mod store_state;
mod ticker;
mod workspace;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

pub use self::bindings::exports::toolhost::plugin::tools as wit;
pub use self::bindings::metadata::exports::toolhost::plugin::metadata;
pub use self::call_context::{CallContext, Denials};
pub use self::compiler::CompileError;
pub use self::crash::Crash;
pub use self::engine::{LinkError, LinkedComponent, WasmEngine};
pub use self::generic::{Function, TooManyFunctions};
pub use self::instance::Instance;
pub use self::pool::InstancePool;
use crate::capability::Access;
use crate::timeout::PausableTimeout;

/// Every run pays for starting the threads, and a turn has few calls.
const MAX_THREAD_COUNT: usize = 8;

/// A failure of the host itself.
#[derive(Clone, Debug, thiserror::Error)]
#[error("The plugin runtime failed: {0}")]
pub struct HostError(String);

/// Why a guest did not return.
#[derive(Debug)]
pub enum GuestError {
    Crash(Crash),
    Host(HostError),
}

/// The engine and the threads are created on first use.
pub struct Sandbox {
    engine: OnceLock<Result<WasmEngine, HostError>>,
    runtime: OnceLock<Result<Runtime, HostError>>,
    pool_permits: Arc<Semaphore>,
}

impl Default for Sandbox {
    fn default() -> Self {
        let pool_permits = Semaphore::new(pool::MAX_POOL_COUNT).into();
        Self { engine: OnceLock::new(), runtime: OnceLock::new(), pool_permits }
    }
}

impl Sandbox {
    pub fn get_engine(&self) -> Result<&WasmEngine, HostError> {
        let create_engine = || WasmEngine::new(Default::default()).map_err(HostError::new);
        self.engine.get_or_init(create_engine).as_ref().map_err(HostError::clone)
    }

    /// Calls `describe` and `get-declarations` on a new instance that has no capabilities.
    pub async fn describe(
        &self,
        component: &LinkedComponent,
        timeout: Duration,
    ) -> Result<(wit::Description, Option<metadata::Declarations>), GuestError> {
        let mut instance =
            Instance::new(component, Access::default().into(), CallContext::new(drop, None, None));
        let description =
            self.run_guest(component, false, async move { instance.describe().await });
        let description = PausableTimeout::new(timeout).wait(description).await;
        description.ok_or(GuestError::Crash(Crash::Timeout(timeout)))?
    }

    /// Returns the instance only if `is_persistent`.
    pub async fn call_tool(
        &self,
        mut instance: Instance,
        is_persistent: bool,
        tool: &str,
        arguments: String,
        context: &CallContext,
    ) -> Result<(Option<Instance>, Result<wit::Output, wit::Failure>), GuestError> {
        let (tool, context) = (tool.to_owned(), context.clone());
        let (component, is_inline) =
            (instance.component.clone(), instance.try_prepare_inline_call());
        let call = async move {
            let result = instance.call_tool(&tool, &arguments, context).await?;
            if is_persistent {
                return Ok((Some(instance), result));
            }
            instance.get_temporary_volume().inspect(|volume| volume.delete_temporary_files());
            // Freeing its memory takes about as long as a short call, so the result is delivered
            // first, unless the next call may need the slot.
            if !instance.is_pool_busy() {
                tokio::spawn(async move {
                    tokio::task::yield_now().await;
                    drop(instance)
                });
            }
            Ok((None, result))
        };
        self.run_guest(&component, is_inline, component.predictor.clone().measure_call(call)).await
    }

    /// Runs `task`, which cannot be interrupted, on a thread that is not joined at exit.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, HostError> {
        self.get_runtime()?.spawn_blocking(task).await.map_err(HostError::new)
    }

    pub fn spawn_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = self.get_runtime() {
            runtime.spawn(task);
        }
    }

    /// Dropping the future stops the guest.
    async fn run_guest<T: Send + 'static>(
        &self,
        component: &LinkedComponent,
        starts_inline: bool,
        guest: impl Future<Output = Result<T, Crash>> + Send + 'static,
    ) -> Result<T, GuestError> {
        let tick_guard = component.ticker.start_ticking();
        let mut guest = Box::pin(async move {
            let _tick_guard = tick_guard;
            match AssertUnwindSafe(guest).catch_unwind().await {
                Ok(result) => result.map_err(GuestError::Crash),
                Err(_) => Err(GuestError::Host(HostError::new("a host function panicked"))),
            }
        });
        if starts_inline && let Poll::Ready(result) = futures_util::poll!(&mut guest) {
            return result;
        }
        let task = self.get_runtime().map_err(GuestError::Host)?.spawn(guest);
        AbortOnDropHandle::new(task)
            .await
            .map_err(|error| GuestError::Host(HostError::new(error)))?
    }

    fn get_runtime(&self) -> Result<&Runtime, HostError> {
        let create_runtime = || {
            let core_count = std::thread::available_parallelism().map_or(1, usize::from);
            let mut builder = Builder::new_multi_thread();
            // Looping guests must not starve timers and sockets.
            builder.worker_threads(core_count.clamp(2, MAX_THREAD_COUNT)).event_interval(4);
            builder.thread_name("guest").enable_all().build().map_err(HostError::new)
        };
        self.runtime.get_or_init(create_runtime).as_ref().map_err(HostError::clone)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl HostError {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(format!("{cause:#}"))
    }
}
