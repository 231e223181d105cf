//! Loads the manifest of a plugin file, from the cache or by compiling and describing it.

use std::iter;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::cache::Cache;
use super::cached_result::{CachedLoadResult, LoadLimits};
use super::code_store::CodeStore;
use super::file::{FileFingerprint, PluginFile};
use super::load_budget::LoadBudget;
use super::load_error::{LoadError, UntrustedLimitError};
use super::manifest::{self, Manifest};
use super::preflight;
use super::sandbox::compiler::{self, CompileLimits};
use super::sandbox::{Crash, GuestError, LinkedComponent, metadata, wit};
use super::source::PluginSource;
use crate::config::Config;
use crate::limits;

/// The memory that concurrent loads may reserve together, in MiB.
const MEMORY_PERMIT_COUNT: usize = limits::MAX_COMPILE_MEMORY_BYTES.0 >> 20;
/// Files of this size load one at a time. Each uses every core, so together they would only all
/// miss an untrusted directory's deadline.
const LARGE_FILE_BYTES: usize = 4 << 20;

/// Fewer files are not worth a combined cache entry.
const MIN_GROUP_SIZE: usize = 4;

/// Clones share the sandbox, the cache and the limit on concurrent loads.
#[derive(Clone)]
pub struct Loader {
    pub code_store: CodeStore,
    tool_timeout: Duration,
    memory_permits: Arc<Semaphore>,
}

pub struct LoadedFile {
    pub manifest: Manifest,
    /// `None` if the manifest came from the cache.
    pub component: Option<LinkedComponent>,
}

impl LoadedFile {
    pub fn from_cached(result: CachedLoadResult) -> Result<Self, LoadError> {
        Ok(Self { manifest: result.into_manifest()?, component: None })
    }
}

impl Loader {
    pub fn new(cache: Cache, tool_timeout: Duration) -> Self {
        Self {
            code_store: CodeStore { sandbox: Arc::default(), cache: cache.into() },
            tool_timeout,
            memory_permits: Semaphore::new(MEMORY_PERMIT_COUNT).into(),
        }
    }

    pub fn from_config(config: &Config, tool_timeout: Duration) -> Self {
        Self::new(Cache::open(config.directories.cache.clone()), tool_timeout)
    }

    pub async fn load_manifest(&self, path: &Path) -> Result<Manifest, LoadError> {
        Ok(self.load_file(path, None, || {}).await?.manifest)
    }

    /// Returns `None` unless a component with `digest` has loaded before.
    pub fn find_cached_manifest(&self, digest: &str) -> Option<Manifest> {
        let result = CachedLoadResult::read(&self.code_store.cache, digest, self.get_limits(false));
        result?.into_manifest().ok()
    }

    /// Loads a component that is not installed yet, and caches it for when it is.
    pub async fn load_manifest_from_bytes(&self, wasm: Vec<u8>) -> Result<Manifest, LoadError> {
        let CodeStore { sandbox, cache } = &self.code_store;
        let file = sandbox.run_blocking(|| PluginFile::from_bytes(wasm)).await?;
        let (digest, limits) = (file.digest.clone(), self.get_limits(false));
        let loaded = self.compile_and_describe(file, limits).await;
        cache.prune();
        let result = match loaded {
            Ok((manifest, _)) => CachedLoadResult::Loaded(manifest),
            Err(error) => CachedLoadResult::from_error(error, limits)?,
        };
        let key = (!result.is_transient()).then_some(digest);
        self.cache_result(result, key.into_iter().collect()).await
    }

    /// Returns the cached result of each of `sources`, without end. It is faster than loading each,
    /// and finds nothing unless all of them are unchanged files.
    pub fn find_cached_files(
        &self,
        sources: &[PluginSource],
    ) -> impl Iterator<Item = Option<CachedLoadResult>> + use<> {
        let get_key = |source: &PluginSource| match source {
            PluginSource::File(path) => {
                Some(FileFingerprint::from_plugin_path(path).ok()?.to_cache_key())
            }
            PluginSource::Builtin(_) => None,
        };
        let keys = (sources.len() >= MIN_GROUP_SIZE)
            .then(|| sources.iter().map(get_key).collect::<Option<Vec<_>>>());
        let cache = &self.code_store.cache;
        let results = keys.flatten().map(|keys| CachedLoadResult::read_group(cache, &keys));
        results.into_iter().flatten().chain(iter::repeat_with(|| None))
    }

    /// A file in an untrusted directory has a `budget`. `on_compile` is called if the file's
    /// content is not in the cache.
    pub async fn load_file(
        &self,
        path: &Path,
        budget: Option<&LoadBudget>,
        on_compile: impl FnOnce(),
    ) -> Result<LoadedFile, LoadError> {
        let fingerprint = FileFingerprint::from_plugin_path(path)?;
        let limits = self.get_limits(budget.is_some());
        match CachedLoadResult::read(&self.code_store.cache, &fingerprint.to_cache_key(), limits) {
            Some(result) => LoadedFile::from_cached(result),
            // Boxed, so that a warm start allocates only a small future for each file.
            None => {
                Box::pin(self.load_changed_file(path, fingerprint, limits, budget, on_compile))
                    .await
            }
        }
    }

