//! A client for one repository, following the OCI distribution specification.

use std::io::Write;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::super::download::{Download, DownloadWriter};
use super::super::transfer::{self, ProgressCallback, Response, create_request, format_url};
use super::authorization::{Challenge, Credential, TokenResponse};
use super::error::Error;
use super::manifest::{Descriptor, IMAGE_MANIFEST_MEDIA_TYPE, Manifest};
use super::reference::{Digest, Reference};
use crate::config::Config;
use crate::limits::{ByteSize, MAX_PLUGIN_FILE_BYTES, MAX_REGISTRY_METADATA_BYTES};
use crate::net::{self, is_loopback};
use crate::plugin::install::ComponentFile;

const ACCEPTED_MEDIA_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json";

const DOCKER_HUB_NAMES: [&str; 2] = ["docker.io", "index.docker.io"];
const DOCKER_HUB_API_HOST: &str = "registry-1.docker.io";
const DOCKER_HUB_CREDENTIAL_KEY: &str = "https://index.docker.io/v1/";

#[derive(Clone, Copy)]
pub enum Scope {
    Pull,
    Push,
}

pub struct Repository<'a> {
    config: &'a Config,
    client: net::Client,
    registry: &'a str,
    /// Ends in `/v2/REPOSITORY/`.
    base_url: Url,
    token_scope: String,
    /// The answer to the latest challenge.
    authorization: Option<HeaderValue>,
}

impl<'a> Repository<'a> {
    /// Uses HTTPS, unless the registry is on loopback and accepts plain HTTP.
    pub async fn connect(config: &'a Config, reference: &'a Reference, scope: Scope) -> Self {
        let Reference { registry, repository, .. } = reference;
        let host =
            if DOCKER_HUB_NAMES.contains(&&**registry) { DOCKER_HUB_API_HOST } else { registry };
        let create_url = |scheme: &str, path: &str| {
            Url::parse(&format!("{scheme}://{host}/v2/{path}")).expect("the reference is valid")
        };
        let client = net::Client::default();
        let probe = create_request(Method::GET, create_url("http", ""));
        // A TLS server answers plain HTTP with 400, or closes the connection.
        let response = transfer::send_request(&client, probe, is_loopback).await;
        let is_plain_http = response.is_ok_and(|it| it.inner.status != StatusCode::BAD_REQUEST);
        let actions = match scope {
            Scope::Pull => "pull",
            Scope::Push => "pull,push",
        };
        Self {
            config,
            client,
            registry,
            base_url: create_url(
                if is_plain_http { "http" } else { "https" },
                &format!("{repository}/"),
            ),
            token_scope: format!("repository:{repository}:{actions}"),
            authorization: None,
        }
    }

    /// Returns the manifest and its digest. If `tag_or_digest` is a digest, it is verified.
    pub async fn get_manifest(&mut self, tag_or_digest: &str) -> Result<(Manifest, Digest), Error> {
        let response = self.send_get_request(&format!("manifests/{tag_or_digest}")).await?;
        let url = format_url(&response.url);
        let expected_digest = [Some(tag_or_digest), response.get_header("docker-content-digest")]
            .into_iter()
            .find_map(|text| Digest::try_from(text?.to_owned()).ok());
        let body = read_metadata(response).await?;
        let digest = verify_digest(&url, Digest::compute(&body), expected_digest.as_ref())?;
        Ok((parse_json(&url, &body)?, digest))
    }

    /// Lists the manifests whose subject is `digest`.
    pub async fn list_referrers(&mut self, digest: &Digest) -> Result<Vec<Descriptor>, Error> {
        let index: Manifest = match self.send_get_request(&format!("referrers/{digest}")).await {
            Ok(response) => {
                parse_json(&format_url(&response.url), &read_metadata(response).await?)?
            }
            // The specification prescribes 404 for a registry without this API, but some use 400.
            Err(Error::Status { status, .. }) if status.is_client_error() => {
                let manifest = ignore_not_found(self.get_manifest(&digest.to_tag()).await)?;
                manifest.map(|(index, _)| index).unwrap_or_default()
            }
            Err(error) => return Err(error),
        };
        Ok(index.manifests.unwrap_or_default())
    }

