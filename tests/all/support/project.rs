//! Plugin projects, built with the real toolchains.

use std::env;
use std::path::Path;

use super::{Invocation, TestEnvironment};

impl TestEnvironment {
    /// `llx plugin build`, in the caller's environment: toolchains need their own home and network.
    pub fn build(&self, project: &str) -> Invocation {
        let build = self.llx(&["plugin", "build", project]);
        env::vars()
            .filter(|(name, _)| !name.starts_with("XDG_") && !name.starts_with("OPENROUTER_"))
            .fold(build.without_env("ALL_PROXY"), |build, (name, value)| build.env(&name, value))
            .env("XDG_CONFIG_HOME", self.path("~/.config"))
            // Shared, so that the SDK's dependencies are compiled once.
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests"))
    }

    /// Builds and installs one of `plugins/examples`.
    pub fn with_example(self, name: &str) -> Self {
        self.build(&format!("{}/plugins/examples/{name}", env!("CARGO_MANIFEST_DIR")))
            .run()
            .assert_exit_code(0);
        self
    }
}
