//! The settings for tracing to Langfuse.

use super::{BaseUrl, Error, Variables, parse_key};
use crate::redactor::Secret;

pub const PUBLIC_KEY: &str = "LANGFUSE_PUBLIC_KEY";
pub const SECRET_KEY: &str = "LANGFUSE_SECRET_KEY";
pub const BASE_URL: &str = "LANGFUSE_BASE_URL";
pub const ENVIRONMENT: &str = "LANGFUSE_TRACING_ENVIRONMENT";
pub const RELEASE: &str = "LANGFUSE_RELEASE";
pub const DEFAULT_BASE_URL: &str = "https://cloud.langfuse.com";

#[derive(Clone)]
pub struct Langfuse {
    pub public_key: Secret,
    pub secret_key: Secret,
    pub base_url: BaseUrl,
    pub environment: Option<String>,
    pub release: Option<String>,
}

impl Langfuse {
    /// Returns `None` if neither key is set.
    pub(super) fn resolve(variables: &Variables) -> Result<Option<Self>, Error> {
        let reject = |missing, present| Err(Error::PartialLangfuse { missing, present });
        let (public_key, secret_key) = match [PUBLIC_KEY, SECRET_KEY].map(|it| variables.get(it)) {
            [None, None] => return Ok(None),
            [Some(_), None] => return reject(SECRET_KEY, PUBLIC_KEY),
            [None, Some(_)] => return reject(PUBLIC_KEY, SECRET_KEY),
            [Some(public_key), Some(secret_key)] => (public_key, secret_key),
        };
        Ok(Some(Self {
            public_key: parse_key(PUBLIC_KEY, &public_key)?,
            secret_key: parse_key(SECRET_KEY, &secret_key)?,
            base_url: variables.get_url(BASE_URL, DEFAULT_BASE_URL, &[PUBLIC_KEY, SECRET_KEY])?,
            environment: variables.get(ENVIRONMENT).map(validate_environment).transpose()?,
            release: variables.get(RELEASE),
        }))
    }
}

fn validate_environment(name: String) -> Result<String, Error> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if name.len() <= 40 && name.bytes().all(is_allowed) && !name.starts_with("langfuse") {
        Ok(name)
    } else {
        Err(Error::MalformedEnvironment(name))
    }
}