    /// Reads a small blob, and verifies its size and digest.
    pub async fn get_blob(&mut self, descriptor: &Descriptor) -> Result<Vec<u8>, Error> {
        let mut blob = Vec::new();
        let url =
            self.copy_blob(descriptor, &mut blob, MAX_REGISTRY_METADATA_BYTES, &|_, _| {}).await?;
        verify_digest(&url, Digest::compute(&blob), Some(&descriptor.digest))?;
        Ok(blob)
    }

    /// Verifies the layer's size and digest.
    pub async fn download_layer(
        &mut self,
        layer: &Descriptor,
        mut writer: DownloadWriter,
        on_progress: ProgressCallback<'_>,
    ) -> Result<Download, Error> {
        let url = self.copy_blob(layer, &mut writer, MAX_PLUGIN_FILE_BYTES, on_progress).await?;
        let download = writer.finish();
        verify_digest(&url, Digest::from_hex(download.get_digest()), Some(&layer.digest))?;
        Ok(download)
    }

    pub async fn put_blob(&mut self, digest: &Digest, blob: Bytes) -> Result<(), Error> {
        let mut request = create_request(Method::POST, self.create_url("blobs/uploads/"));
        request.headers.insert(CONTENT_LENGTH, 0.into());
        let response = self.send_authorized_request(request).await?;
        let mut url = response.get_location().ok_or_else(|| {
            Error::InvalidResponse(format_url(&response.url), "it has no Location header".into())
        })?;
        url.query_pairs_mut().append_pair("digest", digest.as_str());
        self.send_put_request(url, "application/octet-stream", blob).await
    }

    pub async fn put_manifest(&mut self, tag: &str, manifest: Bytes) -> Result<(), Error> {
        let url = self.create_url(&format!("manifests/{tag}"));
        self.send_put_request(url, IMAGE_MANIFEST_MEDIA_TYPE, manifest).await
    }

    /// Verifies only the blob's size. Returns its URL.
    async fn copy_blob(
        &mut self,
        descriptor: &Descriptor,
        writer: &mut (dyn Write + Send),
        limit: ByteSize,
        on_progress: ProgressCallback<'_>,
    ) -> Result<String, Error> {
        let path = format!("blobs/{}", descriptor.digest);
        let url = format_url(&self.create_url(&path));
        if descriptor.size > limit.0 {
            return Err(transfer::Error::TooLarge(url, limit).into());
        }
        let on_progress = |length, _| on_progress(length, Some(descriptor.size));
        let response = self.send_get_request(&path).await?;
        let size = response.copy_body(writer, ByteSize(descriptor.size), &on_progress).await?;
        if size < descriptor.size {
            return Err(transfer::Error::Truncated(url, size).into());
        }
        Ok(url)
    }

    fn create_url(&self, path: &str) -> Url {
        self.base_url.join(path).expect("tags and digests are valid in a URL")
    }

    async fn send_get_request(&mut self, path: &str) -> Result<Response, Error> {
        let mut request = create_request(Method::GET, self.create_url(path));
        request.headers.insert(ACCEPT, HeaderValue::from_static(ACCEPTED_MEDIA_TYPES));
        self.send_authorized_request(request).await
    }

