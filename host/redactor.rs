//! Secrets, and their removal from data that leaves the process.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock, RwLock, RwLockReadGuard};

use memchr::memmem;
use percent_encoding::percent_decode_str;
use regex::Regex;

pub const REDACTED: &str = "[redacted]";

/// A shorter value occurs in ordinary text and numbers, which redaction would corrupt.
const MIN_SECRET_BYTES: usize = 8;
/// An API key of this length is never a placeholder.
const MIN_GENERATED_KEY_BYTES: usize = 20;
const API_KEY_PREFIXES: [&str; 3] = ["sk-or-", "sk-lf-", "pk-lf-"];

/// The start of a URL up to its password, and the password. It also matches a URL that is invalid
/// because its password contains `/` or `@`, but not a port and a path, as in `host:1/a@sha256`.
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(://[^\s"/?\[:]*:)([0-9]+|[0-9]*[^\s"/?0-9](?:[^\s"/]*|[^\s"@]*))@"#)
        .expect("the pattern is valid")
});

/// A credential. It has no `Display`, and its `Debug` omits the value.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Returns true for an API key such as `x`, `anything` or `not-needed`, which users set for
    /// local servers that check none.
    pub fn is_placeholder(&self) -> bool {
        let is_generated = self.0.len() >= MIN_GENERATED_KEY_BYTES
            || self.0.contains(|c: char| c.is_ascii_digit())
            || API_KEY_PREFIXES.iter().any(|prefix| self.0.starts_with(prefix));
        self.0.len() < MIN_SECRET_BYTES || !is_generated
    }

    /// Replaces each occurrence in `bytes`. A value under [`MIN_SECRET_BYTES`] matches only as a
    /// whole word.
    pub fn redact<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let is_word_byte = |index: Option<usize>| {
            let byte = index.and_then(|index| bytes.get(index));
            byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        let mut redacted = Vec::new();
        let mut copied_length = 0;
        for start in memmem::find_iter(bytes, &self.0) {
            let end = start + self.0.len();
            let is_inside_word = is_word_byte(start.checked_sub(1)) || is_word_byte(Some(end));
            if start == end || (self.0.len() < MIN_SECRET_BYTES && is_inside_word) {
                continue;
            }
            redacted.extend_from_slice(&bytes[copied_length..start]);
            redacted.extend(REDACTED.bytes());
            copied_length = end;
        }
        if redacted.is_empty() {
            return Cow::Borrowed(bytes);
        }
        redacted.extend_from_slice(&bytes[copied_length..]);
        Cow::Owned(redacted)
    }

    /// Returns the value as it is, as a JSON string's contents, and as JSON nested in JSON.
    fn into_encodings(self) -> impl Iterator<Item = Self> {
        let escape = |Self(text): &Self| {
            let quoted = serde_json::Value::from(text.as_str()).to_string();
            (quoted.len() > text.len() + 2).then(|| Self::new(&quoted[1..quoted.len() - 1]))
        };
        std::iter::successors(Some(self), escape).take(3)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The one set of secrets, with the one policy for all outputs.
///
/// Clones share the set, so a secret that is added later is redacted by every holder.
#[derive(Clone, Debug, Default)]
pub struct Redactor(Arc<RwLock<Vec<Secret>>>);

impl Redactor {
    /// Adds API keys, except placeholders.
    pub fn add_api_keys(&self, keys: impl IntoIterator<Item = Secret>) {
        self.add_secrets(keys.into_iter().filter(|key| !key.is_placeholder()));
    }

    /// Adds secrets that the user granted to plugins, except those under [`MIN_SECRET_BYTES`].
    pub fn add_secrets(&self, secrets: impl IntoIterator<Item = Secret>) {
        self.insert(secrets.into_iter().filter(|secret| secret.0.len() >= MIN_SECRET_BYTES));
    }

    /// Adds the password of each URL in `setting`, as written and decoded, except placeholders.
    pub fn add_url_passwords(&self, setting: &str) {
        if may_contain_url_password(setting) {
            for (_, [_, password]) in URL_PASSWORD.captures_iter(setting).map(|it| it.extract()) {
                let decoded = percent_decode_str(password).decode_utf8_lossy();
                self.add_api_keys([Secret::new(password), Secret::new(decoded)]);
            }
        }
    }

    /// Creates a redactor for the response to a request that carried `credentials`. An occurrence
    /// there is an echo, so the credential's length and form do not matter.
    pub fn for_echoes(credentials: impl IntoIterator<Item = Secret>) -> Self {
        let redactor = Self::default();
        redactor.insert(credentials.into_iter());
        redactor
    }

    pub fn contains_secret(&self, bytes: &[u8]) -> bool {
        self.read_secrets().iter().any(|secret| matches!(secret.redact(bytes), Cow::Owned(_)))
    }

    pub fn redact_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.find_redacted(bytes).unwrap_or_else(|| bytes.into())
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.redact_in_place(&mut text);
        text
    }

    /// Also redacts the password of any URL. It is for diagnostics: in a file or an answer, such a
    /// URL is content that must stay exact.
    pub fn redact_message(&self, message: &str) -> String {
        let message = self.redact(message);
        match may_contain_url_password(&message) {
            true => URL_PASSWORD.replace_all(&message, format!("${{1}}{REDACTED}@")).into(),
            false => message,
        }
    }

    /// Does not allocate unless `text` contains a secret.
    pub fn redact_in_place(&self, text: &mut String) {
        if let Some(redacted) = self.find_redacted(text.as_bytes()) {
            *text = String::from_utf8(redacted).expect("only whole characters are replaced");
        }
    }

    /// Returns the length in bytes of the longest suffix of `text` that is a secret's prefix.
    pub fn find_partial_match_length(&self, text: &str) -> usize {
        let find_length = |Secret(secret): &Secret| {
            let is_prefix =
                |length: &usize| text.as_bytes().ends_with(&secret.as_bytes()[..*length]);
            (1..secret.len().min(text.len() + 1)).rev().find(is_prefix)
        };
        self.read_secrets().iter().filter_map(find_length).max().unwrap_or(0)
    }

    /// Returns `None` if `bytes` contains no secret.
    fn find_redacted(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.read_secrets().iter().fold(None, |redacted: Option<Vec<u8>>, secret| {
            match secret.redact(redacted.as_deref().unwrap_or(bytes)) {
                Cow::Borrowed(_) => redacted,
                Cow::Owned(redacted) => Some(redacted),
            }
        })
    }

    fn insert(&self, new_secrets: impl Iterator<Item = Secret>) {
        let mut secrets = self.0.write().expect("nothing panics under this lock");
        secrets.extend(new_secrets.flat_map(Secret::into_encodings));
        // Longest first, because one secret may contain another.
        secrets.sort_by(|Secret(a), Secret(b)| (b.len(), b).cmp(&(a.len(), a)));
        secrets.dedup();
    }

    fn read_secrets(&self) -> RwLockReadGuard<'_, Vec<Secret>> {
        self.0.read().expect("nothing panics under this lock")
    }
}

