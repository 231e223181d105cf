//! Presents an [`ExactValue`] to `jsonschema`, and charges each access to a [`Meter`].
//!
//! `jsonschema` collects every error of every alternative before it returns any, which takes
//! exponential time on a recursive schema. So once errors have used their budget, every object and
//! array appears to be empty, and the errors that follow are marked as unreliable.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;
use std::fmt::Write;
use std::ops::ControlFlow;

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonNumber, Node, NodeIdentity, Object, cmp};
use serde_json::{Number, Value};

use super::meter::Meter;
use crate::json::{ExactNumber, ExactValue, Members};

/// The steps that the reliable errors of one pass may cost.
const ERROR_BUDGET: usize = 2_000_000;
/// `jsonschema` memoizes a result for each identity that it requests.
const IDENTITY_STEP_COUNT: usize = 32;
/// The bytes of text that one step scans.
const BYTES_PER_STEP: usize = 8;

/// The costs that depend on the schema.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    pub error_step_count: usize,
    /// Whether member names are matched by `patternProperties`, which cannot be interrupted.
    pub has_name_patterns: bool,
}

/// The state of one pass over a value.
pub struct Traversal<'a> {
    meter: &'a Meter<'a>,
    costs: Costs,
    total_error_cost: Cell<usize>,
}

/// The instance representation that validators are compiled for.
#[derive(Debug)]
pub struct Metered;

/// A value, or the contents of a container, within a [`Traversal`].
pub struct Instance<'a, T: ?Sized = ExactValue> {
    pub value: &'a T,
    traversal: &'a Traversal<'a>,
    /// The approximate length of its JSON Pointer, which each error copies.
    path_length: usize,
}

impl<'a> Traversal<'a> {
    pub fn new(meter: &'a Meter<'a>, costs: Costs) -> Self {
        Self { meter, costs, total_error_cost: Cell::new(0) }
    }

    pub fn wrap_root(&'a self, value: &'a ExactValue) -> Instance<'a> {
        Instance { value, traversal: self, path_length: 0 }
    }

    fn has_error_budget(&self) -> bool {
        self.total_error_cost.get() <= ERROR_BUDGET
    }
}

/// Returns false if `error` was found while containers appeared to be empty.
pub fn is_reliable(error: &jsonschema::ValidationError<'_>) -> bool {
    **error.instance() == true
}

impl<T: ?Sized> Clone for Instance<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Instance<'_, T> {}

impl<'a, T: ?Sized> Instance<'a, T> {
    pub fn get_meter(&self) -> &'a Meter<'a> {
        self.traversal.meter
    }

    fn read_value(&self) -> &'a T {
        self.get_meter().charge_steps(1);
        self.value
    }

    fn with_value<'b, U: ?Sized>(&self, value: &'b U) -> Instance<'b, U>
    where
        'a: 'b,
    {
        Instance { value, traversal: self.traversal, path_length: self.path_length }
    }

    fn wrap_child(&self, value: &'a ExactValue, key_length: usize) -> Option<Instance<'a>> {
        self.get_meter().charge_steps(1 + key_length / BYTES_PER_STEP);
        let path_length = self.path_length + key_length + 1;
        self.traversal
            .has_error_budget()
            .then_some(Instance { path_length, ..self.with_value(value) })
    }
}

impl Json for Metered {
    type Node<'a> = Instance<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = 2;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), text: &str, visit: impl FnOnce(Instance<'_>) -> T) -> T {
        let (meter, value) = (Meter::new_detached(), ExactValue::String(text.into()));
        visit(Traversal::new(&meter, Costs::default()).wrap_root(&value))
    }
}

