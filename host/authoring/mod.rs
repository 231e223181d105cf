//! Creates plugin source projects from templates, and builds them with each language's toolchain.

mod error;
mod javascript;
mod language;
mod prune;
mod python;
mod rust;
mod template;
mod toolchain;
mod watch;

pub use self::error::Error;
pub use self::language::{Language, build_component};
pub use self::template::{create_project, validate_name};
pub use self::watch::SourceWatcher;
