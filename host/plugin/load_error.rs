//! The reasons why a plugin does not load.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sandbox::{CompileError, Crash, HostError, LinkError};
use super::source::PluginSource;
use super::{manifest, preflight, project};
use crate::{limits, store};

/// A file or directory that did not load.
#[derive(Debug)]
pub struct LoadFailure {
    pub source: PluginSource,
    pub cause: LoadError,
}

/// Each message is a clause about the file.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is larger than the limit of {}", limits::MAX_PLUGIN_FILE_BYTES)]
    TooLarge,
    #[error("the file has changed since it was loaded")]
    Changed,
    #[error(transparent)]
    Preflight(#[from] preflight::Error),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error("it did not compile within {} s; touch the file to retry", limits::COMPILE_TIMEOUT.as_secs())]
    CompileTimeout,
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("in `describe`, it {0}")]
    Describe(Crash),
    #[error("it did not describe itself within {} s; touch the file to retry", .0.as_secs_f64())]
    DescribeTimeout(Duration),
    #[error(transparent)]
    Manifest(#[from] manifest::Error),
    #[error("it and {other} both offer the tool {tool}")]
    DuplicateTool { tool: String, other: PluginSource },
    #[error("it may not replace the tool {0} until you run `llx trust` in this directory")]
    ReplacementDenied(String),
    #[error("{0}; `llx trust` in this directory lifts the limit")]
    Untrusted(#[from] UntrustedLimitError),
    #[error("no plugin has grants until it can be read. {0}")]
    Grants(store::Error),
    #[error("{} pins it, but it is not installed; run `llx plugin sync`", project::LOCK_FILE_NAME)]
    NotSynced,
    #[error("{}", .0.to_string().trim_end_matches('.'))]
    Project(project::Error),
    /// The message of a failure in the cache.
    #[error("{0}")]
    Cached(String),
    #[error(transparent)]
    Host(#[from] HostError),
}

/// An untrusted plugin directory exceeded one of its limits.
#[derive(Debug, thiserror::Error)]
pub enum UntrustedLimitError {
    #[error(
        "an untrusted directory may hold at most {} plugin files",
        limits::MAX_UNTRUSTED_FILE_COUNT
    )]
    FileCount,
    #[error("an untrusted directory may offer at most {} tools", limits::MAX_UNTRUSTED_TOOL_COUNT)]
    ToolCount,
    #[error(
        "an untrusted directory may offer at most {} of tool definitions",
        limits::MAX_UNTRUSTED_MANIFEST_BYTES
    )]
    ManifestSize,
    #[error("it did not load within the {} s that an untrusted directory has", limits::UNTRUSTED_LOAD_TIMEOUT.as_secs())]
    Timeout,
    #[error("other files used up this untrusted directory's load time, so it loads in a later run")]
    Deferred,
}

/// An error that prevents a registry from being built.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot read the plugin path {}: {}.", .0.source, .0.cause)]
    Path(LoadFailure),
    #[error(transparent)]
    Grants(#[from] store::Error),
    #[error("The plugin {} did not load: {}.", .0.source, .0.cause)]
    NamedFile(LoadFailure),
    #[error("{first} and {second} both offer the tool {tool}.")]
    DuplicateTool { tool: String, first: PluginSource, second: PluginSource },
    #[error("The excluded name {0} matches no tool or plugin.")]
    UnknownExclusion(String),
}

/// What a failure depends on, which determines how it is cached.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub enum FailureKind {
    /// Only the file's content.
    Invalid,
    /// The content, and the limits on size, memory and CPU time.
    LimitExceeded,
    /// Also the machine's load, as a wall-clock timeout does.
    Transient,
}

impl LoadError {
    /// Returns `None` for an error that the file's content did not cause.
    pub fn get_failure_kind(&self) -> Option<FailureKind> {
        match self {
            Self::Compile(CompileError::Crashed(_))
            | Self::CompileTimeout
            | Self::Describe(Crash::Other(_))
            | Self::DescribeTimeout(_)
            | Self::Untrusted(UntrustedLimitError::Timeout) => Some(FailureKind::Transient),
            Self::Compile(CompileError::MemoryLimit(_) | CompileError::CpuTimeLimit(_))
            | Self::Untrusted(UntrustedLimitError::ManifestSize) => {
                Some(FailureKind::LimitExceeded)
            }
            Self::Preflight(_)
            | Self::Compile(CompileError::Invalid(_))
            | Self::Link(LinkError::Import(_) | LinkError::Interface)
            | Self::Describe(_)
            | Self::Manifest(_) => Some(FailureKind::Invalid),
            _ => None,
        }
    }
}
