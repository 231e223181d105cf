//! Reads selected variables from `./.env`.
//!
//! Each line is parsed independently, so that invalid syntax in another program's variable is
//! ignored. `$NAME` is not expanded: an untrusted file could use that to put the user's secrets
//! into a URL.

use std::collections::HashMap;
use std::path::Path;

use super::{Error, trim_to_option};
use crate::store;

/// A named pipe or a device can block a read without end, so it is read only if `may_block`
/// returns true. Password managers supply `.env` as a named pipe.
pub fn load(
    names: &[&'static str],
    is_overridden: impl Fn(&str) -> bool,
    may_block: impl FnOnce() -> bool,
) -> Result<HashMap<&'static str, String>, Error> {
    let path = Path::new("./.env");
    // A Python virtual environment often has this name.
    let is_skipped = path.metadata().is_ok_and(|it| it.is_dir() || (!it.is_file() && !may_block()));
    let text = if is_skipped { None } else { store::read_text(path)? };
    parse(&text.unwrap_or_default(), names, is_overridden)
}

/// A syntax error is ignored in a variable that `is_overridden`.
fn parse(
    text: &str,
    names: &[&'static str],
    is_overridden: impl Fn(&str) -> bool,
) -> Result<HashMap<&'static str, String>, Error> {
    let mut values = HashMap::new();
    for (line, content) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let Some((left, right)) = content.split_once('=') else { continue };
        let left = left.trim();
        let exported = left.strip_prefix("export").filter(|it| it.starts_with(char::is_whitespace));
        let left = exported.map_or(left, str::trim_start);
        let Some(&name) = names.iter().find(|&&name| name == left) else { continue };
        let value = match parse_value(right) {
            None if is_overridden(name) => continue,
            value => value.ok_or(Error::UnclosedQuote { name, line })?,
        };
        match trim_to_option(value) {
            Some(value) => values.insert(name, value),
            None => values.remove(name),
        };
    }
    Ok(values)
}

/// Strips the quotes and comment from the text after `=`. Returns `None` for an unclosed quote.
fn parse_value(text: &str) -> Option<&str> {
    let text = text.trim_start();
    match text.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => text[1..].split_once(quote).map(|(quoted, _)| quoted),
        _ => text.split('#').next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_key(text: &str) -> Option<String> {
        parse(text, &["KEY"], |_| false).unwrap().remove("KEY")
    }

    #[test]
    fn parses_common_syntax_variants() {
        for text in [
            "KEY=abc",
            "  KEY = abc  \r\n",
            "export KEY=\"abc\" # spare",
            "export\tKEY='abc'",
            "KEY=abc # spare",
            "KEY=old\rKEY=abc\r",
            "# KEY=old\nnot an assignment\nOTHER=\"open\nKEY=abc\nMY_KEY=no",
        ] {
            assert_eq!(parse_key(text).as_deref(), Some("abc"), "{text:?}");
        }
    }

    #[test]
    fn blank_value_is_unset() {
        assert_eq!(parse_key("KEY=abc\nKEY=\" \""), None);
    }

    #[test]
    fn variables_are_not_expanded() {
        assert_eq!(parse_key("KEY=\"$HOME#${PATH}\"").unwrap(), "$HOME#${PATH}");
    }

    #[test]
    fn unclosed_quote_reports_line_number() {
        let error = parse("\r\nKEY=\"abc", &["KEY"], |_| false).unwrap_err();
        assert!(matches!(error, Error::UnclosedQuote { name: "KEY", line: 2 }));
    }

    #[test]
    fn export_prefix_requires_whitespace() {
        assert_eq!(parse_key("KEY=abc\nexportKEY=no").unwrap(), "abc");
    }
}
