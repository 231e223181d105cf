//! The names of the tools and plugins that the user has excluded.

/// Tracks which names have matched, because a misspelled one would leave its tool enabled.
pub struct Exclusions<'a> {
    names: &'a [String],
    unmatched_names: Vec<&'a String>,
}

impl<'a> Exclusions<'a> {
    pub fn new(names: &'a [String]) -> Self {
        Self { names, unmatched_names: names.iter().collect() }
    }

    /// Returns whether `name` is excluded, and records the match.
    pub fn match_name(&mut self, name: &str) -> bool {
        self.unmatched_names.retain(|excluded| *excluded != name);
        self.names.iter().any(|excluded| excluded == name)
    }

    pub fn find_unmatched_name(&self) -> Option<&String> {
        self.unmatched_names.first().copied()
    }
}
