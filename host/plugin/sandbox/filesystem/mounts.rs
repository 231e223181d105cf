//! Resolves a guest's path to the directory that serves it, and records the access.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use wasmtime_wasi::filesystem::{Descriptor, Dir, WasiFilesystemCtxView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::{FsPerms, OpenMode};

use super::super::call_context::CurrentCall;
use super::descriptor_paths::{AccessMode, DescriptorPath, DescriptorPaths, Fd, READ_ACCESS};
use super::lock_directories::LockDirectories;
use crate::capability::volume::{STORAGE_MOUNT_POINT, Volume};
use crate::capability::{Access, Conflict, Denial, Directory, Grant};

const READ_WRITE: OpenMode = OpenMode::READ.union(OpenMode::WRITE);

/// The filesystem state of one instance.
pub struct Filesystem {
    pub(super) descriptor_paths: DescriptorPaths,
    pub(super) lock_directories: LockDirectories,
    /// `None` for an instance that only describes its plugin.
    pub temporary_volume: Option<Arc<Volume>>,
    /// The mount point and the table index of each volume that the guest has used.
    mounted_volumes: Vec<(&'static str, u32)>,
}

/// What a filesystem operation borrows from its store.
pub struct FilesystemView<'a> {
    pub filesystem: &'a mut Filesystem,
    pub wasi: WasiFilesystemCtxView<'a>,
    pub access: &'a Access,
    pub context: &'a CurrentCall,
}

/// A path in a granted directory or a volume.
pub struct Target {
    directory_index: u32,
    /// Relative to [`Self::get_directory`].
    pub relative_path: String,
    pub location: DescriptorPath,
}

impl Filesystem {
    pub fn new(access: &Access) -> Self {
        Self {
            descriptor_paths: DescriptorPaths::default(),
            lock_directories: LockDirectories::default(),
            temporary_volume: access.create_temporary_volume().map(Arc::new),
            mounted_volumes: Vec::new(),
        }
    }
}

impl Target {
    pub fn get_directory(&self) -> Fd {
        Fd::new_borrow(self.directory_index)
    }
}

