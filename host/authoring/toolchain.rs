//! What the builds of all languages share: running a program in a source project.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::{fs, io};

use super::error::Error;
use crate::config::Config;
use crate::plugin::Grants;
use crate::store;

/// The project's copy of the SDK and the WIT.
pub const SDK_DIRECTORY: &str = "toolhost-sdk";
/// Where Python and JavaScript builds write the component, relative to the project.
pub const OUTPUT_PATH: &str = "build/plugin.wasm";

/// The prefixes of the variables that contain the host's own settings and keys.
const HOST_VARIABLE_PREFIXES: [&str; 2] = ["OPENROUTER_", "LANGFUSE_"];

/// How the projects of one language are recognized and built.
pub struct Toolchain {
    /// The name that users type, which is also the template's name.
    pub name: &'static str,
    /// The file that defines the template's tools, relative to the project.
    pub entry_point: &'static str,
    /// A project is in this language if it contains any of these.
    pub marker_files: &'static [&'static str],
    pub build: fn(&Build) -> Result<BuildResult, Error>,
}

/// The path of the component, or why the toolchain produced none.
pub type BuildResult = Result<PathBuf, BuildFailure>;

#[derive(Debug, thiserror::Error)]
pub enum BuildFailure {
    #[error("{0} failed ({1})")]
    ExitStatus(&'static str, ExitStatus),
    /// A cause that is particular to one language.
    #[error(transparent)]
    Project(Box<dyn std::error::Error + Send + Sync>),
}

pub struct Program {
    pub name: &'static str,
    pub install_command: &'static str,
}

/// One build of a project. The toolchain's output goes to stderr.
pub struct Build<'a> {
    /// The project's canonical path.
    pub directory: &'a Path,
    variables: Vec<(&'a OsString, &'a OsString)>,
}

impl<'a> Build<'a> {
    /// A build runs third-party code outside the sandbox, so it gets no variable that is granted as
    /// a secret or that contains a key or a secret.
    pub fn new(config: &'a Config, directory: &'a Path) -> Result<Self, Error> {
        let grants = Grants::load(config)?;
        let is_withheld = |name: &str, value: &OsString| {
            HOST_VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || grants.is_secret_variable(name)
                || config.redactor.contains_secret(value.as_encoded_bytes())
        };
        let variables = config.environment.iter();
        let variables =
            variables.filter(|(name, value)| !is_withheld(&name.to_string_lossy(), value));
        Ok(Self { directory, variables: variables.collect() })
    }

    /// Runs a `program` that writes a script and its interpreter to [`OUTPUT_PATH`].
    pub fn componentize_script(
        &self,
        program: &Program,
        arguments: &[&[&str]],
    ) -> Result<BuildResult, Error> {
        let output_path = self.directory.join(OUTPUT_PATH);
        fs::create_dir_all(output_path.parent().expect("the path is inside the project"))
            .map_err(|error| store::Error::Write(output_path.clone(), error))?;
        let status = self.run_program(program, &arguments.concat(), io::stderr().into())?.status;
        Ok(status
            .success()
            .then_some(output_path)
            .ok_or(BuildFailure::ExitStatus(program.name, status)))
    }

    pub fn run_program(
        &self,
        program: &Program,
        arguments: &[&str],
        stdout: Stdio,
    ) -> Result<Output, Error> {
        program.run_command(self.create_command(program.name).args(arguments).stdout(stdout))
    }

    /// Returns a command that runs in the project, with the build's variables.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.directory).stderr(Stdio::inherit());
        command.env_clear().envs(self.variables.iter().copied());
        command
    }
}

impl Program {
    /// Runs `command`, which starts this program, and waits for it.
    pub fn run_command(&self, command: &mut Command) -> Result<Output, Error> {
        let &Self { name, install_command } = self;
        command.output().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::MissingToolchain { name, install_command },
            _ => Error::Spawn(name, error),
        })
    }
}
