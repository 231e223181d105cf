//! A snapshot of the process's environment variables.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

/// The environment variables as they were at startup. Clones share the snapshot.
#[derive(Clone, Default)]
pub struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    pub fn capture() -> Self {
        env::vars_os().collect()
    }

    /// Returns the trimmed value. A blank variable counts as unset.
    pub fn get(&self, name: &str) -> Option<String> {
        super::trim_to_option(&self.get_raw(name)?.to_string_lossy())
    }

    pub fn get_raw(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }
}

impl<Name: Into<OsString>, Value: Into<OsString>> FromIterator<(Name, Value)> for Environment {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(variables: I) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(Arc::new(variables.collect()))
    }
}
