//! OCI references and content digests. Parsing restricts both to characters that are safe in a URL.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::plugin::compute_digest;

const SCHEME: &str = "oci://";
const DEFAULT_TAG: &str = "latest";
const MAX_TAG_LENGTH: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum InvalidReference {
    #[error(
        "{0:?} is not an OCI reference: expected oci://REGISTRY/REPOSITORY[:TAG|@DIGEST], with \
         a lowercase repository"
    )]
    Syntax(String),
    #[error("{0:?} is not a digest: expected sha256: and 64 lowercase hex digits")]
    Digest(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// A host, with an optional port.
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    /// Takes precedence over `tag`.
    pub digest: Option<Digest>,
}

/// A SHA-256 digest, written as `sha256:HEX`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Reference {
    pub fn has_scheme(text: &str) -> bool {
        text.starts_with(SCHEME)
    }

    /// Returns whether `text` is a reference as Docker writes it, without the scheme.
    pub fn lacks_scheme(text: &str) -> bool {
        let is_host = |host: &str| host.contains(['.', ':']) && !host.starts_with('.');
        !text.ends_with(".wasm")
            && format!("{SCHEME}{text}").parse().is_ok_and(|it: Self| is_host(&it.registry))
    }

    pub fn get_tag(&self) -> &str {
        self.tag.as_deref().unwrap_or(DEFAULT_TAG)
    }
}

impl FromStr for Reference {
    type Err = InvalidReference;

    fn from_str(text: &str) -> Result<Self, InvalidReference> {
        let syntax_error = || InvalidReference::Syntax(text.into());
        let (registry, name) =
            text.strip_prefix(SCHEME).and_then(|it| it.split_once('/')).ok_or_else(syntax_error)?;
        let (name, digest) = split_suffix(name, '@');
        let (repository, tag) = split_suffix(name, ':');
        let has_only = |text: &str, punctuation: &str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        };
        let is_path_segment = |segment: &str| {
            segment.starts_with(char::is_alphanumeric)
                && has_only(segment, "._-")
                && !segment.contains(char::is_uppercase)
        };
        let is_tag = |tag: &str| {
            (1..=MAX_TAG_LENGTH).contains(&tag.len())
                && has_only(tag, "._-")
                && !tag.starts_with(['.', '-'])
        };
        let is_valid = has_only(registry, ".-:[]")
            && Url::parse(&format!("https://{registry}")).is_ok()
            && repository.split('/').all(is_path_segment)
            && tag.is_none_or(is_tag);
        if !is_valid {
            return Err(syntax_error());
        }
        Ok(Self {
            registry: registry.to_lowercase(),
            repository: repository.into(),
            tag: tag.map(String::from),
            digest: digest.map(|digest| Digest::try_from(digest.to_owned())).transpose()?,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

impl Digest {
    const PREFIX: &str = "sha256:";

    pub fn compute(bytes: &[u8]) -> Self {
        Self::from_hex(&compute_digest(bytes))
    }

    pub(super) fn from_hex(hex: &str) -> Self {
        Self(format!("{}{hex}", Self::PREFIX))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_hex(&self) -> &str {
        &self.0[Self::PREFIX.len()..]
    }

    /// Returns the tag under which a registry without the referrers API lists the referrers.
    pub fn to_tag(&self) -> String {
        self.0.replace(':', "-")
    }
}

impl TryFrom<String> for Digest {
    type Error = InvalidReference;

    fn try_from(text: String) -> Result<Self, InvalidReference> {
        let is_hex =
            |hex: &str| hex.len() == 64 && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
        match text.strip_prefix(Self::PREFIX).is_some_and(is_hex) {
            true => Ok(Self(text)),
            false => Err(InvalidReference::Digest(text)),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn split_suffix(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, suffix)| (head, Some(suffix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn valid_references_round_trip() {
        let digest = Digest::compute(b"");
        for text in [
            "oci://ghcr.io/acme/tools/weather".into(),
            "oci://localhost:5000/weather:V1.2_3-rc".into(),
            format!("oci://[::1]:5000/weather@{digest}"),
            format!("oci://ghcr.io/weather:1@{digest}"),
        ] {
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn rejects_invalid_references() {
        for name in [
            "weather",
            "/weather",
            "ghcr.io/",
            "ghcr.io/Weather",
            "ghcr.io/a/../b",
            "ghcr.io/a?b",
            "ghcr.io/a:",
            "ghcr.io/a:..",
            "ghcr.io/a:1/2",
            "ghcr.io/a@sha256:00",
            "ghcr.io:port/a",
            "user:password@ghcr.io/a",
        ] {
            assert!(format!("oci://{name}").parse::<Reference>().is_err(), "{name}");
        }
    }
}
