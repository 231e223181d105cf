//! Builds a JavaScript or TypeScript project with jco.

use std::fs;
use std::path::Path;

use super::error::Error;
use super::toolchain::{Build, BuildResult, OUTPUT_PATH, Program, SDK_DIRECTORY, Toolchain};
use crate::store;

/// In order of precedence, because a `plugin.js` may import a `plugin.ts`.
const ENTRY_POINTS: [&str; 2] = ["plugin.js", "plugin.ts"];

/// A copy of the SDK's WIT, to which the bundler adds the WASI packages.
const WIT_DIRECTORY: &str = "build/wit";

pub const TOOLCHAIN: Toolchain = Toolchain {
    name: "js",
    entry_point: ENTRY_POINTS[0],
    marker_files: &ENTRY_POINTS,
    build: build_component,
};

const JCO: Program =
    Program { name: "jco", install_command: "npm install --global @bytecodealliance/jco@1.43.0" };

fn build_component(build: &Build) -> Result<BuildResult, Error> {
    let entry_point = ENTRY_POINTS.into_iter().find(|name| build.directory.join(name).exists());
    let entry_point = entry_point.unwrap_or(TOOLCHAIN.entry_point);
    let wit_directory = build.directory.join(WIT_DIRECTORY);
    _ = fs::remove_dir_all(&wit_directory);
    copy_directory(&build.directory.join(SDK_DIRECTORY).join("wit"), &wit_directory)?;

    let bundle_config_path = format!("{SDK_DIRECTORY}/bundle.js");
    build.componentize_script(
        &JCO,
        &[
            &["componentize", entry_point, "--wit", WIT_DIRECTORY, "--out", OUTPUT_PATH],
            &["--bundle", "--bundle-config", &bundle_config_path],
            &["--with-nodejs-vfs-via", "wasi-filesystem", "--disable", "fetch-event"],
        ],
    )
}

/// Copies recursively, and follows symlinks.
fn copy_directory(source: &Path, destination: &Path) -> Result<(), Error> {
    let entries = fs::read_dir(source).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| Error::Open(source.into(), error))?;
    fs::create_dir_all(destination)
        .map_err(|error| store::Error::Write(destination.into(), error))?;
    for entry in entries {
        let (source, destination) = (entry.path(), destination.join(entry.file_name()));
        if source.is_dir() {
            copy_directory(&source, &destination)?;
        } else {
            let contents = fs::read(&source).map_err(|error| Error::Open(source, error))?;
            fs::write(&destination, contents)
                .map_err(|error| store::Error::Write(destination, error))?;
        }
    }
    Ok(())
}
