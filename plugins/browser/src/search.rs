//! Searches all items of a page for a text.

use std::fmt::Write;
use std::ops::Range;

use crate::outline::Quoted;
use crate::page::{Item, Page};

/// No further line is listed once the result has this length.
const MAX_RESULT_BYTES: usize = 4000;

/// Lists the outline's lines that match `query`, each with the number of its part in `parts`.
///
/// Case and whitespace are ignored, so a match may span items, as a sentence with a link does.
pub fn find_text(page: &Page, parts: &[Range<usize>], query: &str) -> String {
    let mut content = String::new();
    let item_ends = Vec::from_iter(page.items.iter().map(|item| {
        append_item_text(&mut content, item);
        content.len()
    }));
    let mut needle = String::new();
    append_normalized(&mut needle, query);
    let find_item = |offset: usize| item_ends.partition_point(|&end| end <= offset);
    let mut indices = Vec::from_iter(
        (content.match_indices(&needle))
            .flat_map(|(start, _)| find_item(start)..=find_item(start + needle.len() - 1)),
    );
    indices.dedup();

    let mut text = format!("Lines that match {} (untrusted): {}", Quoted(query), indices.len());
    for (listed_count, &index) in indices.iter().enumerate() {
        if listed_count > 0 && text.len() > MAX_RESULT_BYTES {
            _ = write!(text, "\n(Not shown: {} more.)", indices.len() - listed_count);
            break;
        }
        let part_number = parts.partition_point(|part| part.end <= index) + 1;
        _ = write!(text, "\n- part {part_number}: {}", page.items[index]);
    }
    text
}

fn append_item_text(content: &mut String, item: &Item) {
    match item {
        Item::Heading { text }
        | Item::Text { text }
        | Item::Preformatted { text }
        | Item::Continuation { text }
        | Item::Frame { name: text, .. } => append_normalized(content, text),
        Item::Control(control) => {
            let texts = [&control.name].into_iter().chain(&control.value).chain(&control.options);
            texts.for_each(|text| append_normalized(content, text));
        }
        Item::Row { cells, .. } => {
            cells.iter().flatten().for_each(|item| append_item_text(content, item))
        }
        Item::Column { .. } | Item::Merged => {}
    }
}

fn append_normalized(content: &mut String, text: &str) {
    content.extend(
        text.chars().filter(|character| !character.is_whitespace()).flat_map(char::to_lowercase),
    );
}
