//! Converts the library's errors, adding the flag or command that remedies each.

use super::super::Error;
use crate::cli::terminal::to_single_line;
use crate::plugin::{config_policy, grant_policy, install};
use crate::{authoring, distribution};

impl From<authoring::Error> for Error {
    fn from(error: authoring::Error) -> Self {
        Self::Usage(match error {
            authoring::Error::AmbiguousLanguage(..) => format!("{error} Choose one with --lang."),
            _ => error.to_string(),
        })
    }
}

impl From<config_policy::Error> for Error {
    fn from(error: config_policy::Error) -> Self {
        let remedy = match error {
            config_policy::Error::Secret(_) => "Use `llx plugin grant --secret` instead.",
            _ => "",
        };
        append_remedy(&error, remedy)
    }
}

impl From<distribution::Error> for Error {
    fn from(error: distribution::Error) -> Self {
        let remedy = match &error {
            error if error.is_unpinned_plain_http() => "Use an https URL, or pass --sha256.",
            distribution::Error::Install(error) => &find_install_remedy(error),
            distribution::Error::NoProject(_) => "Create one with: llx plugin add --project SOURCE",
            distribution::Error::UndeclaredPermission { name, .. } => {
                &format!("Restore the file, or run: llx plugin update {name}")
            }
            _ => "",
        };
        append_remedy(&error, remedy)
    }
}

impl From<grant_policy::Error> for Error {
    fn from(error: grant_policy::Error) -> Self {
        let remedy = match error {
            grant_policy::Error::InvalidRequest(..) => "Grant its permissions by flag instead.",
            grant_policy::Error::ApiKey(_) => "To add one to its requests, use --secret.",
            grant_policy::Error::ReservedPath(..) => "",
        };
        append_remedy(&error, remedy)
    }
}

impl From<install::Error> for Error {
    fn from(error: install::Error) -> Self {
        append_remedy(&error, &find_install_remedy(&error))
    }
}

fn find_install_remedy(error: &install::Error) -> String {
    match error {
        install::Error::DuplicateTool { other_name, .. } => {
            format!("Rename the tool, or remove {other_name} with `llx plugin remove`.")
        }
        install::Error::NotInstalled(_) => "For a plugin in toolhost.toml, pass --project.".into(),
        _ => String::new(),
    }
}

/// The message is one line, because it may contain text from a plugin or a server.
fn append_remedy(error: &dyn std::error::Error, remedy: &str) -> Error {
    Error::Usage(to_single_line(format!("{error} {remedy}").trim_end()))
}