impl FilesystemView<'_> {
    /// Returns the granted directories and the virtual root. Without that root, the guest's libc
    /// would reject other paths itself, and the host could not name them.
    pub(super) fn open_preopens(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let context = self.context.get();
        let granted = self.access.open_directories().filter_map(|directory| {
            directory.map_err(|conflict| context.record_nonfatal_denial(conflict.into())).ok()
        });
        let granted = granted.map(|Directory { path, handle, is_writable }| {
            let directory = match is_writable {
                true => Dir::new(handle, FsPerms::ReadWrite, READ_WRITE, false),
                false => Dir::new(handle, FsPerms::ReadOnly, OpenMode::READ, false),
            };
            let grant = Some((path.clone(), is_writable));
            (directory, DescriptorPath { path, grant, volume: None })
        });
        // libc answers `access("/tmp", W_OK)` from the mode of this descriptor.
        let root = Dir::new(File::open("/dev/null")?, FsPerms::ReadOnly, READ_WRITE, false);

        let mut preopens = Vec::new();
        for (directory, location) in granted.chain([(root, DescriptorPath::from_root())]) {
            let fd = self.wasi.table.push(Descriptor::Dir(directory))?;
            let name = location.path.to_string_lossy().into();
            self.filesystem.descriptor_paths.0.insert(fd.rep(), location);
            preopens.push((fd, name));
        }
        Ok(preopens)
    }

    /// Returns true for a mount point or an ancestor of a grant. Resolving a path inspects each of
    /// those, so they appear as directories, without any of the host's metadata.
    pub(super) fn is_virtual_directory(&self, fd: &Fd, path: &str) -> bool {
        let DescriptorPath { path, grant, .. } =
            self.filesystem.descriptor_paths.resolve_path(fd, path);
        let mut volumes = self.filesystem.temporary_volume.iter().chain(self.access.get_storage());
        grant.is_none()
            && (volumes.any(|it| Path::new(it.get_mount_point()).starts_with(&path))
                || self.list_granted_paths().any(|it| it != path && it.starts_with(&path)))
    }

    /// Fails outside the granted directories and the volumes, and records that as an access in
    /// `mode`. Without a `mode`, the denial does not fail the call.
    pub(super) fn resolve_target(
        &mut self,
        fd: &Fd,
        path: String,
        mode: Option<AccessMode>,
    ) -> FsResult<Target> {
        let location = self.filesystem.descriptor_paths.resolve_path(fd, &path);
        if location.grant.is_some() {
            return Ok(Target { directory_index: fd.rep(), relative_path: path, location });
        }
        let Some((volume, relative_path)) = self.find_volume(&location.path) else {
            let result = Err(ErrorCode::NotPermitted.into());
            return match mode {
                Some(mode) => self.record_access(&location, mode, result),
                None => {
                    self.record_denial(&location, READ_ACCESS, true);
                    result
                }
            };
        };
        let directory_index = self.mount_volume(&volume)?;
        let grant = Some((volume.get_mount_point().into(), true));
        let location = DescriptorPath { grant, volume: Some(volume), ..location };
        Ok(Target { directory_index, relative_path, location })
    }

    /// Returns the volume that contains the absolute `path`, and the path within it.
    fn find_volume(&self, path: &Path) -> Option<(Arc<Volume>, String)> {
        let mut volumes = self.filesystem.temporary_volume.iter().chain(self.access.get_storage());
        let (volume, relative_path) =
            volumes.find_map(|it| Some((it, path.strip_prefix(it.get_mount_point()).ok()?)))?;
        let mount_point = Path::new(volume.get_mount_point());
        // The user's own files below the host's /tmp are denied by name, instead of appearing absent.
        let is_host_path = relative_path.iter().next().is_some_and(|name| {
            let mut host_paths =
                self.list_granted_paths().chain(self.access.get_working_directory());
            !volume.is_persistent() && host_paths.any(|it| it.starts_with(mount_point.join(name)))
        });
        if is_host_path || self.list_granted_paths().any(|it| it == mount_point) {
            return None;
        }
        let relative_path = relative_path.to_str().filter(|it| !it.is_empty()).unwrap_or(".");
        Some((volume.clone(), relative_path.into()))
    }

    /// Returns the table index of the volume's root, which is opened on first use.
    fn mount_volume(&mut self, volume: &Volume) -> FsResult<u32> {
        let (mount_point, mounted) =
            (volume.get_mount_point(), &mut self.filesystem.mounted_volumes);
        if let Some(&(_, index)) = mounted.iter().find(|(path, _)| *path == mount_point) {
            return Ok(index);
        }
        let root = volume.open_root().inspect_err(|error| {
            let conflict = Conflict::Unusable(volume.get_host_path().into(), error.to_string());
            self.context.get().record_denial(Denial::Unmountable(mount_point, conflict));
        })?;
        let root = Descriptor::Dir(Dir::new(root, FsPerms::ReadWrite, READ_WRITE, false));
        let index = self.wasi.table.push(root)?.rep();
        mounted.push((mount_point, index));
        Ok(index)
    }

    fn list_granted_paths(&self) -> impl Iterator<Item = &Path> {
        self.access.permissions.allow.iter().filter_map(|grant| match grant {
            Grant::Read(path) | Grant::Write(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// Returns `result`.
    pub(super) fn record_access<T>(
        &self,
        location: &DescriptorPath,
        mode: AccessMode,
        result: FsResult<T>,
    ) -> FsResult<T> {
        let error = result.as_ref().err().and_then(|error| error.downcast_ref());
        let is_denied = error == Some(&ErrorCode::NotPermitted);
        let (context, path) = (self.context.get(), &location.path);
        let operation = if mode.is_write { "write" } else { "read" };
        context.record_access(format!("{operation} {}", path.display()), !is_denied);
        let is_temporary = location.volume.as_ref().is_some_and(|it| !it.is_persistent());
        match error {
            None if !is_temporary => self.access.mark_tainted(),
            Some(ErrorCode::NotPermitted) => self.record_denial(location, mode, false),
            // If the call fails, the plugin may have been given a path in the host's /tmp.
            Some(ErrorCode::NoEntry) if is_temporary && !mode.is_write && path.exists() => {
                context.record_nonfatal_denial(mode.build_path_denial(path.clone()))
            }
            _ => {}
        }
        result
    }

    fn record_denial(&self, location: &DescriptorPath, mode: AccessMode, is_probe: bool) {
        let (context, path) = (self.context.get(), &location.path);
        let is_storage_path = location.grant.is_none() && path.starts_with(STORAGE_MOUNT_POINT);
        let lacks_storage =
            self.access.settings.storage.is_some() && self.access.get_storage().is_none();
        let (denial, is_harmless) = match location.build_denial(mode) {
            _ if is_storage_path && lacks_storage => (Denial::Import(Grant::Storage), false),
            Some(Denial::RelativePath(_)) if is_storage_path => {
                (Denial::Import(Grant::Storage), true)
            }
            Some(denial @ Denial::RelativePath(_)) => (denial, true),
            Some(denial) => {
                // Creating a path walks the directories above it.
                let is_ancestor =
                    self.list_granted_paths().any(|it| it != path && it.starts_with(path));
                (denial, is_ancestor || location.is_system_path())
            }
            None => return,
        };
        match is_probe || is_harmless {
            true => context.record_nonfatal_denial(denial),
            false => context.record_denial(denial),
        }
    }
}
