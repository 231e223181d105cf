//! The compiler process. It reads a component from stdin, and writes native code to stdout.

use std::io::{self, Read, Write};
use std::{process, thread};

use wasmtime::error::OutOfMemory;

use super::resource_limits::CompileLimits;
use super::settings::create_engine;

/// Stdout has the compiler's error message.
pub const INVALID_EXIT_CODE: i32 = 10;
pub const OUT_OF_MEMORY_EXIT_CODE: i32 = 11;

pub fn compile_and_exit(file_size: usize) -> ! {
    process::exit(compile(file_size).unwrap_or(1))
}

/// Returns the exit code.
fn compile(file_size: usize) -> wasmtime::Result<i32> {
    CompileLimits::for_file_size(file_size).apply_to_process()?;
    let mut wasm = vec![0; file_size];
    io::stdin().read_exact(&mut wasm)?;
    // The parent holds stdin open, so end-of-file means that it has exited or was killed.
    thread::Builder::new().spawn(|| {
        _ = io::stdin().read(&mut [0]);
        process::exit(1)
    })?;
    let engine = create_engine(Default::default())?;
    let (exit_code, output) = match engine.precompile_component(&wasm) {
        Ok(native_code) => (0, native_code),
        Err(error) if error.is::<OutOfMemory>() => (OUT_OF_MEMORY_EXIT_CODE, Vec::new()),
        Err(error) => (INVALID_EXIT_CODE, error.root_cause().to_string().into()),
    };
    io::stdout().write_all(&output)?;
    io::stdout().flush()?;
    Ok(exit_code)
}
