//! The `list_files` tool.

use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::Result;

use crate::page::Page;
use crate::walk::{format_path, walk_files};

const DEFAULT_PATH_COUNT: usize = 500;

/// Lists files recursively, except those that Git ignores.
#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: Option<String>,
    /// Such as *.rs
    glob: Option<String>,
    offset: Option<usize>,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

pub fn list_files(Arguments { path, glob, offset, limit }: Arguments) -> Result<String> {
    let mut page = Page::new(offset.unwrap_or(0), 0, limit.unwrap_or(DEFAULT_PATH_COUNT));
    let omissions = walk_files(path.as_deref(), glob.as_deref(), |path, _, _| {
        page.offer_item(|| format_path(path))
    })?;
    let file_count = page.item_count;
    let output = page.into_text().unwrap_or_else(|| match file_count {
        0 => "[No files]".into(),
        _ => format!("[The offset is past the last of {file_count} files]"),
    });
    Ok(omissions.append_notes(output, "listed", file_count == 0))
}
