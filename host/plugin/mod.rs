//! Finds plugins, loads them and calls their tools.

mod builtin;
mod cache;
mod cached_result;
mod call_error;
mod code_store;
mod discovery;
mod exclusions;
mod file;
pub mod grant_policy;
pub mod grants;
pub mod install;
mod lazy_component;
mod load_budget;
mod load_error;
mod loaded_plugin;
mod loader;
mod manifest;
mod options;
mod preflight;
mod registry;
mod registry_builder;
mod sandbox;
mod snapshot;
mod source;
mod tool_table;
mod untrusted;

pub use self::cache::find_writable_cache_directory;
pub use self::file::compute_digest;
pub use self::grants::Grants;
pub use self::load_error::Error;
pub use self::loaded_plugin::Plugin;
pub use self::options::{LocalPluginPolicy, PluginOptions};
pub use self::registry::Registry;
pub use self::registry_builder::RegistryBuilder;
pub use self::sandbox::compiler::init_compiler;
pub use self::snapshot::FileSnapshot;
