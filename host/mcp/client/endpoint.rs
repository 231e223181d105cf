//! Resolves a server's entry to a command line or a URL, and registers its secrets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue};
use url::Url;

use super::ServerError;
use super::server_config::ServerEntry;
use crate::config::{Config, KEY_NAMES};
use crate::mcp::TOKEN_VARIABLE;
use crate::net;
use crate::redactor::Secret;

/// The only variables that a server inherits.
const INHERITED_VARIABLES: [&str; 9] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];

/// A variable, header or query parameter whose last word is one of these holds a secret.
const CREDENTIAL_WORDS: [&str; 3] = ["KEY", "PASS", "PAT"];
/// These need no separator before them, as in `PGPASSWORD` and `exaApiKey`, and also apply to a
/// command's options.
const CREDENTIAL_SUFFIXES: [&str; 6] =
    ["APIKEY", "AUTHORIZATION", "COOKIE", "PASSWORD", "SECRET", "TOKEN"];

pub enum Endpoint {
    Process(ProcessEndpoint),
    Http(HttpEndpoint),
}

pub struct ProcessEndpoint {
    pub command: String,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// The variables that the entry lists.
    pub variables: BTreeMap<String, String>,
    pub inherited_variables: Vec<(&'static str, OsString)>,
}

pub struct HttpEndpoint {
    pub url: Url,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub has_secret: bool,
}

struct Resolver<'a> {
    config: &'a Config,
    has_secret: bool,
}

impl Endpoint {
    pub fn resolve(config: &Config, entry: &ServerEntry) -> Result<Self, ServerError> {
        let resolver = Resolver { config, has_secret: false };
        match (&entry.command, &entry.url) {
            _ if entry.transport.as_deref() == Some("sse") => Err(ServerError::LegacySse),
            (Some(command), None) => resolver.resolve_process(command, entry).map(Self::Process),
            (None, Some(url)) => resolver.resolve_http(url, entry).map(Self::Http),
            _ => Err(ServerError::AmbiguousEntry),
        }
    }

    /// Returns everything in the entry that can affect the server's tools, including secrets.
    pub fn get_identity(&self) -> String {
        match self {
            Self::Process(ProcessEndpoint { command, arguments, directory, variables, .. }) => {
                format!("{command:?} {arguments:?} {directory:?} {variables:?}")
            }
            Self::Http(HttpEndpoint { url, headers, .. }) => {
                let headers = headers.iter().map(|(name, value)| (name, value.as_bytes()));
                format!("{url} {:?}", Vec::from_iter(headers))
            }
        }
    }
}

