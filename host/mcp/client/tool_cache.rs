//! Stores each server's tool list, so that a run that calls none of its tools need not start it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::conversion::ToolList;
use crate::plugin::compute_digest;
use crate::store::{self, Document};
use crate::{input, limits};

/// How long a server whose start timed out is skipped, so that it does not delay every run.
const TIMEOUT_RETENTION: Duration = Duration::from_secs(3600);

/// The path is `None` if there is no cache directory.
#[derive(Default)]
pub struct ToolCache(Option<PathBuf>);

#[derive(Default, Deserialize, Serialize)]
pub struct CacheEntry {
    pub tool_list: Option<Arc<ToolList>>,
    /// When a start last timed out.
    pub timeout_time: Option<SystemTime>,
}

impl Document for CacheEntry {
    const VERSION: u32 = 1;
}

impl ToolCache {
    /// `identity` may contain secrets. Only its digest is stored.
    pub fn new(cache_directory: Option<&PathBuf>, identity: &str) -> Self {
        let digest = compute_digest(format!("{} {identity}", env!("CARGO_PKG_VERSION")).as_bytes());
        Self(cache_directory.map(|directory| directory.join(format!("mcp/{digest}.json"))))
    }

    /// Returns an empty entry if the file is missing or invalid.
    pub fn read_entry(&self) -> CacheEntry {
        let read = |path: &PathBuf| {
            let file = File::open(path).ok()?;
            store::parse(path, &input::read_text(file, limits::MAX_MCP_BUFFER_BYTES).ok()?).ok()
        };
        self.0.as_ref().and_then(read).unwrap_or_default()
    }

    pub fn write_entry(&self, entry: &CacheEntry) {
        if let Some(Err(error)) = self.0.as_ref().map(|path| store::save(path, entry)) {
            tracing::warn!(%error, "the MCP tool list was not cached");
        }
    }
}

impl CacheEntry {
    pub fn has_recent_timeout(&self) -> bool {
        let age = self.timeout_time.and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age < TIMEOUT_RETENTION)
    }
}
