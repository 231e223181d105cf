//! Requests one chat response and streams it, with retries.

use std::collections::HashMap;
use std::sync::MutexGuard;

use bytes::Bytes;
use http::Method;

use super::response::ResponseAccumulator;
use super::stream::{ResponseStream, StreamStatus};
use super::{ChatRequest, ChatResponse, Client, Error, Rules};
use crate::net::Backoff;

/// A part of a response that is still streaming.
#[derive(Clone, Copy, Debug)]
pub enum Delta<'a> {
    Thinking(&'a str),
    Text(&'a str),
    /// The first delta of the first tool call has arrived.
    Call,
    /// An attempt failed before it produced text or thinking, and another one starts.
    Retry,
}

impl Client {
    /// If the server rejects an image, earlier reasoning or the message order, this and later
    /// requests are rebuilt to avoid it. An error of `on_delta` cancels the request.
    pub async fn chat<E: From<Error>>(
        &self,
        request: &ChatRequest<'_>,
        mut on_delta: impl FnMut(Delta<'_>) -> Result<(), E>,
    ) -> Result<ChatResponse, E> {
        let slug = &request.model.slug;
        let learned_rules = self.lock_learned_rules().get(slug).cloned();
        let mut rules = learned_rules.unwrap_or_else(|| Rules::for_model(slug));
        let (mut body, mut backoff) = (request.build_body(&rules), Backoff::default());
        loop {
            let mut accumulator = ResponseAccumulator::default();
            let result =
                self.stream_response(body.clone(), &mut accumulator, &mut on_delta).await?;
            let Err(error) = result else {
                return Ok(accumulator.into_response(slug, request.history.len())?);
            };
            // A retry would repeat output that was already reported.
            if !accumulator.text.is_empty() || !accumulator.thinking.is_empty() {
                return Err(error.into());
            }
            if error.get_kind().is_some_and(|kind| rules.tighten_after(kind, request.history)) {
                tracing::debug!(%error, "rebuilding a rejected request");
                self.lock_learned_rules().insert(slug.clone(), rules.clone());
                body = request.build_body(&rules);
            } else {
                backoff.wait_or_fail(error, &self.http).await?;
            }
            on_delta(Delta::Retry)?;
        }
    }

    /// Makes one attempt. The outer error is that of `on_delta`.
    async fn stream_response<E>(
        &self,
        body: Bytes,
        accumulator: &mut ResponseAccumulator,
        on_delta: &mut impl FnMut(Delta<'_>) -> Result<(), E>,
    ) -> Result<Result<(), Error>, E> {
        let request =
            self.build_request(Method::POST, self.base_url.join("/chat/completions"), body);
        let mut stream = match self.run_with_idle_timeout(self.send_request(request)).await {
            Ok(response) => ResponseStream::new(response, self.idle_timeout),
            Err(error) => return Ok(Err(error)),
        };
        loop {
            // One delta per batch of events minimizes writes to the terminal.
            let (thinking_length, text_length, had_calls) =
                (accumulator.thinking.len(), accumulator.text.len(), accumulator.has_calls());
            let status = stream.read_into(accumulator).await;
            if accumulator.thinking.len() > thinking_length {
                on_delta(Delta::Thinking(&accumulator.thinking[thinking_length..]))?;
            }
            if accumulator.text.len() > text_length {
                on_delta(Delta::Text(&accumulator.text[text_length..]))?;
            }
            if accumulator.has_calls() && !had_calls {
                on_delta(Delta::Call)?;
            }
            if !matches!(status, Ok(StreamStatus::Open)) {
                return Ok(status.map(|_| stream.release_connection()));
            }
        }
    }

    fn lock_learned_rules(&self) -> MutexGuard<'_, HashMap<String, Rules>> {
        self.learned_rules.lock().expect("nothing panics under this lock")
    }
}
