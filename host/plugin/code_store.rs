//! Provides the native code of a component, from the cache or by compiling it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use super::cache::Cache;
use super::file::PluginFile;
use super::load_error::LoadError;
use super::sandbox::{InstancePool, LinkedComponent, Sandbox, WasmEngine, compiler};
use super::source::PluginSource;
use crate::limits;
use crate::timeout::PausableTimeout;

/// Clones share the sandbox and the cache.
#[derive(Clone)]
pub struct CodeStore {
    pub sandbox: Arc<Sandbox>,
    pub cache: Arc<Cache>,
}

impl CodeStore {
    /// Loads the code of a plugin whose manifest was derived from the content with `digest`.
    pub async fn load_source(
        &self,
        source: &PluginSource,
        digest: &str,
    ) -> Result<LinkedComponent, LoadError> {
        if let Some(component) = self.load_cached(self.sandbox.get_engine()?, digest)? {
            return Ok(component);
        }
        let wasm = match source.clone() {
            PluginSource::Builtin(builtin) => Cow::Borrowed(builtin.wasm),
            PluginSource::File(path) => {
                let file = self.sandbox.run_blocking(move || PluginFile::read(&path)).await??;
                // Other code must not run under this manifest and its grants.
                if file.digest != digest {
                    return Err(LoadError::Changed);
                }
                Cow::Owned(file.wasm)
            }
        };
        self.compile(wasm, digest).await.inspect(|_| self.cache.prune())
    }

    pub async fn load_file(&self, file: PluginFile) -> Result<LinkedComponent, LoadError> {
        match self.load_cached(self.sandbox.get_engine()?, &file.digest)? {
            Some(component) => Ok(component),
            None => self.compile(Cow::Owned(file.wasm), &file.digest).await,
        }
    }

    /// Creates a pool for `component`, if its code is still cached under `digest`.
    pub fn create_pool(&self, component: &LinkedComponent, digest: &str) -> Option<InstancePool> {
        InstancePool::create(&self.sandbox, component, |engine| {
            self.load_cached(engine, digest).ok()?
        })
    }

    fn load_cached(
        &self,
        engine: &WasmEngine,
        digest: &str,
    ) -> Result<Option<LinkedComponent>, LoadError> {
        let path = self.cache.find_intact_entry(&self.build_entry_name(digest)?);
        // SAFETY: only the user can write an intact entry, and it is unchanged since `compile`
        // stored it. Entries are replaced by renaming, and never modified in place.
        Ok(path.and_then(|path| unsafe { engine.load_native_file(&path) }.ok()))
    }

    /// `wasm` is borrowed only if it is embedded in this executable. Such a component is trusted,
    /// so it compiles without a child process.
    async fn compile(
        &self,
        wasm: Cow<'static, [u8]>,
        digest: &str,
    ) -> Result<LinkedComponent, LoadError> {
        let (start_time, size) = (Instant::now(), wasm.len());
        let uses_child_process = matches!(wasm, Cow::Owned(_)) && compiler::is_available();
        let compilation = async {
            if uses_child_process {
                return Ok::<_, LoadError>(compiler::compile(&wasm).await?);
            }
            let sandbox = self.sandbox.clone();
            self.sandbox.run_blocking(move || Ok(sandbox.get_engine()?.compile(&wasm)?)).await?
        };
        let native_code = PausableTimeout::new(limits::COMPILE_TIMEOUT).wait(compilation).await;
        let native_code = native_code.ok_or(LoadError::CompileTimeout)??;
        let duration = start_time.elapsed();
        tracing::debug!(digest, size, uses_child_process, ?duration, "compiled a component");

        let (Self { sandbox, cache }, entry_name) = (self.clone(), self.build_entry_name(digest)?);
        let store_and_load = move || {
            cache.put(&entry_name, &native_code);
            // SAFETY: this executable's compiler has just produced `native_code`.
            Ok(unsafe { sandbox.get_engine()?.load_native_code(&native_code) }?)
        };
        self.sandbox.run_blocking(store_and_load).await?
    }

    fn build_entry_name(&self, digest: &str) -> Result<String, LoadError> {
        Ok(format!("{digest}-{:x}.cwasm", self.sandbox.get_engine()?.compute_fingerprint()))
    }
}

/// A paused clock advances to the limit as soon as this thread waits for the compiler.
#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn compilation_times_out() {
    let builtin = super::builtin::ALL.iter().max_by_key(|builtin| builtin.wasm.len()).unwrap();
    let store = CodeStore { sandbox: Arc::default(), cache: Cache::open(None).into() };
    let result = store.load_source(&PluginSource::Builtin(builtin), "").await;
    assert!(matches!(result, Err(LoadError::CompileTimeout)));
}
