//! Reads the settings that affect ignoring from Git's configuration files. See git-config(1).

use std::io;
use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::str::Chars;

use gix_ignore::glob::wildmatch;

use super::file;
use crate::config::Config;
use crate::input;

/// Bounds cyclic includes.
const MAX_FILE_COUNT: usize = 32;

#[derive(Default)]
pub struct Settings {
    /// `core.excludesFile`, or its default.
    pub excludes_path: Option<PathBuf>,
    pub ignores_case: bool,
    pub uses_sha256: bool,
}

struct Loader<'a> {
    settings: Settings,
    home: Option<&'a Path>,
    git_directory: PathBuf,
    file_count: usize,
}

impl Settings {
    pub fn load(
        git_directory: &Path,
        common_directory: &Path,
        config: &Config,
    ) -> io::Result<Self> {
        let (environment, home) = (&config.environment, config.directories.home.as_deref());
        let get_path = |name| environment.get(name).map(PathBuf::from);
        let user_directory = get_path("XDG_CONFIG_HOME").or(home.map(|it| it.join(".config")));
        let get_user_path = |name| user_directory.as_ref().map(|it| it.join("git").join(name));

        let skips_system = environment.get("GIT_CONFIG_NOSYSTEM").is_some_and(|it| parse_bool(&it));
        let system_path = get_path("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into());
        let global_paths = match get_path("GIT_CONFIG_GLOBAL") {
            None => [get_user_path("config"), home.map(|home| home.join(".gitconfig"))],
            path => [path, None],
        };
        let paths = ((!skips_system).then_some(system_path).into_iter())
            .chain(global_paths.into_iter().flatten())
            .chain([common_directory.join("config"), git_directory.join("config.worktree")]);

        let settings = Self { excludes_path: get_user_path("ignore"), ..Self::default() };
        let git_directory = git_directory.canonicalize().unwrap_or_default();
        let mut loader = Loader { settings, home, git_directory, file_count: 0 };
        paths.into_iter().try_for_each(|path| loader.load_file(&path))?;
        Ok(loader.settings)
    }
}

impl Loader<'_> {
    fn load_file(&mut self, path: &Path) -> io::Result<()> {
        self.file_count += 1;
        if self.file_count > MAX_FILE_COUNT {
            let message = format!("Git's configuration includes more than {MAX_FILE_COUNT} files");
            return Err(io::Error::other(message));
        }
        let (text, directory) =
            (input::decode(&file::read_settings(path)?), path.with_file_name(""));
        let (mut characters, mut section) = (text.chars().peekable(), String::new());
        while let Some((key, value)) = parse_variable(&mut characters, &mut section) {
            let (name, subsection) = section.split_once([' ', '\t']).unwrap_or((&section, ""));
            let is = |expected: &str| name.eq_ignore_ascii_case(expected);
            match (key.as_str(), subsection.trim().trim_matches('"')) {
                ("excludesfile", "") if is("core") => {
                    self.settings.excludes_path = Some(self.expand_home(&value));
                }
                ("ignorecase", "") if is("core") => self.settings.ignores_case = parse_bool(&value),
                ("objectformat", "") if is("extensions") => {
                    self.settings.uses_sha256 = value == "sha256";
                }
                ("path", condition)
                    if (is("include") && condition.is_empty())
                        || (is("includeif") && self.is_met(condition, &directory)) =>
                {
                    self.load_file(&directory.join(self.expand_home(&value)))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Evaluates a `gitdir` condition in a file in `directory`. Other conditions are false.
    fn is_met(&self, condition: &str, directory: &Path) -> bool {
        let (pattern, case_mode) = match condition.split_once(':') {
            Some(("gitdir", pattern)) => (pattern, wildmatch::Mode::empty()),
            Some(("gitdir/i", pattern)) => (pattern, wildmatch::Mode::IGNORE_CASE),
            _ => return false,
        };
        // Joining leaves an absolute pattern unchanged.
        let mut pattern = match pattern.strip_prefix("./") {
            Some(relative) => directory.join(relative),
            None => Path::new("**").join(self.expand_home(pattern)),
        }
        .into_os_string();
        if pattern.as_encoded_bytes().ends_with(b"/") {
            pattern.push("**");
        }
        let path = self.git_directory.as_os_str().as_encoded_bytes();
        let mode = case_mode | wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        gix_ignore::glob::wildmatch(pattern.as_encoded_bytes().into(), path.into(), mode)
    }

    fn expand_home(&self, path: &str) -> PathBuf {
        let expanded = self.home.zip(path.strip_prefix("~/")).map(|(home, rest)| home.join(rest));
        expanded.unwrap_or(path.into())
    }
}

/// Returns the next key, in lower case, and its value. Updates `section` at each header.
fn parse_variable(input: &mut Peekable<Chars>, section: &mut String) -> Option<(String, String)> {
    loop {
        match input.next()? {
            '[' => *section = parse_section(input),
            '#' | ';' => _ = input.find(|&c| c == '\n'),
            first if first.is_ascii_alphabetic() => {
                let rest = std::iter::from_fn(|| input.next_if(|c| !"=\n#;".contains(*c)));
                let key = String::from_iter([first].into_iter().chain(rest));
                let value = input.next_if_eq(&'=').map_or("true".into(), |_| parse_value(input));
                return Some((key.trim().to_ascii_lowercase(), value));
            }
            _ => {}
        }
    }
}

/// Reads a header after its `[`. A quoted subsection may contain `]` and escapes.
fn parse_section(input: &mut Peekable<Chars>) -> String {
    let (mut section, mut is_quoted) = (String::new(), false);
    while let Some(character) = input.next().filter(|&c| c != '\n' && (is_quoted || c != ']')) {
        is_quoted ^= character == '"';
        section.extend(if character == '\\' { input.next() } else { Some(character) });
    }
    section
}

fn parse_value(input: &mut Peekable<Chars>) -> String {
    let (mut value, mut length, mut is_quoted) = (String::new(), 0, false);
    while let Some(character) = input.next_if(|&c| c != '\n' && (is_quoted || !"#;".contains(c))) {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(match input.find(|&c| c != '\r') {
                // The value continues on the next line.
                Some('\n') => None,
                Some('n') => Some('\n'),
                Some('t') => Some('\t'),
                Some('b') => Some('\x08'),
                other => other,
            }),
            _ if " \t\r".contains(character) && !is_quoted => {
                value.extend((!value.is_empty()).then_some(character));
                continue;
            }
            _ => value.push(character),
        }
        length = value.len();
    }
    value.truncate(length);
    value
}

fn parse_bool(value: &str) -> bool {
    !["", "0", "false", "no", "off"].contains(&value.to_ascii_lowercase().as_str())
}

#[test]
fn parses_quotes_comments_and_continuations() {
    let text = "# a = b\n[Core] Flag ; c = d\n\tpath = \" a#\"b\\\nc  # e\r\n[x \"y\"]\nkey=\\\"";
    let (mut input, mut section) = (text.chars().peekable(), String::new());
    let variables = std::iter::from_fn(|| {
        let (key, value) = parse_variable(&mut input, &mut section)?;
        Some(format!("{section}.{key}={value}"))
    });
    assert_eq!(Vec::from_iter(variables), ["Core.flag=true", "Core.path= a#bc", "x \"y\".key=\""]);
}

#[test]
fn parses_brackets_and_escapes() {
    let text = concat!(r#"[includeIf "gitdir:~/[ab]\\c/"] path = a\tb"#, "\u{a0}");
    let mut section = String::new();
    let variable = parse_variable(&mut text.chars().peekable(), &mut section);
    assert_eq!(section, r#"includeIf "gitdir:~/[ab]\c/""#);
    assert_eq!(variable, Some(("path".into(), "a\tb\u{a0}".into())));
}
