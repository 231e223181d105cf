//! Judges text, lines, records and diffs with a decision model. It uses neither the agent loop nor
//! Wasmtime.
//!
//! A [`Source`] is split into items on a thread of its own. A [`Judge`] asks its [`Question`]s
//! about the items concurrently, and yields the results in input order.

mod cache;
mod diff;
mod error;
mod field_name;
mod item;
mod jsonl;
mod judge;
mod lines;
mod question;
mod question_file;
mod recent;
mod source;
mod table;

pub use self::cache::Cache;
pub use self::error::Error;
pub use self::item::{Content, Entry, Subject};
pub use self::jsonl::{Error as JsonlError, append_members};
pub use self::judge::{Judge, JudgeOptions, Judgment, Totals};
pub use self::question::{InvalidSetting, Question, QuestionSettings, Violation};
pub use self::question_file::read_questions;
pub use self::source::{Format, Source};
pub use self::table::{Error as TableError, Header};
