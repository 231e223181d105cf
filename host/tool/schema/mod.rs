//! JSON Schemas of tools and results: normalization for providers, and validation within limits.
//!
//! Both a schema and the JSON that it validates are untrusted. The `jsonschema` crate evaluates the
//! keywords, but reads the JSON through `instance`, which charges every access to a `Meter`.

mod coercion;
mod complexity;
mod instance;
mod keywords;
mod meter;
mod normalization;
mod pattern;
#[cfg(test)]
mod tests;
mod validator;
mod violation;

use percent_encoding::percent_decode_str;
use serde_json::Value;

pub use self::meter::run_metered;
pub use self::normalization::{normalize_parameters, normalize_schema};
pub use self::validator::{Subject, ValidationError, Validator};
use crate::limits::ByteSize;

/// Why a schema was refused. Each message continues a sentence such as "The schema …".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("is not JSON: {0}")]
    NotJson(String),
    #[error("must have the type \"object\"")]
    NotAnObject,
    #[error("has {0} at its top level, which providers refuse; move it into a property")]
    TopLevelKeyword(&'static str),
    #[error("refers to {0}, which is not a path inside it")]
    UnresolvedReference(String),
    #[error("is recursive, or exceeds the limit of {0} levels")]
    TooDeep(usize),
    #[error("exceeds the limit of {limit} {unit}")]
    TooComplex { limit: usize, unit: &'static str },
    #[error("grows by more than the limit of {0} when its references are inlined")]
    TooLarge(ByteSize),
    #[error("is not a usable JSON Schema: {0}")]
    Invalid(String),
}

/// Compiles the meta-schema, which all validators share. It takes as long as loading a component.
pub fn compile_meta_schema() {
    _ = Validator::compile(r#"{"type":"object"}"#, Subject::Arguments);
}

/// Returns the target of a `$ref` that is a JSON Pointer into `root`.
fn resolve_reference<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(&percent_decode_str(reference.as_str()?.strip_prefix('#')?).decode_utf8().ok()?)
}

/// Returns the type names in the `type` keyword of `schema`.
fn list_types(schema: &Value) -> impl Iterator<Item = &str> {
    let types = &schema["type"];
    types
        .as_array()
        .map_or(std::slice::from_ref(types), Vec::as_slice)
        .iter()
        .flat_map(Value::as_str)
}

/// Shortens untrusted text for an error message.
fn truncate_text(mut text: String, max_length: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(max_length) {
        text.replace_range(end.., "…");
    }
    text
}
