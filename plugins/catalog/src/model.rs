//! The parts of a catalog entry that both tools show.

use serde::{Deserialize, Serialize, Serializer};
use time::UtcDateTime;

/// A model's modalities and tokenizer.
#[derive(Default, Deserialize)]
pub struct Architecture {
    /// Such as `text`, `image` and `file`.
    pub input_modalities: Option<Vec<String>>,
    /// Such as `text` and `audio`.
    pub output_modalities: Option<Vec<String>>,
    /// The tokenizer's family.
    pub tokenizer: Option<String>,
}

/// The limits of the provider that OpenRouter prefers for a model.
#[derive(Default, Deserialize)]
pub struct TopProvider {
    /// The maximum response length, in tokens.
    pub max_completion_tokens: Option<u64>,
}

/// Deserialized from Unix seconds. Serialized as `YYYY-MM-DD` in UTC, or as null if it is out of range.
#[derive(Clone, Copy, Deserialize)]
pub struct Date(i64);

impl Serialize for Date {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match UtcDateTime::from_unix_timestamp(self.0) {
            Ok(time) => serializer.collect_str(&time.date()),
            Err(_) => serializer.serialize_none(),
        }
    }
}

/// Returns the current date in UTC as `YYYY-MM-DD`, which orders correctly as text.
pub fn get_current_date() -> String {
    UtcDateTime::now().date().to_string()
}

#[test]
fn serializes_out_of_range_date_as_null() {
    let serialize = |seconds| serde_json::to_string(&Date(seconds)).unwrap();
    assert_eq!(serialize(1_700_000_000), r#""2023-11-14""#);
    assert_eq!(serialize(1_700_000_000_000), "null");
}
