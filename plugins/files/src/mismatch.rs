//! Explains why an `old_string` does not match, in time linear in the file's size.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::lines::create_excerpt;

const MAX_EXCERPT_BYTES: usize = 240;
/// The bytes shown before the first difference in a long line.
const CONTEXT_BYTES: usize = 80;

/// Both `text` and `old` have LF line endings.
pub fn describe_mismatch(text: &str, old: &str) -> String {
    let has_line_number = |line: &str| {
        line.split_once('\t').is_some_and(|(number, _)| number.trim().parse::<usize>().is_ok())
    };
    if old.lines().all(has_line_number) && !text.lines().any(has_line_number) {
        return "Remove the line numbers that read_file adds.".into();
    }
    let old_lines = Vec::from_iter(old.split('\n'));
    let start =
        align_by_equal_lines(text, &old_lines).or_else(|| align_by_bigrams(text, &old_lines));
    let Some(start) = start else { return "No text in it is similar.".into() };

    let last_index = old_lines.len() - 1;
    let mut pairs = text.split('\n').skip(start).zip(&old_lines).enumerate();
    let difference =
        pairs.find(|&(index, (line, old_line))| match (index == 0, index == last_index) {
            (true, true) => !line.contains(old_line),
            (true, false) => !line.ends_with(old_line),
            (false, true) => !line.starts_with(old_line),
            (false, false) => line != *old_line,
        });
    let nearest = format!("The nearest text starts at line {}", start + 1);
    let Some((index, (line, old_line))) = difference else {
        return format!("{nearest}, but the file ends before old_string does.");
    };
    let (compact, old_compact) = (remove_whitespace(line), remove_whitespace(old_line));
    let is_equal =
        compact == old_compact || (!old_compact.is_empty() && compact.contains(&old_compact));
    let extent = if is_equal { " in whitespace" } else { "" };
    let (offset, old_offset) = find_divergence(line, old_line);
    let [line, old_line] = [(line, offset), (old_line, old_offset)].map(|(line, offset)| {
        let start =
            if line.len() > MAX_EXCERPT_BYTES { offset.saturating_sub(CONTEXT_BYTES) } else { 0 };
        create_excerpt(line, start, MAX_EXCERPT_BYTES)
    });
    let number = start + index + 1;
    format!(
        "{nearest}. Line {number} differs{extent}: the file has {line:?}, old_string {old_line:?}."
    )
}

/// Returns the index of the first line at which most `old_lines` match, ignoring whitespace.
fn align_by_equal_lines(text: &str, old_lines: &[&str]) -> Option<usize> {
    let indexes: HashMap<_, _> =
        old_lines.iter().map(|it| remove_whitespace(it)).zip(0..).collect();
    let mut scores = BTreeMap::<usize, usize>::new();
    for (index, line) in text.split('\n').map(remove_whitespace).enumerate() {
        if let Some(start) = indexes.get(&line).and_then(|&it| index.checked_sub(it)) {
            *scores.entry(start).or_default() += line.len();
        }
    }
    // A match of a single brace is not informative.
    let min_score = indexes.keys().map(String::len).sum::<usize>().div_ceil(4).max(1);
    let scores = scores.into_iter().rev().filter(|&(_, score)| score >= min_score);
    scores.max_by_key(|&(_, score)| score).map(|(start, _)| start)
}

/// Aligns the longest of `old_lines` with the shortest line that has the most of its bigrams.
fn align_by_bigrams(text: &str, old_lines: &[&str]) -> Option<usize> {
    let collect_bigrams = |line: &str| -> HashSet<[u8; 2]> {
        remove_whitespace(line).to_lowercase().as_bytes().array_windows().copied().collect()
    };
    let (old_index, old_line) = old_lines.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let old_bigrams = collect_bigrams(old_line);
    let scores = text.split('\n').enumerate().skip(old_index).map(|(index, line)| {
        let score = collect_bigrams(line).intersection(&old_bigrams).count();
        (score, std::cmp::Reverse((line.len(), index)))
    });
    let (score, std::cmp::Reverse((_, index))) = scores.max()?;
    (score > 0 && score * 2 >= old_bigrams.len()).then_some(index - old_index)
}

/// Returns the offsets in both lines after the longest prefix of `old_line` that `line` contains.
fn find_divergence(line: &str, old_line: &str) -> (usize, usize) {
    let offsets = Vec::from_iter(old_line.char_indices().map(|(offset, _)| offset));
    let count = offsets.partition_point(|&offset| line.contains(&old_line[..offset]));
    let length = offsets[..count].last().copied().unwrap_or(0);
    (line.find(&old_line[..length]).unwrap_or(0) + length, length)
}

fn remove_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}
