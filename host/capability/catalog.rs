//! The model catalog, which every plugin may read at a virtual origin.
//!
//! Only the path and query of a guest's request are forwarded, so the guest can neither read the
//! API key nor use it for a billed request.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use http::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;

use crate::limits;
use crate::openrouter::{Client, Error};

const HOST: &str = "catalog.invalid";

const CACHE_TTL: Duration = Duration::from_secs(300);
const MAX_CACHE_ENTRY_COUNT: usize = 256;
const MAX_CACHE_BYTES: usize = 2 * limits::MAX_GUEST_BODY_BYTES.0;

type FetchResult = Result<(StatusCode, Bytes), Error>;

/// Clones share the response cache.
#[derive(Clone)]
pub struct Catalog {
    client: Client,
    cache: Arc<Mutex<VecDeque<CacheEntry>>>,
}

struct CacheEntry {
    path: String,
    start_time: Instant,
    response: Shared<BoxFuture<'static, FetchResult>>,
}

impl Catalog {
    pub fn new(client: Client) -> Self {
        Self { client, cache: Arc::default() }
    }

    /// Returns the cached or in-flight response for `path`, or else starts a request.
    pub(super) fn get(&self, path: String) -> impl Future<Output = FetchResult> + use<> {
        let mut cache = self.cache.lock().expect("nothing panics under this lock");
        cache.retain(CacheEntry::is_fresh);
        if let Some(entry) = cache.iter().find(|entry| entry.path == path) {
            return entry.response.clone();
        }
        while cache.len() >= MAX_CACHE_ENTRY_COUNT
            || cache.iter().map(CacheEntry::get_body_size).sum::<usize>() > MAX_CACHE_BYTES
        {
            cache.pop_front();
        }
        // A separate task, so that the request continues if the call that started it is cancelled.
        let task = tokio::spawn(fetch_path(self.client.clone(), path.clone()));
        let response =
            task.map(|joined| joined.unwrap_or(Err(Error::IncompleteStream))).boxed().shared();
        cache.push_back(CacheEntry {
            path,
            start_time: Instant::now(),
            response: response.clone(),
        });
        response
    }
}

impl CacheEntry {
    fn is_fresh(&self) -> bool {
        let is_cacheable = |response: &FetchResult| {
            matches!(response, Ok((StatusCode::OK | StatusCode::NOT_FOUND, _)))
        };
        self.start_time.elapsed() < CACHE_TTL && self.response.peek().is_none_or(is_cacheable)
    }

    fn get_body_size(&self) -> usize {
        self.response
            .peek()
            .and_then(|response| response.as_ref().ok())
            .map_or(0, |(_, body)| body.len())
    }
}

async fn fetch_path(client: Client, path: String) -> FetchResult {
    match client.get(&path, limits::MAX_GUEST_BODY_BYTES).await {
        Ok(body) => Ok((StatusCode::OK, client.redact_api_key(body))),
        Err(Error::Api(error)) => Ok((error.status.unwrap_or_default(), error.body)),
        Err(error) => Err(error),
    }
}

pub fn is_catalog_uri(uri: &Uri) -> bool {
    uri.host().is_some_and(|host| host.eq_ignore_ascii_case(HOST))
}

/// Returns the path and query to forward to the upstream catalog, if the request is allowed.
pub fn get_upstream_path(method: &Method, uri: &Uri) -> Option<String> {
    let path = percent_decode_str(uri.path()).decode_utf8().ok()?;
    let is_slug_segment = |segment: &str| {
        segment.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '~')
            && segment.chars().all(|c| c.is_ascii_alphanumeric() || "._-:~".contains(c))
    };
    let is_allowed = match path.split('/').collect::<Vec<_>>()[..] {
        ["", "models"] => true,
        ["", "model", author, name] | ["", "models", author, name, "endpoints"] => {
            is_slug_segment(author) && is_slug_segment(name)
        }
        _ => false,
    };
    (is_allowed && method == Method::GET).then(|| match uri.query() {
        Some(query) => format!("{path}?{query}"),
        None => path.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_path(path_and_query: &str) -> Option<String> {
        get_upstream_path(&Method::GET, &path_and_query.parse().unwrap())
    }

    #[test]
    fn allows_catalog_paths() {
        for allowed in ["/models?q=a%20b", "/model/~acme/a-1.5:free", "/models/acme/a/endpoints"] {
            assert_eq!(check_path(allowed).as_deref(), Some(allowed));
        }
        assert_eq!(check_path("/model/acme/a%3Afree").unwrap(), "/model/acme/a:free");
    }

    #[test]
    fn rejects_other_paths_and_traversal() {
        for rejected in [
            "/key",
            "/models/user",
            "/model/../key",
            "/model/%2e%2e/key",
            "/model/%252e%252e/key",
            "/model/a/b%2F..%2F..%2F..%2Fkey",
            "/model/a/b%5C..%5C..%5C..%5Ckey",
            "/model/a/b%3Fx",
            "//models",
        ] {
            assert_eq!(check_path(rejected), None, "{rejected}");
        }
    }
}
