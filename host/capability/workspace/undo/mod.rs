//! Saves what each task changes, and reverts it for `llx undo`.

mod format;
mod journal;
mod revert;

pub(super) use self::journal::{Change, Journal};
pub use self::revert::{Outcome, Selector, undo_latest_task};
