//! Formats a tool's definition as a TypeScript signature, which is shorter than its JSON Schema.

use serde_json::Value;
use toolhost_sdk::dispatcher::Definition;

/// In characters.
const MAX_SUMMARY_LENGTH: usize = 200;

/// Returns one line: the signature, and the start of the description.
pub fn format_summary(tool: &Definition) -> String {
    let description = tool.description.trim().lines().next().unwrap_or_default();
    let summary = String::from_iter(description.chars().take(MAX_SUMMARY_LENGTH));
    format!("{} // {summary}", format_signature(tool, false))
}

/// Returns the description, and the signature with a comment on each documented parameter and
/// with the return type, if the tool has an `output_schema`.
pub fn format_details(tool: &Definition, output_schema: Option<&str>) -> String {
    let schema = output_schema.and_then(|text| serde_json::from_str(text).ok());
    let return_type = schema.map(|it| format!(": Promise<{}>", format_type(&it, true)));
    format!(
        "{}\n{}{}",
        tool.description,
        format_signature(tool, true),
        return_type.unwrap_or_default()
    )
}

fn format_signature(tool: &Definition, has_comments: bool) -> String {
    let schema: Value = serde_json::from_str(&tool.parameters).unwrap_or_default();
    let member = match tool.name.contains('-') {
        true => format!("[{:?}]", tool.name),
        false => format!(".{}", tool.name),
    };
    format!("tools{member}({})", format_type(&schema, has_comments))
}

fn format_type(schema: &Value, has_comments: bool) -> String {
    let join_union = |types: &mut dyn Iterator<Item = String>| Vec::from_iter(types).join(" | ");
    if let Some(value) = schema.get("const") {
        value.to_string()
    } else if let Some(values) = schema["enum"].as_array() {
        join_union(&mut values.iter().map(Value::to_string))
    } else if let Some(properties) = schema["properties"].as_object() {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let fields = properties.iter().map(|(name, field)| {
            let marker = if required.iter().any(|it| it == name) { "" } else { "?" };
            let comment = field["description"].as_str().filter(|_| has_comments);
            let comment = comment.map(|text| format!(" /* {text} */")).unwrap_or_default();
            format!("{name}{marker}: {}{comment}", format_type(field, has_comments))
        });
        format!("{{{}}}", Vec::from_iter(fields).join(", "))
    } else if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        join_union(&mut branches.iter().map(|branch| format_type(branch, has_comments)))
    } else if let Some(items) = schema.get("items") {
        format!("Array<{}>", format_type(items, has_comments))
    } else {
        match &schema["type"] {
            Value::String(name) => name.clone(),
            Value::Array(names) => {
                join_union(&mut names.iter().filter_map(Value::as_str).map(String::from))
            }
            _ => "any".into(),
        }
    }
}
