//! Reserves space in a volume before each write.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use rustix::io::Errno;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::super::call_context::CurrentCall;
use crate::capability::Denial;
use crate::capability::volume::Volume;

/// An open file in a volume.
pub struct FileQuota {
    pub volume: Arc<Volume>,
    pub file: Arc<File>,
    pub context: CurrentCall,
}

pub struct QuotaStream {
    pub inner: DynOutputStream,
    pub quota: FileQuota,
    /// The offset of the next write; `None` if the stream appends.
    pub offset: Option<u64>,
}

/// Exceeding the quota fails the call, because buffered writers often ignore the error.
pub fn reserve_bytes(volume: &Volume, byte_count: u64, context: &CurrentCall) -> io::Result<()> {
    if byte_count == 0 || volume.reserve_bytes(byte_count)? {
        return Ok(());
    }
    context.get().record_denial(Denial::Quota(volume.get_mount_point()));
    Err(Errno::NOSPC.into())
}

impl FileQuota {
    /// Reserves what the file needs to grow to `size` bytes.
    pub fn reserve_size(&self, size: u64) -> io::Result<()> {
        let growth = size.saturating_sub(self.file.metadata()?.len());
        reserve_bytes(&self.volume, growth, &self.context)
    }
}

impl QuotaStream {
    fn reserve_write(&mut self, bytes: &[u8]) -> StreamResult<()> {
        let byte_count = bytes.len() as u64;
        let result = match &mut self.offset {
            Some(offset) => {
                let end = offset.saturating_add(byte_count);
                self.quota.reserve_size(end).map(|()| *offset = end)
            }
            None => reserve_bytes(&self.quota.volume, byte_count, &self.quota.context),
        };
        result.map_err(|error| StreamError::LastOperationFailed(error.into()))
    }
}

#[wasmtime_wasi::async_trait]
impl OutputStream for QuotaStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.reserve_write(&bytes)?;
        self.inner.write(bytes)
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.reserve_write(&bytes)?;
        self.inner.blocking_write_and_flush(bytes).await
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.inner.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.inner.check_write()
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for QuotaStream {
    async fn ready(&mut self) {
        self.inner.ready().await
    }
}
