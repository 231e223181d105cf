//! The permissions that a plugin requests, and the grants that satisfy them.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::Url;

use super::sandbox::wit;
use crate::capability::{
    self, ConfigValues, Grant, InvalidGrant, Origin, SecretGrant, resolve_symlinks,
};
use crate::config::Directories;

/// The cases of the WIT's `need`, and those that `metadata` adds. An origin may contain `{key}` for
/// a configuration value.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Need {
    Http(String),
    Read(String),
    Write(String),
    Secret(wit::Secret),
    Env(String),
    Decisions,
    Workspace,
    Browser,
    Storage,
    Tools,
}

impl Need {
    /// Lists the configuration keys that its origin refers to.
    pub fn list_config_keys(&self) -> impl Iterator<Item = &str> {
        let origin = match self {
            Self::Http(origin) | Self::Secret(wit::Secret { origin, .. }) => origin,
            _ => "",
        };
        origin.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
    }

    /// Returns the grant that satisfies it, or `None` while its origin refers to an unset key.
    pub fn to_grant(
        &self,
        values: &ConfigValues,
        directories: &Directories,
    ) -> Option<Result<Grant, InvalidGrant>> {
        let resolve_directory = |path: &str| match (path.strip_prefix("~/"), &directories.home) {
            (Some(relative_path), Some(home)) => resolve_symlinks(&home.join(relative_path)),
            _ => resolve_symlinks(path.as_ref()),
        };
        Some(match self {
            Self::Http(origin) => resolve_origin(origin, values)?.map(Grant::Http),
            Self::Read(path) => Ok(Grant::Read(resolve_directory(path))),
            Self::Write(path) => Ok(Grant::Write(resolve_directory(path))),
            Self::Secret(wit::Secret { variable, origin, header }) => {
                resolve_origin(origin, values)?.and_then(|origin| {
                    SecretGrant::new(variable, &origin.to_string(), header.as_deref())
                        .map(Grant::Secret)
                })
            }
            Self::Env(name) => capability::parse_variable_name(name).map(Grant::Env),
            Self::Decisions => Ok(Grant::Decisions),
            Self::Workspace => Ok(Grant::Workspace),
            Self::Browser => Ok(Grant::Browser),
            Self::Storage => Ok(Grant::Storage),
            Self::Tools => Ok(Grant::Tools),
        })
    }
}

/// With a placeholder, `template` may expand to a URL with a path, such as an API's base URL.
fn resolve_origin(template: &str, values: &ConfigValues) -> Option<Result<Origin, InvalidGrant>> {
    let (mut url, mut rest) = (String::new(), template);
    while let Some((prefix, suffix)) = rest.split_once('{')
        && let Some((key, suffix)) = suffix.split_once('}')
    {
        url.extend([prefix, values.get(key)?]);
        rest = suffix;
    }
    if rest == template {
        return Some(template.parse().map_err(InvalidGrant::Origin));
    }
    url.push_str(rest);
    let origin = Url::parse(&url).ok().as_ref().and_then(Origin::from_url);
    // Parsing rejects a wildcard.
    Some(origin.and_then(|it| it.to_string().parse().ok()).ok_or(InvalidGrant::Url(url)))
}

impl From<wit::Need> for Need {
    fn from(need: wit::Need) -> Self {
        match need {
            wit::Need::Http(origin) => Self::Http(origin),
            wit::Need::Read(path) => Self::Read(path),
            wit::Need::Write(path) => Self::Write(path),
            wit::Need::Secret(secret) => Self::Secret(secret),
            wit::Need::Env(name) => Self::Env(name),
            wit::Need::Decisions => Self::Decisions,
            wit::Need::Workspace => Self::Workspace,
            wit::Need::Browser => Self::Browser,
        }
    }
}

/// As a project's manifest lists it. Paths and origins stay as the plugin wrote them.
impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(origin) => write!(f, "http {origin}"),
            Self::Read(path) => write!(f, "read {path}"),
            Self::Write(path) => write!(f, "write {path}"),
            Self::Secret(wit::Secret { variable, origin, header }) => {
                let header = header.as_ref().map(|it| format!("{it}=")).unwrap_or_default();
                write!(f, "secret {header}{variable}@{origin}")
            }
            Self::Env(name) => write!(f, "env {name}"),
            Self::Decisions => f.write_str("decisions"),
            Self::Workspace => f.write_str("workspace"),
            Self::Browser => f.write_str("browser"),
            Self::Storage => f.write_str("storage"),
            Self::Tools => f.write_str("tools"),
        }
    }
}

#[test]
fn origin_comes_from_config_values() {
    let values = [("url", "http://a.example:8080/api/v2?x={site}"), ("site", "acme"), ("all", "*")];
    let values = values.map(|(key, value)| (key.into(), value.into())).into();
    let resolve = |template| Some(resolve_origin(template, &values)?.ok().map(|it| it.to_string()));
    assert_eq!(resolve("{url}"), Some(Some("http://a.example:8080".into())));
    assert_eq!(resolve("https://{site}.example"), Some(Some("https://acme.example".into())));
    assert_eq!(resolve("{unset}"), None);
    for invalid in ["{site}", "https://{all}.example", "https://a.example/path"] {
        assert_eq!(resolve(invalid), Some(None), "{invalid}");
    }
}
