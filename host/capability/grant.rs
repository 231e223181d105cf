//! The permissions that a user can grant to a plugin. Each is displayed as its command-line flag.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use http::HeaderName;
use serde::{Deserialize, Serialize};

use super::origin::{InvalidOrigin, Origin};
use crate::limits::{self, ByteSize};

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grant {
    Http(Origin),
    /// An absolute path without symlinks.
    Read(PathBuf),
    Write(PathBuf),
    /// Also allows requests to its origin.
    Secret(SecretGrant),
    Env(String),
    Decisions,
    Workspace,
    Browser,
    Tools,
    Storage,
}

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SecretGrant {
    pub variable: String,
    pub origin: Origin,
    /// If `None`, the secret is sent as a bearer token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
}

/// The grants and limits of one plugin.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Permissions {
    #[serde(default)]
    pub allow: BTreeSet<Grant>,
    #[serde(default)]
    pub limits: Limits,
}

/// Overrides of the default resource limits.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mib: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_kib: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidGrant {
    #[error(transparent)]
    Origin(#[from] InvalidOrigin),
    #[error("{0:?} is not an http or https URL such as https://api.example.com/v1")]
    Url(String),
    #[error("expected [HEADER=]VARIABLE@ORIGIN, such as API_TOKEN@https://api.example.com")]
    Secret,
    #[error("{0:?} is not a valid HTTP header name")]
    Header(String),
    #[error("an environment variable name may contain only letters, digits and _")]
    Variable,
}

impl Limits {
    pub fn get_timeout(&self, default: Duration) -> Duration {
        self.seconds.map_or(default, |seconds| Duration::from_secs(seconds.into()))
    }

    pub fn get_memory_limit(&self) -> ByteSize {
        self.memory_mib.map_or(limits::MAX_INSTANCE_MEMORY_BYTES, |mib| ByteSize::mib(mib.into()))
    }

    pub fn get_text_limit(&self) -> ByteSize {
        self.text_kib.map_or(limits::MAX_RESULT_TEXT_BYTES, |kib| ByteSize::kib(kib.into()))
    }

    /// Fills the unset limits from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            seconds: self.seconds.or(other.seconds),
            memory_mib: self.memory_mib.or(other.memory_mib),
            text_kib: self.text_kib.or(other.text_kib),
        }
    }
}

impl Permissions {
    /// Returns true if an existing grant implies `grant`.
    pub fn implies_grant(&self, grant: &Grant) -> bool {
        self.allow.iter().any(|granted| match (granted, grant) {
            (Grant::Secret(secret), Grant::Http(origin)) => secret.origin == *origin,
            (Grant::Read(granted) | Grant::Write(granted), Grant::Read(requested))
            | (Grant::Write(granted), Grant::Write(requested)) => requested.starts_with(granted),
            _ => granted == grant,
        })
    }

    pub fn list_secret_grants(&self) -> impl Iterator<Item = &SecretGrant> {
        self.allow
            .iter()
            .filter_map(|grant| if let Grant::Secret(secret) = grant { Some(secret) } else { None })
    }

    /// Formats each grant and limit as its command-line flag.
    pub fn to_flags(&self) -> Vec<String> {
        let Limits { seconds, memory_mib, text_kib } = self.limits;
        let limits = [
            ("time", seconds),
            ("memory", memory_mib.map(u32::from)),
            ("text", text_kib.map(u32::from)),
        ];
        let limits = limits
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}-limit {}", value?)));
        self.allow.iter().map(Grant::to_string).chain(limits).collect()
    }
}

impl Grant {
    pub fn get_origin(&self) -> Option<&Origin> {
        match self {
            Self::Http(origin) | Self::Secret(SecretGrant { origin, .. }) => Some(origin),
            _ => None,
        }
    }

    /// Returns the description that an approval prompt shows.
    pub fn get_description(&self) -> String {
        match self {
            Self::Http(origin) => format!("send requests to {origin}"),
            Self::Read(directory) => format!("read everything below {}", directory.display()),
            Self::Write(directory) => {
                format!("read, change and delete everything below {}", directory.display())
            }
            Self::Secret(SecretGrant { variable, origin, .. }) => {
                format!("have ${variable} added to its requests to {origin}, without seeing it")
            }
            Self::Env(name) => format!("see the value of ${name}"),
            Self::Decisions => "query the decision model, at your expense".into(),
            Self::Workspace => {
                "read the files of a task's workspace, and write them when you allow that".into()
            }
            Self::Browser => "drive a browser".into(),
            Self::Tools => "call every other tool, as the model can".into(),
            Self::Storage => "keep its own files between runs".into(),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (flag, value) = match self {
            Self::Http(origin) => ("http", origin.to_string()),
            Self::Read(directory) => ("read", directory.display().to_string()),
            Self::Write(directory) => ("write", directory.display().to_string()),
            Self::Secret(SecretGrant { variable, origin, header }) => {
                let header = header.as_ref().map(|header| format!("{header}=")).unwrap_or_default();
                ("secret", format!("{header}{variable}@{origin}"))
            }
            Self::Env(name) => ("env", name.clone()),
            Self::Decisions => return f.write_str("--decisions"),
            Self::Workspace => return f.write_str("--workspace"),
            Self::Browser => return f.write_str("--browser"),
            Self::Tools => return f.write_str("--tools"),
            Self::Storage => return f.write_str("--storage"),
        };
        write!(f, "--{flag} {}", quote_shell_word(&value))
    }
}

impl SecretGrant {
    pub fn new(variable: &str, origin: &str, header: Option<&str>) -> Result<Self, InvalidGrant> {
        if let Some(header) = header.filter(|header| HeaderName::from_str(header).is_err()) {
            return Err(InvalidGrant::Header(header.into()));
        }
        Ok(Self {
            variable: parse_variable_name(variable)?,
            origin: origin.parse()?,
            header: header.map(str::to_lowercase),
        })
    }
}

impl FromStr for SecretGrant {
    type Err = InvalidGrant;

    fn from_str(text: &str) -> Result<Self, InvalidGrant> {
        let (source, origin) = text.split_once('@').ok_or(InvalidGrant::Secret)?;
        match source.split_once('=') {
            Some((header, variable)) => Self::new(variable, origin, Some(header)),
            None => Self::new(source, origin, None),
        }
    }
}

pub fn parse_variable_name(name: &str) -> Result<String, InvalidGrant> {
    let is_valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_valid.then(|| name.into()).ok_or(InvalidGrant::Variable)
}

/// Quotes `word` for a command that the user may paste, since a guest controls some arguments.
pub fn quote_shell_word(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).expect("only NUL cannot be quoted").into()
}
