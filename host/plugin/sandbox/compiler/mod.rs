//! Compiles a component in a child process, because Cranelift can be neither interrupted nor
//! limited in memory inside this one.
//!
//! The child is the current executable, which must opt in through [`init_compiler`].

mod child;
mod resource_limits;
mod settings;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub use self::resource_limits::{CompileLimits, get_inherited_limits};
pub(super) use self::settings::create_engine;
use crate::limits::ByteSize;

/// The child's first argument. The second is the size of the component on its stdin.
const CHILD_ARGUMENT: &str = "--toolhost-compiler";
/// Each thread compiles one function at a time, so the thread count multiplies peak memory.
const MAX_THREAD_COUNT: usize = 8;

static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error(
        "it does not compile ({0}); rebuild it as a WASI 0.2 component, without async or threads"
    )]
    Invalid(String),
    #[error("compiling it exceeded the memory limit of {0}")]
    MemoryLimit(ByteSize),
    #[error("compiling it exceeded the CPU time limit of {} s", .0.as_secs())]
    CpuTimeLimit(Duration),
    #[error("the compiler process failed ({0}); touch the file to retry")]
    Crashed(ExitStatus),
    #[error("the compiler process could not run: {0}")]
    Process(#[from] io::Error),
}

/// Lets this executable compile plugins in child processes, under a CPU time and a memory limit.
/// Call it first in `main`: in such a child, it compiles one plugin and exits.
///
/// A program that does not call it compiles plugins on its own threads, where a malicious file can
/// exhaust its memory.
pub fn init_compiler() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == CHILD_ARGUMENT)
        && let Some(size) = arguments.next().and_then(|size| size.to_str()?.parse().ok())
    {
        child::compile_and_exit(size);
    }
    IS_INITIALIZED.store(true, Ordering::Relaxed);
}

pub fn is_available() -> bool {
    IS_INITIALIZED.load(Ordering::Relaxed)
}

/// Returns the native code of `wasm`. Dropping the future kills the child.
pub async fn compile(wasm: &[u8]) -> Result<Vec<u8>, CompileError> {
    let thread_count = std::thread::available_parallelism().map_or(1, usize::from);
    // On Linux, this path still names the running version after an upgrade replaces the file.
    let executable =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut child = Command::new(executable)
        .args([CHILD_ARGUMENT, &wasm.len().to_string()])
        .env("RAYON_NUM_THREADS", thread_count.min(MAX_THREAD_COUNT).to_string())
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        // Otherwise Ctrl-C would kill the child, and be cached as a failure of the file.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // If the child exits early, its status has the cause.
    _ = stdin.write_all(wasm).await;
    let Output { status, stdout, .. } = child.wait_with_output().await?;
    drop(stdin);

    let limits = CompileLimits::for_file_size(wasm.len());
    match (status.code(), status.signal().and_then(Signal::from_named_raw)) {
        (Some(0), _) => Ok(stdout),
        (Some(child::INVALID_EXIT_CODE), _) => {
            Err(CompileError::Invalid(String::from_utf8_lossy(&stdout).into()))
        }
        // Rust aborts when an allocation fails.
        (Some(child::OUT_OF_MEMORY_EXIT_CODE), _) | (_, Some(Signal::ABORT)) => {
            Err(CompileError::MemoryLimit(limits.memory))
        }
        (_, Some(Signal::XCPU)) => Err(CompileError::CpuTimeLimit(limits.cpu_time)),
        _ => Err(CompileError::Crashed(status)),
    }
}
