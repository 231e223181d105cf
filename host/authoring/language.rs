//! The languages that have an SDK.

use std::path::Path;

use super::error::Error;
use super::toolchain::{Build, BuildResult, Toolchain};
use super::{javascript, python, rust};
use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::JavaScript];

    /// Fails unless `directory` contains the marker file of exactly one language.
    pub fn detect(directory: &Path) -> Result<Self, Error> {
        let mut matches = Self::ALL.into_iter().filter_map(|language| {
            let mut marker_files = language.get_toolchain().marker_files.iter();
            Some((language, *marker_files.find(|file| directory.join(file).exists())?))
        });
        match (matches.next(), matches.next()) {
            (Some((language, _)), None) => Ok(language),
            (Some((_, first)), Some((_, second))) => Err(Error::AmbiguousLanguage(first, second)),
            (None, _) => Err(Error::NotAProject(directory.into())),
        }
    }

    pub fn get_name(self) -> &'static str {
        self.get_toolchain().name
    }

    pub fn get_entry_point(self) -> &'static str {
        self.get_toolchain().entry_point
    }

    fn get_toolchain(self) -> &'static Toolchain {
        match self {
            Self::Rust => &rust::TOOLCHAIN,
            Self::Python => &python::TOOLCHAIN,
            Self::JavaScript => &javascript::TOOLCHAIN,
        }
    }
}

/// Builds the project at the canonical path `directory`.
pub fn build_component(
    config: &Config,
    directory: &Path,
    language: Language,
) -> Result<BuildResult, Error> {
    (language.get_toolchain().build)(&Build::new(config, directory)?)
}
