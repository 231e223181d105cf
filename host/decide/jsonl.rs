//! Reads and extends the records of JSON Lines.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::field_name::find_matches;
use crate::limits::MAX_RECORD_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The line is not a JSON object: {0}.")]
    Syntax(serde_json::Error),
    #[error("The record exceeds the size limit of {MAX_RECORD_BYTES}.")]
    TooLarge,
    #[error("The record already has the key {0:?}, which the output would add.")]
    KeyConflict(String),
    #[error("The record has none of the keys {0:?}.")]
    MissingFields(Vec<String>),
    #[error("No record has the key {0:?}.")]
    UnknownField(String),
}

/// Selects the members that the model receives.
pub struct Selector<'a> {
    fields: &'a [String],
    added_keys: &'a [String],
    /// The fields that no record has had so far. `None` before the first record.
    unseen_fields: Option<Vec<&'a String>>,
}

impl<'a> Selector<'a> {
    /// With no `fields`, it selects the whole record.
    pub fn new(fields: &'a [String], added_keys: &'a [String]) -> Self {
        Self { fields, added_keys, unseen_fields: None }
    }

    pub fn select_members(&mut self, line: &[u8]) -> Result<Box<RawValue>, Error> {
        if line.len() > MAX_RECORD_BYTES.0 {
            return Err(Error::TooLarge);
        }
        let text = String::from_utf8_lossy(line);
        let members: IndexMap<String, &RawValue> =
            serde_json::from_str(&text).map_err(Error::Syntax)?;
        if let Some(key) = self.added_keys.iter().find(|key| members.contains_key(*key)) {
            return Err(Error::KeyConflict(key.clone()));
        }
        let fields = self.fields;
        if fields.is_empty() {
            return serde_json::from_str(&text).map_err(Error::Syntax);
        }

        let keys = Vec::from_iter(members.keys());
        let unseen_fields = self.unseen_fields.get_or_insert_with(|| fields.iter().collect());
        let mut selected = IndexMap::new();
        for field in fields {
            for index in find_matches(&keys, field) {
                selected.insert(keys[index], members[index]);
                unseen_fields.retain(|unseen| *unseen != field);
            }
        }
        if selected.is_empty() {
            return Err(Error::MissingFields(fields.to_vec()));
        }
        Ok(to_raw_value(&selected).expect("object keys are strings"))
    }

    /// A field may be absent from some records. One that is absent from all is misspelled.
    pub fn check_fields_seen(self) -> Result<(), Error> {
        let unseen_field = self.unseen_fields.into_iter().flatten().next();
        unseen_field.map_or(Ok(()), |field| Err(Error::UnknownField(field.clone())))
    }
}

/// Appends `members` to the JSON object `record`, whose other bytes stay as they are.
pub fn append_members<'a>(
    record: &[u8],
    members: impl IntoIterator<Item = (&'a str, Value)>,
) -> Vec<u8> {
    let mut output = record.trim_ascii_end().to_vec();
    output.pop();
    for (key, value) in members {
        let separator = if output.trim_ascii() == b"{" { "" } else { "," };
        output.extend(format!("{separator}{}:{value}", Value::from(key)).bytes());
    }
    output.push(b'}');
    output
}
