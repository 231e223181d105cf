//! Creates a source project from an embedded template.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use indexmap::IndexMap;

use super::error::{Error, MAX_NAME_LENGTH};
use super::language::Language;
use crate::store;

/// `plugins/templates` as one file, because `cargo package` omits that directory.
const TEMPLATES_JSON: &str = include_str!("../plugin/dist/templates.json");

/// Replaced by the plugin's name in every file of a template.
const NAME_PLACEHOLDER: &str = "plugin-name";

/// File contents by relative path.
type Template = BTreeMap<String, String>;

/// Creates the directory `name` in the working directory. On an error, nothing is left behind.
pub fn create_project(name: &str, language: Language) -> Result<(), Error> {
    validate_name(name)?;
    let templates: IndexMap<&str, Template> =
        serde_json::from_str(TEMPLATES_JSON).expect("a test checks the embedded templates");
    fs::create_dir(name).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Error::AlreadyExists(name.into()),
        _ => store::Error::Write(name.into(), error).into(),
    })?;
    let result = templates[language.get_name()].iter().try_for_each(|(path, contents)| {
        let path = Path::new(name).join(path);
        fs::create_dir_all(path.parent().expect("the path is inside the project"))
            .and_then(|()| fs::write(&path, contents.replace(NAME_PLACEHOLDER, name)))
            .map_err(|error| store::Error::Write(path, error).into())
    });
    result.inspect_err(|_| _ = fs::remove_dir_all(name))
}

/// `name` must be valid as a directory name, a file stem, a crate name and a string literal.
pub fn validate_name(name: &str) -> Result<(), Error> {
    let is_valid = name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_valid { Ok(()) } else { Err(Error::InvalidName(name.into())) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generated::assert_current;

    /// The output of toolchains and linters.
    const EXCLUDED_NAMES: [&str; 6] =
        ["Cargo.lock", "__pycache__", ".mypy_cache", ".ruff_cache", "build", "target"];

    /// Follows symlinks, through which each template includes its SDK and the WIT.
    fn collect_files(root: &Path, relative_path: &Path, template: &mut Template) {
        for entry in fs::read_dir(root.join(relative_path)).unwrap().map(Result::unwrap) {
            let path = relative_path.join(entry.file_name());
            if EXCLUDED_NAMES.iter().any(|name| path.ends_with(name)) {
                continue;
            } else if entry.path().is_dir() {
                collect_files(root, &path, template);
            } else {
                let contents = fs::read_to_string(entry.path()).unwrap();
                template.insert(path.to_str().unwrap().into(), contents);
            }
        }
    }

    #[test]
    fn embedded_templates_are_current() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("plugins/templates");
        let mut templates = IndexMap::new();
        for name in Language::ALL.map(Language::get_name) {
            collect_files(&root.join(name), Path::new(""), templates.entry(name).or_default());
        }
        let json = serde_json::to_string_pretty(&templates).unwrap();
        assert_current("plugins/dist/templates.json", &json);
    }
}
