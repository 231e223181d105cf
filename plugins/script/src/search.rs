//! Finds tools by keywords or by an approximate name.

use toolhost_sdk::dispatcher::Definition;

const MAX_RESULT_COUNT: usize = 8;
/// A keyword in a tool's name counts this many times as much as one in its description.
const NAME_WEIGHT: f64 = 3.0;
const MIN_NAME_SIMILARITY: f64 = 0.6;

/// Returns the best matches first. Each keyword is weighted by its inverse document frequency.
pub fn search_tools<'a>(tools: &'a [Definition], query: &str) -> Vec<&'a Definition> {
    let documents =
        tools.iter().map(|tool| [&tool.name, &tool.description].map(|it| split_words(it)));
    let documents = Vec::from_iter(documents);
    let keywords = split_words(query);
    let mut scores = vec![0.0; tools.len()];
    for keyword in &keywords {
        let weights = Vec::from_iter(documents.iter().map(|[name, description]| {
            // Of two names with the keyword, the shorter one is the closer match.
            NAME_WEIGHT * match_keyword(keyword, name) * (1.0 + 1.0 / (name.len() + 1) as f64)
                + match_keyword(keyword, description)
        }));
        let match_count = weights.iter().filter(|&&weight| weight > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / match_count.max(1) as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut matches = Vec::from_iter(scores.into_iter().zip(tools));
    matches.retain(|(score, _)| *score > 0.0 || keywords.is_empty());
    matches.sort_by(|(first, _), (second, _)| second.total_cmp(first));
    matches.into_iter().take(MAX_RESULT_COUNT).map(|(_, tool)| tool).collect()
}

/// Returns the candidate that `name` is most likely a misspelling of.
pub fn find_similar_name<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    candidates
        .map(|it| (strsim::normalized_damerau_levenshtein(&name, &it.to_lowercase()), it))
        .filter(|(similarity, _)| *similarity >= MIN_NAME_SIMILARITY)
        .max_by(|(first, _), (second, _)| first.total_cmp(second))
        .map(|(_, candidate)| candidate)
}

/// Returns 1 for an equal word, and 0.5 for another inflection such as `invoices` for `invoice`.
fn match_keyword(keyword: &str, words: &[String]) -> f64 {
    let is_stem = |stem: &str, word: &str| stem.len() >= 3 && word.starts_with(stem);
    if words.iter().any(|word| word == keyword) {
        1.0
    } else if words.iter().any(|word| is_stem(keyword, word) || is_stem(word, keyword)) {
        0.5
    } else {
        0.0
    }
}

/// Splits at punctuation, around digits and within camel case, and converts to lowercase.
fn split_words(text: &str) -> Vec<String> {
    let characters = Vec::from_iter(text.chars());
    let runs = characters.split(|character| !character.is_alphanumeric());
    let is_same_word = |a: &char, b: &char| {
        a.is_numeric() == b.is_numeric() && !(a.is_lowercase() && b.is_uppercase())
    };
    let words = runs.flat_map(|run| run.chunk_by(is_same_word));
    words.map(|word| String::from_iter(word).to_lowercase()).collect()
}
