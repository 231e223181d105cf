//! A plugin's description, validated and normalized for any model provider.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::need::Need;
use super::sandbox::metadata::{ConfigKey, Declarations};
use super::sandbox::{Function, TooManyFunctions, wit};
use crate::capability::{ConfigValues, Grant, Permissions};
use crate::config::Directories;
use crate::limits;
use crate::tool::{ToolDefinition, schema};

const MAX_NAME_LENGTH: usize = 64;
/// OpenAI's limit for one request.
const MAX_TOOL_COUNT: usize = 128;

#[derive(Debug, Deserialize, Serialize)]
pub struct Manifest {
    /// The SHA-256 of the file, in hex.
    pub digest: String,
    pub name: String,
    pub version: String,
    pub stateful: bool,
    pub needs: Vec<Need>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_keys: Vec<ConfigKey>,
    pub tools: Vec<ExportedTool>,
    /// Each exported function that cannot be a tool, with the reason.
    pub skipped: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct ExportedTool {
    /// The plugin's own name for the tool, before normalization.
    pub export: String,
    pub definition: Arc<ToolDefinition>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it offers {0} tools, and must offer 1 to {MAX_TOOL_COUNT}")]
    ToolCount(usize),
    #[error("it exports neither toolhost:plugin/tools@0.1.0 nor a function that can be a tool{0}")]
    NoFunction(String),
    #[error(transparent)]
    FunctionCount(#[from] TooManyFunctions),
    #[error("the tool name {0:?} must be 1 to {MAX_NAME_LENGTH} characters long")]
    Name(String),
    #[error("it offers two tools named {0}")]
    Duplicate(String),
    #[error("the definition of its tool {0} is larger than the limit of {limit}", limit = limits::MAX_TOOL_DEFINITION_BYTES)]
    TooLarge(String),
    #[error("the parameter schema of its tool {0} {1}")]
    Schema(String, schema::Error),
    #[error("the output schema of its tool {0} {1}")]
    OutputSchema(String, schema::Error),
    #[error("it declares {0} configuration keys, and the limit is {limit}", limit = limits::MAX_CONFIG_KEY_COUNT)]
    ConfigKeyCount(usize),
    #[error(
        "its configuration key {0:?} must be unique, and 1 to {MAX_NAME_LENGTH} letters, digits, _, - and dots"
    )]
    ConfigKeyName(String),
    #[error("the description or default of its configuration key {0} exceeds the limit of {limit}", limit = limits::MAX_CONFIG_VALUE_BYTES)]
    ConfigKeySize(String),
    #[error(
        "an origin that it requests refers to {{{0}}}, which is not one of its configuration keys"
    )]
    UndeclaredConfigKey(String),
}

impl Manifest {
    pub fn from_description(
        digest: String,
        description: wit::Description,
        declarations: Option<Declarations>,
    ) -> Result<Self, Error> {
        let wit::Description { name, version, tools, needs, stateful } = description;
        check_tool_count(tools.len())?;
        let mut needs = Vec::from_iter(needs.into_iter().map(Need::from));
        let (config_keys, output_schemas) = declarations.map_or_else(Default::default, |it| {
            needs.extend(it.needs_storage.then_some(Need::Storage));
            needs.extend(it.needs_tools.then_some(Need::Tools));
            (it.config_keys, it.output_schemas)
        });
        check_config_keys(&config_keys, &needs)?;
        let create_tool = |tool: wit::Tool| {
            let output = output_schemas.iter().find(|output| output.tool == tool.name);
            ExportedTool::new(tool, output.map(|output| output.schema.as_str()))
        };
        let tools = tools.into_iter().map(create_tool).collect::<Result<_, _>>()?;
        Self { digest, name, version, stateful, needs, config_keys, tools, skipped: Vec::new() }
            .check_unique_names()
    }

    /// Derives the manifest of a component that does not export the `tools` interface.
    pub fn from_functions(digest: String, functions: Vec<Function>) -> Result<Self, Error> {
        let (mut tools, mut skipped) = (Vec::new(), Vec::new());
        for Function { export, tool } in functions {
            match tool
                .and_then(|tool| ExportedTool::new(tool, None).map_err(|error| error.to_string()))
            {
                Ok(tool) => tools.push(ExportedTool { export, ..tool }),
                Err(reason) => skipped.push(format!("{export}: {reason}")),
            }
        }
        if tools.is_empty() {
            return Err(Error::NoFunction(
                skipped.first().map(|reason| format!(" ({reason})")).unwrap_or_default(),
            ));
        }
        check_tool_count(tools.len())?;
        Self {
            digest,
            name: String::new(),
            version: String::new(),
            stateful: false,
            needs: Vec::new(),
            config_keys: Vec::new(),
            tools,
            skipped,
        }
        .check_unique_names()
    }

    /// Returns the values that the plugin reads. The user's override the project's, which override
    /// the defaults.
    pub fn resolve_config(
        &self,
        project_values: &ConfigValues,
        user_values: &ConfigValues,
    ) -> ConfigValues {
        let defaults = self
            .config_keys
            .iter()
            .filter_map(|key| Some((key.name.clone(), key.default_value.clone()?)));
        defaults.chain(project_values.clone()).chain(user_values.clone()).collect()
    }

