//! The directories that the user has trusted with `llx trust`.
//!
//! Trust does not extend to subdirectories, where an untrusted repository may be cloned.

use std::collections::BTreeSet;
use std::io;
use std::path::{self, Path};

use serde::{Deserialize, Serialize};

use super::{Directories, Error, resolve_directory};
use crate::store::{self, Document};

const FILE_NAME: &str = "trusted.json";

#[derive(Default, Deserialize, Serialize)]
struct TrustFile {
    #[serde(rename = "folders")]
    paths: BTreeSet<String>,
}

impl Document for TrustFile {
    const VERSION: u32 = 1;
}

pub fn list_paths(directories: &Directories) -> Result<BTreeSet<String>, Error> {
    let Ok(file_path) = directories.get_config_path(FILE_NAME) else { return Ok(BTreeSet::new()) };
    Ok(store::load::<TrustFile>(&file_path)?.paths)
}

pub fn is_trusted(directories: &Directories, path: &Path) -> Result<bool, Error> {
    let trusted_paths = list_paths(directories)?;
    Ok(canonicalize_to_string(path).is_ok_and(|path| trusted_paths.contains(&path)))
}

/// Returns the canonical form of `path`.
pub fn add_path(directories: &Directories, path: &Path) -> Result<String, Error> {
    let path = canonicalize_to_string(path)?;
    let file_path = directories.get_config_path(FILE_NAME)?;
    store::update(&file_path, |file: &mut TrustFile| file.paths.insert(path.clone()))?;
    Ok(path)
}

/// Returns whether `path`, which need not exist, was trusted.
pub fn remove_path(directories: &Directories, path: &Path) -> Result<bool, Error> {
    let path = resolve_directory(path).or_else(|error| path::absolute(path).or(Err(error)))?;
    Ok(store::update(&directories.get_config_path(FILE_NAME)?, |file: &mut TrustFile| {
        file.paths.extract_if(.., |trusted_path| Path::new(trusted_path) == path).count() > 0
    })?)
}

fn canonicalize_to_string(path: &Path) -> Result<String, Error> {
    resolve_directory(path)?.into_os_string().into_string().map_err(|_| {
        Error::NoDirectory(path.into(), io::Error::other("its path is not UTF-8").into())
    })
}