impl<'a> Node<'a, Metered> for Instance<'a> {
    type Object = Instance<'a, Members>;
    type Array = Instance<'a, [ExactValue]>;
    type Number = &'a ExactNumber;

    fn as_object(&self) -> Option<Self::Object> {
        let ExactValue::Object(members) = self.read_value() else { return None };
        Some(self.with_value(&**members))
    }

    fn as_array(&self) -> Option<Self::Array> {
        let ExactValue::Array(elements) = self.read_value() else { return None };
        Some(self.with_value(elements.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let ExactValue::String(text) = self.read_value() else { return None };
        self.get_meter().charge_steps(text.len() / BYTES_PER_STEP);
        Some(text.into())
    }

    fn as_number(&self) -> Option<Self::Number> {
        let ExactValue::Number(number) = self.read_value() else { return None };
        self.get_meter().charge_steps(number.get_literal_length());
        Some(number)
    }

    fn as_boolean(&self) -> Option<bool> {
        let ExactValue::Bool(value) = self.read_value() else { return None };
        Some(*value)
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    fn json_type(&self) -> JsonType {
        match self.read_value() {
            ExactValue::Null => JsonType::Null,
            ExactValue::Bool(_) => JsonType::Boolean,
            ExactValue::Number(_) => JsonType::Number,
            ExactValue::String(_) => JsonType::String,
            ExactValue::Array(_) => JsonType::Array,
            ExactValue::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match (self.read_value(), expected) {
            (ExactValue::String(_), _) => self.as_string().as_deref() == expected.as_str(),
            (ExactValue::Array(elements), Value::Array(expected)) => {
                let is_equal = |(element, other)| self.with_value(element).equals_value(other);
                elements.len() == expected.len() && elements.iter().zip(expected).all(is_equal)
            }
            (ExactValue::Object(members), Value::Object(expected)) => {
                members.len() == expected.len()
                    && expected.iter().all(|(name, other)| {
                        members.get(name).is_some_and(|it| self.with_value(it).equals_value(other))
                    })
            }
            (ExactValue::Number(number), _) => {
                cmp::equal(&number.approximation.clone().into(), expected)
            }
            (ExactValue::Bool(value), _) => *expected == *value,
            (ExactValue::Null, _) => expected.is_null(),
            _ => false,
        }
    }

    /// `jsonschema` calls this only to store the value in an error. Copying the value could take
    /// quadratic time, so this charges for the error and stores what [`is_reliable`] returns.
    fn to_value(&self) -> Cow<'a, Value> {
        let Traversal { meter, costs, total_error_cost } = self.traversal;
        let is_reliable = self.traversal.has_error_budget();
        // An error of `additionalProperties` copies the member names.
        let names_cost = match self.value {
            ExactValue::Object(members) => members.keys().map(|name| 32 + name.len()).sum(),
            _ => 0,
        };
        let cost = costs.error_step_count + self.path_length + names_cost;
        total_error_cost.update(|total| total + cost);
        meter.charge_steps(cost);
        Cow::Owned(is_reliable.into())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        self.get_meter().charge_steps(IDENTITY_STEP_COUNT);
        Some(NodeIdentity::new(std::ptr::from_ref(self.value).addr()))
    }
}

impl<'a> Object<'a, Metered> for Instance<'a, Members> {
    type Node = Instance<'a>;
    type MemberName = &'a str;
    type MembersIter = Instance<'a, indexmap::map::Slice<String, ExactValue>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn get(&self, name: &String) -> Option<Instance<'a>> {
        self.wrap_child(self.read_value().get(name)?, name.len())
    }

    fn members(&self) -> Self::MembersIter {
        self.with_value(self.value.as_slice())
    }

    fn try_for_each_name_node<B>(
        &self,
        (): &mut (),
        mut visit: impl FnMut(Instance<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.members()
            .try_for_each(|(name, _)| visit(self.with_value(&ExactValue::String(name.into()))))
    }
}

impl<'a> Iterator for Instance<'a, indexmap::map::Slice<String, ExactValue>> {
    type Item = (&'a str, Instance<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let ((name, value), rest) = self.value.split_first()?;
        self.value = rest;
        if self.traversal.costs.has_name_patterns {
            // Quadratic, so that no single match runs on a very long name.
            self.get_meter().charge_steps(name.len().saturating_pow(2));
        }
        Some((name, self.wrap_child(value, name.len())?))
    }
}

impl<'a> Array<'a, Metered> for Instance<'a, [ExactValue]> {
    type Node = Instance<'a>;
    type ElementsIter = Self;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Self {
        *self
    }

    fn is_unique(&self) -> bool {
        let mut keys = HashSet::new();
        self.value.iter().all(|element| {
            let mut key = String::new();
            write_equality_key(element, &mut key);
            self.get_meter().charge_steps(IDENTITY_STEP_COUNT + key.len());
            keys.insert(key)
        })
    }
}

impl<'a> Iterator for Instance<'a, [ExactValue]> {
    type Item = Instance<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let element = self.value.split_off_first()?;
        self.wrap_child(element, 1)
    }
}

impl JsonNumber for &ExactNumber {
    fn as_u64(&self) -> Option<u64> {
        self.approximation.as_u64()
    }

    fn as_i64(&self) -> Option<i64> {
        self.approximation.as_i64()
    }

    fn as_f64(&self) -> Option<f64> {
        self.approximation.as_f64()
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.to_string().into()
    }

    fn to_number(&self) -> Cow<'_, Number> {
        Cow::Borrowed(&self.approximation)
    }

    fn is_integer(&self) -> bool {
        ExactNumber::is_integer(self)
    }

    fn is_written_as_integer(&self) -> bool {
        ExactNumber::is_written_as_integer(self)
    }
}

/// Appends text that is identical for two values exactly if JSON Schema considers them equal.
fn write_equality_key(value: &ExactValue, key: &mut String) {
    match value {
        ExactValue::Number(number) => _ = write!(key, "{}", number.to_decimal()),
        ExactValue::Array(elements) => {
            key.push('[');
            elements.iter().for_each(|element| write_equality_key(element, key));
        }
        ExactValue::Object(members) => {
            key.push('{');
            let mut members = Vec::from_iter(members.iter());
            members.sort_unstable_by_key(|(name, _)| *name);
            for (name, member) in members {
                _ = write!(key, "{name:?}");
                write_equality_key(member, key);
            }
        }
        scalar => key.push_str(&scalar.to_json()),
    }
    key.push(';');
}
