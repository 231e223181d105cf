//! Network origins, and the addresses to which their host names may resolve.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// A scheme, a host and a port.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(try_from = "String")]
pub struct Origin(Box<Url>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an origin such as https://api.example.com, with no path and no wildcard")]
pub struct InvalidOrigin(String);

impl Origin {
    /// Returns `None` unless `url` is an http or https URL without credentials.
    pub fn from_url(url: &Url) -> Option<Self> {
        let has_no_credentials = url.username().is_empty() && url.password().is_none();
        let is_http = matches!(url.scheme(), "http" | "https");
        (has_no_credentials && is_http)
            .then(|| url.join("/").ok().map(|root| Self(root.into())))
            .flatten()
    }

    pub fn get_domain(&self) -> Option<&str> {
        self.0.domain()
    }

    /// Returns the host's address, if the host is an IP literal.
    pub fn get_address(&self) -> Option<IpAddr> {
        match self.0.host()? {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(_) => None,
        }
    }

    pub fn with_address(&self, address: IpAddr) -> Self {
        let mut url = self.0.clone();
        url.set_ip_host(address).expect("HTTP URLs have hosts");
        Self(url)
    }
}

impl FromStr for Origin {
    type Err = InvalidOrigin;

    /// A bare host means https.
    fn from_str(text: &str) -> Result<Self, InvalidOrigin> {
        let url = if text.contains("://") {
            Url::parse(text)
        } else {
            Url::parse(&format!("https://{text}"))
        };
        let to_exact_origin = |url: Url| {
            Self::from_url(&url).filter(|origin| *origin.0 == url && !url.as_str().contains('*'))
        };
        url.ok().and_then(to_exact_origin).ok_or_else(|| InvalidOrigin(text.into()))
    }
}

impl TryFrom<String> for Origin {
    type Error = InvalidOrigin;

    fn try_from(text: String) -> Result<Self, InvalidOrigin> {
        text.parse()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

/// Returns true if the granted host `name` may resolve to `address`. The owner of a domain
/// controls its DNS records, so a non-public address must be in `granted_addresses`.
pub fn may_resolve_to(name: &str, address: IpAddr, granted_addresses: &[IpAddr]) -> bool {
    let address = address.to_canonical();
    is_public(address)
        || granted_addresses.contains(&address)
        || (is_local_name(name) && address.is_loopback())
}

pub fn is_local_name(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(is_special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let is_embedded_public =
        |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_embedded_public(high, low)
        }
        [0x2001, ..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizes_origin_and_rejects_other_url_parts() {
        for text in ["example.com", "HTTPS://Example.com:443/"] {
            assert_eq!(text.parse::<Origin>().unwrap().to_string(), "https://example.com");
        }
        for invalid in [
            "https://example.com/v1",
            "*.example.com",
            "ftp://example.com",
            "me@example.com",
            "example.com?a",
            "",
        ] {
            invalid.parse::<Origin>().unwrap_err();
        }
    }

    #[test]
    fn host_name_resolves_only_to_public_address() {
        let is_allowed =
            |address: &str| may_resolve_to("example.com", address.parse().unwrap(), &[]);
        for (public, private) in [
            ("126.255.255.255", "127.0.0.1"),
            ("11.0.0.1", "10.0.0.1"),
            ("172.32.0.1", "172.31.0.1"),
            ("192.169.0.1", "192.168.0.1"),
            ("169.255.0.1", "169.254.0.1"),
            ("100.128.0.1", "100.127.0.1"),
            ("1.0.0.1", "0.0.0.0"),
            ("223.0.0.1", "224.0.0.1"),
            ("2a00::1", "::1"),
            ("2600::1", "fe80::1"),
            ("2001:200::1", "fd00::1"),
            ("::ffff:11.0.0.1", "::ffff:10.0.0.1"),
            ("64:ff9b::b00:1", "64:ff9b::a00:1"),
            ("2002:b00:1::", "2002:7f00:1::"),
        ] {
            assert!(is_allowed(public) && !is_allowed(private), "{public} {private}");
        }
    }

    #[test]
    fn allows_granted_private_address() {
        let [private, loopback] = ["10.0.0.1", "127.0.0.1"].map(|address| address.parse().unwrap());
        assert!(may_resolve_to("nas.example", private, &[private]));
        assert!(!may_resolve_to("nas.example", loopback, &[private]));
        assert!(may_resolve_to("localhost", loopback, &[]));
        assert!(!may_resolve_to("localhost", private, &[]));
    }

    #[test]
    fn rejects_encoded_wildcard() {
        for invalid in ["%2a.example.com", "\u{ff0a}.example.com"] {
            invalid.parse::<Origin>().unwrap_err();
        }
    }
}
