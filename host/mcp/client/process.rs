//! Runs a server as a child process, and exchanges messages over its stdin and stdout.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, watch};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::ServerError;
use super::endpoint::ProcessEndpoint;
use crate::limits::MAX_MCP_MESSAGE_BYTES;

/// Leads the server's process group, and kills the group when its own stdin ends. That happens
/// however the host exits, including on SIGKILL.
const WATCHDOG_SCRIPT: &str = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0";

/// How long an error waits for the exit status after stdout has closed.
const EXIT_STATUS_TIMEOUT: Duration = Duration::from_secs(1);
/// The most of a server's output that an error quotes.
const MAX_QUOTED_BYTES: usize = 2048;
/// Each line counts as at least this long, because handling a message has a fixed cost.
const MIN_LINE_COST_BYTES: usize = 256;

/// Dropping it kills the server and its descendants.
pub struct ServerProcess {
    _watchdog: Child,
    status: watch::Receiver<Status>,
}

#[derive(Default)]
struct Status {
    exit_status: Option<ExitStatus>,
    /// Whole lines only, so that truncation cannot split a secret and defeat its redaction.
    stderr_tail: Vec<u8>,
    violation: Option<Violation>,
}

/// A reason to stop reading a server's stdout.
#[derive(Debug, thiserror::Error)]
enum Violation {
    #[error("it wrote a line to stdout that is not a JSON-RPC message: {0}")]
    InvalidLine(String),
    #[error("it wrote a message over the size limit of {MAX_MCP_MESSAGE_BYTES}")]
    OversizedMessage,
    #[error("it wrote more than {MAX_MCP_MESSAGE_BYTES} to stdout without a response")]
    Flood,
}

pub struct ProcessTransport {
    stdin: Arc<Mutex<ChildStdin>>,
    stdout: FramedRead<ChildStdout, LinesCodec>,
    status: watch::Sender<Status>,
    has_received_message: bool,
    /// The output since the last request, other than one response for each request.
    unrequested_bytes: usize,
    pending_request_count: usize,
}

impl ServerProcess {
    pub fn spawn(endpoint: &ProcessEndpoint) -> Result<(Self, ProcessTransport), ServerError> {
        let (watchdog, mut child) = spawn_group(endpoint).map_err(|cause| ServerError::Spawn {
            command: endpoint.command.clone(),
            directory: endpoint.directory.clone(),
            cause: cause.into(),
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };
        let (sender, status) = watch::channel(Status::default());
        tokio::spawn(monitor_process(child, stderr, sender.clone()));
        let codec = LinesCodec::new_with_max_length(MAX_MCP_MESSAGE_BYTES.0);
        let transport = ProcessTransport {
            stdin: Mutex::new(stdin).into(),
            stdout: FramedRead::new(stdout, codec),
            status: sender,
            has_received_message: false,
            unrequested_bytes: 0,
            pending_request_count: 0,
        };
        Ok((Self { _watchdog: watchdog, status }, transport))
    }

    /// Returns the reason that the transport has closed.
    pub async fn describe_disconnection(&self) -> ServerError {
        let mut status = self.status.clone();
        let is_known = |status: &Status| status.exit_status.is_some() || status.violation.is_some();
        _ = tokio::time::timeout(EXIT_STATUS_TIMEOUT, status.wait_for(is_known)).await;
        let status = status.borrow();
        let reason = match (&status.violation, status.exit_status) {
            (Some(violation), _) => violation.to_string(),
            (None, Some(exit_status)) => format!("it ended with {exit_status}"),
            (None, None) => "it closed its stdin or stdout".into(),
        };
        ServerError::Disconnected(match String::from_utf8_lossy(&status.stderr_tail).trim() {
            "" => reason,
            stderr => format!("{reason}; its stderr ends with: {stderr}"),
        })
    }
}

/// Returns the watchdog and the server.
fn spawn_group(endpoint: &ProcessEndpoint) -> io::Result<(Child, Child)> {
    let watchdog = Command::new("/bin/sh")
        .args(["-c", WATCHDOG_SCRIPT])
        .env_clear()
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let group_id = watchdog.id().expect("it has not been awaited").cast_signed();
    let server = Command::new(&endpoint.command)
        .args(&endpoint.arguments)
        .env_clear()
        .envs(endpoint.inherited_variables.iter().cloned())
        .envs(&endpoint.variables)
        .current_dir(&endpoint.directory)
        .process_group(group_id)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    Ok((watchdog, server))
}

/// Records the end of `stderr`, and then the exit status.
async fn monitor_process(mut child: Child, mut stderr: ChildStderr, status: watch::Sender<Status>) {
    let (mut buffer, mut is_inside_dropped_line) = (vec![0; 8192], false);
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        status.send_modify(|Status { stderr_tail: tail, .. }| {
            tail.extend_from_slice(&buffer[..length]);
            if is_inside_dropped_line || tail.len() > MAX_QUOTED_BYTES {
                let start = tail.len().saturating_sub(MAX_QUOTED_BYTES);
                let newline_index = memchr::memchr(b'\n', &tail[start..]);
                is_inside_dropped_line = newline_index.is_none();
                tail.drain(..newline_index.map_or(tail.len(), |index| start + index + 1));
            }
        });
    }
    let exit_status = child.wait().await.ok();
    status.send_modify(|status| status.exit_status = exit_status);
}

impl ProcessTransport {
    /// Returns `None` at the end of stdout.
    async fn read_message(&mut self) -> Result<Option<ServerJsonRpcMessage>, Violation> {
        while let Some(line) = self.stdout.next().await {
            let line = line.map_err(|error| match error {
                LinesCodecError::MaxLineLengthExceeded => Violation::OversizedMessage,
                LinesCodecError::Io(error) => Violation::InvalidLine(error.to_string()),
            })?;
            let message = serde_json::from_str::<ServerJsonRpcMessage>(&line);
            match (&message, self.pending_request_count) {
                (Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)), 1..) => {
                    self.pending_request_count -= 1;
                }
                _ => self.unrequested_bytes += line.len().max(MIN_LINE_COST_BYTES),
            }
            if self.unrequested_bytes > MAX_MCP_MESSAGE_BYTES.0 {
                return Err(Violation::Flood);
            }
            match message {
                Ok(message) => {
                    self.has_received_message = true;
                    return Ok(Some(message));
                }
                // Many servers and launchers print a banner before the first message.
                Err(_) if !self.has_received_message || line.trim().is_empty() => {}
                Err(_) if line.len() <= MAX_QUOTED_BYTES => {
                    return Err(Violation::InvalidLine(line));
                }
                Err(error) => return Err(Violation::InvalidLine(error.to_string())),
            }
        }
        Ok(None)
    }
}

impl Transport<RoleClient> for ProcessTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if matches!(message, JsonRpcMessage::Request(_)) {
            self.pending_request_count += 1;
            self.unrequested_bytes = 0;
        }
        let stdin = self.stdin.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            stdin.lock().await.write_all(&line).await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.read_message().await.unwrap_or_else(|violation| {
            self.status.send_modify(|status| status.violation = Some(violation));
            None
        })
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
