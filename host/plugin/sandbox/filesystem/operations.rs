//! The methods of `descriptor` that take a path or can make a file larger.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, HostDescriptor, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult};

use super::descriptor_paths::{AccessMode, Fd, READ_ACCESS, WRITE_ACCESS};
use super::mounts::{FilesystemView, Target};
use super::quota::{self, FileQuota, QuotaStream};
use crate::capability::volume::ENTRY_BYTES;

const VIRTUAL_DIRECTORY_STAT: DescriptorStat = DescriptorStat {
    type_: DescriptorType::Directory,
    link_count: 1,
    size: 0,
    data_access_timestamp: None,
    data_modification_timestamp: None,
    status_change_timestamp: None,
};

pub async fn open_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    follow: PathFlags,
    path: String,
    open: OpenFlags,
    flags: DescriptorFlags,
) -> FsResult<Fd> {
    let mode = AccessMode::from_flags(open, flags);
    let target = view.resolve_target(&fd, path, Some(mode))?;
    if open.contains(OpenFlags::CREATE) {
        reserve_entry(&mut view, &target).await?;
    }
    let (directory, Target { relative_path, location, .. }) = (target.get_directory(), target);
    let result = view.wasi.open_at(directory, follow, relative_path, open, flags).await;
    let new_fd = view.record_access(&location, mode, result)?;
    if let (Some(volume), Descriptor::File(it)) = (&location.volume, view.wasi.table.get(&new_fd)?)
    {
        volume.track_open_file(&it.file);
    }
    view.filesystem.descriptor_paths.0.insert(new_fd.rep(), location);
    Ok(new_fd)
}

pub async fn stat_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    follow: PathFlags,
    path: String,
) -> FsResult<DescriptorStat> {
    if view.is_virtual_directory(&fd, &path) {
        return Ok(VIRTUAL_DIRECTORY_STAT);
    }
    let target = view.resolve_target(&fd, path, Some(READ_ACCESS))?;
    let result = view.wasi.stat_at(target.get_directory(), follow, target.relative_path).await;
    view.record_access(&target.location, READ_ACCESS, result)
}

/// libc pairs it with `stat-at`, which records the access.
pub async fn metadata_hash_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    follow: PathFlags,
    path: String,
) -> FsResult<MetadataHashValue> {
    if view.is_virtual_directory(&fd, &path) {
        let path = view.filesystem.descriptor_paths.resolve_path(&fd, &path).path;
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(path);
        return Ok(MetadataHashValue { lower: hash, upper: 0 });
    }
    let target = view.resolve_target(&fd, path, None)?;
    view.wasi.metadata_hash_at(target.get_directory(), follow, target.relative_path).await
}

pub async fn readlink_at(mut view: FilesystemView<'_>, fd: Fd, path: String) -> FsResult<String> {
    if view.is_virtual_directory(&fd, &path) {
        return Err(ErrorCode::Invalid.into());
    }
    let target = view.resolve_target(&fd, path, None)?;
    view.wasi.readlink_at(target.get_directory(), target.relative_path).await
}

pub async fn set_times_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    follow: PathFlags,
    path: String,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> FsResult<()> {
    let target = view.resolve_target(&fd, path, None)?;
    let directory = target.get_directory();
    view.wasi.set_times_at(directory, follow, target.relative_path, accessed, modified).await
}

pub async fn create_directory_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    path: String,
) -> FsResult<()> {
    if view.is_virtual_directory(&fd, &path) {
        return Err(ErrorCode::Exist.into());
    }
    let target = view.resolve_target(&fd, path, Some(WRITE_ACCESS))?;
    reserve_entry(&mut view, &target).await?;
    let result = view.wasi.create_directory_at(target.get_directory(), target.relative_path).await;
    let result = match view.filesystem.lock_directories.try_acquire(&target.location) {
        Some(true) => Ok(()),
        Some(false) => result.and(Err(ErrorCode::Exist.into())),
        None => result,
    };
    view.record_access(&target.location, WRITE_ACCESS, result)
}

pub async fn remove_directory_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    path: String,
) -> FsResult<()> {
    let target = view.resolve_target(&fd, path, Some(WRITE_ACCESS))?;
    let result = view.wasi.remove_directory_at(target.get_directory(), target.relative_path).await;
    if result.is_ok() {
        view.filesystem.lock_directories.release(&target.location);
    }
    view.record_access(&target.location, WRITE_ACCESS, result)
}

