//! The API key and the default model that `llx login` saves.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Directories, Error, trim_to_option};
use crate::redactor::Secret;
use crate::store::{self, Document};

const SETTINGS_FILE_NAME: &str = "settings.json";

#[derive(Default, Deserialize, Serialize)]
struct Settings {
    model: Option<String>,
}

impl Document for Settings {
    const VERSION: u32 = 1;
}

pub(super) fn read_key(directories: &Directories) -> Result<Option<String>, Error> {
    let Some(path) = &directories.credentials else { return Ok(None) };
    Ok(store::read_text(path)?.as_deref().and_then(trim_to_option))
}

/// Returns the path of the credentials file.
pub fn save_key(directories: &Directories, key: &Secret) -> Result<PathBuf, Error> {
    let path = directories.credentials.clone().ok_or(Error::NoHome)?;
    store::write(&path, format!("{}\n", key.expose()).as_bytes())?;
    Ok(path)
}

/// Returns whether a saved key existed.
pub fn remove_key(directories: &Directories) -> Result<bool, Error> {
    Ok(directories.credentials.as_deref().map_or(Ok(false), store::remove)?)
}

pub(super) fn read_model(directories: &Directories) -> Result<Option<String>, Error> {
    let Ok(path) = directories.get_config_path(SETTINGS_FILE_NAME) else { return Ok(None) };
    Ok(store::load::<Settings>(&path)?.model.as_deref().and_then(trim_to_option))
}

pub fn save_model(directories: &Directories, model: &str) -> Result<(), Error> {
    let path = directories.get_config_path(SETTINGS_FILE_NAME)?;
    Ok(store::update(&path, |settings: &mut Settings| settings.model = Some(model.into()))?)
}
