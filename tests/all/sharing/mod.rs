//! OCI registries, `toolhost.toml`, `toolhost.lock` and signatures.

mod authentication;
mod configuration;
mod interoperability;
mod mock_registry;
mod project;
mod pull;
mod signatures;

use std::fs;

use serde_json::Value;

use crate::support::{CommandOutput, TestEnvironment, component};

/// Discriminants of the WIT variant `need`.
const NEED_DECISIONS: u8 = 5;
const NEED_WORKSPACE: u8 = 6;

/// Builds a plugin that offers `tool` and requests `needs`.
fn build_plugin(tool: &str, needs: &[u8]) -> Vec<u8> {
    // The description's list of needs is at offset 24, and each need takes 32 bytes.
    let list = [(24, 4096), (28, needs.len())];
    let elements =
        needs.iter().enumerate().map(|(index, &need)| (4096 + 32 * index, usize::from(need)));
    let stores = list.into_iter().chain(elements);
    let stores =
        stores.map(|(at, value)| format!("(i32.store (i32.const {at}) (i32.const {value}))"));
    component::build(tool, "{}", &String::from_iter(stores))
}

impl TestEnvironment {
    /// Uses the cache in this home directory, which is where locked plugins are installed.
    fn run_script(&self, script: &str) -> CommandOutput {
        self.shell(script).without_env("XDG_CACHE_HOME").run()
    }

    /// Returns stderr.
    #[track_caller]
    fn assert_succeeds(&self, script: &str) -> String {
        self.run_script(script).assert_exit_code(0).stderr
    }

    /// Returns stderr.
    #[track_caller]
    fn assert_refused(&self, script: &str) -> String {
        self.run_script(script).assert_exit_code(3).stderr
    }

    fn list_grants(&self, plugin: &str) -> Value {
        self.run_script(&format!("llx plugin inspect {plugin} --json")).json()["grants"].take()
    }

    fn read_project_file(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Copies the project's two files to `other`, as `git pull` would.
    fn copy_project_to(&self, other: &Self) {
        for path in ["toolhost.toml", "toolhost.lock"] {
            other.write(path, self.read_project_file(path));
        }
    }

    /// Returns another user's empty home directory with a checkout of the project.
    fn clone_project(&self) -> Self {
        let other = Self::with_catalog();
        self.copy_project_to(&other);
        other
    }
}
