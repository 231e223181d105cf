//! Derives the JSON Schema that a model sees.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// Returns the doc comment and the schema of `Arguments`.
pub fn derive_schema<Arguments: JsonSchema>() -> (String, Value) {
    let mut schema = SchemaSettings::draft2020_12()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(simplify_schema))
        .into_generator()
        .into_root_schema_for::<Arguments>();
    schema.remove("title");
    let description = match schema.remove("description") {
        Some(Value::String(text)) => text,
        _ => String::new(),
    };
    (description, schema.to_value())
}

/// Restricts `schema` to the subset of JSON Schema that every provider accepts.
fn simplify_schema(schema: &mut Schema) {
    // The host drops a null that the schema rejects, so an optional field need not allow one.
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields
            .iter_mut()
            .filter(|(name, _)| !required.iter().any(|required| required == *name))
            .for_each(|(_, field)| forbid_null(field));
    }

    let type_name = schema.get("type").and_then(Value::as_str);
    let open_keywords = ["additionalProperties", "patternProperties", "oneOf", "anyOf"];
    match type_name {
        Some("object") if open_keywords.iter().all(|key| schema.get(*key).is_none()) => {
            schema.insert("additionalProperties".into(), false.into());
        }
        // Formats such as `uint32` are Rust's, and some providers refuse them.
        Some("integer" | "number") => _ = schema.remove("format"),
        _ => {}
    }

    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = unwrap_lines(text);
    }
}

fn forbid_null(field: &mut Value) {
    if let Some(Value::Array(values)) = field.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(types) = field.get_mut("type")
        && let Some([only, null]) = types.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *types = only.clone();
    }
}

/// Undoes the line wrapping of a doc comment, keeping paragraphs and lists.
fn unwrap_lines(text: &str) -> String {
    let mut unwrapped = String::new();
    for line in text.lines().map(str::trim) {
        if !unwrapped.is_empty() {
            let is_line_break =
                line.is_empty() || line.starts_with("- ") || unwrapped.ends_with('\n');
            unwrapped.push(if is_line_break { '\n' } else { ' ' });
        }
        unwrapped.push_str(line);
    }
    unwrapped
}

#[cfg(test)]
#[expect(dead_code, reason = "only the shape of these types is used")]
mod tests {
    use serde_json::json;

    use super::*;

    /// Finds a location,
    /// quickly.
    ///
    /// - one
    /// - two
    #[derive(JsonSchema)]
    struct Find {
        /// Its name.
        name: String,
        radius: Option<u8>,
        kind: Option<Kind>,
    }

    #[derive(JsonSchema)]
    enum Kind {
        Town,
        Lake,
    }

    #[test]
    fn uses_doc_comment_as_description() {
        assert_eq!(derive_schema::<Find>().0, "Finds a location, quickly.\n\n- one\n- two");
    }

    #[test]
    fn derives_closed_portable_schema() {
        let expected = json!({
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "Its name."},
                "radius": {"type": "integer", "minimum": 0, "maximum": 255},
                "kind": {"type": "string", "enum": ["Town", "Lake"]},
            },
            "required": ["name"],
            "additionalProperties": false,
        });
        assert_eq!(derive_schema::<Find>().1, expected);
    }
}
