//! Estimates how large a request the model accepts.
//!
//! Sizes are bytes of request JSON. The token counts that the server reports convert between bytes
//! and tokens, so no tokenizer is needed.

use std::time::Duration;

use crate::openrouter::{Client, Model};

/// The catalog is consulted once a request reaches this size, which nears the smallest windows.
const LOOKUP_THRESHOLD: usize = 20_000;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_BYTES_PER_TOKEN: f64 = 3.5;
/// The rest of the window is left for the response and for estimation error.
const USABLE_FRACTION: f64 = 0.8;

/// What is known about one model's context window.
#[derive(Default)]
pub struct ContextWindow {
    model: String,
    is_looked_up: bool,
    token_count: Option<u64>,
    bytes_per_token: Option<f64>,
    /// The size of the smallest request that the server rejected as too long.
    rejected_size: Option<usize>,
}

impl ContextWindow {
    /// Returns the size above which a request must be compacted, if that is known.
    pub async fn find_size_limit(
        &mut self,
        client: &Client,
        model: &Model,
        request_size: usize,
    ) -> Option<usize> {
        if self.model != model.slug {
            *self = Self { model: model.slug.clone(), ..Self::default() };
        }
        if request_size >= LOOKUP_THRESHOLD && !std::mem::replace(&mut self.is_looked_up, true) {
            // Many servers have no catalog. Their overflow errors trigger compaction instead.
            let lookup = tokio::time::timeout(LOOKUP_TIMEOUT, client.get_model_info(&model.slug));
            let token_count = lookup.await.ok().and_then(|info| info.ok()?.context_length);
            self.token_count = self.token_count.or(token_count);
        }
        let window_size = self.token_count.map(|token_count| {
            // A larger limit is the user's mistake, which must not cost them their history.
            let output_tokens =
                model.max_tokens.map(u64::from).filter(|&it| it <= token_count / 2).unwrap_or(0);
            let bytes_per_token = self.bytes_per_token.unwrap_or(DEFAULT_BYTES_PER_TOKEN);
            ((token_count - output_tokens) as f64 * bytes_per_token) as usize
        });
        let size = window_size.into_iter().chain(self.rejected_size).min()?;
        Some((size as f64 * USABLE_FRACTION) as usize)
    }

    /// Returns the window's size in tokens, if it is known.
    pub fn get_token_count(&self) -> Option<u64> {
        self.token_count
    }

    pub fn record_usage(&mut self, request_size: usize, prompt_tokens: u64) {
        self.bytes_per_token = Some((request_size as f64 / prompt_tokens as f64).clamp(1.0, 6.0));
    }

    /// `token_count` is the window's size, if the server's error states it.
    pub fn record_overflow(&mut self, request_size: usize, token_count: Option<u64>) {
        self.token_count = token_count.or(self.token_count);
        self.rejected_size = self.rejected_size.into_iter().chain([request_size]).min();
    }
}
