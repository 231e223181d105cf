//! Detects changes to the source files of a project.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// What toolchains and package managers write, at the top of a project.
const OUTPUT_NAMES: [&str; 5] = ["Cargo.lock", "build", "target", "uv.lock", "venv"];
/// The same, at any depth.
const NESTED_OUTPUT_NAMES: [&str; 2] = ["__pycache__", "node_modules"];

/// The modification time and the size of each source file.
type Snapshot = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

pub struct SourceWatcher {
    directory: PathBuf,
    output_path: Option<PathBuf>,
    snapshot: Snapshot,
}

impl SourceWatcher {
    /// `output_path` is not a source, even if it is inside `directory`. Both are canonical.
    pub fn start(directory: &Path, output_path: Option<PathBuf>) -> Self {
        let snapshot = take_snapshot(directory, output_path.as_deref());
        Self { directory: directory.into(), output_path, snapshot }
    }

    /// Waits until the sources differ from what the last call saw, and have stopped changing.
    pub async fn wait_for_change(&mut self) {
        let mut has_changed = false;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let snapshot = take_snapshot(&self.directory, self.output_path.as_deref());
            if snapshot != self.snapshot {
                (self.snapshot, has_changed) = (snapshot, true);
            } else if has_changed {
                return;
            }
        }
    }
}

/// Follows symlinks to files, but not to directories, which could form a cycle.
fn take_snapshot(root: &Path, output_path: Option<&Path>) -> Snapshot {
    let (mut snapshot, mut directories) = (Snapshot::new(), vec![root.to_owned()]);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let name = name.to_string_lossy();
            if name.starts_with('.')
                || name.ends_with(".wasm")
                || Some(&*path) == output_path
                || NESTED_OUTPUT_NAMES.contains(&&*name)
                || (directory == root && OUTPUT_NAMES.contains(&&*name))
            {
                continue;
            } else if entry.file_type().is_ok_and(|it| it.is_dir()) {
                directories.push(path);
            } else if let Ok(metadata) = path.metadata() {
                snapshot.insert(path, (metadata.modified().ok(), metadata.len()));
            }
        }
    }
    snapshot
}
