//! A guest's HTTP requests to the origins that it was granted.

use bytes::Bytes;
use http::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST, RANGE,
};
use http::{HeaderName, HeaderValue, Method, Request, Response};
use url::Url;

use super::{Access, Denial, Grant, Origin, Permissions, SecretGrant, catalog, origin};
use crate::config::Environment;
use crate::redactor::{Redactor, Secret};
use crate::{limits, net, openrouter};

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("The catalog could not be read. {0}")]
    Catalog(#[from] openrouter::Error),
    #[error("The request failed: {0}.")]
    Network(#[from] net::Error),
    #[error(
        "The request body exceeds the size limit of {}, or is incomplete.",
        limits::MAX_GUEST_BODY_BYTES
    )]
    Body,
    #[error(
        "The server compressed its response despite Accept-Encoding: identity, so it cannot be checked for the secret."
    )]
    Compressed,
}

impl Access {
    /// Sends a guest's request. A redirect is returned to the guest, not followed.
    pub async fn fetch(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (http::request::Parts { method, uri, mut headers, .. }, body) = request.into_parts();
        let services = self.services.as_ref().ok_or(Denial::Request)?;
        if catalog::is_catalog_uri(&uri) {
            let (status, body) = services
                .catalog
                .get(catalog::get_upstream_path(&method, &uri).ok_or(Denial::CatalogRequest)?)
                .await?;
            let response =
                Response::builder().status(status).header(CONTENT_TYPE, "application/json");
            return Ok(response.body(body).expect("its parts are valid"));
        }

        // The request is sent to the URL that is checked here, and `Host` is derived from it.
        let url = Url::parse(&uri.to_string()).map_err(|_| Denial::Request)?;
        let origin =
            Origin::from_url(&url).filter(|_| method != Method::CONNECT).ok_or(Denial::Request)?;
        if !self.permissions.implies_grant(&Grant::Http(origin.clone())) {
            return Err(Denial::Origin(origin).into());
        }
        [HOST, CONTENT_LENGTH].into_iter().for_each(|name| _ = headers.remove(name));
        // The client derives the length only from a non-empty body, and some servers require it.
        if body.is_empty() && [Method::PATCH, Method::POST, Method::PUT].contains(&method) {
            headers.insert(CONTENT_LENGTH, 0.into());
        }

        let http = self
            .http
            .get_or_init(|| self.create_filtered_client(services.client.get_http_client()));
        let has_secrets = self.permissions.list_secret_grants().next().is_some();
        if has_secrets {
            // An echoed secret would evade redaction in a compressed or partial response.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(RANGE);
        }
        if !http.is_replaying() {
            for grant in
                self.permissions.list_secret_grants().filter(|grant| grant.origin == origin)
            {
                let (name, value) = build_secret_header(grant, &services.config.environment)
                    .ok_or_else(|| Denial::SecretUnset(grant.variable.clone()))?;
                headers.insert(name, value);
                self.mark_tainted();
            }
        }

        let mut upstream = match http.send(net::Request { method, url, headers, body }).await {
            Err(net::Error::ForbiddenAddress(address)) => {
                return Err(Denial::Address(origin, address).into());
            }
            upstream => upstream?,
        };
        if has_secrets
            && upstream
                .headers
                .get_all(CONTENT_ENCODING)
                .iter()
                .any(|encoding| encoding != "identity")
        {
            return Err(HttpError::Compressed);
        }
        let redactor =
            Redactor::for_echoes(self.permissions.read_secrets(&services.config.environment));
        let received = upstream.read_body(limits::MAX_GUEST_BODY_BYTES).await?;
        let body = redactor.redact_bytes(&received);
        if body.len() != received.len() {
            upstream.headers.remove(CONTENT_LENGTH);
        }
        for value in upstream.headers.values_mut() {
            *value = redactor
                .redact_bytes(value.as_bytes())
                .try_into()
                .expect("redaction adds only letters");
        }
        let mut response = Response::new(body.into());
        (*response.status_mut(), *response.headers_mut()) = (upstream.status, upstream.headers);
        Ok(response)
    }

    /// The client has its own connection pool, so no connection is reused under another filter.
    fn create_filtered_client(&self, shared: &net::Client) -> net::Client {
        let origins: Vec<_> =
            self.permissions.allow.iter().filter_map(Grant::get_origin).cloned().collect();
        let granted_addresses: Vec<_> = origins.iter().filter_map(Origin::get_address).collect();
        shared.with_address_filter(move |name, address| {
            // Requests reach only granted hosts, so any other name is the user's proxy.
            let is_proxy = !origins.iter().any(|origin| origin.get_domain() == Some(name));
            is_proxy || origin::may_resolve_to(name, address, &granted_addresses)
        })
    }
}

impl Permissions {
    /// Returns the values of the granted secrets that are set.
    pub fn read_secrets(&self, environment: &Environment) -> impl Iterator<Item = Secret> {
        self.list_secret_grants()
            .filter_map(|grant| environment.get(&grant.variable))
            .map(Secret::new)
    }
}

fn build_secret_header(
    grant: &SecretGrant,
    environment: &Environment,
) -> Option<(HeaderName, HeaderValue)> {
    let value = environment.get(&grant.variable).filter(|value| !value.contains(char::is_control));
    let secret = Secret::new(value?);
    Some(match &grant.header {
        Some(name) => (name.parse().ok()?, net::create_credential_header("", &secret)),
        None => (AUTHORIZATION, net::create_credential_header("Bearer ", &secret)),
    })
}
