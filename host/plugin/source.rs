//! Where a plugin comes from.

use std::fmt;
use std::path::PathBuf;

use super::builtin::Builtin;
use crate::capability::resolve_symlinks;

#[derive(Clone, Debug, PartialEq)]
pub enum PluginSource {
    Builtin(&'static Builtin),
    File(PathBuf),
}

/// How a group of sources was found, which determines the rules for its plugins.
#[derive(Clone, Copy, PartialEq)]
pub enum GroupKind {
    /// The built-ins, or the user's plugin directory.
    Standard,
    /// The `plugins` directory of the workspace, or the locked plugins of its project.
    Local {
        is_trusted: bool,
        may_replace: bool,
    },
    NamedDirectory,
    /// The user named this file, so a failure to load it is an error.
    NamedFile,
}

impl PluginSource {
    /// Returns the plugin's name, which is the stem of its file.
    pub fn get_name(&self) -> String {
        match self {
            Self::Builtin(builtin) => builtin.name.into(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
        }
    }

    /// Resolves symlinks in the directory only: a plugin file that is a symlink keeps its own path.
    pub(super) fn resolve_path(&self) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        let directory =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let path = resolve_symlinks(directory).join(path.file_name().unwrap_or_default());
        // JSON cannot store a path that is not UTF-8.
        Some(path.to_string_lossy().into_owned().into())
    }

    pub(super) fn is_same_file(&self, other: &Self) -> bool {
        let (Self::File(left), Self::File(right)) = (self, other) else { return false };
        left.file_name() == right.file_name()
            && left.canonicalize().is_ok_and(|left| right.canonicalize().is_ok_and(|it| it == left))
    }
}

impl fmt::Display for PluginSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(_) => f.write_str("built in"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

impl GroupKind {
    pub fn is_untrusted(self) -> bool {
        matches!(self, Self::Local { is_trusted: false, .. })
    }

    /// Returns whether the group's tools may replace those of earlier groups.
    pub fn may_replace(self) -> bool {
        !matches!(self, Self::Local { may_replace: false, .. })
    }
}
