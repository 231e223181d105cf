//! Detects changes to the files from which a registry is built.

use std::path::PathBuf;

use super::discovery::SearchPaths;
use super::file::FileFingerprint;
use super::source::PluginSource;

/// The fingerprints of the plugin files, the project's files and the grants file.
#[derive(Clone, PartialEq)]
pub struct FileSnapshot(Vec<(FileFingerprint, PathBuf)>);

impl FileSnapshot {
    pub(super) fn new(search_paths: &SearchPaths, grants_path: Option<PathBuf>) -> Self {
        let groups = search_paths.list_groups().into_iter();
        let paths = groups.flat_map(|group| group.sources).flatten().filter_map(|source| {
            if let PluginSource::File(path) = source { Some(path) } else { None }
        });
        let add_fingerprint =
            |path: PathBuf| Some((FileFingerprint::from_metadata(&path.metadata().ok()?), path));
        Self(
            paths
                .chain(search_paths.list_project_files())
                .chain(grants_path)
                .filter_map(add_fingerprint)
                .collect(),
        )
    }
}
