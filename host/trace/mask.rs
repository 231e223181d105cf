//! Removes credentials and personal data from a trace's text.

use std::path::PathBuf;

use regex::{Captures, Regex};

use crate::config::Config;
use crate::redactor::{REDACTED, Redactor};

/// `escape` is a backslash before the `b`, which makes both a JSON escape.
const BEARER_PATTERN: &str = r"(?-u)(?<escape>\\)?(?i:bearer) +(?<token>[A-Za-z0-9._~+/=@-]{8,})";
const KEY_PATTERN: &str = "(?:sk-or|sk-lf|pk-lf)-[A-Za-z0-9-]{8,}";
/// Much of the text is JSON, whose escapes must not match as the start of an address. The
/// directories are appended as further alternatives.
const PERSONAL_PATTERN: &str = r"(?x)
      (?<escape> \\+ (?: u[0-9a-fA-F]{4} | [bfnrt] ) )
    | (?<email> (?: [\w.%+-]+ | \[redacted\] ) @ [\w-]+ (?: \. [\w-]+ )* \. \p{L}{2,} )";

/// A longer lowercase word after "bearer" is a token.
const MAX_WORD_LENGTH: usize = 20;

pub struct Mask {
    redactor: Redactor,
    bearer_pattern: Regex,
    key_pattern: Regex,
    personal_pattern: Regex,
}

impl Mask {
    pub fn new(config: &Config) -> Self {
        let directories = [&config.directories.working, &config.directories.home];
        Self::with_directories(&config.redactor, directories.into_iter().flatten().cloned())
    }

    /// Each pattern has its own pass, so that one match cannot consume the start of an adjacent one.
    pub fn mask_text(&self, text: &str) -> String {
        let text = self.redactor.redact(text);
        let text = self.bearer_pattern.replace_all(&text, mask_bearer_token);
        self.mask_personal_data(&self.key_pattern.replace_all(&text, REDACTED))
    }

    fn with_directories(redactor: &Redactor, directories: impl Iterator<Item = PathBuf>) -> Self {
        let alternatives: String = directories
            .filter(|directory| directory.is_absolute() && directory.parent().is_some())
            .map(|directory| format!("|(?-x:{})", regex::escape(&directory.to_string_lossy())))
            .collect();
        let [bearer_pattern, key_pattern, personal_pattern] =
            [BEARER_PATTERN, KEY_PATTERN, &format!("{PERSONAL_PATTERN}{alternatives}")]
                .map(|pattern| Regex::new(pattern).expect("the directories are escaped"));
        Self { redactor: redactor.clone(), bearer_pattern, key_pattern, personal_pattern }
    }

    fn mask_personal_data(&self, text: &str) -> String {
        let mut escape_end = 0;
        let replace_match = |captures: &Captures<'_>| {
            let found = captures.get_match();
            if captures.name("escape").is_some() {
                escape_end = found.end();
                return found.as_str().to_owned();
            }
            if captures.name("email").is_some() {
                return "[email]".into();
            }
            let is_name_character = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
            // /app may be the end of a name such as acme/app, but -I/home/ada is a path.
            let may_be_suffix = found.as_str().rfind('/') == Some(0) && found.start() != escape_end;
            let is_inside_name = text[found.end()..].starts_with(is_name_character)
                || (may_be_suffix && text[..found.start()].ends_with(is_name_character));
            if is_inside_name { found.as_str() } else { "[folder]" }.into()
        };
        self.personal_pattern.replace_all(text, replace_match).into()
    }
}

fn mask_bearer_token(captures: &Captures<'_>) -> String {
    let (found, word) = (&captures[0], captures["token"].trim_end_matches('.'));
    // "Bearer authentication" is prose.
    if word.len() <= MAX_WORD_LENGTH && word.bytes().skip(1).all(|it| it.is_ascii_lowercase()) {
        return found.into();
    }
    let escape = if captures.name("escape").is_some() { &found[..2] } else { "" };
    format!("{escape}{REDACTED}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask_text(text: &str) -> String {
        let directories = ["/app", "/home/ada"].map(PathBuf::from);
        Mask::with_directories(&Redactor::default(), directories.into_iter()).mask_text(text)
    }

    #[test]
    fn masks_addresses_tokens_and_directories_in_json() {
        assert_eq!(
            mask_text(r#"["To:\nzoë.k+1@mail.example.org.","Bearer abc.DEF-123=","In:\n/app/a"]"#),
            r#"["To:\n[email].","[redacted]","In:\n[folder]/a"]"#
        );
    }

    #[test]
    fn masks_after_any_prefix() {
        assert_eq!(
            mask_text(r#"-I/home/ada/a "\bzoe@example.org" Bearer someone@example.org"#),
            r#"-I[folder]/a "\b[email]" [redacted]"#
        );
    }

    #[test]
    fn masks_credential_adjacent_to_address_or_key() {
        for (text, expected) in [
            ("ada@example.comsk-or-v1-0123456789", "[email][redacted]"),
            ("ada@example.com.Bearer tok.en-12345", "[email].[redacted]"),
            ("sk-or-v1-0123456789ada@example.com", "[email]"),
            ("sk-lf-0123456789Bearer tok.en-12345", "[redacted][redacted]"),
            (r"\bearer tok.en-12345", r"\b[redacted]"),
        ] {
            assert_eq!(mask_text(text), expected);
        }
    }

    #[test]
    fn keeps_similar_text() {
        let text = "Use bearer authentication. wasi:io@0.2.6 acme/app /home/adam";
        assert_eq!(mask_text(text), text);
    }
}
