//! The two commands: their flags, their output and their exit codes.

pub mod ask;
mod browser;
mod flags;
pub mod llx;
mod logging;
mod plugins;
mod prompt;
mod remedy;
mod signals;
mod terminal;

use std::any::Any;
use std::io;
use std::sync::Arc;

use crate::config::{Config, Environment, Profile};
use crate::plugin::Grants;
use crate::redactor::Redactor;

/// Resolves the configuration, with every known secret in its redactor, and starts logging.
fn load_config(profile: Profile) -> Arc<Config> {
    let config = Config::resolve(Environment::capture(), profile, Redactor::default());
    // The commands that need the grants report an unreadable file.
    _ = Grants::load(&config);
    logging::init_logging(&config);
    config
}

/// Runs a command on this thread. Background tasks do not delay the exit.
fn block_on<T>(command: impl Future<Output = T>) -> io::Result<T> {
    retain_freed_memory();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    Ok(result)
}

/// Each turn allocates and frees a copy of the history. By default, glibc would return that memory
/// to the kernel every time, and the page faults would take a quarter of a long task's CPU time.
fn retain_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` has no preconditions.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

fn get_panic_message(panic: &dyn Any) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").into()
}
