//! The plugin runtime, through `llx plugin` and through the loop.

mod cache;
mod compiler;
mod config;
mod discovery;
mod failures;
mod files;
mod generic;
mod grants;
mod install;
mod isolation;
mod limits;
mod output_schemas;
mod pool;
mod state;
mod untrusted;
mod volumes;
mod web;

use serde_json::json;

use crate::support::{CommandOutput, Invocation, TestEnvironment, read_fixture};

fn create_probe_environment() -> TestEnvironment {
    TestEnvironment::with_catalog().with_plugin("probe")
}

fn trust_directory(environment: &TestEnvironment) {
    environment.llx(&["trust"]).run().assert_exit_code(0);
}

fn run_with_ulimit(environment: &TestEnvironment, limit: &str, script: &str) -> CommandOutput {
    environment.shell(&format!("ulimit {limit}; {script}")).run()
}

impl TestEnvironment {
    fn grant_probe(&self, flags: &[&str]) -> Invocation {
        self.llx(&["plugin", "grant", "probe"]).args(flags)
    }

    /// Runs the grant command that the message `error` suggests.
    fn run_suggested_command(&self, error: &str) {
        self.shell(error.split_once("the user can run: ").unwrap().1).run().assert_exit_code(0);
    }

    fn call_probe(&self, act: &str, amount: usize, target: &str) -> Invocation {
        self.call("probe", &json!({"act": act, "amount": amount, "target": target}))
    }
}

/// Installs the `notes` fixture for the user, with its required key set and no grants.
fn create_notes_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write("notes.wasm", read_fixture("notes"));
    let script =
        "llx plugin add notes.wasm && llx plugin config notes base_url=https://notes.example";
    environment.shell(script).run().assert_exit_code(0);
    environment
}
