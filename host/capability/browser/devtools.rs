//! The DevTools protocol over a pipe: JSON messages, each terminated by a NUL byte.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{mpsc, oneshot};

use super::error::Error;
use crate::limits;

/// The session ID for commands that address the browser rather than a target.
pub const BROWSER_SESSION: &str = "";

/// The error messages for a command whose document or frame was replaced. Chromium reports them
/// under its generic error code, so only the text identifies them.
const DETACHED_CONTEXT_ERRORS: [&str; 8] = [
    "Cannot find context",
    "Could not find object with given id",
    "does not belong to the document",
    "No node with given id",
    "context was destroyed",
    "navigated or closed",
    "No frame for given id",
    "Session with given id not found",
];

/// Clones share the pipe.
#[derive(Clone)]
pub struct DevTools {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    calls: Arc<Mutex<PendingCalls>>,
}

/// Fails all pending and future calls when the I/O task is dropped.
struct CloseGuard(DevTools);

#[derive(Default)]
struct PendingCalls {
    last_id: u64,
    by_id: HashMap<u64, PendingCall>,
    is_closed: bool,
}

struct PendingCall {
    session: String,
    method: &'static str,
    sender: oneshot::Sender<Result<Value, Error>>,
}

pub struct Event {
    pub session: String,
    pub method: String,
    pub params: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    id: Option<u64>,
    #[serde(default)]
    result: Value,
    error: Option<CdpError>,
    #[serde(default)]
    session_id: String,
    #[serde(default)]
    method: String,
    #[serde(default)]
    params: Value,
}

#[derive(Deserialize)]
struct CdpError {
    message: String,
}

impl DevTools {
    /// Also returns the I/O task, which runs until the pipe closes. It calls `on_event` before it
    /// delivers any later response, so a caller observes the effects of all earlier events.
    pub fn connect(
        pipe: std::os::unix::net::UnixStream,
        on_event: impl FnMut(&Self, Event),
    ) -> io::Result<(Self, impl Future<Output = ()>)> {
        pipe.set_nonblocking(true)?;
        let (reader, mut writer) = UnixStream::from_std(pipe)?.into_split();
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        let devtools = Self { outgoing, calls: Arc::default() };
        let guard = CloseGuard(devtools.clone());
        let io_task = async move {
            let guard = guard;
            let write = async {
                while let Some(message) = queue.recv().await
                    && writer.write_all(&message).await.is_ok()
                {}
            };
            tokio::select! {
                () = write => {}
                () = guard.0.read_messages(reader, on_event) => {}
            }
        };
        Ok((devtools, io_task))
    }

    /// Sends the command before the future is polled, so that commands can be pipelined.
    pub fn call(
        &self,
        session: &str,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Error>> + use<> {
        let (sender, response) = oneshot::channel();
        let mut calls = self.lock_calls();
        if !calls.is_closed {
            calls.last_id += 1;
            let id = calls.last_id;
            calls.by_id.insert(id, PendingCall { session: session.into(), method, sender });
            let mut message = json!({"id": id, "method": method, "params": params});
            if session != BROWSER_SESSION {
                message["sessionId"] = session.into();
            }
            _ = self.outgoing.send(format!("{message}\0").into());
        }
        async {
            let response = tokio::time::timeout(limits::BROWSER_COMMAND_TIMEOUT, response).await;
            response.map_err(|_| Error::Timeout)?.map_err(|_| Error::Closed)?
        }
    }

    /// As [`Self::call`], but discards the response.
    pub fn send(&self, session: &str, method: &'static str, params: Value) {
        drop(self.call(session, method, params));
    }

    pub fn is_closed(&self) -> bool {
        self.lock_calls().is_closed
    }

    /// Fails the pending calls of a `session` that has crashed or detached.
    pub fn fail_session(&self, session: &str) {
        for (_, call) in self.lock_calls().by_id.extract_if(|_, call| call.session == session) {
            _ = call.sender.send(Err(Error::ContextDestroyed));
        }
    }

    async fn read_messages(&self, pipe: OwnedReadHalf, mut on_event: impl FnMut(&Self, Event)) {
        let mut pipe = BufReader::with_capacity(64 << 10, pipe);
        loop {
            let mut bytes = Vec::new();
            _ = (&mut pipe)
                .take(limits::MAX_BROWSER_MESSAGE_BYTES.0 as u64)
                .read_until(0, &mut bytes)
                .await;
            if bytes.pop() != Some(0) {
                return;
            }
            let Some(message) = Message::parse(&bytes) else { continue };
            let Message { id, result, error, session_id: session, method, params } = message;
            match id {
                Some(id) => self.complete_call(id, error.map_or(Ok(result), Err)),
                None => on_event(self, Event { session, method, params }),
            }
        }
    }

    fn complete_call(&self, id: u64, response: Result<Value, CdpError>) {
        if let Some(PendingCall { method, sender, .. }) = self.lock_calls().by_id.remove(&id) {
            _ = sender.send(response.map_err(|error| error.classify(method)));
        }
    }

    fn lock_calls(&self) -> MutexGuard<'_, PendingCalls> {
        self.calls.lock().expect("nothing panics under this lock")
    }
}

impl Drop for CloseGuard {
    fn drop(&mut self) {
        *self.0.lock_calls() = PendingCalls { is_closed: true, ..PendingCalls::default() };
    }
}

impl Message {
    /// A page's strings may contain unpaired surrogates, which are invalid in Rust strings. They
    /// are replaced, because discarding the message would leave a call or a dialog pending.
    fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().or_else(|| {
            let surrogate =
                Regex::new(r"(?i)\\ud[89a-f][0-9a-f]{2}").expect("the pattern is valid");
            serde_json::from_slice(&surrogate.replace_all(bytes, br"\ufffd")).ok()
        })
    }
}

impl CdpError {
    fn classify(self, method: &'static str) -> Error {
        match DETACHED_CONTEXT_ERRORS.iter().any(|text| self.message.contains(text)) {
            true => Error::ContextDestroyed,
            false => Error::Protocol { method, message: self.message },
        }
    }
}

/// Returns an empty string if `value` is not a string.
pub fn get_string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_unpaired_surrogate() {
        let message = Message::parse(br#"{"id": 1, "result": "a\ud83d"}"#).unwrap();
        assert_eq!(message.result, "a\u{fffd}");
    }
}
