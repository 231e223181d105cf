//! Bounds the time and memory of compiling a schema, which cannot be interrupted, in advance.

use std::collections::HashSet;

use serde_json::Value;

use super::Error;
use crate::limits::{
    MAX_NAME_PATTERN_COUNT, MAX_RESOURCE_REFERENCE_COUNT, MAX_SCHEMA_OBJECT_COUNT,
    MAX_SCHEMA_PATH_BYTES,
};

#[derive(Default)]
struct Complexity<'a> {
    object_count: usize,
    /// Each compiled subschema stores its JSON Pointer.
    total_path_length: usize,
    name_patterns: HashSet<&'a str>,
    /// The references in embedded resources, each with the resource's `$id`. A resource is compiled
    /// once for each sequence of resources that leads to it, which is exponential in their number.
    resource_references: HashSet<(&'a str, &'a str)>,
    /// Whether even a JSON Pointer can lead from one embedded resource to another.
    has_nested_resources: bool,
}

/// Returns the number of distinct keys of `patternProperties`.
pub fn check_complexity(schema: &Value) -> Result<usize, Error> {
    let mut complexity = Complexity::default();
    complexity.measure_value(schema, 0, None);
    let Complexity { name_patterns, mut resource_references, .. } = complexity;
    resource_references.retain(|(_, uri)| complexity.has_nested_resources || !uri.starts_with('#'));
    for (count, limit, unit) in [
        (complexity.object_count, MAX_SCHEMA_OBJECT_COUNT, "JSON objects"),
        (complexity.total_path_length, MAX_SCHEMA_PATH_BYTES.0, "bytes in the paths of its values"),
        (name_patterns.len(), MAX_NAME_PATTERN_COUNT, "keys of patternProperties"),
        (
            resource_references.len(),
            MAX_RESOURCE_REFERENCE_COUNT,
            "references between subschemas that have an $id; refer to #/$defs/NAME instead",
        ),
    ] {
        if count > limit {
            return Err(Error::TooComplex { limit, unit });
        }
    }
    Ok(name_patterns.len())
}

impl<'a> Complexity<'a> {
    /// `resource` is the `$id` of the embedded resource that contains `value`.
    fn measure_value(
        &mut self,
        value: &'a Value,
        path_length: usize,
        mut resource: Option<&'a str>,
    ) {
        self.total_path_length += path_length;
        for element in value.as_array().into_iter().flatten() {
            self.measure_value(element, path_length + 2, resource);
        }
        let Value::Object(members) = value else { return };
        self.object_count += 1;
        let patterns = value["patternProperties"].as_object().into_iter().flatten();
        self.name_patterns.extend(patterns.map(|(pattern, _)| pattern.as_str()));

        let id = ["$id", "id"].into_iter().find_map(|keyword| value[keyword].as_str());
        if let Some(id) = id.filter(|id| path_length > 0 && !id.starts_with('#')) {
            self.has_nested_resources |= resource.replace(id).is_some();
        }
        let uris = ["$ref", "$dynamicRef", "$recursiveRef"].map(|keyword| value[keyword].as_str());
        self.resource_references.extend(uris.into_iter().filter_map(|uri| resource.zip(uri)));
        for (name, member) in members {
            self.measure_value(member, path_length + 1 + name.len(), resource);
        }
    }
}
