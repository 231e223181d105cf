//! A plugin's component, which is loaded when it is first needed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::OnceCell;

use super::code_store::CodeStore;
use super::load_error::LoadError;
use super::sandbox::{InstancePool, LinkedComponent, Sandbox};
use super::source::PluginSource;

/// Creating a pool takes as long as it saves in about this many calls.
const POOLING_CALL_COUNT: usize = 16;

pub struct LazyComponent {
    code_store: CodeStore,
    component: OnceCell<LinkedComponent>,
    last_error: Mutex<Option<Arc<LoadError>>>,
    call_count: AtomicUsize,
    pool: OnceLock<InstancePool>,
}

impl LazyComponent {
    pub fn new(code_store: CodeStore, component: Option<LinkedComponent>) -> Self {
        Self {
            code_store,
            component: OnceCell::new_with(component),
            last_error: Mutex::default(),
            call_count: AtomicUsize::new(0),
            pool: OnceLock::new(),
        }
    }

    pub fn get_sandbox(&self) -> &Sandbox {
        &self.code_store.sandbox
    }

    /// Retries after a failure, whose cause may have passed.
    pub async fn load(
        &self,
        source: &PluginSource,
        digest: &str,
    ) -> Result<&LinkedComponent, Arc<LoadError>> {
        let load = || self.code_store.load_source(source, digest);
        self.component.get_or_try_init(load).await.map_err(|error| {
            let mut last_error = self.last_error.lock().expect("nothing panics under this lock");
            last_error.insert(error.into()).clone()
        })
    }

    /// Counts a call that needs a fresh instance. After enough of them, a pool is created in the
    /// background.
    pub fn request_pool(self: &Arc<Self>, digest: &str) -> Option<&InstancePool> {
        if self.call_count.fetch_add(1, Ordering::Relaxed) == POOLING_CALL_COUNT {
            let (this, digest) = (self.clone(), digest.to_owned());
            self.get_sandbox().spawn_background(async move {
                let pool =
                    this.component.get().and_then(|it| this.code_store.create_pool(it, &digest));
                tracing::debug!(digest, is_created = pool.is_some(), "requested an instance pool");
                _ = pool.map(|pool| this.pool.set(pool));
            });
        }
        self.pool.get()
    }

    /// Returns the result of the latest [`Self::load`], if there was one.
    pub fn get_load_result(&self) -> Option<Result<&LinkedComponent, Arc<LoadError>>> {
        let get_error = || self.last_error.lock().expect("nothing panics under this lock").clone();
        self.component.get().map(Ok).or_else(|| get_error().map(Err))
    }
}

#[cfg(test)]
#[tokio::test]
async fn failure_is_retried_only_by_load() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("plugin.wasm");
    let wasm = wat::parse_str("(component)").unwrap();
    let (source, digest) = (PluginSource::File(path.clone()), super::file::compute_digest(&wasm));
    let cache = super::cache::Cache::open(None).into();
    let component = LazyComponent::new(CodeStore { sandbox: Arc::default(), cache }, None);

    assert!(component.load(&source, &digest).await.is_err());
    std::fs::write(path, wasm).unwrap();
    assert!(matches!(component.get_load_result(), Some(Err(_))));
    assert!(component.load(&source, &digest).await.is_ok());
    assert!(matches!(component.get_load_result(), Some(Ok(_))));
}
