//! The `files` plugin: reads, lists, searches and changes the files of the workspace.
//!
//! The host decodes files, masks tokens, applies Git's ignore rules and checks each write.

mod edit;
mod error;
mod lines;
mod list;
mod mismatch;
mod page;
mod read;
mod search;
mod walk;
mod write;

use toolhost_sdk::Need;

use crate::edit::edit_file;
use crate::list::list_files;
use crate::read::read_file;
use crate::search::search_files;
use crate::write::{delete_file, move_file, write_file};

toolhost_sdk::plugin! {
    tools: [read_file, list_files, search_files, write_file, edit_file, move_file, delete_file],
    needs: [Need::Workspace],
    // Calls then run in order, and `read_file` can add up the pages of a file.
    stateful: true,
}
