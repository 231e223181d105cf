//! A registry with one repository, whose responses a test can replace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Request, Response, Server};

const REPOSITORY_PATH: &str = "/v2/acme/tools/";

pub struct MockRegistry {
    pub server: Server,
    /// The repository, without a tag.
    pub reference: String,
    responses: Responses,
}

/// By path relative to the repository.
type Responses = Arc<Mutex<HashMap<String, Response>>>;

impl MockRegistry {
    pub fn start() -> Self {
        Self::with_interceptor(|_| None)
    }

    /// A response from `intercept` takes precedence.
    pub fn with_interceptor(
        intercept: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let responses = Responses::default();
        let serve = create_handler(responses.clone());
        Self::new(Server::raw(move |it| intercept(it).unwrap_or_else(|| serve(it))), responses)
    }

    /// Also returns the certificate, as PEM.
    pub fn with_tls() -> (Self, String) {
        let responses = Responses::default();
        let (server, certificate) = Server::with_tls(create_handler(responses.clone()));
        (Self::new(server, responses), certificate)
    }

    fn new(server: Server, responses: Responses) -> Self {
        let reference = format!("oci://{}/acme/tools", server.origin.split_once("//").unwrap().1);
        Self { server, reference, responses }
    }

    pub fn set_response(&self, path: &str, response: Response) {
        self.responses.lock().unwrap().insert(path.into(), response);
    }

    /// Returns the layer's descriptor.
    pub fn add_layer(&self, media_type: &str, blob: &[u8]) -> Value {
        let digest = compute_digest(blob);
        self.set_response(&format!("blobs/{digest}"), respond_with_bytes(blob));
        json!({"mediaType": media_type, "digest": digest, "size": blob.len()})
    }

    /// Returns the manifest's digest.
    pub fn add_manifest(&self, tag: &str, manifest: &Value) -> String {
        let digest = compute_digest(manifest.to_string().as_bytes());
        for name in [tag, &digest] {
            self.set_response(&format!("manifests/{name}"), Response::json(200, manifest));
        }
        digest
    }

    /// Tags `wasm` as `latest`, and returns the manifest's digest.
    pub fn publish(&self, wasm: &[u8]) -> String {
        self.add_manifest("latest", &json!({"layers": [self.add_layer("application/wasm", wasm)]}))
    }
}

pub fn compute_digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

pub fn respond_with_bytes(bytes: &[u8]) -> Response {
    Response::new(200, "application/octet-stream").body(bytes)
}

pub fn respond_with_redirect(location: &str) -> Response {
    Response::new(307, "text/plain").header("location", location)
}

fn create_handler(responses: Responses) -> impl Fn(&Request) -> Response {
    move |request| {
        let path = request.target.strip_prefix(REPOSITORY_PATH).unwrap_or_default();
        let error =
            json!({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]});
        responses.lock().unwrap().get(path).cloned().unwrap_or_else(|| Response::json(404, &error))
    }
}
