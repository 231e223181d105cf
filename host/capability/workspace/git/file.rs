//! Reads Git's files, which may be untrusted.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

use crate::input;
use crate::limits::{self, ByteSize};

/// As in Git, a file that is missing, inaccessible or not regular counts as empty.
pub fn read(path: &Path, limit: ByteSize) -> io::Result<Vec<u8>> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let flags = OFlags::NONBLOCK.bits() as i32;
    let Ok(file) = File::options().read(true).custom_flags(flags).open(path) else {
        return Ok(Vec::new());
    };
    input::read(file, limit)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Reads an ignore file or a configuration file.
pub fn read_settings(path: &Path) -> io::Result<Vec<u8>> {
    read(path, limits::MAX_SETTINGS_FILE_BYTES)
}
