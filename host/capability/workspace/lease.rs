//! Detects other processes that write a file in place, with Linux's file leases.
//!
//! Data that a process writes through an open descriptor is lost if the file has been replaced
//! meanwhile. Where leases are unavailable, no such process is detected.

use std::fs::File;

/// A read lease, which lasts until the file is closed.
pub enum Lease {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Held,
    Unavailable,
}

#[cfg(target_os = "linux")]
impl Lease {
    /// Returns `None` if a process has `file` open for writing.
    pub fn acquire(file: &File) -> Option<Self> {
        const F_SETSIG: libc::c_int = 10;
        /// NFS, CIFS and SMB2 deny a lease without a delegation as if the file were open.
        const NETWORK_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

        let is_local = rustix::fs::fstatfs(file)
            .is_ok_and(|status| !NETWORK_FILE_SYSTEMS.contains(&(status.f_type as u32)));
        // Breaking a lease sends SIGIO, which would end the process. SIGURG is ignored by default.
        if !is_local || call_fcntl(file, F_SETSIG, libc::SIGURG).is_err() {
            return Some(Self::Unavailable);
        }
        match call_fcntl(file, libc::F_SETLEASE, libc::F_RDLCK) {
            Ok(_) => Some(Self::Held),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => None,
            Err(_) => Some(Self::Unavailable),
        }
    }

    /// Returns true if a process is waiting to open `file` for writing.
    pub fn is_broken(&self, file: &File) -> bool {
        matches!(self, Self::Held)
            && call_fcntl(file, libc::F_GETLEASE, 0).is_ok_and(|kind| kind != libc::F_RDLCK)
    }
}

#[cfg(target_os = "linux")]
fn call_fcntl(file: &File, command: i32, argument: i32) -> std::io::Result<i32> {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and each command used here takes an integer.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
        -1 => Err(std::io::Error::last_os_error()),
        result => Ok(result),
    }
}

#[cfg(not(target_os = "linux"))]
impl Lease {
    pub fn acquire(_: &File) -> Option<Self> {
        Some(Self::Unavailable)
    }

    pub fn is_broken(&self, _: &File) -> bool {
        false
    }
}
