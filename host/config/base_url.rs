//! The root URL of an API.

use serde::{Deserialize, Serialize};
use url::Url;

/// An http or https URL without credentials, query, fragment or trailing slash.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(String);

impl BaseUrl {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let is_valid = matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none();
        is_valid.then(|| Self(url.as_str().trim_end_matches('/').into()))
    }

    /// `path` must start with a slash.
    pub fn join(&self, path: &str) -> Url {
        Url::parse(&format!("{}{path}", self.0)).expect("any path and query are valid")
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected an http or https URL")
    }
}
