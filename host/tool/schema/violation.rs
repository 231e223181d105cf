//! Selects and words the validation errors that tell a model how to repair its JSON.

use std::cmp::Reverse;

use indexmap::IndexSet;
use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use super::instance::is_reliable;
use super::{Subject, truncate_text};
use crate::json::ExactValue;

/// In characters.
const MAX_VALUE_LENGTH: usize = 200;
/// In characters; for a path, or a list of the allowed values or fields.
const MAX_LIST_LENGTH: usize = 2000;

/// One invalid value.
pub struct Violation<'a> {
    /// The member names and element indices that lead to the value.
    pub path: Vec<String>,
    error: &'a ValidationError<'a>,
    /// Errors at the same path in other branches of a union. Repairing any one may suffice.
    alternatives: Vec<&'a ValidationError<'a>>,
}

/// Returns at least one violation, unless `errors` is empty.
pub fn select_violations<'a>(errors: &'a [ValidationError<'a>]) -> Vec<Violation<'a>> {
    let violations = flatten_errors(errors);
    if violations.is_empty() {
        Vec::from_iter(errors.first().map(Violation::new))
    } else {
        violations
    }
}

/// Replaces each error of an `anyOf` or `oneOf` by the errors of its closest branch.
fn flatten_errors<'a>(errors: &'a [ValidationError<'a>]) -> Vec<Violation<'a>> {
    let select = |error: &'a ValidationError<'a>| match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => select_branch(error, context),
        _ if is_reliable(error) => vec![Violation::new(error)],
        _ => Vec::new(),
    };
    errors.iter().flat_map(select).collect()
}

fn select_branch<'a>(
    union: &ValidationError<'_>,
    branches: &'a [Vec<ValidationError<'a>>],
) -> Vec<Violation<'a>> {
    let depth = union.instance_path().segments().count();
    let get_max_depth = |branch: &[Violation]| branch.iter().map(|it| it.path.len()).max();
    let mut branches = Vec::from_iter(branches.iter().map(|errors| flatten_errors(errors)));
    branches.retain(|branch| !branch.is_empty());
    if !is_reliable(union) {
        // The intended branch may be unexplored, but the deepest error is likely common to all.
        // The first branch that reached it is the one that was explored furthest.
        let closest = branches.into_iter().min_by_key(|branch| Reverse(get_max_depth(branch)));
        let mut closest = closest.unwrap_or_default();
        let max_depth = get_max_depth(&closest);
        closest.retain(|violation| Some(violation.path.len()) == max_depth);
        return closest;
    }
    branches.sort_by_cached_key(|branch| {
        let is_other_variant = branch.iter().any(|it| it.rules_out_branch(depth));
        (is_other_variant, Reverse(get_max_depth(branch)), branch.len())
    });
    let Some((closest, others)) = branches.split_first_mut() else { return Vec::new() };
    let Some(index) = closest.iter().position(|it| it.rules_out_branch(depth)) else {
        return std::mem::take(closest);
    };
    // No branch is the intended one, so the other errors of this one would mislead.
    let mut violation = closest.swap_remove(index);
    for other in others.iter().flatten().filter(|other| other.path == violation.path) {
        violation.alternatives.push(other.error);
        violation.alternatives.extend(&other.alternatives);
    }
    vec![violation]
}

impl<'a> Violation<'a> {
    fn new(error: &'a ValidationError<'a>) -> Self {
        let path = error.instance_path().segments().map(|it| it.to_string()).collect();
        Self { path, error, alternatives: Vec::new() }
    }

    pub fn get_kind(&self) -> &Kind {
        self.error.kind()
    }

    /// Returns true for a wrong type of the union's value at `depth`, or a wrong discriminator.
    fn rules_out_branch(&self, depth: usize) -> bool {
        match (self.get_kind(), self.path.len().saturating_sub(depth)) {
            (Kind::Type { .. } | Kind::Enum { .. }, 0) | (Kind::Constant { .. }, 0 | 1) => true,
            (Kind::Enum { options }, 1) => options.get(1).is_none(),
            _ => false,
        }
    }

