//! Visits the files below a directory as `git ls-files --cached --others --exclude-standard` does,
//! in the same order. It also enters nested repositories.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cap_std::fs::FileType;

use super::error::Error;
use super::git::IgnoreRules;
use super::root::{HOME_ALIASES, Root};
use crate::config::Config;

const MAX_BATCH_LENGTH: usize = 512;
/// The tool timeout can stop a call only between batches.
const MAX_BATCH_DURATION: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub enum EntryKind {
    File,
    Symlink,
    /// A file or directory that Git ignores.
    Ignored,
    /// A file or directory that may contain credentials.
    Credentials,
    /// A directory that cannot be listed.
    Unreadable,
    /// A file or directory whose name is not UTF-8.
    InvalidName,
}

pub struct Walk {
    /// Set if the walk starts at a file.
    file_path: Option<String>,
    stack: Vec<Directory>,
}

struct Directory {
    /// The path as the plugin named it. Empty, or ends in a slash.
    prefix: String,
    path: PathBuf,
    rules: IgnoreRules,
    /// In reverse order.
    entries: Vec<(OsString, FileType)>,
}

impl Walk {
    /// `requested` is visited even if it is ignored.
    pub(super) fn start(root: &Root, requested: &str, config: &Config) -> Result<Self, Error> {
        let path = root.resolve(requested)?;
        if !root.exists(&path) {
            return Err(root.create_not_found_error(&path));
        }
        let trimmed = requested.trim_start_matches("./").trim_end_matches('/');
        let name = if HOME_ALIASES.iter().any(|it| trimmed.starts_with(it)) {
            requested.trim_end_matches('/')
        } else {
            trimmed
        };
        if !root.directory.is_dir(&path) {
            return Ok(Self { file_path: Some(name.into()), stack: Vec::new() });
        }
        let prefix = if matches!(name, "" | ".") { String::new() } else { format!("{name}/") };
        let absolute = PathBuf::from_iter(root.canonical_path.join(&path).components());
        let rules = IgnoreRules::discover(&absolute, &root.canonical_path, config)?;
        Ok(Self { file_path: None, stack: vec![Directory::open(root, prefix, path, rules)?] })
    }

    pub(super) fn take_batch(
        &mut self,
        root: &Root,
        config: &Config,
    ) -> Option<Vec<(String, EntryKind)>> {
        let mut batch = Vec::from_iter(self.file_path.take().map(|path| (path, EntryKind::File)));
        let deadline = Instant::now() + MAX_BATCH_DURATION;
        while let Some(directory) = self.stack.last_mut() {
            if batch.len() == MAX_BATCH_LENGTH || Instant::now() > deadline {
                return Some(batch);
            }
            match directory.entries.pop() {
                Some((name, file_type)) => batch.extend(self.visit(root, name, file_type, config)),
                None => _ = self.stack.pop(),
            }
        }
        (!batch.is_empty()).then_some(batch)
    }

    /// Returns the entry to report, if any. Pushes a directory onto the stack.
    fn visit(
        &mut self,
        root: &Root,
        name: OsString,
        file_type: FileType,
        config: &Config,
    ) -> Option<(String, EntryKind)> {
        let parent = self.stack.last()?;
        let (path, is_directory) = (parent.path.join(&name), file_type.is_dir());
        let is_home_alias = parent.prefix.is_empty() && HOME_ALIASES.iter().any(|it| name == *it);
        let prefix = if is_home_alias { "./" } else { &parent.prefix };
        let slash = if is_directory { "/" } else { "" };
        let reported_path = format!("{prefix}{}{slash}", name.to_string_lossy());
        let kind = match root.check_access(&path) {
            _ if name == ".git" => return None,
            Err(Error::CredentialFile) => EntryKind::Credentials,
            Err(_) => return None,
            Ok(()) if parent.rules.is_hidden(&name, is_directory) => EntryKind::Ignored,
            Ok(()) if name.to_str().is_none() => EntryKind::InvalidName,
            Ok(()) if file_type.is_file() => EntryKind::File,
            Ok(()) if file_type.is_symlink() => EntryKind::Symlink,
            Ok(()) if is_directory => {
                let directory = (parent.rules.enter(&name, config))
                    .and_then(|rules| Directory::open(root, reported_path.clone(), path, rules));
                match directory {
                    Ok(directory) => {
                        self.stack.push(directory);
                        return None;
                    }
                    Err(_) => EntryKind::Unreadable,
                }
            }
            Ok(()) => return None,
        };
        Some((reported_path, kind))
    }
}

impl Directory {
    fn open(root: &Root, prefix: String, path: PathBuf, rules: IgnoreRules) -> io::Result<Self> {
        let mut entries = root.list_entries(&path)?;
        entries.sort_by_cached_key(|(name, file_type)| {
            let slash: &[u8] = if file_type.is_dir() { b"/" } else { b"" };
            std::cmp::Reverse([name.as_encoded_bytes(), slash].concat())
        });
        Ok(Self { prefix, path, rules, entries })
    }
}
