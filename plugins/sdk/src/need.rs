//! The permissions that a plugin can request.

use crate::Secret;
use crate::bindings::exports::toolhost::plugin::tools;

/// A permission that the plugin requests. Only the user can grant it.
///
/// An origin may contain `{key}` for the value of a [configuration key](crate::config::Key).
#[derive(Clone, Debug)]
pub enum Need {
    /// Requests to an origin, such as `https://api.example.com` or `{base_url}`.
    Http(String),
    /// Reading below a directory.
    Read(String),
    /// Reading and writing below a directory.
    Write(String),
    /// A credential that the host adds to the requests to one origin.
    Secret(Secret),
    /// The value of an environment variable.
    Env(String),
    /// Querying the decision model, through [`decisions`](crate::decisions).
    Decisions,
    /// The files of the task's workspace, through [`workspace`](crate::workspace).
    Workspace,
    /// Driving a browser, through [`browser`](crate::browser).
    Browser,
    /// The private directory `/data`, which persists between runs.
    Storage,
    /// Calling the other tools of the run, through [`call_tool`](crate::call_tool).
    Tools,
}

impl Need {
    /// Requests that the host send the value of `variable` to `origin`, as a bearer token.
    pub fn bearer_token(variable: &str, origin: &str) -> Self {
        Self::Secret(Secret { variable: variable.into(), origin: origin.into(), header: None })
    }

    /// Returns `None` for a need that the WIT has in `metadata`, and not in `tools`.
    #[doc(hidden)]
    pub fn into_wit(self) -> Option<tools::Need> {
        Some(match self {
            Self::Http(origin) => tools::Need::Http(origin),
            Self::Read(path) => tools::Need::Read(path),
            Self::Write(path) => tools::Need::Write(path),
            Self::Secret(secret) => tools::Need::Secret(secret),
            Self::Env(name) => tools::Need::Env(name),
            Self::Decisions => tools::Need::Decisions,
            Self::Workspace => tools::Need::Workspace,
            Self::Browser => tools::Need::Browser,
            Self::Storage | Self::Tools => return None,
        })
    }
}
