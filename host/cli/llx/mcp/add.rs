//! `llx mcp add`.

use std::path::Path;

use clap::{ArgGroup, Args};

use crate::capability::parse_variable_name;
use crate::cli::llx::{Error, Exit, print_line};
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::mcp::client::server_config::{self, ServerEntry};
use crate::mcp::client::{ServerError, Upstream, is_valid_server_name};

#[derive(Args)]
#[command(group = ArgGroup::new("endpoint").required(true).args(["url", "command"]))]
pub struct AddFlags {
    /// The prefix of its tools' names, as in NAME__TOOL
    #[arg(value_parser = parse_server_name)]
    name: String,

    /// The endpoint of a streamable HTTP server
    #[arg(long)]
    url: Option<String>,

    /// Send this environment variable as a bearer token, or in HEADER; only its name is stored
    #[arg(long, value_name = "[HEADER=]VARIABLE", conflicts_with = "command", value_parser = parse_secret)]
    secret: Vec<(String, String)>,

    /// Pass this environment variable to the command, or set it to VALUE
    #[arg(long, value_name = "VARIABLE[=VALUE]", conflicts_with = "url", value_parser = parse_variable)]
    env: Vec<(String, String)>,

    /// The command line of a stdio server
    #[arg(last = true)]
    command: Vec<String>,
}

impl AddFlags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let Self { name, url, secret, env, command } = self;
        // A server otherwise runs in the home directory.
        let has_relative_path = command.iter().enumerate().any(|(index, word)| {
            let is_searched_on_path = index == 0 && !word.contains('/');
            !is_searched_on_path && Path::new(word).is_relative() && Path::new(word).exists()
        });
        let directory = config.directories.working.as_ref().filter(|_| has_relative_path);
        let mut words = command.into_iter();
        let entry = ServerEntry {
            command: words.next(),
            args: words.collect(),
            env: env.into_iter().collect(),
            cwd: directory.map(|directory| directory.to_string_lossy().into()),
            url,
            headers: secret.into_iter().collect(),
            base_directory: server_config::get_user_base_directory(config),
            ..ServerEntry::default()
        };
        let server = Upstream::new(config, name.clone(), &entry);
        // A variable may be set in later runs.
        if let Some(error) = server.get_entry_error()
            && !matches!(error, ServerError::MissingVariable(_))
        {
            return Err(Error::Usage(format!("Cannot add the MCP server {name}: {error}.")));
        }
        server_config::add_entry(config, &name, entry)?;
        print_line(config, &format!("Added the MCP server {name}."))?;
        match server.fetch_tools().await {
            Ok((_, list)) => print_line(config, &super::list::format_tools(&list))?,
            Err(error) => StderrWriter::new(config)
                .write_line(&format!("Cannot list the tools of {name} yet: {error}.")),
        }
        Ok(Exit::Success)
    }
}

fn parse_server_name(text: &str) -> Result<String, &'static str> {
    let name = is_valid_server_name(text).then(|| text.into());
    name.ok_or("expected a letter and at most 31 more letters, digits, - or _, without __")
}

/// Returns the header's name and the template of its value.
fn parse_secret(text: &str) -> Result<(String, String), String> {
    let (header, prefix, variable) = match text.split_once('=') {
        Some((header, variable)) => (header, "", variable),
        None => ("Authorization", "Bearer ", text),
    };
    let variable = parse_variable_name(variable).map_err(|error| error.to_string())?;
    Ok((header.into(), format!("{prefix}${{{variable}}}")))
}

/// Returns the variable's name and the template of its value.
fn parse_variable(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').unzip();
    let name = parse_variable_name(name.unwrap_or(text)).map_err(|error| error.to_string())?;
    let value = value.map_or_else(|| format!("${{{name}}}"), String::from);
    Ok((name, value))
}
