//! Keeps a log of chat requests linear in size, although each request repeats the previous one.

use crate::limits;

/// Finds the leading items that each list of a sequence shares with the previous list.
#[derive(Default)]
pub struct PrefixDeduplicator {
    previous_items: Vec<String>,
    repeated_bytes: usize,
}

impl PrefixDeduplicator {
    /// Returns the number of leading `items` to omit. It is 0 until the repeated items of all lists
    /// exceed [`limits::MAX_REPEATED_MESSAGE_BYTES`], so a short run is logged whole.
    pub fn count_omitted_items(&mut self, items: &[impl AsRef<str>]) -> usize {
        let items = items.iter().map(AsRef::as_ref);
        let pairs = self.previous_items.iter().zip(items.clone());
        let shared_count = pairs.take_while(|(previous, item)| previous == item).count();
        self.previous_items.truncate(shared_count);
        self.repeated_bytes += self.previous_items.iter().map(String::len).sum::<usize>();
        self.previous_items.extend(items.skip(shared_count).map(String::from));
        if self.repeated_bytes > limits::MAX_REPEATED_MESSAGE_BYTES.0 { shared_count } else { 0 }
    }
}

#[cfg(test)]
#[test]
fn omits_shared_prefix_only_past_limit() {
    let large = "x".repeat(limits::MAX_REPEATED_MESSAGE_BYTES.0);
    let lists: [&[&str]; 5] =
        [&[&large], &[&large, "a"], &[&large, "a", "b"], &[&large, "c", "b"], &["d"]];
    let mut deduplicator = PrefixDeduplicator::default();
    assert_eq!(lists.map(|items| deduplicator.count_omitted_items(items)), [0, 0, 2, 1, 0]);
}
