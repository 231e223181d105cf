//! Converts values that a model encoded as the wrong JSON type to the type in the schema.

use std::collections::HashSet;

use serde_json::Value;

use super::meter::Meter;
use super::{list_types, resolve_reference};
use crate::json::ExactValue;

/// Decoded text nests up to this deep, so decoding below this depth could overflow the stack.
const MAX_DECODING_DEPTH: usize = 128;
/// The steps to look up the keywords of one subschema.
const SUBSCHEMA_STEP_COUNT: usize = 16;

pub struct Coercer<'a> {
    pub root: &'a Value,
    pub meter: &'a Meter<'a>,
    /// Whether `"5"`, `"true"` and `"[1]"` are decoded. `5.0` becomes `5` regardless.
    pub decodes_strings: bool,
}

impl<'a> Coercer<'a> {
    pub fn coerce_root(&self, value: &mut ExactValue) {
        self.coerce_value(value, vec![self.root], 0);
    }

    /// `schemas` are the subschemas that may apply to `value`.
    fn coerce_value(&self, value: &mut ExactValue, schemas: Vec<&'a Value>, depth: usize) {
        if schemas.is_empty() {
            return;
        }
        let schemas = self.expand_schemas(schemas);
        let allows = |name| schemas.iter().flat_map(|it| list_types(it)).any(|it| it == name);
        if let ExactValue::String(text) = value
            && self.decodes_strings
            && depth < MAX_DECODING_DEPTH
            && !allows("string")
            && let Some(decoded) = decode_string(text, self.meter)
            && match decoded {
                ExactValue::Null => allows("null"),
                ExactValue::Bool(_) => allows("boolean"),
                ExactValue::Number(_) => allows("number") || allows("integer"),
                ExactValue::String(_) => false,
                ExactValue::Array(_) => allows("array"),
                ExactValue::Object(_) => allows("object"),
            }
        {
            *value = decoded;
        }

        let coerce_child = |child, select: &dyn Fn(&'a Value) -> Option<&'a Value>| {
            self.meter.charge_steps(schemas.len() * SUBSCHEMA_STEP_COUNT);
            self.coerce_value(child, schemas.iter().copied().flat_map(select).collect(), depth + 1);
        };
        match value {
            ExactValue::Number(number) if !number.is_written_as_integer() && allows("integer") => {
                if let Some(literal) = number.to_decimal().to_integer_literal() {
                    *value = ExactValue::parse(&literal).expect("an integer literal is JSON");
                }
            }
            ExactValue::Object(members) => {
                for (name, member) in members.iter_mut() {
                    coerce_child(member, &|schema| select_member_schema(schema, name));
                }
            }
            ExactValue::Array(elements) => {
                for (index, element) in elements.iter_mut().enumerate() {
                    coerce_child(element, &|schema| select_element_schema(schema, index));
                }
            }
            _ => {}
        }
    }

    /// Adds the subschemas that `schemas` apply to the same value, each once.
    fn expand_schemas(&self, mut pending: Vec<&'a Value>) -> Vec<&'a Value> {
        let (mut expanded, mut visited) = (Vec::new(), HashSet::new());
        while let Some(schema) = pending.pop() {
            self.meter.charge_steps(SUBSCHEMA_STEP_COUNT);
            if visited.insert(std::ptr::from_ref(schema)) {
                let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| schema[keyword].as_array());
                pending.extend(lists.into_iter().flatten().flatten());
                pending.extend(resolve_reference(self.root, &schema["$ref"]));
                expanded.push(schema);
            }
        }
        expanded
    }
}

fn select_member_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let additional = || schema.get("additionalProperties");
    let has_name_patterns = schema.get("patternProperties").is_some();
    schema["properties"].get(name).or_else(|| additional().filter(|_| !has_name_patterns))
}

fn select_element_schema(schema: &Value, index: usize) -> Option<&Value> {
    // Before draft 2020-12, `items` is the list that `prefixItems` now is.
    let positional = ["prefixItems", "items"].into_iter().find_map(|it| schema[it].get(index));
    positional.or_else(|| schema.get("items"))
}

/// Parses the contents of a string as JSON. Also accepts `True` and `FALSE`.
fn decode_string(text: &str, meter: &Meter) -> Option<ExactValue> {
    match text.trim() {
        text if text.eq_ignore_ascii_case("true") => Some(ExactValue::Bool(true)),
        text if text.eq_ignore_ascii_case("false") => Some(ExactValue::Bool(false)),
        text => parse_metered(text, meter).ok(),
    }
}

/// Charges for the memory of the parsed value before allocating it.
pub fn parse_metered(json: &str, meter: &Meter) -> serde_json::Result<ExactValue> {
    let count_bytes = |byte| memchr::memchr_iter(byte, json.as_bytes()).count();
    let structure_cost = 16 * count_bytes(b',') + 48 * count_bytes(b'[') + 128 * count_bytes(b'{');
    meter.charge_steps(json.len() / 2 + structure_cost);
    ExactValue::parse(json)
}

/// Returns true for the values that models send in place of an omitted field.
///
/// `0`, `[]` and `"none"` are excluded: they state a quantity, and the default may be its opposite.
pub fn is_unset_placeholder(value: &ExactValue) -> bool {
    match value {
        ExactValue::Null => true,
        ExactValue::String(text) => matches!(text.trim(), "" | "null" | "undefined"),
        _ => false,
    }
}

/// Returns true if `value` contains a number such as `5.0`, which a guest's integer type refuses.
pub fn has_noncanonical_integer(value: &ExactValue) -> bool {
    match value {
        ExactValue::Number(number) => !number.is_written_as_integer() && number.is_integer(),
        ExactValue::Array(elements) => elements.iter().any(has_noncanonical_integer),
        ExactValue::Object(members) => members.values().any(has_noncanonical_integer),
        _ => false,
    }
}
