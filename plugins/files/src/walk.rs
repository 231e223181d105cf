//! Selects the files of a walk by glob, and reports what the walk leaves out.

use std::collections::BTreeMap;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolhost_sdk::Result;
use toolhost_sdk::workspace::{Walk, WalkEntry, WalkKind};

use crate::error::to_failure;

/// Why a path is not in a result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Unreadable,
    InvalidName,
    Malformed,
    // The rest are normal, so they are reported only to explain an empty result.
    Ignored,
    Credentials,
    Binary,
    Symlink,
}

/// The number of paths of each kind, and the first of them.
#[derive(Default)]
pub struct Omissions(BTreeMap<Omission, (usize, String)>);

struct Glob {
    matcher: Gitignore,
    is_inverted: bool,
}

/// Calls `visit` with each file and symlink that matches `glob`, until it returns false.
pub fn walk_files(
    path: Option<&str>,
    glob: Option<&str>,
    mut visit: impl FnMut(&str, WalkKind, &mut Omissions) -> bool,
) -> Result<Omissions> {
    let start = path.unwrap_or_default();
    let glob = glob.filter(|glob| !glob.is_empty()).map(Glob::parse).transpose()?;
    let walk = Walk::start(start).map_err(to_failure)?;
    let start = start.trim_start_matches("./").trim_end_matches('/');
    let mut omissions = Omissions::default();
    for WalkEntry { path, kind } in std::iter::from_fn(|| walk.next_batch()).flatten() {
        // A directory may contain a match whatever its own name is.
        if !path.ends_with('/') && glob.as_ref().is_some_and(|glob| !glob.matches(&path, start)) {
            continue;
        }
        match kind {
            WalkKind::File | WalkKind::Symlink if visit(&path, kind, &mut omissions) => {}
            WalkKind::File | WalkKind::Symlink => break,
            WalkKind::Ignored => omissions.add(Omission::Ignored, &path),
            WalkKind::Credentials => omissions.add(Omission::Credentials, &path),
            WalkKind::Unreadable => omissions.add(Omission::Unreadable, &path),
            WalkKind::InvalidName => omissions.add(Omission::InvalidName, &path),
        }
    }
    Ok(omissions)
}

/// Quotes a path that could be mistaken for several results.
pub fn format_path(path: &str) -> String {
    if path.contains(char::is_control) { format!("{path:?}") } else { path.into() }
}

impl Omissions {
    pub fn add(&mut self, omission: Omission, path: &str) {
        self.0.entry(omission).or_insert_with(|| (0, format_path(path))).0 += 1;
    }

    /// Appends one line for each kind. `verb` is the tool's action, such as `listed`.
    pub fn append_notes(self, mut output: String, verb: &str, is_empty: bool) -> String {
        let reported = self.0.into_iter().filter(|(kind, _)| is_empty || *kind < Omission::Ignored);
        for (omission, (count, path)) in reported {
            let note = match omission {
                Omission::Unreadable => format!("could not be {verb}, such as {path}"),
                Omission::InvalidName => {
                    format!("not {verb}: the name is not UTF-8, such as {path}")
                }
                Omission::Malformed => format!(
                    "not valid in this encoding, such as {path}; set `encoding` to search all of the text"
                ),
                Omission::Ignored => {
                    format!(
                        "not {verb}: ignored by Git, such as {path}; give one as `path` to include it"
                    )
                }
                Omission::Credentials => format!("not {verb}: credential files"),
                Omission::Binary => format!("not {verb}: binary, such as {path}"),
                Omission::Symlink => format!("not {verb}: symlinks, such as {path}"),
            };
            output += &format!("\n[{count} {note}]");
        }
        output
    }
}

impl Glob {
    fn parse(glob: &str) -> Result<Self> {
        let (is_inverted, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
        // In an ignore file, `./` matches nothing and `#` starts a comment.
        let line = match glob.strip_prefix("./") {
            Some(rest) => format!("/{rest}"),
            None if glob.starts_with('#') => format!("\\{glob}"),
            None => glob.into(),
        };
        Ok(Self { matcher: GitignoreBuilder::new("").add_line(None, &line)?.build()?, is_inverted })
    }

    /// Models write a glob relative to the workspace or to `start`, so either counts.
    fn matches(&self, path: &str, start: &str) -> bool {
        let matches = |path: &str| {
            let path = Path::new(path.trim_start_matches('/'));
            self.matcher.matched_path_or_any_parents(path, false).is_ignore()
        };
        let relative = path.strip_prefix(start).filter(|rest| rest.starts_with('/'));
        (matches(path) || relative.is_some_and(matches)) != self.is_inverted
    }
}
