//! The host's state for one instance, on which the imported interfaces are implemented.

use std::sync::Arc;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::filesystem::WasiFilesystemCtxView;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::call_context::{CallContext, CurrentCall};
use super::determinism;
use super::filesystem::{Filesystem, FilesystemView, HasFilesystem};
use super::memory::MemoryBudget;
use super::outbound::OutboundHttp;
use super::stdio::StdioCapture;
use crate::capability::Access;
use crate::capability::workspace::InstanceReads;
use crate::limits;

// What the host allocates for a guest is outside the memory budget, so it has separate limits.
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_HEADER_BYTES: usize = 32 << 10;

pub struct StoreState {
    pub(super) access: Arc<Access>,
    pub(super) context: CurrentCall,
    pub(super) table: ResourceTable,
    pub(super) workspace_reads: InstanceReads,
    pub(super) open_walk_count: usize,
    pub(super) filesystem: Filesystem,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    outbound_http: OutboundHttp,
    pub(super) memory: MemoryBudget,
}

impl StoreState {
    pub(super) fn new(access: Arc<Access>, context: CallContext) -> Self {
        let context = CurrentCall::new(context);
        let mut wasi = WasiCtx::builder();
        determinism::install_sources(&context, &mut wasi);
        let create_capture = |is_stderr| StdioCapture { context: context.clone(), is_stderr };
        let environment = access.read_granted_variables();
        environment
            .iter()
            .for_each(|(name, _)| context.get().record_access(format!("see ${name}"), true));
        let wasi = wasi
            .stdout(create_capture(false))
            .stderr(create_capture(true))
            .envs(&environment)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HEADER_BYTES);
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::MAX_HANDLE_COUNT);
        let outbound_http = OutboundHttp::new(access.clone(), context.clone());
        let memory = MemoryBudget::new(access.permissions.limits.get_memory_limit());
        Self {
            filesystem: Filesystem::new(&access),
            access,
            context,
            table,
            workspace_reads: InstanceReads::default(),
            open_walk_count: 0,
            wasi,
            http,
            outbound_http,
            memory,
        }
    }
}

impl WasiView for StoreState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl HasFilesystem for StoreState {
    fn get_filesystem_view(&mut self) -> FilesystemView<'_> {
        FilesystemView {
            filesystem: &mut self.filesystem,
            wasi: WasiFilesystemCtxView { ctx: self.wasi.filesystem(), table: &mut self.table },
            access: &self.access,
            context: &self.context,
        }
    }
}

impl WasiHttpView for StoreState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http,
            table: &mut self.table,
            hooks: &mut self.outbound_http,
        }
    }
}
