//! The rule for the name of an installed plugin.

#[derive(Debug, thiserror::Error)]
#[error(
    "Invalid plugin name {0:?}: expected letters, digits, _, - and dots, starting with a letter \
     or digit."
)]
pub struct InvalidName(String);

/// Fails unless `name` is usable as the stem of a file that is not hidden.
pub fn validate_name(name: &str) -> Result<(), InvalidName> {
    let is_valid = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if is_valid { Ok(()) } else { Err(InvalidName(name.into())) }
}
