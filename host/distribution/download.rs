//! Stores a download in an anonymous file, so that an interrupted one leaves nothing behind.

use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD};
use sha2::{Digest, Sha256};

use crate::plugin::install::ComponentFile;
use crate::store;

const WRITEBACK_INTERVAL_BYTES: usize = 1 << 20;

/// Hashes and writes each chunk while the next one is in transit.
pub struct DownloadWriter {
    file: File,
    hasher: Sha256,
    /// The bytes written since the last writeback was started.
    dirty_bytes: usize,
}

pub struct Download {
    file: File,
    digest: String,
}

impl DownloadWriter {
    /// Uses the file system of `directory`, which need not exist yet.
    pub fn create(directory: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(
            directory.ancestors().find(|it| it.is_dir()).unwrap_or(directory),
        )?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        Ok(Self { file, hasher: Sha256::new(), dirty_bytes: 0 })
    }

    pub fn finish(self) -> Download {
        Download { file: self.file, digest: hex::encode(self.hasher.finalize()) }
    }
}

impl Write for DownloadWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.hasher.update(&bytes[..length]);
        self.dirty_bytes += length;
        if self.dirty_bytes >= WRITEBACK_INTERVAL_BYTES {
            self.flush()?;
        }
        Ok(length)
    }

    /// Starts the writeback without waiting for it, so that the final `fsync` has little to do.
    fn flush(&mut self) -> io::Result<()> {
        self.dirty_bytes = 0;
        #[cfg(target_os = "linux")]
        // SAFETY: The descriptor is open, and the call accesses no memory of this process.
        unsafe {
            libc::sync_file_range(self.file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
        }
        Ok(())
    }
}

impl Download {
    fn rewind_file(&self) -> io::Result<&File> {
        (&self.file).rewind().map(|()| &self.file)
    }
}

impl ComponentFile for Download {
    fn get_digest(&self) -> &str {
        &self.digest
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.rewind_file()?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn write_to(&self, path: &Path) -> io::Result<()> {
        let source = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let create_link =
            |link: &Path| Ok(rustix::fs::linkat(CWD, &source, CWD, link, AtFlags::SYMLINK_FOLLOW)?);
        self.file.sync_all()?;
        let directory = path.parent().expect("the path has a file name");
        match tempfile::Builder::new().make_in(directory, create_link) {
            Ok(link) => link.persist(path).map_err(|error| error.error),
            // Only Linux can link an anonymous file.
            Err(_) => {
                store::replace(path, |file| io::copy(&mut self.rewind_file()?, file).map(drop))
            }
        }
    }
}