    async fn send_put_request(
        &mut self,
        url: Url,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<(), Error> {
        let mut request = net::Request { body, ..create_request(Method::PUT, url) };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        self.send_authorized_request(request).await.map(drop)
    }

    /// Answers a challenge once. Fails unless the final status is 2xx.
    async fn send_authorized_request(&mut self, request: net::Request) -> Result<Response, Error> {
        let response = self.send_request(request.clone()).await?;
        let Some(challenge) = self.parse_challenge(&response) else {
            return check_status(response).await;
        };
        let is_docker_hub = DOCKER_HUB_NAMES.contains(&self.registry);
        let server = if is_docker_hub { DOCKER_HUB_CREDENTIAL_KEY } else { self.registry };
        let credential = Credential::load(self.config, server)?;
        let result = async {
            self.authorization = self.answer_challenge(challenge, &credential).await?;
            check_status(self.send_request(request).await?).await
        }
        .await;
        result.map_err(|error| match error {
            Error::Status { status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, .. } => {
                let reason = credential.into_denial_reason();
                Error::Unauthorized { registry: self.registry.into(), reason }
            }
            error => error,
        })
    }

    /// Ignores a challenge from another origin, which must not receive the registry's credentials.
    fn parse_challenge(&self, response: &Response) -> Option<Challenge> {
        let is_challenge = response.inner.status == StatusCode::UNAUTHORIZED
            && response.url.origin() == self.base_url.origin();
        Challenge::parse(response.get_header(WWW_AUTHENTICATE).filter(|_| is_challenge)?)
    }

    /// Returns the value for the `Authorization` header.
    async fn answer_challenge(
        &self,
        challenge: Challenge,
        credential: &Credential,
    ) -> Result<Option<HeaderValue>, Error> {
        let request = match (challenge, credential) {
            (Challenge::Basic, Credential::Basic(header)) => return Ok(Some(header.clone())),
            (Challenge::Basic, _) => return Ok(None),
            (Challenge::Bearer { realm, service }, _) => {
                credential.create_token_request(realm, service.as_deref(), &self.token_scope)
            }
        };
        let url = format_url(&request.url);
        let response = check_status(self.send_unmodified_request(request).await?).await?;
        let token = parse_json::<TokenResponse>(&url, &read_metadata(response).await?)?
            .into_token()
            .ok_or_else(|| Error::InvalidResponse(url, "it contains no token".into()))?;
        self.config.redactor.add_secrets([token.clone()]);
        Ok(Some(net::create_credential_header("Bearer ", &token)))
    }

    /// Adds the `Authorization` header to a request for the registry's own origin.
    async fn send_request(&self, mut request: net::Request) -> Result<Response, Error> {
        if request.url.origin() == self.base_url.origin() {
            request.headers.extend(self.authorization.clone().map(|it| (AUTHORIZATION, it)));
        }
        self.send_unmodified_request(request).await
    }

    /// Only a registry on loopback may refer to a plain HTTP URL, and only to one on loopback.
    async fn send_unmodified_request(&self, request: net::Request) -> Result<Response, Error> {
        let allows_plain_http = |url: &Url| is_loopback(&self.base_url) && is_loopback(url);
        Ok(transfer::send_request(&self.client, request, allows_plain_http).await?)
    }
}

/// Converts a 404 response to `None`.
pub fn ignore_not_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Status { status: StatusCode::NOT_FOUND, .. }) => Ok(None),
        result => result.map(Some),
    }
}

async fn check_status(response: Response) -> Result<Response, Error> {
    let (url, status) = (format_url(&response.url), response.inner.status);
    if status.is_success() {
        return Ok(response);
    }
    let body = read_metadata(response).await.unwrap_or_default();
    let message = net::find_error_message(&net::parse_error_body(&body)["errors"]);
    let detail = message.map(|it| format!(": {}", net::format_error_message(Some(&it), None)));
    Err(Error::Status { url, status, detail: detail.unwrap_or_default() })
}

async fn read_metadata(response: Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    response.copy_body(&mut body, MAX_REGISTRY_METADATA_BYTES, &|_, _| {}).await?;
    Ok(body)
}

fn parse_json<T: DeserializeOwned>(url: &str, body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body)
        .map_err(|error| Error::InvalidResponse(url.into(), error.to_string()))
}

/// Returns `actual`.
fn verify_digest(url: &str, actual: Digest, expected: Option<&Digest>) -> Result<Digest, Error> {
    match expected.filter(|expected| **expected != actual).cloned() {
        Some(expected) => Err(Error::DigestMismatch { url: url.into(), expected, actual }),
        None => Ok(actual),
    }
}
