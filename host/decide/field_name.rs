//! Matches the field names that a user gives against those of a record.

/// Returns the indices of the names that equal `field`. If there are none, it ignores letter case
/// and surrounding whitespace.
pub fn find_matches(names: &[impl AsRef<str>], field: &str) -> Vec<usize> {
    let find_all = |is_match: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..names.len()).filter(|&index| is_match(names[index].as_ref())))
    };
    let exact_matches = find_all(&|name| name == field);
    if !exact_matches.is_empty() {
        return exact_matches;
    }
    let field = field.trim().to_lowercase();
    find_all(&|name| name.trim().to_lowercase() == field)
}
