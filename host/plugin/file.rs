//! Reads plugin files, and detects changes to them without reading.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

use super::load_error::LoadError;
use crate::{input, limits};

pub struct PluginFile {
    pub wasm: Vec<u8>,
    pub digest: String,
}

#[derive(Clone, Copy, PartialEq)]
pub struct FileFingerprint {
    device: u64,
    inode: u64,
    pub size: u64,
    mtime: (i64, i64),
    /// Unlike `mtime`, no program can set it back.
    ctime: (i64, i64),
}

/// Returns the SHA-256 of `bytes`, in hex.
pub fn compute_digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl PluginFile {
    pub fn from_bytes(wasm: Vec<u8>) -> Self {
        Self { digest: compute_digest(&wasm), wasm }
    }

    pub fn read(path: &Path) -> Result<Self, LoadError> {
        // Opening a named pipe would block.
        FileFingerprint::from_plugin_path(path)?;
        Ok(Self::from_bytes(input::read(File::open(path)?, limits::MAX_PLUGIN_FILE_BYTES)?))
    }
}

impl FileFingerprint {
    pub fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            mtime: (metadata.mtime(), metadata.mtime_nsec()),
            ctime: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Fails unless `path` is a regular file within the size limit.
    pub fn from_plugin_path(path: &Path) -> Result<Self, LoadError> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(LoadError::NotAFile);
        }
        if metadata.len() > limits::MAX_PLUGIN_FILE_BYTES.0 as u64 {
            return Err(LoadError::TooLarge);
        }
        Ok(Self::from_metadata(&metadata))
    }

    /// Returns whether any write after `time` changes the fingerprint. A write within the file
    /// system's timestamp granularity of the previous one does not.
    pub fn detects_writes_after(&self, time: SystemTime) -> bool {
        let (seconds, nanos) = self.ctime;
        let granularity = Duration::from_millis(if nanos == 0 { 2000 } else { 20 });
        UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32) + granularity <= time
    }

    pub fn to_cache_key(self) -> String {
        let Self { device, inode, size, mtime: (mtime, mtime_nanos), ctime: (ctime, ctime_nanos) } =
            self;
        format!("{device:x}-{inode:x}-{size:x}-{mtime:x}.{mtime_nanos:x}-{ctime:x}.{ctime_nanos:x}")
    }
}
