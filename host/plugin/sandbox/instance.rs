//! One instance of a component, with its store and its limits.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use wasmtime::error::Context;
use wasmtime::{Store, UpdateDeadline, component};

use super::bindings::metadata::Metadata;
use super::call_context::CallContext;
use super::crash::Crash;
use super::engine::LinkedComponent;
use super::inline::YieldHook;
use super::memory::MemoryBudget;
use super::pool::SLOT_COUNT;
use super::store_state::StoreState;
use super::{generic, metadata, wit};
use crate::capability::Access;
use crate::capability::volume::Volume;
use crate::limits::{self, ByteSize};

/// What one guest-to-host transfer may hold in addition to the text limit.
const MAX_NON_TEXT_TRANSFER_BYTES: usize = limits::MAX_RESULT_IMAGE_BYTES.0 + (1 << 20);

const METADATA_INTERFACE: &str = "toolhost:plugin/metadata@0.1.1";

pub struct Instance {
    pub(super) component: LinkedComponent,
    store: Store<StoreState>,
    /// `None` until the first call, since instantiating runs guest code.
    instance: Option<component::Instance>,
    /// Its slot in a pool. Declared after `store`, which must be dropped first.
    slot: Option<OwnedSemaphorePermit>,
}

impl Instance {
    /// `context` is that of its first call.
    pub fn new(component: &LinkedComponent, access: Arc<Access>, context: CallContext) -> Self {
        let transfer_limit = get_transfer_limit(&access);
        let mut store =
            Store::new(component.instance_pre.engine(), StoreState::new(access, context));
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(transfer_limit.0);
        store.set_max_component_handles(limits::MAX_HANDLE_COUNT);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Self { component: component.clone(), store, instance: None, slot: None }
    }

    pub(super) fn with_slot(self, slot: OwnedSemaphorePermit) -> Self {
        Self { slot: Some(slot), ..self }
    }

    /// Returns true if other instances occupy slots of this one's pool.
    pub(super) fn is_pool_busy(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.semaphore().available_permits() + 1 < SLOT_COUNT)
    }

    /// Returns true if the call may start on the caller's thread. Without a grant, a call to the
    /// host can block only on `/tmp`, which has a quota.
    pub(super) fn try_prepare_inline_call(&mut self) -> bool {
        let is_inline = self.slot.is_some()
            && self.store.data().access.permissions.allow.is_empty()
            && self.component.predictor.take_is_short();
        if is_inline {
            self.store.call_hook_async(YieldHook::start());
        }
        is_inline
    }

    pub(super) async fn describe(
        &mut self,
    ) -> Result<(wit::Description, Option<metadata::Declarations>), Crash> {
        let description = async {
            let instance = self.prepare_call().await?;
            let exports = self
                .component
                .tools
                .as_ref()
                .context("the component does not export `describe`")?
                .load(&mut self.store, &instance)?;
            let store = &mut self.store;
            let description = exports.toolhost_plugin_tools().call_describe(&mut *store).await?;
            if instance.get_export_index(&mut *store, None, METADATA_INTERFACE).is_none() {
                return Ok((description, None));
            }
            let exports = Metadata::new(&mut *store, &instance)?;
            let declarations =
                exports.toolhost_plugin_metadata().call_get_declarations(store).await?;
            Ok((description, Some(declarations)))
        };
        description.await.map_err(|error| self.classify_error(&error))
    }

    pub(super) async fn call_tool(
        &mut self,
        export: &str,
        arguments: &str,
        context: CallContext,
    ) -> Result<Result<wit::Output, wit::Failure>, Crash> {
        self.store.data().context.set(context);
        let call = async {
            let instance = self.prepare_call().await?;
            let Some(tools) = &self.component.tools else {
                return generic::call_function(&mut self.store, instance, export, arguments).await;
            };
            let exports = tools.load(&mut self.store, &instance)?;
            exports.toolhost_plugin_tools().call_call(&mut self.store, export, arguments).await
        };
        let mut result = call.await.map_err(|error| self.classify_error(&error))?;
        // Python and JavaScript recover from a failed allocation, and report it without the limit.
        if let (Err(failure), MemoryBudget { was_exceeded: true, limit, .. }) =
            (&mut result, &self.store.data().memory)
        {
            failure.message += &format!(" (it {})", Crash::Memory(*limit));
        }
        Ok(result)
    }

    pub fn get_temporary_volume(&self) -> Option<Arc<Volume>> {
        self.store.data().filesystem.temporary_volume.clone()
    }

    async fn prepare_call(&mut self) -> wasmtime::Result<component::Instance> {
        self.store.set_epoch_deadline(1);
        self.store.data_mut().memory.was_exceeded = false;
        match self.instance {
            Some(instance) => Ok(instance),
            None => Ok(*self
                .instance
                .insert(self.component.instance_pre.instantiate_async(&mut self.store).await?)),
        }
    }

    fn classify_error(&self, error: &wasmtime::Error) -> Crash {
        let StoreState { access, context, memory, .. } = self.store.data();
        let transfer_crash = Crash::TransferLimit {
            transfer_limit: get_transfer_limit(access),
            text_limit: access.permissions.limits.get_text_limit(),
        };
        Crash::from_error(error, memory, transfer_crash, &context.get().get_stderr_tail())
    }
}

fn get_transfer_limit(access: &Access) -> ByteSize {
    ByteSize(access.permissions.limits.get_text_limit().0 + MAX_NON_TEXT_TRANSFER_BYTES)
}
