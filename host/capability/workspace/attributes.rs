//! The metadata that a file keeps when it is replaced.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{Access, AtFlags, accessat};
use serde::{Deserialize, Serialize};
use xattr::FileExt;

use super::error::Error;

/// The kernel derives these from the contents.
const DERIVED_ATTRIBUTES: [&str; 2] = ["security.evm", "security.ima"];

#[derive(Deserialize, Serialize)]
pub struct Attributes {
    owner: u32,
    group: u32,
    mode: u32,
    /// Names and values. On Linux they include the ACL and the SELinux label.
    extended: BTreeSet<(OsString, Vec<u8>)>,
}

impl Attributes {
    pub fn read(file: &File) -> io::Result<Self> {
        let names = match file.list_xattr() {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Vec::new(),
            names => {
                names?.filter(|name| !DERIVED_ATTRIBUTES.iter().any(|it| name == it)).collect()
            }
        };
        let mut extended = BTreeSet::new();
        for name in names {
            extended.extend(file.get_xattr(&name)?.map(|value| (name, value)));
        }
        let metadata = file.metadata()?;
        let mode = metadata.mode() & 0o7777;
        Ok(Self { owner: metadata.uid(), group: metadata.gid(), mode, extended })
    }

    /// Sets as many attributes as possible, and fails if `file` then differs in any.
    pub fn apply(&self, file: &File) -> Result<(), Error> {
        // Changing the owner clears the setuid bit and capabilities, so it comes first.
        _ = fchown(file, Some(self.owner), Some(self.group));
        // A new file inherits its directory's default ACL.
        let inherited = Self::read(file)?.extended;
        for (name, _) in inherited.difference(&self.extended) {
            _ = file.remove_xattr(name);
        }
        for (name, value) in self.extended.difference(&inherited) {
            _ = file.set_xattr(name, value);
        }
        _ = file.set_permissions(Permissions::from_mode(self.mode));

        let actual = Self::read(file)?;
        let comparisons = [
            ("owner", actual.owner == self.owner),
            ("group", actual.group == self.group),
            ("mode", actual.mode == self.mode),
            ("ACL or extended attributes", self.has_extended_attributes_of(&actual)),
        ];
        let difference = comparisons.into_iter().find(|(_, is_equal)| !is_equal);
        difference.map_or(Ok(()), |(name, _)| Err(Error::AttributeLost(name)))
    }

    /// The system may add attributes that cannot be removed, but an added ACL would grant access.
    fn has_extended_attributes_of(&self, actual: &Self) -> bool {
        let mut added = actual.extended.difference(&self.extended);
        self.extended.is_subset(&actual.extended)
            && !added.any(|(name, _)| name.as_encoded_bytes().starts_with(b"system."))
    }
}

/// Gives `destination` the attributes of `source`.
pub fn copy(source: &File, destination: &File) -> Result<(), Error> {
    // On macOS, an ACL is not an extended attribute.
    #[cfg(target_os = "macos")]
    {
        use std::os::fd::AsRawFd;
        let (from, to) = (source.as_raw_fd(), destination.as_raw_fd());
        // SAFETY: both descriptors are open, and the state may be null.
        if unsafe { libc::fcopyfile(from, to, std::ptr::null_mut(), libc::COPYFILE_ACL) } != 0 {
            return Err(Error::AttributeLost("ACL"));
        }
    }
    Attributes::read(source)?.apply(destination)
}

/// Checks what a rename would bypass: it needs no permission on the file, and affects only one of
/// its hard links. `file` is the opened `path`.
pub fn check_writable(directory: &Dir, path: &Path, file: &File) -> Result<(), Error> {
    let metadata = file.metadata()?;
    // The mode is checked as well because root may write any file.
    if metadata.permissions().readonly()
        || accessat(directory, path, Access::WRITE_OK, AtFlags::empty()).is_err()
    {
        return Err(Error::ReadOnly);
    }
    if metadata.nlink() > 1 { Err(Error::HardLinked(metadata.nlink())) } else { Ok(()) }
}
