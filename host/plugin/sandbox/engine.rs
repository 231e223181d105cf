//! The engine and linker, which all plugins share, and the components that they link.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Arc;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Engine, InstanceAllocationStrategy};

use super::bindings::{Plugin, PluginIndices};
use super::compiler::{CompileError, create_engine};
use super::inline::DurationPredictor;
use super::store_state::StoreState;
use super::ticker::Ticker;
use super::{config, filesystem, generic};

const TOOLS_INTERFACE: &str = "toolhost:plugin/tools@0.1.0";

pub struct WasmEngine {
    engine: Engine,
    linker: Linker<StoreState>,
    ticker: Arc<Ticker>,
}

/// A compiled and linked plugin. Clones share it.
#[derive(Clone)]
pub struct LinkedComponent {
    pub(super) instance_pre: InstancePre<StoreState>,
    /// `None` unless the component exports the `tools` interface.
    pub(super) tools: Option<Arc<PluginIndices>>,
    pub(super) ticker: Arc<Ticker>,
    pub(super) predictor: DurationPredictor,
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error(
        "it imports {0}, which this host does not provide; rebuild it against WASI 0.2 and \
         toolhost:plugin@0.1.0 alone"
    )]
    Import(String),
    #[error(
        "it was built for another interface than {TOOLS_INTERFACE}; rebuild it, or upgrade toolhost"
    )]
    Interface,
    #[error("{0:#}")]
    Other(wasmtime::Error),
}

impl WasmEngine {
    pub(super) fn new(allocation: InstanceAllocationStrategy) -> wasmtime::Result<Self> {
        let engine = create_engine(allocation)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        config::add_to_linker(&mut linker)?;
        filesystem::add_to_linker(&mut linker)?;
        Ok(Self { ticker: Ticker::start(&engine)?.into(), engine, linker })
    }

    /// Returns a hash that differs between engines that cannot share native code.
    pub fn compute_fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default()
            .hash_one(self.engine.precompile_compatibility_hash())
    }

    /// Returns the native code of `wasm`. It runs without limits, unlike [`super::compiler::compile`].
    pub fn compile(&self, wasm: &[u8]) -> Result<Vec<u8>, CompileError> {
        let native_code = self.engine.precompile_component(wasm);
        native_code.map_err(|error| CompileError::Invalid(error.root_cause().to_string()))
    }

    /// # Safety
    ///
    /// `native_code` must be the unmodified output of the compiler.
    pub unsafe fn load_native_code(
        &self,
        native_code: &[u8],
    ) -> Result<LinkedComponent, LinkError> {
        // SAFETY: the caller's obligation is the one that Wasmtime states.
        let component = unsafe { Component::deserialize(&self.engine, native_code) };
        self.link_component(&component.map_err(LinkError::Other)?)
    }

    /// # Safety
    ///
    /// The file must hold the unmodified output of the compiler, and never change in place.
    pub unsafe fn load_native_file(&self, path: &Path) -> Result<LinkedComponent, LinkError> {
        // SAFETY: the caller's obligation is the one that Wasmtime states.
        let component = unsafe { Component::deserialize_file(&self.engine, path) };
        self.link_component(&component.map_err(LinkError::Other)?)
    }

    fn link_component(&self, component: &Component) -> Result<LinkedComponent, LinkError> {
        let component_type = component.component_type();
        let instance_pre = self.linker.instantiate_pre(component).map_err(|error| {
            // Wasmtime has no error type for an unresolved import. Its message quotes the name first.
            let import = error.to_string().split('`').nth(1).map(String::from);
            import.map_or(LinkError::Other(error), LinkError::Import)
        })?;
        let exports_tools = component_type
            .exports(&self.engine)
            .any(|(name, _)| name.starts_with("toolhost:plugin/"));
        let tools = exports_tools.then(|| PluginIndices::new(&instance_pre).map(Arc::new));
        let tools = tools.transpose().map_err(|_| LinkError::Interface)?;
        let (ticker, predictor) = (self.ticker.clone(), DurationPredictor::default());
        Ok(LinkedComponent { instance_pre, tools, ticker, predictor })
    }
}

impl LinkedComponent {
    pub fn exports_tools_interface(&self) -> bool {
        self.tools.is_some()
    }

    /// `docs_section` is the component's `package-docs` section, or empty.
    pub fn list_functions(
        &self,
        docs_section: &[u8],
    ) -> Result<Vec<generic::Function>, generic::TooManyFunctions> {
        generic::list_functions(self.instance_pre.component(), docs_section)
    }

    pub fn list_imports(&self) -> Vec<String> {
        let component_type = self.instance_pre.component().component_type();
        let imports = component_type.imports(self.instance_pre.engine());
        let imports = imports.filter(|(_, import)| !matches!(import.ty, ComponentItem::Type(_)));
        imports.map(|(name, _)| name.into()).collect()
    }
}
