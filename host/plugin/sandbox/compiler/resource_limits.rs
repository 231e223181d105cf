//! The kernel's limits on a compiler process.

use std::io;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::limits::{self, ByteSize};

/// The limits grow with the file, so that an interpreter compiles and a small malicious file is
/// stopped early. CPU time, unlike wall-clock time, does not depend on the machine's load.
pub struct CompileLimits {
    pub cpu_time: Duration,
    pub memory: ByteSize,
}

impl CompileLimits {
    /// A lower `ulimit` of the user takes precedence.
    pub fn for_file_size(file_size: usize) -> Self {
        let mebibyte_count = file_size.div_ceil(ByteSize::mib(1).0);
        let cpu_time = limits::COMPILE_CPU_TIME_PER_MIB * mebibyte_count as u32;
        let memory = limits::BASE_COMPILE_MEMORY_BYTES.0
            + limits::COMPILE_MEMORY_BYTES_PER_MIB.0 * mebibyte_count;
        let cpu_seconds = cpu_time.min(limits::MAX_COMPILE_CPU_TIME).as_secs();
        let memory = memory.min(limits::MAX_COMPILE_MEMORY_BYTES.0) as u64;
        let clamp = |resource, limit: u64| getrlimit(resource).current.unwrap_or(limit).min(limit);
        Self {
            cpu_time: Duration::from_secs(clamp(Resource::Cpu, cpu_seconds)),
            memory: ByteSize(clamp(Resource::Data, memory) as usize),
        }
    }

    pub(super) fn apply_to_process(&self) -> io::Result<()> {
        // Both limits end the process with a signal that would otherwise dump core.
        set_soft_limit(Resource::Core, 0)?;
        set_soft_limit(Resource::Cpu, self.cpu_time.as_secs())?;
        // Only Linux counts `mmap` toward this limit.
        if cfg!(target_os = "linux") {
            set_soft_limit(Resource::Data, self.memory.0 as u64)?;
        }
        Ok(())
    }
}

/// Returns the user's `ulimit` values that can stop a compiler before its own limits do.
pub fn get_inherited_limits() -> [Option<u64>; 3] {
    [Resource::As, Resource::Data, Resource::Cpu].map(|resource| getrlimit(resource).current)
}

fn set_soft_limit(resource: Resource, limit: u64) -> io::Result<()> {
    Ok(setrlimit(resource, Rlimit { current: Some(limit), ..getrlimit(resource) })?)
}
