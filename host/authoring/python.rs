//! Builds a Python project: uv installs its dependencies, and componentize-py snapshots it.

use std::{fs, io};

use toml_edit::DocumentMut;

use super::error::Error;
use super::prune::prune_symbols;
use super::toolchain::{
    Build, BuildFailure, BuildResult, OUTPUT_PATH, Program, SDK_DIRECTORY, Toolchain,
};
use crate::store;

pub const TOOLCHAIN: Toolchain = Toolchain {
    name: "python",
    entry_point: "plugin.py",
    marker_files: &["plugin.py"],
    build: build_component,
};

const INSTALL_COMMAND: &str = "pip install componentize-py==0.26.0 uv";
const COMPONENTIZE_PY: Program =
    Program { name: "componentize-py", install_command: INSTALL_COMMAND };
const UV: Program = Program { name: "uv", install_command: INSTALL_COMMAND };

/// The version of the interpreter that componentize-py embeds.
const PYTHON_VERSION: &str = "3.15";
/// The SDK imports packages from here, or from the active virtual environment if it is missing.
const PACKAGES_DIRECTORY: &str = "build/packages";
/// The versions in `uv.lock`, in a format that `uv pip` reads.
const EXPORTED_LOCK_PATH: &str = "build/requirements.txt";

fn build_component(build: &Build) -> Result<BuildResult, Error> {
    if let Err(failure) = install_dependencies(build)? {
        return Ok(Err(failure));
    }
    let wit_path = format!("{SDK_DIRECTORY}/wit");
    let result = build.componentize_script(
        &COMPONENTIZE_PY,
        &[
            &["--quiet", "--wit-path", &wit_path, "--world", "plugin"],
            &["componentize", "toolhost._entry", "--output", OUTPUT_PATH],
            &["--python-path", ".", "--python-path", SDK_DIRECTORY],
        ],
    )?;
    let Ok(path) = result else { return Ok(result) };
    let component = fs::read(&path).map_err(|error| Error::Open(path.clone(), error))?;
    match prune_symbols(&component) {
        Ok(component) => {
            fs::write(&path, component).map_err(|error| store::Error::Write(path.clone(), error))?
        }
        Err(error) => return Ok(Err(BuildFailure::Project(error.into()))),
    }
    Ok(Ok(path))
}

/// Leaves exactly the declared dependencies in [`PACKAGES_DIRECTORY`].
fn install_dependencies(build: &Build) -> Result<Result<(), BuildFailure>, Error> {
    let has_file = |path: &str| build.directory.join(path).exists();
    let mut commands = Vec::new();
    let mut requirements = Vec::new();
    if has_file("uv.lock") {
        let selection = ["--no-default-groups", "--no-emit-project", "--no-editable"];
        commands.push([&["export", "--output-file", EXPORTED_LOCK_PATH], &selection[..]].concat());
        requirements.extend(["--requirements", EXPORTED_LOCK_PATH]);
    } else if has_project_table(build) {
        requirements.extend(["--requirements", "pyproject.toml"]);
    }
    if has_file("requirements.txt") {
        requirements.extend(["--requirements", "requirements.txt"]);
    }
    if requirements.is_empty() {
        return remove_packages(build).map(Ok);
    }

    let target = ["--target", PACKAGES_DIRECTORY, "--python-version", PYTHON_VERSION];
    let install = ["pip", "install", "--exact", "--no-editable"];
    commands.push([&install[..], &target, &requirements].concat());
    for mut arguments in commands {
        arguments.push("--quiet");
        let status = build.run_program(&UV, &arguments, io::stderr().into())?.status;
        if !status.success() {
            return Ok(Err(BuildFailure::ExitStatus(UV.name, status)));
        }
    }
    Ok(Ok(()))
}

/// A `pyproject.toml` may contain only the settings of tools. If it is invalid, uv reports why.
fn has_project_table(build: &Build) -> bool {
    fs::read_to_string(build.directory.join("pyproject.toml")).is_ok_and(|text| {
        text.parse::<DocumentMut>().map_or(true, |document| document.contains_key("project"))
    })
}

fn remove_packages(build: &Build) -> Result<(), Error> {
    let path = build.directory.join(PACKAGES_DIRECTORY);
    match fs::remove_dir_all(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(store::Error::Write(path, error).into())
        }
        _ => Ok(()),
    }
}
