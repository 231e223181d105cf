//! `llx completions` and `llx man`, generated from the flag definitions of both commands.

use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{CommandLine, Error, Exit, print_line};
use crate::cli::ask;
use crate::config::Config;
use crate::store;

fn build_commands() -> [Command; 2] {
    [CommandLine::command(), ask::build_command()]
}

pub fn print_completions(config: &Config, shell: Shell) -> Result<Exit, Error> {
    let mut script = Vec::new();
    for mut command in build_commands() {
        let name = command.get_name().to_owned();
        clap_complete::generate(shell, &mut command, name, &mut script);
    }
    print_line(config, String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Success)
}

pub fn write_man_pages(directory: &Path) -> Result<Exit, Error> {
    let write = |command| clap_mangen::generate_to(command, directory);
    let written = fs::create_dir_all(directory)
        .and_then(|()| build_commands().into_iter().try_for_each(write));
    written.map_err(|error| store::Error::Write(directory.into(), error))?;
    Ok(Exit::Success)
}