    async fn load_changed_file(
        &self,
        path: &Path,
        fingerprint: FileFingerprint,
        limits: LoadLimits,
        budget: Option<&LoadBudget>,
        on_compile: impl FnOnce(),
    ) -> Result<LoadedFile, LoadError> {
        let CodeStore { sandbox, cache } = &self.code_store;
        let _permits = self.reserve_memory(fingerprint.size as usize).await;
        let read_time = SystemTime::now();
        let mut uncached_digest = None;
        let load = async {
            let owned_path = path.to_owned();
            let file = sandbox.run_blocking(move || PluginFile::read(&owned_path)).await??;
            if let Some(result) = CachedLoadResult::read(cache, &file.digest, limits) {
                return Ok((result, None));
            }
            tracing::debug!(?path, digest = file.digest, "loading an uncached plugin");
            on_compile();
            uncached_digest = Some(file.digest.clone());
            let (manifest, component) = self.compile_and_describe(file, limits).await?;
            Ok((CachedLoadResult::Loaded(manifest), Some(component)))
        };
        let loaded = match budget {
            Some(budget) => budget.run_load(load).await,
            None => load.await,
        };
        let (result, component) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => (CachedLoadResult::from_error(error, limits)?, None),
        };

        // A transient failure is cached only by fingerprint, so that touching the file retries it.
        let digest_key = uncached_digest.filter(|_| !result.is_transient());
        let is_unchanged = (result.is_transient() || fingerprint.detects_writes_after(read_time))
            && FileFingerprint::from_plugin_path(path).is_ok_and(|it| it == fingerprint);
        let fingerprint_key = is_unchanged.then(|| fingerprint.to_cache_key());
        let keys = digest_key.into_iter().chain(fingerprint_key).collect();
        Ok(LoadedFile { manifest: self.cache_result(result, keys).await?, component })
    }

    /// Everything that takes time in proportion to the file runs off the event loop.
    async fn compile_and_describe(
        &self,
        file: PluginFile,
        limits: LoadLimits,
    ) -> Result<(Manifest, LinkedComponent), LoadError> {
        let (sandbox, digest) = (&self.code_store.sandbox, file.digest.clone());
        let check = move || preflight::check_component(&file.wasm).map(|docs| (docs, file));
        let (docs_section, file) = sandbox.run_blocking(check).await??;
        let component = self.code_store.load_file(file).await?;
        let description = match component.exports_tools_interface() {
            true => Some(self.describe(&component, limits.describe_timeout).await?),
            false => None,
        };
        let check_size = move |size: usize| match size > limits::MAX_UNTRUSTED_MANIFEST_BYTES.0 {
            true if limits.is_untrusted => Err(UntrustedLimitError::ManifestSize),
            _ => Ok(()),
        };
        let build_manifest = move || {
            let manifest = match description {
                Some((description, declarations)) => {
                    // Checked early too, because compiling the schemas is the expensive step.
                    let outputs = declarations.iter().flat_map(|it| &it.output_schemas);
                    let parameters = description.tools.iter().map(|tool| &tool.parameters);
                    check_size(
                        parameters.chain(outputs.map(|it| &it.schema)).map(String::len).sum(),
                    )?;
                    Manifest::from_description(digest, description, declarations)?
                }
                None => {
                    let functions = component.list_functions(&docs_section);
                    Manifest::from_functions(digest, functions.map_err(manifest::Error::from)?)?
                }
            };
            check_size(manifest.compute_size())?;
            Ok((manifest, component))
        };
        sandbox.run_blocking(build_manifest).await?
    }

    async fn describe(
        &self,
        component: &LinkedComponent,
        timeout: Duration,
    ) -> Result<(wit::Description, Option<metadata::Declarations>), LoadError> {
        self.code_store.sandbox.describe(component, timeout).await.map_err(|error| match error {
            GuestError::Crash(Crash::Timeout(timeout)) => LoadError::DescribeTimeout(timeout),
            GuestError::Crash(crash) => LoadError::Describe(crash),
            GuestError::Host(error) => error.into(),
        })
    }

    async fn cache_result(
        &self,
        result: CachedLoadResult,
        keys: Vec<String>,
    ) -> Result<Manifest, LoadError> {
        let cache = self.code_store.cache.clone();
        let write = move || {
            keys.iter().for_each(|key| result.write(&cache, key));
            result.into_manifest()
        };
        self.code_store.sandbox.run_blocking(write).await?
    }

    /// Bounds both the number of concurrent loads and the sum of their compilers' memory limits.
    async fn reserve_memory(&self, file_size: usize) -> SemaphorePermit<'_> {
        let memory_mib = CompileLimits::for_file_size(file_size).memory.0 >> 20;
        let min_permit_count = match file_size >= LARGE_FILE_BYTES {
            true => MEMORY_PERMIT_COUNT / 2 + 1,
            false => MEMORY_PERMIT_COUNT / limits::MAX_CONCURRENT_LOAD_COUNT,
        };
        let permit_count = memory_mib.max(min_permit_count);
        let permits = self.memory_permits.acquire_many(permit_count as u32).await;
        permits.expect("the semaphore is never closed")
    }

    fn get_limits(&self, is_untrusted: bool) -> LoadLimits {
        let describe_timeout = match is_untrusted {
            true => limits::UNTRUSTED_DESCRIBE_TIMEOUT,
            false => limits::DESCRIBE_TIMEOUT,
        };
        LoadLimits {
            is_untrusted,
            describe_timeout: describe_timeout.min(self.tool_timeout),
            inherited_limits: compiler::get_inherited_limits(),
        }
    }
}
