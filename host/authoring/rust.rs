//! Builds a Rust project with cargo.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use serde::Deserialize;

use super::error::Error;
use super::toolchain::{Build, BuildFailure, BuildResult, Program, Toolchain};

pub const TOOLCHAIN: Toolchain = Toolchain {
    name: "rust",
    entry_point: "src/lib.rs",
    marker_files: &["Cargo.toml"],
    build: build_component,
};

const RUST_TARGET: &str = "wasm32-wasip2";

const CARGO: Program = Program {
    name: "cargo",
    install_command: "curl -sSf https://sh.rustup.rs | sh -s -- -t wasm32-wasip2",
};
const RUSTC: Program = Program { name: "rustc", ..CARGO };

#[derive(Debug, thiserror::Error)]
#[error("cargo built no component; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]")]
struct NotCdylib;

/// A dependency that is not pure Rust.
#[derive(Debug, thiserror::Error)]
enum NativeDependency {
    #[error(
        "the crate {0} contains C code, and building it for {RUST_TARGET} failed. It needs a C \
         toolchain for WASI: install the WASI SDK and set CC_wasm32_wasip2 to its clang, or use a \
         pure Rust crate"
    )]
    Source(String),
    #[error(
        "the crate {0} links the system library {1}, which does not exist for {RUST_TARGET}. Enable \
         the feature that bundles its source, such as \"bundled\", or use a pure Rust crate"
    )]
    SystemLibrary(String, String),
}

/// A JSON message from cargo.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        package_id: String,
        manifest_path: PathBuf,
        filenames: Vec<PathBuf>,
        target: Target,
    },
    BuildScriptExecuted {
        package_id: String,
        linked_libs: Vec<String>,
    },
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

/// The output of `cargo metadata`.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
}

fn build_component(build: &Build) -> Result<BuildResult, Error> {
    let arguments = ["--print", "target-libdir", "--target", RUST_TARGET];
    let library_directory = build.run_program(&RUSTC, &arguments, Stdio::piped())?.stdout;
    if !Path::new(String::from_utf8_lossy(&library_directory).trim_end()).is_dir() {
        return Err(Error::MissingToolchain {
            name: "Rust's WASI target",
            install_command: "rustup target add wasm32-wasip2",
        });
    }

    let format_flag = "--message-format=json-render-diagnostics";
    let arguments = ["build", "--release", "--target", RUST_TARGET, format_flag];
    let Output { status, stdout, .. } = build.run_program(&CARGO, &arguments, Stdio::piped())?;
    let stdout = String::from_utf8_lossy(&stdout);
    let messages =
        Vec::from_iter(stdout.lines().filter_map(|line| serde_json::from_str(line).ok()));
    if !status.success() {
        return Ok(Err(match find_native_dependency(build, &messages) {
            Some(dependency) => BuildFailure::Project(dependency.into()),
            None => BuildFailure::ExitStatus(CARGO.name, status),
        }));
    }
    // The output path depends on the workspace and its settings.
    let component_path = messages.into_iter().find_map(|message| match message {
        Message::CompilerArtifact { manifest_path, filenames, .. }
            if manifest_path.parent() == Some(build.directory) =>
        {
            filenames.into_iter().find(|path| path.extension() == Some("wasm".as_ref()))
        }
        _ => None,
    });
    Ok(component_path.ok_or_else(|| BuildFailure::Project(NotCdylib.into())))
}

/// Returns the dependency on C code that explains a failed build, if there is one.
fn find_native_dependency(build: &Build, messages: &[Message]) -> Option<NativeDependency> {
    let arguments = ["metadata", "--format-version=1", "--filter-platform", RUST_TARGET];
    let mut command = build.create_command(CARGO.name);
    let output = CARGO.run_command(command.args(arguments).stderr(Stdio::null())).ok()?;
    let Metadata { packages } = serde_json::from_slice(&output.stdout).ok()?;
    packages.into_iter().find_map(|Package { id, name, dependencies }| {
        let (mut has_build_script, mut libraries) = (false, None);
        for message in messages {
            match message {
                Message::CompilerArtifact { package_id, target, .. } if *package_id == id => {
                    has_build_script |= target.kind == ["custom-build"]
                }
                Message::BuildScriptExecuted { package_id, linked_libs } if *package_id == id => {
                    libraries = Some(linked_libs)
                }
                _ => {}
            }
        }
        let Some(libraries) = libraries else {
            let compiles_c = dependencies.iter().any(|it| ["cc", "cmake"].contains(&&*it.name));
            return (has_build_script && compiles_c).then_some(NativeDependency::Source(name));
        };
        // A library that the crate has built is static. The others here are part of wasi-libc.
        let mut libraries = libraries.iter().map(|it| it.trim_start_matches("dylib="));
        let is_available = |it: &str| {
            it.starts_with("static") || it.starts_with("wasi-") || ["c", "m"].contains(&it)
        };
        let library = libraries.find(|it| !is_available(it))?;
        Some(NativeDependency::SystemLibrary(name, library.into()))
    })
}