    /// Lists the required keys that `values` lacks.
    pub fn list_missing_keys(&self, values: &ConfigValues) -> Vec<&ConfigKey> {
        self.config_keys
            .iter()
            .filter(|key| key.is_required && !values.contains_key(&key.name))
            .collect()
    }

    /// Omits invalid requests, and origins that refer to a key without a value.
    pub fn list_requested_grants(
        &self,
        values: &ConfigValues,
        directories: &Directories,
    ) -> BTreeSet<Grant> {
        self.needs.iter().filter_map(|need| need.to_grant(values, directories)?.ok()).collect()
    }

    /// Returns the requested grants that `permissions` does not cover.
    pub fn list_unmet_grants(
        &self,
        values: &ConfigValues,
        permissions: &Permissions,
        directories: &Directories,
    ) -> BTreeSet<Grant> {
        let mut grants = self.list_requested_grants(values, directories);
        grants.retain(|grant| !permissions.implies_grant(grant));
        grants
    }

    /// Returns the size in bytes of the manifest as JSON.
    pub fn compute_size(&self) -> usize {
        serde_json::to_vec(self).expect("keys are strings").len()
    }

    fn check_unique_names(self) -> Result<Self, Error> {
        let mut names = HashSet::new();
        match self.tools.iter().find(|tool| !names.insert(&tool.definition.name)) {
            Some(duplicate) => Err(Error::Duplicate(duplicate.definition.name.clone())),
            None => Ok(self),
        }
    }
}

fn check_tool_count(count: usize) -> Result<(), Error> {
    (1..=MAX_TOOL_COUNT).contains(&count).then_some(()).ok_or(Error::ToolCount(count))
}

pub fn is_valid_config_key(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn check_config_keys(keys: &[ConfigKey], needs: &[Need]) -> Result<(), Error> {
    if keys.len() > limits::MAX_CONFIG_KEY_COUNT {
        return Err(Error::ConfigKeyCount(keys.len()));
    }
    let mut names = HashSet::new();
    for ConfigKey { name, description, default_value, .. } in keys {
        let size = description.len().max(default_value.as_ref().map_or(0, String::len));
        if !is_valid_config_key(name) || !names.insert(name.as_str()) {
            return Err(Error::ConfigKeyName(name.clone()));
        } else if size > limits::MAX_CONFIG_VALUE_BYTES.0 {
            return Err(Error::ConfigKeySize(name.clone()));
        }
    }
    match needs.iter().flat_map(Need::list_config_keys).find(|name| !names.contains(name)) {
        Some(name) => Err(Error::UndeclaredConfigKey(name.into())),
        None => Ok(()),
    }
}

/// Returns `None` for a schema that cannot be inlined, such as that of a recursive type. The tool
/// works without one.
fn normalize_output_schema(text: &str) -> Result<Option<Box<RawValue>>, schema::Error> {
    use schema::Error::{NotJson, TooComplex, TooDeep, TooLarge};
    let root = serde_json::from_str(text).map_err(|error| NotJson(error.to_string()))?;
    let normalized = match schema::normalize_schema(&root) {
        Err(TooDeep(_) | TooComplex { .. } | TooLarge(_)) => return Ok(None),
        normalized => to_raw_value(&normalized?).expect("object keys are strings"),
    };
    schema::Validator::compile(normalized.get(), schema::Subject::Arguments)?;
    Ok(Some(normalized))
}

impl ExportedTool {
    fn new(
        wit::Tool { name: export, description, parameters }: wit::Tool,
        output_schema: Option<&str>,
    ) -> Result<Self, Error> {
        let name = normalize_name(&export).ok_or_else(|| Error::Name(export.clone()))?;
        let is_within_limit =
            |schema: &str| description.len() + schema.len() <= limits::MAX_TOOL_DEFINITION_BYTES.0;
        if !is_within_limit(&parameters) || !output_schema.is_none_or(is_within_limit) {
            return Err(Error::TooLarge(name));
        }
        let parameters = schema::normalize_parameters(&parameters)
            .map_err(|error| Error::Schema(name.clone(), error))?;
        if !is_within_limit(parameters.get()) {
            return Err(Error::TooLarge(name));
        }
        // The validator is dropped, because it may be large and most tools are never called.
        ToolDefinition::new(String::new(), String::new(), parameters.clone())
            .get_validator()
            .map_err(|error| Error::Schema(name.clone(), error.clone()))?;
        let mut definition = ToolDefinition::new(name, description, parameters);
        definition.output_schema = output_schema
            .map_or(Ok(None), normalize_output_schema)
            .map_err(|error| Error::OutputSchema(definition.name.clone(), error))?;
        Ok(Self { export, definition: definition.into() })
    }
}

/// Keeps only the characters that every provider accepts. Gemini rejects a leading digit or dash.
fn normalize_name(name: &str) -> Option<String> {
    let normalized = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let prefix =
        if normalized.starts_with(|c: char| c.is_ascii_digit() || c == '-') { "_" } else { "" };
    Some(format!("{prefix}{normalized}")).filter(|name| (1..=MAX_NAME_LENGTH).contains(&name.len()))
}
