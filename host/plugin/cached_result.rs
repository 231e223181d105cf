//! The cached result of compiling a component and calling `describe`.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::file::compute_digest;
use super::load_error::{FailureKind, LoadError};
use super::manifest::Manifest;
use crate::limits;

/// Change it with the layout of [`CachedLoadResult`], or with the rules that produce one.
const FORMAT_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-5");
/// In characters. A message may quote a name of any length from the file.
const MAX_MESSAGE_LENGTH: usize = 2000;

#[derive(Deserialize, Serialize)]
pub enum CachedLoadResult {
    Loaded(Manifest),
    Failed { message: String, kind: FailureKind, limits: LoadLimits, time: SystemTime },
}

/// The limits that differ between runs. A failure at a limit applies only under equal ones.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub struct LoadLimits {
    pub is_untrusted: bool,
    pub describe_timeout: Duration,
    pub inherited_limits: [Option<u64>; 3],
}

impl CachedLoadResult {
    /// Returns `error` itself if it must not be cached.
    pub fn from_error(error: LoadError, limits: LoadLimits) -> Result<Self, LoadError> {
        let Some(kind) = error.get_failure_kind() else { return Err(error) };
        let mut message = error.to_string();
        if let Some((index, _)) = message.char_indices().nth(MAX_MESSAGE_LENGTH) {
            message.replace_range(index.., "…");
        }
        Ok(Self::Failed { message, kind, limits, time: SystemTime::now() })
    }

    /// `key` is a file's digest or fingerprint.
    pub fn read(cache: &Cache, key: &str, limits: LoadLimits) -> Option<Self> {
        let result: Self = serde_json::from_slice(&cache.get(&build_entry_name(key))?).ok()?;
        result.is_valid(limits, SystemTime::now()).then_some(result)
    }

    /// Returns the permanent result, if any, of each of `keys`, or nothing unless all are cached.
    /// The entries are combined into one on first use, so that later runs open one file.
    pub fn read_group(cache: &Cache, keys: &[String]) -> Vec<Option<Self>> {
        let name = build_entry_name(&compute_digest(keys.join("/").as_bytes()));
        let combine_entries = || {
            let entries = keys.iter().map(|key| cache.get(&build_entry_name(key)));
            let entries = entries.collect::<Option<Vec<_>>>()?.join(&b',');
            Some([b"[", &*entries, b"]"].concat()).inspect(|json| cache.put(&name, json))
        };
        let json = cache.get(&name).or_else(combine_entries).unwrap_or_default();
        let results = serde_json::from_slice::<Vec<Self>>(&json).unwrap_or_default();
        results.into_iter().map(|result| Some(result).filter(Self::is_permanent)).collect()
    }

    pub fn write(&self, cache: &Cache, key: &str) {
        cache.put(&build_entry_name(key), &serde_json::to_vec(self).expect("keys are strings"));
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Failed { kind: FailureKind::Transient, .. })
    }

    pub fn into_manifest(self) -> Result<Manifest, LoadError> {
        match self {
            Self::Loaded(manifest) => Ok(manifest),
            Self::Failed { message, .. } => Err(LoadError::Cached(message)),
        }
    }

    fn is_permanent(&self) -> bool {
        matches!(self, Self::Loaded(_) | Self::Failed { kind: FailureKind::Invalid, .. })
    }

    /// A failure at a limit expires, because the machine may have been short of CPU or memory.
    fn is_valid(&self, current_limits: LoadLimits, now: SystemTime) -> bool {
        match self {
            Self::Failed { limits, time, .. } if !self.is_permanent() => {
                *limits == current_limits
                    && now.duration_since(*time).is_ok_and(|age| age < limits::LOAD_FAILURE_TTL)
            }
            _ => true,
        }
    }
}

fn build_entry_name(key: &str) -> String {
    format!("{key}-{FORMAT_VERSION}.json")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::preflight;
    use crate::plugin::sandbox::CompileError;

    #[test]
    fn only_invalid_content_fails_permanently() {
        let limits = LoadLimits {
            is_untrusted: true,
            describe_timeout: Duration::from_secs(2),
            inherited_limits: [None; 3],
        };
        for (error, is_permanent) in [
            (preflight::Error::NotWasm.into(), true),
            (CompileError::MemoryLimit(limits::BASE_COMPILE_MEMORY_BYTES).into(), false),
            (LoadError::DescribeTimeout(limits.describe_timeout), false),
        ] {
            let result = CachedLoadResult::from_error(error, limits).unwrap();
            let now = SystemTime::now();
            assert!(result.is_valid(limits, now));
            assert_eq!(result.is_valid(limits, now + limits::LOAD_FAILURE_TTL), is_permanent);
            let trusted_limits = LoadLimits { is_untrusted: false, ..limits };
            assert_eq!(result.is_valid(trusted_limits, now), is_permanent);

            let directory = tempfile::tempdir().unwrap();
            let cache = Cache::open(Some(directory.path().join("cache")));
            result.write(&cache, "key");
            let group = CachedLoadResult::read_group(&cache, &["key".into()]);
            assert_eq!(group[0].is_some(), is_permanent);
        }
    }
}
