//! Preallocated slots for the instances of one plugin that is called often.
//!
//! Each call still gets a fresh instance, but resetting a slot is several times faster than mapping
//! and unmapping memory. A pool belongs to one component, so that no fault in a reset could show
//! one plugin's memory to another.

use std::sync::Arc;

use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::{Enabled, PoolingAllocationConfig};

use super::Sandbox;
use super::call_context::CallContext;
use super::engine::{LinkedComponent, WasmEngine};
use super::instance::Instance;
use crate::capability::Access;
use crate::limits::{self, ByteSize};

/// Each pool reserves about 80 GiB of address space.
pub const MAX_POOL_COUNT: usize = 16;
pub const SLOT_COUNT: usize = limits::MAX_CONCURRENT_CALL_COUNT;
const MAX_TABLE_COUNT: u32 = 4;
/// What an idle slot may keep in physical memory.
const MAX_RESIDENT_BYTES: ByteSize = ByteSize::mib(2);
/// A slot holds any memory or table that fits in this budget.
const MAX_MEMORY_BYTES: ByteSize = limits::MAX_INSTANCE_MEMORY_BYTES;

pub struct InstancePool {
    component: LinkedComponent,
    slots: Arc<Semaphore>,
    _pool_permit: OwnedSemaphorePermit,
}

impl InstancePool {
    /// Creates a pool for `component`, which `load` must load again into the pool's engine. Returns
    /// `None` if the component or the process cannot have one.
    pub fn create(
        sandbox: &Sandbox,
        component: &LinkedComponent,
        load: impl FnOnce(&WasmEngine) -> Option<LinkedComponent>,
    ) -> Option<Self> {
        let required = component.instance_pre.component().resources_required()?;
        if required.num_memories > 1
            || required.num_tables > MAX_TABLE_COUNT
            || getrlimit(Resource::As).current.is_some()
        {
            return None;
        }
        let pool_permit = sandbox.pool_permits.clone().try_acquire_owned().ok()?;
        let engine = WasmEngine::new(create_config(required.num_tables).into()).ok()?;
        let slots = Semaphore::new(SLOT_COUNT).into();
        Some(Self { component: load(&engine)?, slots, _pool_permit: pool_permit })
    }

    /// Returns `None` if every slot is in use, or if `access` allows more memory than a slot holds.
    pub fn create_instance(&self, access: &Arc<Access>, context: &CallContext) -> Option<Instance> {
        let fits = access.permissions.limits.get_memory_limit().0 <= MAX_MEMORY_BYTES.0;
        let slot = self.slots.clone().try_acquire_owned().ok().filter(|_| fits)?;
        Some(Instance::new(&self.component, access.clone(), context.clone()).with_slot(slot))
    }
}

fn create_config(table_count: u32) -> PoolingAllocationConfig {
    let slot_count = SLOT_COUNT as u32;
    let mut config = PoolingAllocationConfig::new();
    config
        .total_memories(slot_count)
        .total_stacks(slot_count)
        .total_tables(slot_count * table_count)
        .total_core_instances(u32::MAX)
        .max_tables_per_module(table_count)
        .table_elements(MAX_MEMORY_BYTES.0 / size_of::<usize>());
    // Without the scan, a reset would overwrite every resident page, whether or not it is dirty.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        config
            .pagemap_scan(Enabled::Yes)
            .linear_memory_keep_resident(MAX_RESIDENT_BYTES.0)
            .table_keep_resident(MAX_RESIDENT_BYTES.0);
    }
    config
}
