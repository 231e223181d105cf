//! Parses and matches the hosts that the user allows, with `--allow-host` or in a task's text.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use url::{Host, Url};

use crate::capability::origin;

/// The suffixes that identify a word without a scheme as a host. File names such as `notes.md`
/// and `main.rs` are valid domains too, which anyone could register.
const RECOGNIZED_SUFFIXES: [&str; 10] =
    [".com", ".org", ".net", ".edu", ".gov", ".io", ".dev", ".ai", ".test", ".localhost"];

/// The destination of a connection.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

/// An allowlist entry. Without a `port`, it matches every port.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedHost {
    host: Host,
    port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a host such as example.com or localhost:3000")]
pub struct InvalidHost(String);

impl Endpoint {
    /// Returns `None` unless `url` is an http or https URL with a valid host.
    pub fn from_url(url: &Url) -> Option<Self> {
        let host = url.host().filter(|_| matches!(url.scheme(), "http" | "https"))?;
        Some(Self { host: canonicalize_host(host)?, port: url.port_or_known_default()? })
    }

    pub fn is_private(&self) -> bool {
        is_private_host(&self.host)
    }

    pub fn is_loopback(&self) -> bool {
        match &self.host {
            Host::Domain(name) => origin::is_local_name(name),
            host => get_ip_address(host).is_some_and(|address| address.is_loopback()),
        }
    }

    pub fn with_ip_address(&self, address: IpAddr) -> Self {
        Self { host: convert_to_host(address), port: self.port }
    }
}

impl AllowedHost {
    /// Returns the hosts that `task` names.
    pub fn parse_all(task: &str) -> Vec<Self> {
        let words = task.split(|c: char| c.is_whitespace() || "\"'`<>(),;“”‘’".contains(c));
        let allowed = words.filter_map(|word| {
            let word = word.trim_end_matches(['.', ':', '!', '?']);
            let allowed: Self = word.parse().ok()?;
            let is_host = match &allowed.host {
                _ if word.contains("://") => true,
                Host::Domain(name) => {
                    let has_suffix =
                        RECOGNIZED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
                    has_suffix || name == "localhost" || name.starts_with("www.")
                }
                // A URL's host may be a bare number, so `9:00` and `1.5` would parse as addresses.
                Host::Ipv4(_) => word.split([':', '/']).next()?.parse::<Ipv4Addr>().is_ok(),
                Host::Ipv6(_) => true,
            };
            is_host.then_some(allowed)
        });
        allowed.collect()
    }

    pub fn is_private(&self) -> bool {
        is_private_host(&self.host)
    }

    /// Ignores a leading `www.`, because sites redirect between the two forms.
    pub fn matches(&self, endpoint: &Endpoint) -> bool {
        let is_same = match (&self.host, &endpoint.host) {
            (Host::Domain(left), Host::Domain(right)) => strip_www(left) == strip_www(right),
            (left, right) => left == right,
        };
        is_same && self.port.is_none_or(|port| port == endpoint.port)
    }

    /// Returns the host's address if it is an IP literal and the entry matches `port`.
    pub fn get_ip_address_for_port(&self, port: u16) -> Option<IpAddr> {
        get_ip_address(&self.host)
            .filter(|_| self.port.is_none_or(|allowed_port| allowed_port == port))
    }
}

impl From<Endpoint> for AllowedHost {
    fn from(Endpoint { host, port }: Endpoint) -> Self {
        Self { host, port: Some(port) }
    }
}

impl FromStr for AllowedHost {
    type Err = InvalidHost;

