//! Forwards chat requests to the real server and counts them. The catalog is the tests' own, so that
//! answers about it can be checked.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::{Response, Server, catalog};

/// Counts requests, prompt tokens and completion tokens.
#[derive(Clone, Default)]
pub struct Proxy(Arc<Mutex<[u64; 3]>>);

impl Proxy {
    pub fn start(base_url: &str, key: &str) -> (Self, Server) {
        let (url, key) =
            (format!("{}/chat/completions", base_url.trim_end_matches('/')), key.to_owned());
        let proxy = Self::default();
        let counter = proxy.clone();
        let server = Server::raw(move |request| {
            if request.method == "GET" {
                return catalog::serve(request);
            }
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let (status, body) =
                runtime.block_on(post_json(&url, &key, request.body.clone())).unwrap();
            counter.count_response(&body);
            Response::new(status, "text/event-stream").body(body)
        });
        (proxy, server)
    }

    pub fn get_counts(&self) -> [u64; 3] {
        *self.0.lock().unwrap()
    }

    fn count_response(&self, body: &str) {
        let events = body.lines().filter_map(|line| line.strip_prefix("data:"));
        let events = events.filter_map(|data| serde_json::from_str::<Value>(data).ok());
        let usage = events.map(|mut event| event["usage"].take()).rfind(Value::is_object);
        let get_count = |name| usage.as_ref().and_then(|usage| usage[name].as_u64()).unwrap_or(0);
        let counts = [1, get_count("prompt_tokens"), get_count("completion_tokens")];
        self.0.lock().unwrap().iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
}

async fn post_json(url: &str, key: &str, body: Vec<u8>) -> reqwest::Result<(u16, String)> {
    #[allow(deprecated, reason = "ring is the provider that the host is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let request = reqwest::Client::new().post(url).bearer_auth(key);
    let response = request.header("content-type", "application/json").body(body).send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}
