use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::{Failure, Json, Result};

/// Counts the words in a text.
#[derive(Deserialize, JsonSchema)]
struct CountWords {
    /// The text to count.
    text: String,
}

fn count_words(CountWords { text }: CountWords) -> Result<Json<usize>> {
    match text.split_whitespace().count() {
        0 => Err(Failure::new("The text is empty.")),
        count => Ok(Json(count)),
    }
}

toolhost_sdk::plugin!(tools: [count_words]);