impl Resolver<'_> {
    fn resolve_process(
        mut self,
        command: &str,
        entry: &ServerEntry,
    ) -> Result<ProcessEndpoint, ServerError> {
        let mut variables = BTreeMap::new();
        for (name, value) in &entry.env {
            variables.insert(name.clone(), self.resolve_field(name, value, false)?);
        }
        let environment = &self.config.environment;
        let inherit = |name| Some((name, environment.get_raw(name)?.to_owned()));
        let inherited_variables = INHERITED_VARIABLES.into_iter().filter_map(inherit).collect();
        let arguments = entry.args.iter().map(|it| self.expand_variables(it, false));
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        for (index, argument) in arguments.iter().enumerate() {
            let next_value = || Some((argument.as_str(), arguments.get(index + 1)?.as_str()));
            let option = argument.split_once('=').or_else(next_value);
            // A value that is itself a path or an option is no secret.
            if let Some((name, value)) = option
                && has_credential_suffix(name)
                && !value.starts_with(['/', '-'])
            {
                self.add_literal_secret(value);
            }
        }
        Ok(ProcessEndpoint {
            command: self.expand_path(command)?,
            arguments,
            directory: match &entry.cwd {
                Some(cwd) => entry.base_directory.join(self.expand_path(cwd)?),
                None => entry.base_directory.clone(),
            },
            variables,
            inherited_variables,
        })
    }

    fn resolve_http(mut self, url: &str, entry: &ServerEntry) -> Result<HttpEndpoint, ServerError> {
        let parsed = Url::parse(&self.expand_variables(url, false)?).ok();
        let url = parsed
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| ServerError::InvalidUrl(url.into()))?;
        self.has_secret |= url.password().is_some();
        for (_, value) in url.query_pairs().filter(|(name, _)| is_credential_name(name)) {
            self.add_literal_secret(&value);
        }
        let mut headers = Vec::new();
        for (name, value) in &entry.headers {
            let value = self.resolve_field(name, value, true)?;
            let header = name.parse().ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) =
                header.ok_or_else(|| ServerError::InvalidHeader(name.clone()))?;
            value.set_sensitive(true);
            headers.push((name, value));
        }
        if self.has_secret && url.scheme() == "http" && !net::is_loopback(&url) {
            return Err(ServerError::UnencryptedSecret(url.origin().ascii_serialization()));
        }
        Ok(HttpEndpoint { url, headers, has_secret: self.has_secret })
    }

    /// Expands the value of the variable or header `name`.
    fn resolve_field(
        &mut self,
        name: &str,
        value: &str,
        is_header: bool,
    ) -> Result<String, ServerError> {
        let value = self.expand_variables(value, is_header || is_credential_name(name))?;
        if is_credential_name(name) {
            self.add_literal_secret(value.strip_prefix("Bearer ").unwrap_or(&value));
        }
        Ok(value)
    }

    fn expand_path(&mut self, path: &str) -> Result<String, ServerError> {
        match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => self.expand_variables(&format!("${{HOME}}{rest}"), false),
            None => self.expand_variables(path, false),
        }
    }

    /// Replaces `${NAME}`, `${env:NAME}` and `${NAME:-default}`. If `is_secret`, the value of each
    /// variable is a secret whatever its name.
    fn expand_variables(&mut self, mut text: &str, is_secret: bool) -> Result<String, ServerError> {
        let mut expanded = String::new();
        while let Some((prefix, rest)) = text.split_once("${")
            && let Some((reference, rest)) = rest.split_once('}')
        {
            let reference = reference.strip_prefix("env:").unwrap_or(reference);
            let (name, default) = reference.split_once(":-").unzip();
            let name = name.unwrap_or(reference);
            if KEY_NAMES.contains(&name) || name == TOKEN_VARIABLE {
                return Err(ServerError::ReservedVariable(name.into()));
            }
            let value = self.get_variable(name);
            if let Some(value) = value.as_ref().filter(|_| is_secret || is_credential_name(name)) {
                self.add_secret(value);
            }
            let value = value.as_deref().or(default);
            expanded
                .extend([prefix, value.ok_or_else(|| ServerError::MissingVariable(name.into()))?]);
            text = rest;
        }
        expanded.push_str(text);
        self.config.redactor.add_url_passwords(&expanded);
        Ok(expanded)
    }

    /// Includes the two variables that editors define.
    fn get_variable(&self, name: &str) -> Option<String> {
        match name {
            "userHome" => self.config.environment.get("HOME"),
            "workspaceFolder" => {
                Some(self.config.directories.working.as_ref()?.to_string_lossy().into())
            }
            _ => self.config.environment.get(name),
        }
    }

    /// A placeholder such as the password `postgres` is an ordinary word, which must stay readable.
    fn add_literal_secret(&mut self, value: &str) {
        self.has_secret = true;
        self.config.redactor.add_api_keys([Secret::new(value.trim())]);
    }

    fn add_secret(&mut self, value: &str) {
        self.has_secret = true;
        self.config.redactor.add_secrets([Secret::new(value.trim())]);
    }
}

fn is_credential_name(name: &str) -> bool {
    let last_word = name.rsplit(['_', '-']).next().unwrap_or(name);
    CREDENTIAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last_word))
        || has_credential_suffix(name)
}

fn has_credential_suffix(name: &str) -> bool {
    let letters = name.replace(['_', '-'], "").to_ascii_uppercase();
    CREDENTIAL_SUFFIXES.iter().any(|suffix| letters.ends_with(suffix))
}
