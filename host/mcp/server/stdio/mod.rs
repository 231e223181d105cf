//! The stdio transport: one JSON-RPC message per line.

mod line_reader;
mod stream;

use std::future::ready;
use std::io::{self, Stdin, Stdout};
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::sync::mpsc;

use self::line_reader::{Line, LineReader};
use self::stream::StandardStream;
use super::buffer_budget::Reservation;
use super::handler::{CallRouter, Handler};
use super::message::{Envelope, IdScanner, RequestData, create_size_error};
use super::state::{ServerEvent, ServerState};
use crate::tool::{ToolDispatcher, ToolResult};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

type QueuedLine = (Vec<u8>, Reservation);

struct StdioTransport {
    state: Arc<ServerState>,
    reader: LineReader<StandardStream<Stdin>>,
    /// Bounded by the server's [`super::buffer_budget::BufferBudget`].
    output_queue: mpsc::UnboundedSender<QueuedLine>,
}

/// The only client uses the server's own tool set.
struct StdioRouter;

/// Returns after the end of stdin, once every response has been written.
pub async fn serve(state: Arc<ServerState>) -> io::Result<()> {
    let (output_queue, lines) = mpsc::unbounded_channel();
    let writer =
        tokio::spawn(write_lines(StandardStream::new(io::stdout(), Interest::WRITABLE), lines));
    let reader = LineReader::new(StandardStream::new(io::stdin(), Interest::READABLE));
    let transport = StdioTransport { state: state.clone(), reader, output_queue };
    match Handler::new(state, StdioRouter).serve(transport).await {
        Ok(service) => _ = service.waiting().await?,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return writer.await.map(|()| Err(io::Error::other(error)))?,
    }
    Ok(writer.await?)
}

async fn write_lines(
    mut stdout: StandardStream<Stdout>,
    mut lines: mpsc::UnboundedReceiver<QueuedLine>,
) {
    while let Some((line, _reservation)) = lines.recv().await {
        // A client that has closed stdout still ends the server by closing stdin.
        _ = stdout.write_all(&line).await;
    }
}

impl StdioTransport {
    fn queue_message(&self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        line.shrink_to_fit();
        let reservation = self.state.budget.reserve_response(line.len());
        self.output_queue.send((line, reservation)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn queue_error(&self, error: ErrorData, id: Option<RequestId>) {
        _ = self.queue_message(&ServerJsonRpcMessage::error(error, id));
    }

    /// Returns `None` for an invalid message, and answers it if it may be a request.
    fn parse_message(&self, line: &[u8]) -> Option<ClientJsonRpcMessage> {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let envelope = Envelope::parse(line);
        let parsed =
            serde_json::from_slice::<ClientJsonRpcMessage>(&envelope.strip_arguments(line));
        let error = match parsed {
            Ok(mut message) => {
                let reservation = self.state.budget.reserve_request(line.len());
                message.insert_extension(Arc::new(envelope.create_request_data(reservation)));
                return Some(message);
            }
            Err(error) => error,
        };
        let id = envelope.id.or_else(|| {
            let mut scanner = IdScanner::default();
            scanner.scan_bytes(line);
            scanner.into_id()
        });
        let message = format!("Invalid JSON-RPC message: {error}.");
        match (error.is_data(), id) {
            (true, None) if envelope.method.is_some() => {}
            (true, id) => self.queue_error(ErrorData::invalid_request(message, None), id),
            (false, None) => {}
            (false, id) => self.queue_error(ErrorData::parse_error(message, None), id),
        }
        None
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        ready(self.queue_message(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            // Lets the handlers run during a long batch, so that the budget includes their output.
            tokio::task::consume_budget().await;
            self.state.budget.wait_for_request_capacity().await;
            match self.reader.read_line().await {
                Some(Line::Complete(line)) => {
                    if let Some(message) = self.parse_message(&line) {
                        return Some(message);
                    }
                }
                Some(Line::Oversized(id)) => {
                    self.state.emit_event(ServerEvent::OversizedMessage);
                    if id.is_some() {
                        self.queue_error(create_size_error(), id);
                    }
                }
                None => {
                    self.state.shutdown.cancel();
                    return None;
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl CallRouter for StdioRouter {
    fn route_call<'a>(
        &self,
        state: &ServerState,
        _: &str,
        context: &'a RequestContext<RoleServer>,
    ) -> Result<(ToolDispatcher, &'a RequestData), ToolResult> {
        let data = context.extensions.get::<Arc<RequestData>>();
        Ok((state.get_tools().dispatcher.clone(), data.expect("the transport attaches it")))
    }
}
