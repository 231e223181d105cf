//! The journal files: one for each task, with a JSON [`Header`] line and then [`Step`] lines.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::capability::workspace::attributes::Attributes;
use crate::config::Directories;
use crate::store::Document;

#[derive(Deserialize, Serialize)]
pub struct Header {
    pub version: u32,
    /// A `PathBuf` is serializable only if it is UTF-8.
    pub workspace: OsString,
    pub session_id: Option<String>,
}

impl Document for Header {
    const VERSION: u32 = 1;
}

/// One change. It is saved before it is made, so the last one may not have happened.
///
/// `digests` identify the contents that the task wrote, and `directory_count` is the number of
/// parent directories that it created.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Write {
        path: PathBuf,
        original: Option<Contents>,
        digests: Vec<String>,
        directory_count: usize,
    },
    /// Continues the latest `Write` of `path`, so that repeated edits save one copy.
    Rewrite {
        path: PathBuf,
        digest: String,
    },
    Delete {
        path: PathBuf,
        original: Contents,
        attributes: Attributes,
    },
    Move {
        source: PathBuf,
        destination: PathBuf,
        digest: String,
        directory_count: usize,
    },
}

/// Serialized as Base64.
pub struct Contents(pub Vec<u8>);

impl Serialize for Contents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Contents {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let encoded = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(encoded).map(Self).map_err(serde::de::Error::custom)
    }
}

pub fn compute_digest(contents: &[u8]) -> String {
    hex::encode(Sha256::digest(contents))
}

pub fn serialize_line(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// It is inside the sessions directory, which no grant reaches.
pub fn get_journal_directory(directories: &Directories) -> Option<PathBuf> {
    Some(directories.sessions.as_ref()?.join("undo"))
}

/// Names sort in the order of creation.
pub fn create_file_name() -> String {
    format!("{:020}-{:08x}.jsonl", jiff::Timestamp::now().as_nanosecond(), rand::random::<u32>())
}

/// Returns the journals, newest first.
pub fn list_journals(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths = Vec::from_iter(paths.filter(|it| it.extension() == Some("jsonl".as_ref())));
    paths.sort_unstable_by(|a, b| b.cmp(a));
    paths
}

/// Returns true if a running task holds the journal. Otherwise locks it until `file` is closed.
pub fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}
