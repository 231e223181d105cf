//! Authenticates requests, and rejects those that a web page could have sent.

use std::net::IpAddr;

use http::HeaderMap;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::{Authority, Uri};
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use subtle::ConstantTimeEq;

use super::rejection::Rejection;
use crate::redactor::Secret;

pub struct AccessPolicy {
    pub token: Secret,
    /// The address that the server listens on.
    pub address: IpAddr,
    /// Each name that it is valid for is an allowed host.
    pub certificate: Option<CertificateDer<'static>>,
    pub proxy_host: Option<String>,
}

impl AccessPolicy {
    pub fn check_headers(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        // After DNS rebinding, a page's requests arrive with the page's own host name.
        let host = host.filter(|host| self.is_own_host(host.host())).ok_or(Rejection::Host)?;
        for origin in headers.get_all(ORIGIN) {
            let origin = Uri::try_from(origin.as_bytes()).map_err(|_| Rejection::Origin)?;
            let is_own = |origin: &Authority| *origin == host || self.is_proxy_host(origin.host());
            if !origin.authority().is_some_and(is_own) {
                return Err(Rejection::Origin);
            }
        }
        match headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' ')) {
            Some((scheme, token))
                if scheme.eq_ignore_ascii_case("bearer") && self.is_valid_token(token.trim()) =>
            {
                Ok(())
            }
            _ => Err(Rejection::Token),
        }
    }

    fn is_valid_token(&self, token: &str) -> bool {
        token.as_bytes().ct_eq(self.token.expose().as_bytes()).into()
    }

    fn is_own_host(&self, host: &str) -> bool {
        let name = host.trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback() || address == self.address)
            || self.is_proxy_host(host)
            || self.is_certificate_name(name)
    }

    fn is_proxy_host(&self, host: &str) -> bool {
        self.proxy_host.as_ref().is_some_and(|proxy_host| proxy_host.eq_ignore_ascii_case(host))
    }

    fn is_certificate_name(&self, name: &str) -> bool {
        let certificate = self.certificate.as_ref().map(ParsedCertificate::try_from);
        match (certificate, ServerName::try_from(name)) {
            (Some(Ok(certificate)), Ok(name)) => verify_server_name(&certificate, &name).is_ok(),
            _ => false,
        }
    }
}
