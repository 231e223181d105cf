//! One budget for all of an instance's memories and tables.

use wasmtime::{ResourceLimiter, Result};

use crate::limits::ByteSize;

/// Each memory also reserves address space, which the budget does not count.
const MAX_MEMORY_COUNT: usize = 16;
const MAX_TABLE_OR_INSTANCE_COUNT: usize = 1000;

pub struct MemoryBudget {
    pub limit: ByteSize,
    used_bytes: usize,
    /// The guest sees only a failed allocation, so this explains the trap that follows.
    pub was_exceeded: bool,
}

impl MemoryBudget {
    pub fn new(limit: ByteSize) -> Self {
        Self { limit, used_bytes: 0, was_exceeded: false }
    }

    fn try_grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        element_size: usize,
    ) -> bool {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return false;
        }
        let used_bytes =
            self.used_bytes.saturating_add((desired - current).saturating_mul(element_size));
        if used_bytes > self.limit.0 {
            self.was_exceeded = true;
            return false;
        }
        self.used_bytes = used_bytes;
        true
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        max: Option<usize>,
    ) -> Result<bool> {
        Ok(self.try_grow(current, desired, max, 1))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        max: Option<usize>,
    ) -> Result<bool> {
        Ok(self.try_grow(current, desired, max, size_of::<usize>()))
    }

    fn memories(&self) -> usize {
        MAX_MEMORY_COUNT
    }

    fn tables(&self) -> usize {
        MAX_TABLE_OR_INSTANCE_COUNT
    }

    fn instances(&self) -> usize {
        MAX_TABLE_OR_INSTANCE_COUNT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memories_and_tables_share_budget() {
        let mut budget = MemoryBudget::new(ByteSize(1000));
        assert!(budget.memory_growing(0, 500, None).unwrap());
        assert!(budget.memory_growing(0, 500 - size_of::<usize>(), None).unwrap());
        assert!(budget.table_growing(0, 1, None).unwrap());
        assert!(!budget.was_exceeded);
        assert!(!budget.memory_growing(500, 501, None).unwrap());
        assert!(budget.was_exceeded);
    }
}