/// Avoids compiling [`URL_PASSWORD`] for most texts.
fn may_contain_url_password(text: &str) -> bool {
    text.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact_keys(keys: &[&str], text: &str) -> String {
        let redactor = Redactor::default();
        redactor.add_api_keys(keys.iter().copied().map(Secret::new));
        redactor.redact(text)
    }

    #[test]
    fn redacts_key_at_any_position() {
        assert_eq!(redact_keys(&["sk-or-123"], "ask-or-1234 sk-or-123"), "a[redacted]4 [redacted]");
    }

    #[test]
    fn redacts_longest_key_first() {
        assert_eq!(redact_keys(&["sk-or-123", "sk-or-123456"], "sk-or-123456"), "[redacted]");
    }

    #[test]
    fn redacts_json_escaped_secret() {
        let quote = |text: &str| serde_json::Value::from(text).to_string();
        let secret = r#"pass"word\1"#;
        assert_eq!(redact_keys(&[secret], &quote(&quote(secret))), quote(&quote(REDACTED)));
    }

    #[test]
    fn keeps_placeholder_keys() {
        for key in ["x", "sk-1234", "anything", "not-needed", "sk-no-key-required"] {
            assert_eq!(redact_keys(&[key], key), key);
        }
    }

    #[test]
    fn redacts_granted_secret_without_digits_in_every_clone() {
        let redactor = Redactor::default();
        let clone = redactor.clone();
        redactor.add_secrets([Secret::new("swordfish")]);
        assert_eq!(clone.redact("a swordfish"), "a [redacted]");
    }

    #[test]
    fn redacts_url_password_only_in_messages() {
        let redactor = Redactor::default();
        for password in ["x", "1234", "p%40ss", "p@ss", "a/b+c=", "a:b#c"] {
            let url = format!("postgres://ada@example.com:{password}@db:5432/a");
            let expected = "postgres://ada@example.com:[redacted]@db:5432/a";
            assert_eq!(redactor.redact_message(&url), expected);
            assert_eq!(redactor.redact(&url), url);
        }
        for text in [
            "oci://localhost:5000/a:1@sha256:00",
            "oci://[::1]:5000/a@sha256:00",
            "ssh://git@example.com:22/a",
            "http://example.com:80 ada@example.com",
            "http://example.com:80?to=ada@example.com",
            r#"{"url":"https://example.com","to":"ada@example.com"}"#,
        ] {
            assert_eq!(redactor.redact_message(text), text);
        }
    }

    #[test]
    fn redacts_short_echo_only_as_whole_word() {
        let redactor = Redactor::for_echoes([Secret::new("x")]);
        assert_eq!(redactor.redact("max_x expression: x"), "max_x expression: [redacted]");
    }
}
