//! The name, description and parameter schema that a model receives for a tool.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::schema::{self, Subject, ValidationError, Validator};

#[derive(Debug, Deserialize, Serialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// A normalized JSON Schema of type `object`.
    pub parameters: Box<RawValue>,
    /// A normalized JSON Schema of the result's text. It is not sent to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Box<RawValue>>,
    #[serde(skip)]
    validator: OnceLock<Result<Validator, schema::Error>>,
}

impl ToolDefinition {
    pub fn new(name: String, description: String, parameters: Box<RawValue>) -> Self {
        Self { name, description, parameters, output_schema: None, validator: OnceLock::new() }
    }

    /// Compiles the validator on first use, on the calling thread. Most tools are never called.
    pub fn get_validator(&self) -> Result<&Validator, &schema::Error> {
        let compile = || Validator::compile(self.parameters.get(), Subject::Arguments);
        self.validator.get_or_init(compile).as_ref()
    }

    /// Returns the arguments as the tool receives them; see [`Validator::validate_json`]. Does not
    /// block the event loop, and stops when the future is dropped.
    pub async fn validate_arguments(
        self: &Arc<Self>,
        arguments: &str,
    ) -> Result<String, ValidationError> {
        let definition = self.clone();
        schema::run_metered(self.parameters.get(), arguments, move |arguments, meter| {
            let validator = definition.get_validator().map_err(schema::Error::clone)?;
            validator.validate_json(arguments, meter)
        })
        .await?
    }
}
