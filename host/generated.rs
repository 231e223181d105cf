//! Asserts that committed generated files match the code that generates them.

use std::path::Path;
use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// Fails unless the file contains `text` and a newline. With `BLESS` set, writes it first.
pub fn assert_current(path: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    let text = format!("{text}\n");
    if env::var_os("BLESS").is_some() {
        fs::write(&file, &text).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == text, "{path} is stale; run `just schemas`");
}

/// Checks `schemas/<name>.schema.json` against the serialization schema of `T`.
pub fn assert_schema_current<T: JsonSchema>(name: &str) {
    let schema = SchemaSettings::draft2020_12()
        .for_serialize()
        .with_transform(RecursiveTransform(simplify_schema))
        .into_generator()
        .into_root_schema_for::<T>();
    let json = serde_json::to_string_pretty(&schema).unwrap();
    assert_current(&format!("schemas/{name}.schema.json"), &json);
}

/// Removes Rust's number formats, and the `null` type of a field that is omitted when `None`.
fn simplify_schema(schema: &mut Schema) {
    schema.remove("format");
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
    for (_, field) in
        fields.iter_mut().filter(|(name, _)| !required.contains(&name.as_str().into()))
    {
        if let Some(kind) = field["type"].get(0).cloned() {
            field["type"] = kind;
        } else if let Some(Value::Array(branches)) =
            field.as_object_mut().and_then(|f| f.shift_remove("anyOf"))
        {
            field["$ref"] = branches[0]["$ref"].clone();
        }
    }
}
