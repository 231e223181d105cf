//! Reads the body of a chat response: server-sent events, or one JSON object.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Bytes;
use sse_core::{SseDecoder, SseEvent};

use super::Error;
use super::chunk::ChunkParser;
use super::response::ResponseAccumulator;
use crate::limits::{MAX_MODEL_RESPONSE_BYTES, MAX_STREAM_EVENT_BYTES};
use crate::net;
use crate::timeout::PausableTimeout;

#[derive(Clone, Copy, PartialEq)]
pub enum StreamStatus {
    Open,
    Complete,
}

pub struct ResponseStream {
    body: net::ReadAhead,
    decoder: SseDecoder,
    parser: ChunkParser,
    /// The body so far, until its first event. Some servers do not stream.
    plain_body: Option<Vec<u8>>,
    received_bytes: usize,
    /// Whether the current read has progress. Comments and empty deltas are none.
    has_progress: bool,
    idle_timeout: Duration,
}

impl ResponseStream {
    pub fn new(response: net::Response, idle_timeout: Duration) -> Self {
        let event_limit = const { NonZeroUsize::new(MAX_STREAM_EVENT_BYTES.0).unwrap() };
        Self {
            body: net::ReadAhead::new(response),
            decoder: SseDecoder::with_limit(event_limit),
            parser: ChunkParser::default(),
            plain_body: Some(Vec::new()),
            received_bytes: 0,
            has_progress: false,
            idle_timeout,
        }
    }

    /// Waits up to the idle timeout for progress, and applies all events that have arrived.
    pub async fn read_into(
        &mut self,
        accumulator: &mut ResponseAccumulator,
    ) -> Result<StreamStatus, Error> {
        let mut timeout = PausableTimeout::new(self.idle_timeout);
        let result = timeout.wait(self.read_until_progress(accumulator)).await;
        let status = result.ok_or(Error::Timeout(self.idle_timeout))??;
        if status == StreamStatus::Complete {
            accumulator.flush_content();
        }
        Ok(status)
    }

    /// Drains the body in a background task, so that the next request can reuse the connection.
    pub fn release_connection(mut self) {
        let mut timeout = PausableTimeout::new(self.idle_timeout);
        let drain = async move {
            let mut drained_bytes = 0;
            while drained_bytes < MAX_STREAM_EVENT_BYTES.0
                && let batch @ [_, ..] = &self.body.read_batch().await[..]
            {
                drained_bytes += batch.iter().flatten().map(Bytes::len).sum::<usize>();
            }
        };
        tokio::spawn(async move { timeout.wait(drain).await });
    }

    async fn read_until_progress(
        &mut self,
        accumulator: &mut ResponseAccumulator,
    ) -> Result<StreamStatus, Error> {
        while !std::mem::take(&mut self.has_progress) {
            let batch = self.body.read_batch().await;
            if batch.is_empty() {
                return self.handle_end_of_body(accumulator);
            }
            for chunk in batch {
                let status = match chunk {
                    Ok(bytes) => self.handle_bytes(bytes, accumulator)?,
                    Err(_) if accumulator.is_complete() => StreamStatus::Complete,
                    Err(error) => return Err(error.into()),
                };
                if status == StreamStatus::Complete {
                    return Ok(status);
                }
                // Lets the timeout expire while a server floods the stream with empty deltas.
                if !self.has_progress {
                    tokio::task::yield_now().await;
                }
            }
        }
        Ok(StreamStatus::Open)
    }

    fn handle_bytes(
        &mut self,
        bytes: Bytes,
        accumulator: &mut ResponseAccumulator,
    ) -> Result<StreamStatus, Error> {
        self.received_bytes += bytes.len();
        let mut limit = MAX_MODEL_RESPONSE_BYTES;
        if let Some(plain_body) = &mut self.plain_body {
            plain_body.extend_from_slice(&bytes);
            limit = MAX_STREAM_EVENT_BYTES;
        }
        match self.decode_events(bytes, accumulator)? {
            StreamStatus::Open if self.received_bytes > limit.0 => {
                Err(net::Error::TooLarge(limit).into())
            }
            status => Ok(status),
        }
    }

    fn handle_end_of_body(
        &mut self,
        accumulator: &mut ResponseAccumulator,
    ) -> Result<StreamStatus, Error> {
        use StreamStatus::{Complete, Open};
        // The last event may lack its blank line, or be truncated.
        let result = self.decode_events(Bytes::from_static(b"\n\n"), accumulator);
        match (result, self.plain_body.as_deref().map(<[u8]>::trim_ascii)) {
            (Ok(Open), Some(body @ [first, ..])) if *first != b':' => {
                let chunk = self.parser.parse_chunk(&String::from_utf8_lossy(body))?;
                accumulator.apply_chunk(chunk).map(|_| Complete)
            }
            (Ok(Open), _) if accumulator.has_finish_reason() => Ok(Complete),
            (Ok(Open) | Err(Error::InvalidChunk(_)), _) => Err(Error::IncompleteStream),
            (result, _) => result,
        }
    }

    fn decode_events(
        &mut self,
        mut bytes: Bytes,
        accumulator: &mut ResponseAccumulator,
    ) -> Result<StreamStatus, Error> {
        while let Some(event) = self.decoder.next(&mut bytes) {
            let event = event.map_err(|_| net::Error::TooLarge(MAX_STREAM_EVENT_BYTES))?;
            let SseEvent::Message(event) = event else { continue };
            match event.data.trim() {
                "" => {}
                "[DONE]" => return Ok(StreamStatus::Complete),
                json => {
                    self.has_progress |= accumulator.apply_chunk(self.parser.parse_chunk(json)?)?;
                    self.plain_body = None;
                }
            }
        }
        Ok(StreamStatus::Open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: &str = concat!(
        ": wait\r\n\r\n",
        r#"data: {"model":"m","choices":[{"delta":{"reasoning":"Hm","content":"Ça 🙂"}}]}"#,
        "\r\n\r\n",
        r#"data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}]}}]}"#,
        "\n\n",
        r#"data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"stop"}]}"#,
        "\n\n",
        r#"data: {"choices":[],"usage":{"prompt_tokens":12,"completion_tokens":34,"cost":0.25}}"#,
        "\n\ndata: [DONE]\n\n",
    );

    /// Returns the `Debug` form of the response.
    async fn read_response(chunks: &[&[u8]]) -> Result<String, Error> {
        let response = net::Response::from_chunks(chunks);
        let mut stream = ResponseStream::new(response, Duration::from_secs(60));
        let mut accumulator = ResponseAccumulator::default();
        while stream.read_into(&mut accumulator).await? == StreamStatus::Open {}
        Ok(format!("{:?}", accumulator.into_response("m", 0)?))
    }

    #[tokio::test]
    async fn split_at_any_byte_gives_same_response() {
        let expected = read_response(&[STREAM.as_bytes()]).await.unwrap();
        for offset in 0..STREAM.len() {
            let (first, second) = STREAM.as_bytes().split_at(offset);
            assert_eq!(read_response(&[first, second]).await.unwrap(), expected, "{offset}");
        }
    }

    #[tokio::test]
    async fn truncation_at_any_byte_gives_whole_response_or_error() {
        let expected = read_response(&[STREAM.as_bytes()]).await.unwrap();
        for length in 0..STREAM.len() {
            let result = read_response(&[&STREAM.as_bytes()[..length]]).await;
            assert!(result.ok().is_none_or(|response| response == expected), "{length}");
        }
    }
}
