//! Rewrites a schema as self-contained JSON Schema 2020-12 that providers accept, or refuses it.
//!
//! Every request carries every schema, so one that a provider refuses would fail them all.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::{Error, list_types, resolve_reference, truncate_text};
use crate::limits::{MAX_INLINED_SCHEMA_BYTES, MAX_SCHEMA_DEPTH, MAX_SUBSCHEMA_COUNT};

/// Keywords whose value is a schema or an array of schemas.
const SUBSCHEMA_KEYWORDS: [&str; 15] = [
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contentSchema",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];
/// Keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: [&str; 4] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies"];
/// Keywords that do not affect validation.
const ANNOTATION_KEYWORDS: [&str; 7] =
    ["title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"];
/// Groups of keywords whose meaning depends on the others of the group in the same object.
const INTERDEPENDENT_KEYWORDS: [&[&str]; 4] = [
    &["properties", "patternProperties", "additionalProperties"],
    &["prefixItems", "items", "additionalItems"],
    &["contains", "minContains", "maxContains"],
    &["if", "then", "else"],
];

type Keywords = Map<String, Value>;

/// Normalizes a tool's parameter schema, which must describe an object.
pub fn normalize_parameters(text: &str) -> Result<Box<RawValue>, Error> {
    let root: Value = serde_json::from_str(text).map_err(|it| Error::NotJson(it.to_string()))?;
    let mut schema = normalize_schema(&root)?;
    let keywords = schema.as_object_mut().ok_or(Error::NotAnObject)?;
    if keywords.entry("type").or_insert("object".into()) != "object" {
        return Err(Error::NotAnObject);
    }
    let refused = ["oneOf", "anyOf", "allOf", "enum", "not"];
    if let Some(keyword) = refused.into_iter().find(|&keyword| keywords.contains_key(keyword)) {
        return Err(Error::TopLevelKeyword(keyword));
    }
    keywords.entry("properties").or_insert(json!({}));
    Ok(to_raw_value(&schema).expect("object keys are strings"))
}

/// Inlines references, upgrades the keywords of older drafts and gives every array `items`.
pub fn normalize_schema(root: &Value) -> Result<Value, Error> {
    let mut schema = root.clone();
    let fills_items = !root.to_string().contains("\"unevaluatedItems\"");
    let mut normalizer = Normalizer { root, fills_items, subschema_count: 0, inlined_size: 0 };
    normalizer.normalize_subschema(&mut schema, 0).map(|()| schema)
}

struct Normalizer<'a> {
    root: &'a Value,
    /// False if an added `items` could disable an `unevaluatedItems`.
    fills_items: bool,
    subschema_count: usize,
    inlined_size: usize,
}

impl Normalizer<'_> {
    fn normalize_subschema(&mut self, schema: &mut Value, depth: usize) -> Result<(), Error> {
        self.subschema_count += 1;
        if depth > MAX_SCHEMA_DEPTH {
            return Err(Error::TooDeep(MAX_SCHEMA_DEPTH));
        } else if self.subschema_count > MAX_SUBSCHEMA_COUNT {
            return Err(Error::TooComplex { limit: MAX_SUBSCHEMA_COUNT, unit: "subschemas" });
        }
        let is_array_schema = list_types(schema).any(|name| name == "array");
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(schemas) => {
                return schemas
                    .iter_mut()
                    .try_for_each(|it| self.normalize_subschema(it, depth + 1));
            }
            _ => return Ok(()),
        };
        if let Some(reference) = keywords.get("$dynamicRef").or(keywords.get("$recursiveRef")) {
            return Err(create_reference_error(reference));
        }
        let reference = keywords.shift_remove("$ref");
        keywords.retain(|keyword, _| !is_identifier_or_definition(keyword));
        if let Some(reference) = reference {
            merge_target(keywords, self.copy_target(&reference)?);
            return self.normalize_subschema(schema, depth + 1);
        }

        upgrade_keywords(keywords);
        if is_array_schema && self.fills_items {
            keywords.entry("items").or_insert(json!({}));
        }
        for (keyword, value) in keywords {
            if SUBSCHEMA_KEYWORDS.contains(&keyword.as_str()) {
                self.normalize_subschema(value, depth + 1)?;
            } else if SCHEMA_MAP_KEYWORDS.contains(&keyword.as_str())
                && let Value::Object(schemas) = value
            {
                schemas.values_mut().try_for_each(|it| self.normalize_subschema(it, depth + 1))?;
            }
        }
        Ok(())
    }

    fn copy_target(&mut self, reference: &Value) -> Result<Keywords, Error> {
        let target = match resolve_reference(self.root, reference) {
            Some(Value::Bool(true)) => &json!({}),
            Some(Value::Bool(false)) => &json!({"not": {}}),
            Some(target @ Value::Object(_)) => target,
            _ => return Err(create_reference_error(reference)),
        };
        self.inlined_size += target.to_string().len();
        if self.inlined_size > MAX_INLINED_SCHEMA_BYTES.0 {
            return Err(Error::TooLarge(MAX_INLINED_SCHEMA_BYTES));
        }
        Ok(target.as_object().cloned().unwrap_or_default())
    }
}

fn create_reference_error(reference: &Value) -> Error {
    Error::UnresolvedReference(truncate_text(reference.to_string(), 200))
}

fn is_identifier_or_definition(keyword: &str) -> bool {
    keyword.starts_with('$') || keyword == "definitions"
}

