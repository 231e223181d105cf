//! The `write_file`, `move_file` and `delete_file` tools.

use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::Result;
use toolhost_sdk::workspace::{self, Precondition};

use crate::error::{to_failure, to_failure_with_flag};
use crate::lines::{convert_line_endings, find_line_ending};

/// Creates or replaces a file.
#[derive(Deserialize, JsonSchema)]
pub struct WriteArguments {
    path: String,
    content: String,
    /// Replace it unread
    overwrite: Option<bool>,
    encoding: Option<String>,
}

/// Moves or renames a file.
#[derive(Deserialize, JsonSchema)]
pub struct MoveArguments {
    path: String,
    new_path: String,
}

/// Deletes a file.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteArguments {
    path: String,
    /// Delete it unread
    force: Option<bool>,
}

/// An existing file keeps its line ending.
pub fn write_file(arguments: WriteArguments) -> Result<String> {
    let WriteArguments { path, mut content, overwrite, encoding } = arguments;
    if let Ok(old_text) = workspace::read_text(&path, encoding.as_deref())
        && let Some(ending) = select_line_ending(&old_text.contents)
        && !has_deliberate_line_endings(&content, &old_text.contents)
    {
        content = convert_line_endings(&content, ending);
    }
    workspace::write_text(&path, &content, encoding.as_deref(), select_precondition(overwrite))
        .map_err(|error| to_failure_with_flag(error, "overwrite"))?;
    Ok(format!("Wrote {path}"))
}

pub fn move_file(MoveArguments { path, new_path }: MoveArguments) -> Result<String> {
    workspace::rename(&path, &new_path).map_err(to_failure)?;
    Ok(format!("Moved {path} to {new_path}"))
}

pub fn delete_file(DeleteArguments { path, force }: DeleteArguments) -> Result<String> {
    workspace::delete(&path, select_precondition(force))
        .map_err(|error| to_failure_with_flag(error, "force"))?;
    Ok(format!("Deleted {path}"))
}

/// Returns true if the writer has kept the file's CRLFs, as a script does, or changes nothing else.
fn has_deliberate_line_endings(content: &str, old_content: &str) -> bool {
    old_content.contains("\r\n")
        && (content.contains("\r\n") || content == old_content.replace("\r\n", "\n"))
}

/// A CR in a file that also has LF, as in a progress log, is not the file's line ending.
fn select_line_ending(text: &str) -> Option<&'static str> {
    let start =
        text.find('\n').map_or(0, |offset| text.floor_char_boundary(offset.saturating_sub(1)));
    Some(find_line_ending(&text[start..])?.1)
}

fn select_precondition(allows_unread: Option<bool>) -> Precondition {
    if allows_unread == Some(true) { Precondition::Overwrite } else { Precondition::Read }
}
