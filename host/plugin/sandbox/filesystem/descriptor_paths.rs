//! Maps a guest's descriptors to host paths, so that a denial can name the path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use path_clean::PathClean;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, OpenFlags};

use crate::capability::Denial;
use crate::capability::volume::Volume;

/// Runtimes look here for time zones and the like, and work without them.
const SYSTEM_DIRECTORIES: [&str; 7] = ["/dev", "/etc", "/lib", "/proc", "/share", "/sys", "/usr"];

pub type Fd = Resource<Descriptor>;

/// Keyed by the descriptor's index in the resource table.
#[derive(Default)]
pub struct DescriptorPaths(pub HashMap<u32, DescriptorPath>);

#[derive(Clone)]
pub struct DescriptorPath {
    pub path: PathBuf,
    /// The granted directory or mount point that contains `path`, and whether it is writable.
    pub grant: Option<(PathBuf, bool)>,
    pub volume: Option<Arc<Volume>>,
}

#[derive(Clone, Copy)]
pub struct AccessMode {
    pub is_write: bool,
    is_directory: bool,
}

pub const READ_ACCESS: AccessMode = AccessMode { is_write: false, is_directory: false };
pub const WRITE_ACCESS: AccessMode = AccessMode { is_write: true, is_directory: false };

impl DescriptorPaths {
    pub fn resolve_path(&self, fd: &Fd, path: &str) -> DescriptorPath {
        let base = self.0.get(&fd.rep()).cloned().unwrap_or_else(DescriptorPath::from_root);
        DescriptorPath { path: base.path.join(path).clean(), ..base }
    }
}

impl DescriptorPath {
    pub fn from_root() -> Self {
        Self { path: "/".into(), grant: None, volume: None }
    }

    /// Returns `None` for a path that componentize-py embeds, or a placeholder such as `<string>`,
    /// where tracebacks look for source.
    pub fn build_denial(&self, mode: AccessMode) -> Option<Denial> {
        let path = self.path.clone();
        match (&self.grant, self.path.ancestors().collect::<Vec<_>>().as_slice()) {
            (Some((directory, is_writable)), _)
                if path.starts_with(directory) && (*is_writable || !mode.is_write) =>
            {
                Some(Denial::Symlink(path))
            }

            (None, [.., top, _root]) if !top.exists() => {
                let name = top.file_name()?.to_string_lossy();
                let is_embedded = name.parse::<u32>().is_ok()
                    || ["bundled", "python", "world"].contains(&&*name)
                    || (name.starts_with('<') && name.ends_with('>'));
                (!is_embedded).then_some(Denial::RelativePath(path))
            }
            _ => Some(mode.build_path_denial(path)),
        }
    }

    pub fn is_system_path(&self) -> bool {
        let is_top_level = self.path.parent().is_none_or(|parent| parent == Path::new("/"));
        self.grant.is_none()
            && (is_top_level
                || SYSTEM_DIRECTORIES.iter().any(|directory| self.path.starts_with(directory)))
    }
}

impl AccessMode {
    pub fn build_path_denial(self, path: PathBuf) -> Denial {
        Denial::Path { path, is_directory: self.is_directory, is_write: self.is_write }
    }

    pub fn from_flags(open: OpenFlags, flags: DescriptorFlags) -> Self {
        let is_write = open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
            || flags.contains(DescriptorFlags::WRITE);
        Self { is_write, is_directory: open.contains(OpenFlags::DIRECTORY) }
    }
}
