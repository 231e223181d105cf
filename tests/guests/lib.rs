//! Tests the parts of the Rust SDK that the built-ins do not use.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolhost_sdk::{Json, Result, http};

/// Sends a request with a header.
#[derive(Deserialize, JsonSchema)]
struct Request {
    method: String,
    url: String,
    body: Option<String>,
}

fn request(Request { method, url, body }: Request) -> Result<Json<Value>> {
    let mut request = http::Request::new(&method, &url).header("X-Trial", "yes");
    if let Some(body) = body {
        request = request.body(body);
    }
    let response = request.send()?;
    Ok(Json(json!([response.status, response.header("Content-Type"), response.json::<Value>()?])))
}

toolhost_sdk::plugin!(tools: [request]);