/// Adds the target of a `$ref` to its sibling keywords, so that the assertions of both apply.
fn merge_target(siblings: &mut Keywords, target: Keywords) {
    // `unevaluatedProperties` and `unevaluatedItems` depend on every subschema next to them.
    let has_unevaluated = target.keys().any(|keyword| keyword.starts_with("unevaluated"));
    let has_conflict = siblings.keys().map(String::as_str).any(|keyword| {
        let group = INTERDEPENDENT_KEYWORDS.into_iter().find(|group| group.contains(&keyword));
        let group = group.unwrap_or(std::slice::from_ref(&keyword));
        let has_subschemas =
            SUBSCHEMA_KEYWORDS.contains(&keyword) || SCHEMA_MAP_KEYWORDS.contains(&keyword);
        let differs = group.iter().any(|&it| target.contains_key(it))
            && group.iter().any(|&it| target.get(it) != siblings.get(it));
        (differs && !ANNOTATION_KEYWORDS.contains(&keyword)) || (has_unevaluated && has_subschemas)
    });
    if !has_conflict {
        target
            .into_iter()
            .for_each(|(keyword, value)| _ = siblings.entry(keyword).or_insert(value));
    } else if let Value::Array(schemas) = siblings.entry("allOf").or_insert(json!([])) {
        schemas.push(target.into());
    }
}

/// Rewrites the tuples of drafts before 2020-12, and the exclusive bounds of draft 4.
fn upgrade_keywords(keywords: &mut Keywords) {
    let additional_items = keywords.shift_remove("additionalItems");
    if keywords.get("items").is_some_and(Value::is_array) {
        let prefix_items = keywords.shift_remove("items");
        keywords.extend(prefix_items.map(|schemas| ("prefixItems".into(), schemas)));
        keywords.extend(additional_items.map(|schema| ("items".into(), schema)));
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
    {
        if let Some(&Value::Bool(is_exclusive)) = keywords.get(exclusive) {
            keywords.shift_remove(exclusive);
            if is_exclusive && let Some(bound) = keywords.shift_remove(inclusive) {
                keywords.insert(exclusive.into(), bound);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalize_value(schema: &Value) -> Result<Value, Error> {
        normalize_parameters(&schema.to_string()).map(|it| serde_json::from_str(it.get()).unwrap())
    }

    #[test]
    fn adds_keywords_that_providers_require() {
        let expected = json!({"type": "object", "properties": {}});
        assert_eq!(normalize_value(&json!({})).unwrap(), expected);
        let schema = json!({"properties": {"tags": {"anyOf": [{"type": ["array", "null"]}]}}});
        let normalized = normalize_value(&schema).unwrap();
        assert_eq!(normalized["properties"]["tags"]["anyOf"][0]["items"], json!({}));
    }

    #[test]
    fn inlines_references_and_keeps_property_names() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": {"$ref": {"$ref": "#/$defs/Id%3CT%3E", "description": "Specific"}},
            "$defs": {"Id<T>": {"type": "string", "description": "General"}},
        });
        let field = json!({"type": "string", "description": "Specific"});
        let expected = json!({"type": "object", "properties": {"$ref": field}});
        assert_eq!(normalize_value(&schema).unwrap(), expected);
    }

    #[test]
    fn preserves_meaning_in_draft_2020_12() {
        let closed_array = json!({"type": "array", "prefixItems": [{}], "unevaluatedItems": false});
        for (schema, expected) in [
            (
                json!({"$ref": "#/$defs/a", "maximum": 9, "$defs": {"a": {"maximum": 5}}}),
                json!({"maximum": 9, "allOf": [{"maximum": 5}]}),
            ),
            (json!({"$ref": "#/$defs/a", "$defs": {"a": false}}), json!({"not": {}})),
            (
                json!({"type": "array", "items": [{"type": "string"}], "additionalItems": false}),
                json!({"type": "array", "prefixItems": [{"type": "string"}], "items": false}),
            ),
            (
                json!({"minimum": 0, "exclusiveMinimum": true, "maximum": 1, "exclusiveMaximum": false}),
                json!({"exclusiveMinimum": 0, "maximum": 1}),
            ),
            (closed_array.clone(), closed_array),
        ] {
            assert_eq!(normalize_schema(&schema).unwrap(), expected);
        }
    }

    #[test]
    fn keeps_target_separate_from_interdependent_siblings() {
        let closed = json!({"additionalProperties": false});
        for (siblings, target) in [
            (json!({"properties": {"a": {}}}), json!({"unevaluatedProperties": false})),
            (json!({"minContains": 0}), json!({"contains": {"const": 1}})),
            (closed, json!({"properties": {"a": {}}, "additionalProperties": false})),
        ] {
            let (mut schema, mut expected) = (siblings.clone(), siblings);
            (schema["$ref"], schema["$defs"]) = (json!("#/$defs/a"), json!({"a": target}));
            expected["allOf"] = json!([target]);
            assert_eq!(normalize_schema(&schema).unwrap(), expected);
        }
    }

    #[test]
    fn refuses_what_providers_cannot_read() {
        let large = json!({"description": "x".repeat(10_000)});
        let references = vec![json!({"$ref": "#/$defs/large"}); 100];
        for (schema, reason) in [
            (json!({"type": "string"}), "must have the type"),
            (json!([]), "must have the type"),
            (json!({"oneOf": [{}]}), "oneOf at its top level"),
            (json!({"properties": {"a": {"$ref": "file:///a.json"}}}), "not a path inside it"),
            (json!({"properties": {"next": {"$ref": "#"}}}), "is recursive"),
            (json!({"prefixItems": references, "$defs": {"large": large}}), "limit of 256 KiB"),
        ] {
            assert!(normalize_value(&schema).unwrap_err().to_string().contains(reason), "{reason}");
        }
    }
}