    /// Also accepts a URL.
    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let parse = || {
            let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
            let url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
            let host = Endpoint::from_url(&url)?.host;
            // `Url` omits the scheme's default port. Parsing with another scheme preserves it.
            let port = url.port().or_else(|| Url::parse(&format!("ftp://{rest}")).ok()?.port());
            let has_user = !url.username().is_empty() || url.password().is_some();
            let is_valid = !has_user && !host.to_string().contains('*');
            is_valid.then_some(Self { host, port })
        };
        parse().ok_or_else(|| InvalidHost(text.into()))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn canonicalize_host(host: Host<&str>) -> Option<Host> {
    match host {
        // Without trailing dots, a name may be empty or an IP address, as in `10.0.0.1..`.
        Host::Domain(name) => Host::parse(name.trim_end_matches('.')).ok(),
        Host::Ipv4(address) => Some(Host::Ipv4(address)),
        Host::Ipv6(address) => Some(convert_to_host(address.into())),
    }
}

fn convert_to_host(address: IpAddr) -> Host {
    match address.to_canonical() {
        IpAddr::V4(address) => Host::Ipv4(address),
        IpAddr::V6(address) => Host::Ipv6(address),
    }
}

fn get_ip_address(host: &Host) -> Option<IpAddr> {
    match *host {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

fn is_private_host(host: &Host) -> bool {
    match host {
        Host::Domain(name) => origin::is_local_name(name),
        _ => get_ip_address(host).is_some_and(|address| !origin::is_public(address)),
    }
}

fn strip_www(name: &str) -> &str {
    name.strip_prefix("www.").unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed_by_task(task: &str, url: &str) -> bool {
        let endpoint = Endpoint::from_url(&url.parse().unwrap()).unwrap();
        AllowedHost::parse_all(task).iter().any(|allowed| allowed.matches(&endpoint))
    }

    #[test]
    fn parses_hosts_in_task() {
        for (task, url) in [
            ("On http://127.0.0.1:4000/book, pick one", "http://127.0.0.1:4000/"),
            ("Open (https://docs.rs/tokio).", "https://docs.rs/"),
            ("Is Example.com up?", "https://www.example.com/"),
            ("try localhost", "http://localhost:3000/"),
            ("see 10.0.0.5:8080/admin", "http://10.0.0.5:8080/"),
            ("see [::1]:80", "http://[::1]/"),
        ] {
            assert!(is_allowed_by_task(task, url), "{task}");
        }
    }

    #[test]
    fn ignores_files_times_emails_other_ports_and_subdomains() {
        for (task, url) in [
            ("Summarize notes.md", "https://notes.md/"),
            ("Fix main.rs:80", "http://main.rs/"),
            ("Book 9:80", "http://0.0.0.9/"),
            ("It costs 127.1", "http://127.0.0.1/"),
            ("Write to ada@example.com", "https://example.com/"),
            ("On localhost:3000", "http://localhost:3001/"),
            ("On http://localhost:80", "http://localhost:3001/"),
            ("On example.com", "https://pages.example.com/"),
        ] {
            assert!(!is_allowed_by_task(task, url), "{task}");
        }
    }

    #[test]
    fn rejects_wildcards_and_other_schemes() {
        for invalid in ["*.example.com", "file:///etc", "ftp://example.com", "a b", ""] {
            invalid.parse::<AllowedHost>().unwrap_err();
        }
    }

    #[test]
    fn parses_ip_address_with_trailing_dots() {
        let endpoint = Endpoint::from_url(&"http://10.0.0.1../".parse().unwrap()).unwrap();
        assert_eq!(get_ip_address(&endpoint.host), Some([10, 0, 0, 1].into()));
    }

    #[test]
    fn rejects_host_of_only_dots() {
        ".".parse::<AllowedHost>().unwrap_err();
    }

    #[test]
    fn parses_port_as_url_does() {
        let port = |text: &str| text.parse::<AllowedHost>().unwrap().port;
        assert_eq!(port("localhost:080"), Some(80));
        assert_eq!(port("localhost:80 "), Some(80));
        assert_eq!(port("https://localhost:443\\a"), Some(443));
        assert_eq!(port("localhost:21"), Some(21));
        assert_eq!(port("localhost\\a:80"), None);
    }

    #[test]
    fn ignores_word_with_password() {
        assert!(!is_allowed_by_task("Write to :ada@example.com", "https://example.com/"));
    }
}
