//! `llx mcp`: serves the tools, or manages the servers whose tools other commands use.

mod add;
mod http;
mod list;
mod serve;

use std::sync::Arc;

use clap::{Args, Subcommand};

use super::{Error, Exit, print_line};
use crate::config::Config;
use crate::mcp::client::server_config;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Flags {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    serve: Box<serve::ServeFlags>,
}

#[derive(Subcommand)]
enum Command {
    /// Offer an MCP server's tools to the model; the server runs outside the sandbox
    Add(add::AddFlags),
    /// Connect to each configured server, and show its tools
    List(list::ListFlags),
    /// Delete a server from your configuration
    Remove {
        /// The server's name
        name: String,
    },
}

impl Flags {
    pub async fn run(self, config: &Arc<Config>) -> Result<Exit, Error> {
        match self.command {
            None => self.serve.run(config).await,
            Some(Command::Add(flags)) => flags.run(config).await,
            Some(Command::List(flags)) => flags.run(config).await,
            Some(Command::Remove { name }) => {
                server_config::remove_entry(config, &name)?;
                print_line(config, &format!("Removed the MCP server {name}."))?;
                Ok(Exit::Success)
            }
        }
    }
}
