//! Compiles a schema, and validates a model's JSON against it after repairing common mistakes.

use std::collections::HashMap;

use indexmap::IndexSet;
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, PatternOptions};
use serde_json::Value;

use super::coercion::{Coercer, has_noncanonical_integer, is_unset_placeholder, parse_metered};
use super::complexity::check_complexity;
use super::instance::{Costs, Metered, Traversal};
use super::keywords::add_keywords;
use super::meter::{Meter, MeterError};
use super::violation::{Violation, select_violations};
use super::{Error, truncate_text};
use crate::json::ExactValue;
use crate::limits::MAX_NAME_PATTERN_BYTES;

const MAX_REPORTED_VIOLATION_COUNT: usize = 5;

/// What a schema describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// A tool's arguments. The schema is normalized, and `format` is only an annotation.
    Arguments,
    /// A task's result. The schema may use any draft, and `format` is an assertion.
    Data,
}

#[derive(Debug, thiserror::Error)]
pub enum ValidationError {
    #[error("The arguments are not valid JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("Invalid arguments: {}", .0.join(". "))]
    Invalid(Vec<String>),
    #[error("The arguments could not be validated, because {0}.")]
    Aborted(#[from] MeterError),
    #[error("The tool's parameter schema {0}.")]
    Schema(#[from] Error),
}

#[derive(Debug)]
pub struct Validator {
    subject: Subject,
    schema: Value,
    compiled: jsonschema::Validator<Metered>,
    costs: Costs,
}

/// The path of an object, and the name of one of its members.
type Field = (Vec<String>, String);

impl Validator {
    pub fn compile(text: &str, subject: Subject) -> Result<Self, Error> {
        let schema = serde_json::from_str(text).map_err(|it| Error::NotJson(it.to_string()))?;
        let name_pattern_count = check_complexity(&schema)?;
        let size_limit = MAX_NAME_PATTERN_BYTES.0 / name_pattern_count.max(1);
        let pattern_options =
            PatternOptions::regex().size_limit(size_limit).dfa_size_limit(size_limit);
        let options =
            add_keywords(jsonschema::options_for().offline()).with_pattern_options(pattern_options);
        let options = match subject {
            Subject::Arguments => options.with_draft(Draft::Draft202012),
            Subject::Data => options.should_validate_formats(true),
        };
        let compiled = options.build(&schema).map_err(|error| describe_compile_error(&error))?;
        // An error may hold a copy of part of the schema.
        let error_step_count = 1000 + text.len() / 16;
        let costs = Costs { error_step_count, has_name_patterns: name_pattern_count > 0 };
        Ok(Self { subject, schema, compiled, costs })
    }

    pub fn get_schema(&self) -> &Value {
        &self.schema
    }

    /// Returns `json` in compact form, with every digit of its numbers.
    ///
    /// Valid JSON keeps its value. In invalid JSON, strings are decoded to the type that the schema
    /// requires, and optional fields are removed if the schema refuses their unset placeholder.
    pub fn validate_json(&self, json: &str, meter: &Meter) -> Result<String, ValidationError> {
        let mut value = match self.subject {
            Subject::Arguments => parse_arguments(json, meter)?,
            Subject::Data => parse_metered(json, meter)?,
        };
        let is_valid = self.compiled.is_valid(Traversal::new(meter, self.costs).wrap_root(&value));
        if !is_valid || has_noncanonical_integer(&value) {
            Coercer { root: &self.schema, meter, decodes_strings: !is_valid }
                .coerce_root(&mut value);
        }
        if !is_valid {
            self.remove_placeholders(&mut value, meter).map_err(ValidationError::Invalid)?;
        }
        Ok(value.to_json())
    }

    /// Removes refused placeholders until `value` is valid, or returns the remaining violations.
    fn remove_placeholders(
        &self,
        value: &mut ExactValue,
        meter: &Meter,
    ) -> Result<(), Vec<String>> {
        // Why each removed field was refused, in case it turns out to be required.
        let mut removal_messages = HashMap::<Field, String>::new();
        loop {
            let traversal = Traversal::new(meter, self.costs);
            let errors = Vec::from_iter(self.compiled.iter_errors(traversal.wrap_root(value)));
            if errors.is_empty() {
                return Ok(());
            }
            let violations = select_violations(&errors);
            let format_message =
                |it: &Violation| it.format_message(self.subject, &self.schema, value);
            let mut fields = Vec::new();
            for violation in &violations {
                let placeholders = find_placeholders(violation, value);
                if let [field] = &*placeholders {
                    removal_messages.insert(field.clone(), format_message(violation));
                }
                fields.extend(placeholders);
            }
            if fields.is_empty() {
                let messages = violations.iter().take(MAX_REPORTED_VIOLATION_COUNT).map(|it| {
                    let message = find_missing_field(it).and_then(|it| removal_messages.get(&it));
                    message.cloned().unwrap_or_else(|| format_message(it))
                });
                return Err(Vec::from_iter(messages.collect::<IndexSet<_>>()));
            }
            drop(violations);
            drop(errors);
            remove_fields(value, fields, meter);
        }
    }
}

/// Reads the usual spellings of "no arguments" as an empty object.
fn parse_arguments(json: &str, meter: &Meter) -> serde_json::Result<ExactValue> {
    let value = if json.trim().is_empty() { ExactValue::Null } else { parse_metered(json, meter)? };
    let is_empty = matches!(&value, ExactValue::Array(elements) if elements.is_empty());
    Ok(if is_empty || is_unset_placeholder(&value) {
        ExactValue::Object(Box::default())
    } else {
        value
    })
}

/// Returns the fields that `violation` refuses and that hold an unset placeholder.
fn find_placeholders(violation: &Violation, root: &ExactValue) -> Vec<Field> {
    let (path, names) = match violation.get_kind() {
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            (&*violation.path, &**unexpected)
        }
        _ => violation.path.split_at(violation.path.len().saturating_sub(1)),
    };
    let parent = path.iter().try_fold(root, |value, key| value.get_child(key));
    let Some(ExactValue::Object(members)) = parent else { return Vec::new() };
    let names = names.iter().filter(|name| members.get(*name).is_some_and(is_unset_placeholder));
    names.map(|name| (path.to_vec(), name.clone())).collect()
}

fn find_missing_field(violation: &Violation) -> Option<Field> {
    let Kind::Required { property } = violation.get_kind() else { return None };
    Some((violation.path.clone(), property.as_str()?.into()))
}

fn remove_fields(root: &mut ExactValue, fields: Vec<Field>, meter: &Meter) {
    for (path, name) in fields {
        let parent = path.iter().try_fold(&mut *root, |value, key| value.get_child_mut(key));
        if let Some(ExactValue::Object(members)) = parent {
            meter.charge_steps(members.len());
            members.shift_remove(&name);
        }
    }
}

fn describe_compile_error(error: &jsonschema::ValidationError<'_>) -> Error {
    let message = match error.kind() {
        // `pattern` has its own errors, so this is a key of `patternProperties`.
        Kind::Format { format } if format == "regex" => format!(
            "{error}; keys of patternProperties must have no lookaround or backreference, and \
             compile to at most {MAX_NAME_PATTERN_BYTES} in total; use a pattern in propertyNames instead"
        ),
        _ => error.to_string(),
    };
    let location = truncate_text(error.instance_path().to_string(), 200);
    Error::Invalid(format!("{}, at #{location}", truncate_text(message, 500)))
}
