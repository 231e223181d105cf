//! Decides which files Git ignores. Running `git` would run commands from an untrusted
//! repository's configuration, so its files are read directly. Their contents stay in the host.

mod file;
mod index;
mod repository;
mod settings;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};

use self::repository::Repository;
use crate::config::Config;

/// The rules that apply to the entries of one directory.
#[derive(Clone)]
pub struct IgnoreRules {
    repository: Arc<Repository>,
    directory: PathBuf,
    /// The directory's path in the repository. Empty, or ends in a slash.
    prefix: Vec<u8>,
    /// In increasing precedence.
    lists: Vec<PatternList>,
    /// Whether the directory is ignored, which leaves only its tracked files.
    is_directory_ignored: bool,
}

#[derive(Clone)]
struct PatternList {
    /// The length of the prefix of the directory that the patterns are relative to.
    prefix_length: usize,
    patterns: Arc<[Pattern]>,
}

impl IgnoreRules {
    /// Returns the rules for `directory`, without the patterns that ignore it or an ancestor.
    /// Outside a repository, `workspace` counts as the root of one.
    pub fn discover(directory: &Path, workspace: &Path, config: &Config) -> io::Result<Self> {
        let root = directory.ancestors().find(|it| repository::is_root(it)).unwrap_or(workspace);
        let mut rules = Self::load_root(root, config)?;
        for name in directory.strip_prefix(root).into_iter().flatten() {
            if rules.is_ignored(name, true) {
                rules.remove_patterns_matching(name);
            }
            rules = rules.enter(name, config)?;
        }
        Ok(rules)
    }

    /// Returns the rules for the subdirectory `name`. A nested repository inherits none.
    pub fn enter(&self, name: &OsStr, config: &Config) -> io::Result<Self> {
        let directory = self.directory.join(name);
        if repository::is_root(&directory) {
            return Self::load_root(&directory, config);
        }
        let prefix = [&self.prefix, name.as_encoded_bytes(), b"/"].concat();
        let is_directory_ignored = self.is_ignored(name, true);
        Self { directory, prefix, is_directory_ignored, ..self.clone() }.with_gitignore()
    }

    /// Returns true if the entry `name` is ignored, and neither is nor contains a tracked file.
    pub fn is_hidden(&self, name: &OsStr, is_directory: bool) -> bool {
        self.is_ignored(name, is_directory)
            && !self.repository.is_tracked(&[&self.prefix, name.as_encoded_bytes()].concat())
    }

    fn load_root(root: &Path, config: &Config) -> io::Result<Self> {
        let repository = Arc::new(Repository::open(root, config)?);
        let load = |path: &PathBuf| Ok(PatternList::parse(&file::read_settings(path)?, 0));
        let lists = repository.exclude_paths.iter().map(load).collect::<io::Result<_>>()?;
        let (directory, prefix) = (root.into(), Vec::new());
        Self { repository, directory, prefix, lists, is_directory_ignored: false }.with_gitignore()
    }

    fn with_gitignore(mut self) -> io::Result<Self> {
        let path = self.directory.join(".gitignore");
        // Git does not follow a symlink here.
        if path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            self.lists.push(PatternList::parse(&file::read_settings(&path)?, self.prefix.len()));
        }
        Ok(self)
    }

    fn is_ignored(&self, name: &OsStr, is_directory: bool) -> bool {
        let (path, case) = ([&self.prefix, name.as_encoded_bytes()].concat(), self.repository.case);
        let last_match = self.lists.iter().rev().find_map(|list| {
            list.patterns.iter().rev().find(list.create_matcher(&path, is_directory, case))
        });
        self.is_directory_ignored || last_match.is_some_and(|pattern| !pattern.is_negative())
    }

    fn remove_patterns_matching(&mut self, directory_name: &OsStr) {
        let path = [&self.prefix, directory_name.as_encoded_bytes()].concat();
        for list in &mut self.lists {
            let matches = list.create_matcher(&path, true, self.repository.case);
            list.patterns = list.patterns.iter().filter(|it| !matches(it)).cloned().collect();
        }
    }
}

impl PatternList {
    fn parse(contents: &[u8], prefix_length: usize) -> Self {
        let patterns = gix_ignore::parse(contents, false).map(|(pattern, ..)| pattern).collect();
        Self { prefix_length, patterns }
    }

    /// `path` is relative to the repository.
    fn create_matcher<'a>(
        &self,
        path: &'a [u8],
        is_directory: bool,
        case: Case,
    ) -> impl Fn(&&Pattern) -> bool + use<'a> {
        let path = &path[self.prefix_length..];
        let name_start = memchr::memrchr(b'/', path).map(|slash| slash + 1);
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        move |pattern| {
            pattern.matches_repo_relative_path(
                path.into(),
                name_start,
                Some(is_directory),
                case,
                mode,
            )
        }
    }
}
