//! `llx trust`.

use std::path::PathBuf;

use clap::Args;

use super::{Error, Exit, print_line};
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::config::trust;

#[derive(Args)]
pub struct Flags {
    /// The directory; its subdirectories are not included
    #[arg(default_value = ".")]
    directory: PathBuf,

    /// Revoke the trust
    #[arg(long)]
    revoke: bool,

    /// Print the trusted directories
    #[arg(long, conflicts_with_all = ["directory", "revoke"])]
    list: bool,
}

impl Flags {
    pub fn run(self, config: &Config) -> Result<Exit, Error> {
        if self.list {
            trust::list_paths(&config.directories)?
                .iter()
                .try_for_each(|directory| print_line(config, directory))?;
        } else if self.revoke {
            let state = if trust::remove_path(&config.directories, &self.directory)? {
                "is no longer"
            } else {
                "was not"
            };
            StderrWriter::new(config).write_line(&format!("The directory {state} trusted."));
        } else {
            StderrWriter::new(config).write_line(&format!(
                "Trusted {}",
                trust::add_path(&config.directories, &self.directory)?
            ));
        }
        Ok(Exit::Success)
    }
}
