//! Deletes the installed components that no project locks any more.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use crate::limits::UNUSED_COMPONENT_TTL;

/// Each version has a subdirectory of `directory`, whose modification time is when it was last
/// seen among `used_paths`. Errors are ignored, because pruning only saves disk space.
pub fn prune_components<'a>(directory: &Path, used_paths: impl Iterator<Item = &'a Path>) {
    let used_names: HashSet<_> = used_paths.filter_map(|it| it.parent()?.file_name()).collect();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let get_age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if used_names.contains(entry.file_name().as_os_str()) {
            _ = File::open(entry.path()).and_then(|it| it.set_modified(SystemTime::now()));
        } else if get_age().is_some_and(|age| age > UNUSED_COMPONENT_TTL) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
