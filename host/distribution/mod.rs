//! Shares plugins: installs them from registries, URLs and files, pins them in a project's lock
//! file, and pushes them.

mod differences;
mod download;
mod error;
mod installer;
mod oci;
mod project_installer;
mod pruning;
mod push;
mod source;
mod transfer;

pub use self::error::Error;
pub use self::installer::{AddRequest, Installer, Progress};
pub use self::oci::Reference;
pub use self::project_installer::{PluginUpdate, ProjectInstaller};
pub use self::push::push_plugin;
