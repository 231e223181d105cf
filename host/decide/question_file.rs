//! Reads a JSON file of named questions.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::{fmt, io};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::question::{InvalidSetting, Question, QuestionSettings, split_option};
use crate::{input, limits};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it contains no question")]
    Empty,
    #[error("the name {0:?} is blank, repeated or contains a control character")]
    InvalidName(String),
    #[error("in question {0:?}, {1}")]
    InvalidQuestion(String, InvalidSetting),
}

/// An unknown key is an error, because a misspelled `expect` would disable a gate.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"question": "Is it spam?"}"#)]
struct Definition {
    question: String,
    choices: Option<Value>,
    scale: Option<Value>,
    expect: Option<Value>,
    min_score: Option<Value>,
    max_score: Option<Value>,
}

/// Each question's id is its name in the file.
pub fn read_questions(path: &Path) -> Result<Vec<Question>, Error> {
    let text = input::read_text(File::open(path)?, limits::MAX_SETTINGS_FILE_BYTES)?;
    let mut deserializer = serde_json::Deserializer::from_str(&text);
    let definitions = deserializer.deserialize_map(DefinitionsVisitor)?;
    deserializer.end()?;
    if definitions.is_empty() {
        return Err(Error::Empty);
    }

    let mut names = HashSet::new();
    let create_question = |(name, definition): (String, Definition)| {
        let key = name.trim().to_lowercase();
        if key.is_empty() || name.contains(char::is_control) || !names.insert(key) {
            return Err(Error::InvalidName(name));
        }
        // An empty list would accept every choice.
        if definition.expect.as_ref().and_then(Value::as_array).is_some_and(Vec::is_empty) {
            let error = InvalidSetting { name: "expect", reason: "must not be empty".into() };
            return Err(Error::InvalidQuestion(name, error));
        }
        Question::new(name.clone(), definition.into())
            .map_err(|error| Error::InvalidQuestion(name, error))
    };
    definitions.into_iter().map(create_question).collect()
}

impl From<Definition> for QuestionSettings {
    fn from(definition: Definition) -> Self {
        Self {
            text: definition.question,
            choices: definition.choices.map(list_options),
            scale: definition.scale.map(list_options),
            expected: match definition.expect {
                Some(Value::Array(choices)) => choices.into_iter().map(into_text).collect(),
                choice => choice.into_iter().map(into_text).collect(),
            },
            min_score: definition.min_score.map(into_text),
            max_score: definition.max_score.map(into_text),
        }
    }
}

/// Accepts `["a", "b=meaning"]`, `{"a": null, "b": "meaning"}` and `"a,b=meaning"`.
fn list_options(value: Value) -> Vec<(String, String)> {
    match value {
        Value::Array(options) => {
            options.into_iter().filter_map(|it| split_option(&into_text(it))).collect()
        }
        Value::Object(options) => {
            Vec::from_iter(options.into_iter().map(|(name, meaning)| (name, into_text(meaning))))
        }
        options => QuestionSettings::split_options(&[into_text(options)]),
    }
}

fn into_text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Keeps repeated names, which a map would silently overwrite.
struct DefinitionsVisitor;

impl<'de> Visitor<'de> for DefinitionsVisitor {
    type Value = Vec<(String, Definition)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"an object such as {"spam": {"question": "Is it spam?"}}"#)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[test]
fn object_keys_are_whole_option_names() {
    let json = r#"{"question": "Which?", "choices": {"Great!": null, "<": "less", "x=1": "one"}}"#;
    let definition: Definition = serde_json::from_str(json).unwrap();
    let question = Question::new("q".into(), definition.into()).unwrap();
    assert_eq!(
        serde_json::json!(question.definition.get_options()),
        serde_json::json!({"Great!": "Great!", "<": "less", "x=1": "one"})
    );
}