pub async fn unlink_file_at(mut view: FilesystemView<'_>, fd: Fd, path: String) -> FsResult<()> {
    let target = view.resolve_target(&fd, path, Some(WRITE_ACCESS))?;
    let result = view.wasi.unlink_file_at(target.get_directory(), target.relative_path).await;
    view.record_access(&target.location, WRITE_ACCESS, result)
}

/// Each volume behaves as a separate device, because a rename into it would bypass its quota.
pub async fn rename_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    path: String,
    new_fd: Fd,
    new_path: String,
) -> FsResult<()> {
    let old = view.resolve_target(&fd, path, Some(WRITE_ACCESS))?;
    let new = view.resolve_target(&new_fd, new_path, Some(WRITE_ACCESS))?;
    if old.location.volume != new.location.volume {
        return Err(ErrorCode::CrossDevice.into());
    }
    let (directory, new_directory) = (old.get_directory(), new.get_directory());
    let result =
        view.wasi.rename_at(directory, old.relative_path, new_directory, new.relative_path).await;
    view.record_access(&old.location, WRITE_ACCESS, result)
}

pub async fn link_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    follow: PathFlags,
    path: String,
    new_fd: Fd,
    new_path: String,
) -> FsResult<()> {
    let old = view.resolve_target(&fd, path, None)?;
    let new = view.resolve_target(&new_fd, new_path, None)?;
    if old.location.volume.is_some() || new.location.volume.is_some() {
        return Err(ErrorCode::Unsupported.into());
    }
    let (directory, new_directory) = (old.get_directory(), new.get_directory());
    view.wasi.link_at(directory, follow, old.relative_path, new_directory, new.relative_path).await
}

pub async fn symlink_at(
    mut view: FilesystemView<'_>,
    fd: Fd,
    contents: String,
    path: String,
) -> FsResult<()> {
    let target = view.resolve_target(&fd, path, None)?;
    if target.location.volume.is_some() {
        return Err(ErrorCode::Unsupported.into());
    }
    view.wasi.symlink_at(target.get_directory(), contents, target.relative_path).await
}

pub async fn set_size(mut view: FilesystemView<'_>, fd: Fd, size: u64) -> FsResult<()> {
    if let Some(quota) = find_quota(&view, &fd) {
        quota.reserve_size(size)?;
    }
    view.wasi.set_size(fd, size).await
}

pub async fn write(
    mut view: FilesystemView<'_>,
    fd: Fd,
    bytes: Vec<u8>,
    offset: u64,
) -> FsResult<u64> {
    if let Some(quota) = find_quota(&view, &fd) {
        quota.reserve_size(offset.saturating_add(bytes.len() as u64))?;
    }
    view.wasi.write(fd, bytes, offset).await
}

pub async fn write_via_stream(
    view: FilesystemView<'_>,
    fd: Fd,
    offset: u64,
) -> FsResult<Resource<DynOutputStream>> {
    open_output_stream(view, fd, Some(offset))
}

pub async fn append_via_stream(
    view: FilesystemView<'_>,
    fd: Fd,
) -> FsResult<Resource<DynOutputStream>> {
    open_output_stream(view, fd, None)
}

/// Without an `offset`, the stream appends.
fn open_output_stream(
    mut view: FilesystemView<'_>,
    fd: Fd,
    offset: Option<u64>,
) -> FsResult<Resource<DynOutputStream>> {
    let quota = find_quota(&view, &fd);
    let stream = match offset {
        Some(offset) => view.wasi.write_via_stream(fd, offset)?,
        None => view.wasi.append_via_stream(fd)?,
    };
    let Some(quota) = quota else { return Ok(stream) };
    let inner = view.wasi.table.delete(stream)?;
    Ok(view.wasi.table.push::<DynOutputStream>(Box::new(QuotaStream { inner, quota, offset }))?)
}

/// Returns `None` unless `fd` is a file in a volume.
fn find_quota(view: &FilesystemView<'_>, fd: &Fd) -> Option<FileQuota> {
    let volume = view.filesystem.descriptor_paths.0.get(&fd.rep())?.volume.clone()?;
    let Descriptor::File(file) = view.wasi.table.get(fd).ok()? else { return None };
    Some(FileQuota { volume, file: file.file.clone(), context: view.context.clone() })
}

/// An existing entry needs no space, so a file in a full volume can be truncated.
async fn reserve_entry(view: &mut FilesystemView<'_>, target: &Target) -> FsResult<()> {
    let Some(volume) = &target.location.volume else { return Ok(()) };
    let path = target.relative_path.clone();
    if view.wasi.stat_at(target.get_directory(), PathFlags::empty(), path).await.is_err() {
        quota::reserve_bytes(volume, ENTRY_BYTES, view.context)?;
    }
    Ok(())
}
