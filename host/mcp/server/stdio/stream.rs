//! Asynchronous stdin and stdout on the current thread.
//!
//! Tokio's own use a thread pool, whose context switches cost more than a tool call.

use std::io::{self, Stdin, Stdout};
use std::os::fd::{AsFd, AsRawFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

/// `PIPE_BUF` on Linux: what a writable pipe accepts without blocking.
const MAX_WRITE_BYTES: usize = 4096;

/// The descriptor stays in blocking mode, because other processes may share it. It is `None` for a
/// regular file, which cannot be registered and is always ready.
pub struct StandardStream<T: AsRawFd>(Option<AsyncFd<T>>);

/// A handle whose descriptor the process never closes.
pub trait StandardHandle: AsFd + AsRawFd {}

impl StandardHandle for Stdin {}
impl StandardHandle for Stdout {}

impl<T: StandardHandle> StandardStream<T> {
    pub fn new(handle: T, interest: Interest) -> Self {
        // SAFETY: the server never closes or replaces the standard streams.
        Self(unsafe { AsyncFd::register_with_interest(handle, interest) }.ok())
    }

    /// Tokio's readiness may be stale, and an operation on a blocking descriptor cannot test it,
    /// so `poll(2)` confirms it.
    fn poll_ready(&self, events: PollFlags, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(stream) = &self.0 else { return Poll::Ready(Ok(())) };
        loop {
            let mut readiness = ready!(match events {
                PollFlags::IN => stream.poll_read_ready(context),
                _ => stream.poll_write_ready(context),
            })?;
            let mut descriptors = [PollFd::new(stream.get_ref(), events)];
            let timeout = Timespec::default();
            if rustix::io::retry_on_intr(|| poll(&mut descriptors, Some(&timeout)))? > 0 {
                return Poll::Ready(Ok(()));
            }
            readiness.clear_ready();
        }
    }
}

impl AsyncRead for StandardStream<Stdin> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_ready(PollFlags::IN, context))?;
        let length = rustix::io::read(io::stdin(), buffer.initialize_unfilled())?;
        buffer.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for StandardStream<Stdout> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_ready(PollFlags::OUT, context))?;
        let length = bytes.len().min(MAX_WRITE_BYTES);
        Poll::Ready(Ok(rustix::io::write(io::stdout(), &bytes[..length])?))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
