//! Converts tool definitions to the `tools` of a request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use crate::limits::MAX_REQUEST_TOOL_COUNT;

const MAX_NAME_LENGTH: usize = 64;

/// The keywords that llama.cpp reads as a signed integer, with the largest magnitude that fits.
const INTEGER_KEYWORDS: [(&str, f64); 8] = [
    ("minimum", i64::MAX as f64),
    ("maximum", i64::MAX as f64),
    ("exclusiveMinimum", i64::MAX as f64),
    ("exclusiveMaximum", i64::MAX as f64),
    ("minLength", i32::MAX as f64),
    ("maxLength", i32::MAX as f64),
    ("minItems", i32::MAX as f64),
    ("maxItems", i32::MAX as f64),
];

/// A tool, with a schema that every provider accepts.
pub struct ToolDefinition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, RawValue>,
    is_final: bool,
}

impl<'a> ToolDefinition<'a> {
    /// `parameters` is a JSON Schema of type `object`, without references. A tool that `is_final`
    /// can end the task, so it is sent even if there are too many tools.
    pub fn new(
        name: &'a str,
        description: &'a str,
        parameters: &'a RawValue,
        is_final: bool,
    ) -> Self {
        Self { name, description, parameters: adapt_parameters(parameters), is_final }
    }
}

/// An item of a request's `tools`.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(super) struct RequestTool<'a> {
    function: RequestFunction<'a>,
}

#[derive(Serialize)]
struct RequestFunction<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    parameters: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    strict: Option<bool>,
}

/// Keeps the final tools and the first of the others, up to [`MAX_REQUEST_TOOL_COUNT`]. A tool with
/// an invalid name is omitted, because it would fail every request.
pub(super) fn build_tools<'a>(
    definitions: &'a [ToolDefinition<'a>],
    strict: Option<bool>,
) -> Vec<RequestTool<'a>> {
    let mut tools = Vec::from_iter(definitions.iter().enumerate());
    tools.retain(|(_, tool)| normalize_tool_name(tool.name) == tool.name);
    tools.sort_by_key(|(_, tool)| !tool.is_final);
    tools.truncate(MAX_REQUEST_TOOL_COUNT);
    tools.sort_by_key(|&(index, _)| index);
    if tools.len() < definitions.len() {
        tracing::warn!(count = definitions.len() - tools.len(), "omitted tools from a request");
    }
    let to_request_tool = |(_, tool): (usize, &'a ToolDefinition<'a>)| {
        let ToolDefinition { name, description, parameters, .. } = tool;
        RequestTool { function: RequestFunction { name, description, parameters, strict } }
    };
    tools.into_iter().map(to_request_tool).collect()
}

/// Returns a name that matches `[A-Za-z_][A-Za-z0-9_-]{0,63}`, which every provider accepts.
pub(super) fn normalize_tool_name(name: &str) -> String {
    let needs_prefix = name.chars().next().is_none_or(|c| c.is_ascii_digit() || c == '-');
    let characters =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    needs_prefix.then_some('_').into_iter().chain(characters).take(MAX_NAME_LENGTH).collect()
}

/// Rewrites what some server rejects or misreads. The host still validates arguments against the
/// original schema.
fn adapt_parameters(parameters: &RawValue) -> Cow<'_, RawValue> {
    let Ok(mut schema) = serde_json::from_str::<Value>(parameters.get()) else {
        return Cow::Borrowed(parameters);
    };
    // An unchanged schema keeps its text, and so every digit of its numbers.
    if adapt_schema(&mut schema) {
        Cow::Owned(to_raw_value(&schema).expect("a JSON value serializes"))
    } else {
        Cow::Borrowed(parameters)
    }
}

/// Returns true if `schema` changed.
fn adapt_schema(schema: &mut Value) -> bool {
    let Value::Object(fields) = schema else {
        // llama.cpp and Gemini require an object.
        let Some(accepts_all) = schema.as_bool() else { return false };
        *schema = if accepts_all { json!({}) } else { json!({"not": {}}) };
        return true;
    };
    let mut has_changed = adapt_tuple(fields);
    for (keyword, limit) in INTEGER_KEYWORDS {
        if fields.get(keyword).and_then(Value::as_f64).is_some_and(|bound| bound.abs() >= limit) {
            has_changed |= fields.shift_remove(keyword).is_some();
        }
    }
    for (keyword, value) in fields {
        let subschemas = match (keyword.as_str(), value) {
            ("properties", Value::Object(schemas)) => schemas.values_mut().collect(),
            ("prefixItems" | "anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => {
                schemas.iter_mut().collect()
            }
            ("items", schema) | ("additionalProperties", schema @ Value::Object(_)) => vec![schema],
            _ => Vec::new(),
        };
        has_changed |= subschemas.into_iter().map(adapt_schema).fold(false, |a, b| a | b);
    }
    has_changed
}

/// Providers read JSON Schema 2020-12, where a tuple is `prefixItems`. OpenAI requires `items` too,
/// and llama.cpp then reads only that, so `items` must admit every element. Returns true for a tuple.
fn adapt_tuple(fields: &mut Map<String, Value>) -> bool {
    let (elements, rest_keyword) = match (fields.get("items"), fields.get("prefixItems")) {
        (Some(Value::Array(elements)), _) => (elements.clone(), "additionalItems"),
        (_, Some(Value::Array(elements))) => (elements.clone(), "items"),
        _ => return false,
    };
    let mut alternatives = elements.clone();
    match fields.shift_remove(rest_keyword) {
        Some(Value::Bool(false)) => _ = fields.entry("maxItems").or_insert(elements.len().into()),
        Some(Value::Object(rest)) if !rest.is_empty() => alternatives.push(rest.into()),
        _ => {}
    }
    alternatives.dedup();
    let items = match alternatives.len() {
        0 => json!({}),
        1 => alternatives.remove(0),
        _ => json!({"anyOf": alternatives}),
    };
    fields.insert("items".into(), items);
    fields.insert("prefixItems".into(), elements.into());
    true
}

#[cfg(test)]
#[test]
fn adapts_tuples_bounds_and_boolean_schemas() {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 0}));
    let unsigned = json!({"type": "integer", "minimum": 0, "maximum": u64::MAX});
    let mut schema = json!({"properties": {
        "pair": {"prefixItems": [text, unsigned], "items": {}},
        "draft7": {"items": [text, text], "additionalItems": false},
        "any": true,
        "maximum": {"const": {"maximum": u64::MAX}},
    }});
    assert!(adapt_schema(&mut schema));
    let expected = json!({"properties": {
        "pair": {"prefixItems": [text, integer], "items": {"anyOf": [text, integer]}},
        "draft7": {"prefixItems": [text, text], "items": text, "maxItems": 2},
        "any": {},
        "maximum": {"const": {"maximum": u64::MAX}},
    }});
    assert_eq!(schema, expected);
}
