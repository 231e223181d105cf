//! Serves a tool's output schema as `outputSchema`, and its result as `structuredContent`.
//!
//! Most revisions of the protocol require both to be objects, so any other type is wrapped.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

use crate::tool::ToolDefinition;

/// The member that holds a value which is not always an object.
const WRAPPER_KEY: &str = "result";

pub fn convert_output_schema(definition: &ToolDefinition) -> Option<JsonObject> {
    let schema = match parse_schema(definition)? {
        schema if describes_object(&schema) => schema,
        schema => {
            json!({"type": "object", "properties": {WRAPPER_KEY: schema}, "required": [WRAPPER_KEY]})
        }
    };
    serde_json::from_value(schema).ok()
}

/// Returns `None` unless the tool has an output schema and `text` is JSON.
pub fn build_structured_content(definition: &ToolDefinition, text: &str) -> Option<Value> {
    let (schema, value): (_, Value) = (parse_schema(definition)?, serde_json::from_str(text).ok()?);
    Some(if describes_object(&schema) { value } else { json!({WRAPPER_KEY: value}) })
}

fn parse_schema(definition: &ToolDefinition) -> Option<Value> {
    serde_json::from_str(definition.output_schema.as_ref()?.get()).ok()
}

fn describes_object(schema: &Value) -> bool {
    schema["type"] == "object"
}
