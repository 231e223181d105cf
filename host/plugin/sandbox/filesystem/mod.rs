//! A guest's filesystem: its granted directories, and a virtual root with `/tmp` and `/data`.
//!
//! Wasmtime's implementation performs and confines each operation. These wrappers select the
//! directory, record the access and enforce the quotas.

mod descriptor_paths;
mod lock_directories;
mod mounts;
mod operations;
mod quota;

use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, NewTimestamp, OpenFlags, PathFlags,
};

use self::descriptor_paths::Fd;
pub use self::mounts::{Filesystem, FilesystemView};

/// The version that Wasmtime defines. It serves guests built on any 0.2.
const WASI_VERSION: &str = "0.2.12";

/// Defines each method of `descriptor` as the function of the same name in `operations`.
macro_rules! define_methods {
    ($types:ident, $($method:ident($($argument:ident: $ty:ty),*);)*) => {$(
        $types.func_wrap_async(
            &format!("[method]descriptor.{}", stringify!($method).replace('_', "-")),
            |mut store: StoreContextMut<'_, T>, (fd, $($argument),*): (Fd, $($ty),*)| {
                Box::new(async move {
                    match operations::$method(get_view(&mut store), fd, $($argument),*).await {
                        Ok(value) => Ok((Ok(value),)),
                        Err(error) => Ok((Err(error.downcast()?),)),
                    }
                })
            },
        )?;
    )*};
}

/// The state of a store whose guest has a [`Filesystem`].
pub trait HasFilesystem: Send + 'static {
    fn get_filesystem_view(&mut self) -> FilesystemView<'_>;
}

fn get_view<'a>(store: &'a mut StoreContextMut<'_, impl HasFilesystem>) -> FilesystemView<'a> {
    store.data_mut().get_filesystem_view()
}

pub fn add_to_linker<T: HasFilesystem>(linker: &mut Linker<T>) -> Result<()> {
    linker.allow_shadowing(true);
    linker
        .instance(&format!("wasi:filesystem/preopens@{WASI_VERSION}"))?
        .func_wrap("get-directories", |mut store: StoreContextMut<'_, T>, (): ()| {
            Ok((get_view(&mut store).open_preopens()?,))
        })?;

    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    define_methods! {
        types,
        open_at(follow: PathFlags, path: String, open: OpenFlags, flags: DescriptorFlags);
        stat_at(follow: PathFlags, path: String);
        metadata_hash_at(follow: PathFlags, path: String);
        readlink_at(path: String);
        set_times_at(follow: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp);
        create_directory_at(path: String);
        remove_directory_at(path: String);
        unlink_file_at(path: String);
        rename_at(path: String, new_fd: Fd, new_path: String);
        link_at(follow: PathFlags, path: String, new_fd: Fd, new_path: String);
        symlink_at(contents: String, path: String);
        set_size(size: u64);
        write(bytes: Vec<u8>, offset: u64);
        write_via_stream(offset: u64);
        append_via_stream();
    }
    Ok(())
}
