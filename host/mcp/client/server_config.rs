//! The `mcpServers` format, in the user's `mcp.json` and in files that the user names.

use std::fs::File;
use std::ops::Not;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::ConfigError;
use crate::config::Config;
use crate::store::{self, Document};
use crate::{input, limits};

const FILE_NAME: &str = "mcp.json";

/// How to reach one server. Its strings may contain `${VARIABLE}`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ServerEntry {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "IndexMap::is_empty")]
    pub env: IndexMap<String, String>,
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The other names are Windsurf's and Gemini CLI's.
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    #[serde(deserialize_with = "deserialize_field", skip_serializing_if = "Not::not")]
    pub disabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(flatten)]
    pub tool_filter: ToolFilter,
    /// Other programs' fields, which are kept when the file is rewritten.
    #[serde(flatten)]
    pub unknown_fields: Map<String, Value>,
    /// The process's directory, against which `cwd` is resolved.
    #[serde(skip)]
    pub base_directory: PathBuf,
}

/// Selects tools by the names that the server gives them.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolFilter {
    #[serde(skip_serializing_if = "Option::is_none")]
    include_tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exclude_tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disabled_tools: Option<Vec<String>>,
}

#[derive(Default, Deserialize, Serialize)]
struct ServerFile {
    /// The other name is VS Code's.
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: IndexMap<String, ServerEntry>,
    /// Keeps the field that `store` writes out of `unknown_fields`.
    #[serde(rename = "version", skip_serializing)]
    _version: Option<IgnoredAny>,
    #[serde(flatten)]
    unknown_fields: Map<String, Value>,
}

impl Document for ServerFile {
    const VERSION: u32 = 1;
    /// Users paste this file from a server's README.
    const REQUIRES_VERSION: bool = false;
}

impl ServerEntry {
    pub fn is_enabled(&self) -> bool {
        !self.disabled && self.enabled != Some(false)
    }
}

impl ToolFilter {
    pub fn allows_tool(&self, name: &str) -> bool {
        let mut excluded_names = self.exclude_tools.iter().chain(&self.disabled_tools).flatten();
        self.include_tools.as_ref().is_none_or(|names| names.iter().any(|it| it == name))
            && !excluded_names.any(|it| it == name)
    }
}

/// `null` and `""` mean unset. In an array or an object, a number or a boolean stands for its text.
fn deserialize_field<'de, D: Deserializer<'de>, T: Default + DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let convert_to_text = |element: &mut Value| {
        if element.is_number() || element.is_boolean() {
            *element = element.to_string().into();
        }
    };
    let mut value = Value::deserialize(deserializer)?;
    match &mut value {
        Value::Null => return Ok(T::default()),
        Value::String(text) if text.is_empty() => return Ok(T::default()),
        Value::Array(elements) => elements.iter_mut().for_each(convert_to_text),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(convert_to_text);
        }
        _ => {}
    }
    serde_json::from_value(value).map_err(D::Error::custom)
}

/// Returns the user's servers, then those in `paths`. A later entry replaces an earlier one with
/// the same name.
pub fn load_entries(
    config: &Config,
    paths: &[PathBuf],
) -> Result<IndexMap<String, ServerEntry>, ConfigError> {
    let directories = &config.directories;
    let mut entries = IndexMap::new();
    let mut add_file = |file: ServerFile, base_directory: PathBuf| {
        for (name, entry) in file.servers {
            let base_directory = base_directory.clone();
            entries.insert(name, ServerEntry { base_directory, ..entry });
        }
    };
    if let Ok(path) = directories.get_config_path(FILE_NAME) {
        add_file(store::load(&path)?, get_user_base_directory(config));
    }
    for path in paths {
        add_file(read_named_file(path)?, directories.working.clone().unwrap_or_else(|| ".".into()));
    }
    Ok(entries)
}

/// Returns the home directory. In the working directory, which may be untrusted, `npx` and
/// `python -m` would run whatever code it contains.
pub fn get_user_base_directory(config: &Config) -> PathBuf {
    config.directories.home.clone().unwrap_or_else(|| "/".into())
}

pub fn add_entry(config: &Config, name: &str, entry: ServerEntry) -> Result<(), ConfigError> {
    update_user_file(config, |file| match file.servers.entry(name.into()) {
        Entry::Occupied(_) => Err(ConfigError::DuplicateServer(name.into())),
        Entry::Vacant(vacant) => {
            vacant.insert(entry);
            Ok(())
        }
    })
}

pub fn remove_entry(config: &Config, name: &str) -> Result<(), ConfigError> {
    update_user_file(config, |file| {
        let removed = file.servers.shift_remove(name);
        removed.map(drop).ok_or_else(|| ConfigError::UnknownServer(name.into()))
    })
}

fn update_user_file(
    config: &Config,
    update: impl FnOnce(&mut ServerFile) -> Result<(), ConfigError>,
) -> Result<(), ConfigError> {
    store::update(&config.directories.get_config_path(FILE_NAME)?, update)?
}

fn read_named_file(path: &Path) -> Result<ServerFile, ConfigError> {
    let text = File::open(path)
        .and_then(|file| input::read_text(file, limits::MAX_SETTINGS_FILE_BYTES))
        .map_err(|error| store::Error::Read(path.into(), error))?;
    serde_json::from_str(&text).map_err(|error| ConfigError::InvalidFile(path.into(), error))
}