    /// Names the field, what the schema allows and what `root` contains.
    pub fn format_message(&self, subject: Subject, schema: &Value, root: &ExactValue) -> String {
        let prefix = (subject == Subject::Data).then_some("data");
        let path = Vec::from_iter(prefix.into_iter().chain(self.path.iter().map(String::as_str)));
        let path = truncate_text(path.join("."), MAX_LIST_LENGTH);
        let location = if path.is_empty() { String::new() } else { format!(" in {path}") };
        match self.get_kind() {
            Kind::Required { property } => {
                format!("missing field {}{location}", quote_json(property))
            }
            Kind::AdditionalProperties { unexpected } => {
                let properties = get_subschema(self.error, schema)["properties"].as_object();
                let names = properties.into_iter().flatten().map(|(name, _)| name.as_str());
                let names = truncate_text(Vec::from_iter(names).join(", "), MAX_LIST_LENGTH);
                let names = if names.is_empty() { "none" } else { &names };
                let name = quote_json(&unexpected.first().cloned().into());
                format!("unknown field {name}{location}; allowed fields: {names}")
            }
            _ => {
                let errors = [&self.error].into_iter().chain(&self.alternatives);
                let rules = errors.map(|error| format_rule(error, schema));
                let rules = Vec::from_iter(rules.collect::<IndexSet<_>>()).join(", or ");
                let value = self.path.iter().try_fold(root, |value, key| value.get_child(key));
                format!(
                    "{} must {}; got {}",
                    if path.is_empty() { "the arguments" } else { &path },
                    truncate_text(rules, MAX_LIST_LENGTH),
                    truncate_text(value.unwrap_or(root).to_json(), MAX_VALUE_LENGTH),
                )
            }
        }
    }
}

/// Returns the subschema whose keyword caused `error`, or null if another resource contains it.
fn get_subschema<'a>(error: &ValidationError<'_>, schema: &'a Value) -> &'a Value {
    let parent = error.schema_path().as_str().rsplit_once('/');
    parent.and_then(|(pointer, _)| schema.pointer(pointer)).unwrap_or_default()
}

/// Returns a phrase such as "be of type integer, from 1 to 50".
fn format_rule(error: &ValidationError<'_>, schema: &Value) -> String {
    let subschema = get_subschema(error, schema);
    let range = match (subschema.get("minimum"), subschema.get("maximum")) {
        (Some(minimum), Some(maximum)) => format!(", from {minimum} to {maximum}"),
        (Some(minimum), None) => format!(", at least {minimum}"),
        (None, Some(maximum)) => format!(", at most {maximum}"),
        (None, None) => String::new(),
    };
    match error.kind() {
        Kind::Enum { options } => format!("be one of {options}"),
        Kind::Constant { expected_value } => format!("be {}", quote_json(expected_value)),
        Kind::PropertyNames { error } => {
            format!("have valid field names; each must {}", format_rule(error, schema))
        }
        Kind::FalseSchema => "be omitted".into(),
        Kind::Type { kind: TypeKind::Single(name) } => format!("be of type {name}{range}"),
        Kind::Type { kind: TypeKind::Multiple(names) } => {
            let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
            format!("be of type {}{range}", names.join(" or "))
        }
        Kind::Minimum { .. } | Kind::Maximum { .. } if !range.is_empty() => {
            let name = super::list_types(subschema).find(|name| *name == "integer");
            format!("be of type {}{range}", name.unwrap_or("number"))
        }
        Kind::OneOfMultipleValid { .. } => "match only one alternative of \"oneOf\"".into(),
        kind => match subschema.get(kind.keyword()) {
            Some(value) => format!("satisfy {:?}: {}", kind.keyword(), quote_json(value)),
            None => format!("satisfy {:?}", kind.keyword()),
        },
    }
}

fn quote_json(value: &Value) -> String {
    truncate_text(value.to_string(), MAX_VALUE_LENGTH)
}
