//! Decides which endpoints the browser may connect to.

use std::net::IpAddr;

use super::hosts::{AllowedHost, Endpoint};
use crate::capability::origin;

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub allowed: &'a [AllowedHost],
    /// Whether the run holds private data, which any request could exfiltrate.
    pub is_tainted: bool,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PolicyError {
    #[error("The browser opens only http and https URLs.")]
    UnsupportedScheme,
    #[error(
        "{0} is a local or private address that the user did not name. \
         To allow it, the user can pass: --allow-host {0}"
    )]
    PrivateAddress(Endpoint),
    #[error(
        "This run holds private data, so the browser is restricted to the hosts that the user \
         named. To allow another, the user can pass: --allow-host {0}"
    )]
    Tainted(Endpoint),
}

impl Policy<'_> {
    /// Checks the destination of any request, before name resolution.
    pub fn check_request(self, endpoint: &Endpoint) -> Result<(), PolicyError> {
        if self.allowed.iter().any(|host| host.matches(endpoint)) {
            Ok(())
        } else if endpoint.is_private() {
            Err(PolicyError::PrivateAddress(endpoint.clone()))
        } else if self.is_tainted {
            Err(PolicyError::Tainted(endpoint.clone()))
        } else {
            Ok(())
        }
    }

    /// Checks the origin of a page that a guest opens, scripts or sends input to.
    ///
    /// The pages of a private host are private data, so allowing such a host restricts the guest
    /// as taint does. The pages' own requests, such as those to a CDN, remain allowed.
    pub fn check_page(self, endpoint: &Endpoint) -> Result<(), PolicyError> {
        let is_tainted = self.is_tainted || self.allowed.iter().any(AllowedHost::is_private);
        Self { is_tainted, ..self }.check_request(endpoint)
    }

    /// Checks a resolved `address` of an `endpoint` that passed [`Self::check_request`].
    pub fn check_address(self, endpoint: &Endpoint, address: IpAddr) -> Result<(), PolicyError> {
        let allowed_addresses = Vec::from_iter(
            self.allowed.iter().filter_map(|host| host.get_ip_address_for_port(endpoint.port)),
        );
        match origin::may_resolve_to(&endpoint.host.to_string(), address, &allowed_addresses) {
            true => Ok(()),
            false => Err(PolicyError::PrivateAddress(endpoint.with_ip_address(address))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_endpoint(url: &str) -> Endpoint {
        Endpoint::from_url(&url.parse().unwrap()).unwrap()
    }

    #[test]
    fn private_host_requires_allowlist_entry_in_any_notation() {
        for (url, host) in [
            ("http://localhost./", "localhost"),
            ("http://app.localhost/", "app.localhost"),
            ("http://0x7f.1/", "127.0.0.1"),
            ("http://[::ffff:10.0.0.1]/", "10.0.0.1"),
            ("http://[fe80::1]/", "[fe80::1]:80"),
        ] {
            let endpoint = parse_endpoint(url);
            let check = |allowed| Policy { allowed, is_tainted: false }.check_request(&endpoint);
            assert_eq!(check(&[]), Err(PolicyError::PrivateAddress(endpoint.clone())));
            assert_eq!(check(&[host.parse().unwrap()]), Ok(()));
        }
    }

    #[test]
    fn taint_denies_unlisted_public_hosts() {
        let allowed = &["example.com".parse().unwrap()];
        let check =
            |url, is_tainted| Policy { allowed, is_tainted }.check_request(&parse_endpoint(url));
        assert_eq!(check("https://example.org", false), Ok(()));
        assert_eq!(check("https://example.com", true), Ok(()));
        assert!(matches!(check("https://example.org", true), Err(PolicyError::Tainted(_))));
    }

    #[test]
    fn allowed_private_host_restricts_pages_but_not_subresources() {
        let endpoint = parse_endpoint("https://example.org");
        for (task, is_restricted) in
            [("localhost:3000", true), ("10.0.0.1", true), ("a.com", false)]
        {
            let policy = Policy { allowed: &AllowedHost::parse_all(task), is_tainted: false };
            assert_eq!(policy.check_page(&endpoint).is_err(), is_restricted, "{task}");
            assert_eq!(policy.check_request(&endpoint), Ok(()));
        }
    }

    #[test]
    fn resolved_private_address_requires_its_own_entry() {
        let check = |task| {
            let policy = Policy { allowed: &AllowedHost::parse_all(task), is_tainted: false };
            policy.check_address(&parse_endpoint("http://example.com"), [10, 0, 0, 1].into())
        };
        let expected = PolicyError::PrivateAddress(parse_endpoint("http://10.0.0.1"));
        assert_eq!(check("example.com"), Err(expected));
        assert!(check("example.com at 10.0.0.1:8080").is_err());
        assert_eq!(check("example.com at 10.0.0.1"), Ok(()));
    }
}
