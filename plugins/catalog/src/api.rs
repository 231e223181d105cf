//! Requests to the catalog.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toolhost_sdk::http::{self, CATALOG, Response};
use toolhost_sdk::{Failure, Result};

/// The largest `limit` that `GET /models` accepts.
const MAX_PAGE_SIZE: usize = 1000;

/// The response of `GET /models`.
#[derive(Deserialize)]
struct ModelPage<Model> {
    data: Vec<Model>,
    /// The number of matches on all pages.
    total_count: Option<usize>,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
}

#[derive(Deserialize)]
struct ErrorResponse {
    error: ApiError,
}

#[derive(Deserialize)]
struct ApiError {
    message: String,
}

/// Returns all models that match `query`, an encoded query string.
///
/// The requests depend only on `query`, so the host serves a repeated call from its cache.
pub fn list_models<Model: DeserializeOwned>(query: &str) -> Result<Vec<Model>> {
    let ModelPage { data: mut models, total_count } = fetch_page(query)?;
    while models.len() < total_count.unwrap_or(0) {
        let paged_query = format!("{query}&limit={MAX_PAGE_SIZE}&offset={}", models.len());
        let page = fetch_page(paged_query.trim_start_matches('&'))?;
        if page.data.is_empty() {
            break;
        }
        models.extend(page.data);
    }
    Ok(models)
}

/// Returns the model `slug`, if it exists. `slug` must be safe as a URL path.
pub fn find_model<Model: DeserializeOwned>(slug: &str) -> Result<Option<Model>> {
    /// `pricing` distinguishes OpenRouter's model list from that of other servers.
    #[derive(Deserialize)]
    struct PricedModel {
        #[serde(rename = "pricing")]
        _pricing: IgnoredAny,
    }

    let response = http::get(&format!("{CATALOG}/model/{slug}"))?;
    if response.status != 404 {
        return parse_response(&response).map(|Envelope { data }| Some(data));
    }
    // A server without a catalog also returns 404, which does not mean that the model is missing.
    if !parse_error(&response).is_some_and(|message| message.starts_with("Model not found")) {
        fetch_page::<PricedModel>("limit=1")?;
    }
    Ok(None)
}

/// Returns the provider endpoints of the model `slug`, which must be safe as a URL path.
pub fn list_endpoints<Endpoint: DeserializeOwned>(slug: &str) -> Result<Vec<Endpoint>> {
    #[derive(Deserialize)]
    struct Model<Endpoint> {
        endpoints: Vec<Endpoint>,
    }

    let response = http::get(&format!("{CATALOG}/models/{slug}/endpoints"))?;
    parse_response(&response).map(|Envelope { data: Model { endpoints } }| endpoints)
}

fn fetch_page<Model: DeserializeOwned>(query: &str) -> Result<ModelPage<Model>> {
    let separator = if query.is_empty() { "" } else { "?" };
    let response = http::get(&format!("{CATALOG}/models{separator}{query}"))?;
    if response.status == 404 {
        return Err(create_format_error("it has no /models"));
    }
    parse_response(&response)
}

fn parse_response<T: DeserializeOwned>(response: &Response) -> Result<T> {
    let status = response.status;
    if status != 200 {
        let detail = parse_error(response).map(|message| format!(": {message}"));
        let detail = detail.unwrap_or_default();
        return Err(Failure::new(format!("The catalog returned status {status}{detail}")));
    }
    // Validating UTF-8 once is faster than validating each string.
    let body = str::from_utf8(&response.body).map_err(create_format_error)?;
    serde_json::from_str(body).map_err(create_format_error)
}

fn parse_error(response: &Response) -> Option<String> {
    serde_json::from_slice(&response.body).ok().map(|ErrorResponse { error }| error.message)
}

fn create_format_error(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!(
        "The server at OPENROUTER_BASE_URL does not serve OpenRouter's model catalog ({cause})"
    ))
}
