//! `llx plugin new` and `llx plugin build`.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

use super::super::{Error, Exit, print_line};
use super::output::report_installation;
use crate::authoring::{self, Language, SourceWatcher};
use crate::capability::resolve_symlinks;
use crate::cli::terminal::{StderrWriter, start_spinner};
use crate::config::Config;
use crate::plugin::install;
use crate::store;

#[derive(Args)]
pub struct NewFlags {
    /// The name of the plugin and of the new directory
    name: String,

    /// The project's language
    #[arg(long = "lang", value_name = "LANG", value_enum, default_value_t = Language::Rust)]
    language: Language,
}

#[derive(Args)]
#[command(after_help = "Exit codes: 0 built, 1 the build failed, 3 not ready")]
pub struct BuildFlags {
    /// The project's directory
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,

    /// Install it under this name [default: the directory's name]
    #[arg(long)]
    name: Option<String>,

    /// Write the component to this file, instead of installing it
    #[arg(short, long, value_name = "FILE", conflicts_with = "name")]
    output: Option<PathBuf>,

    /// Build again whenever a source file changes, until interrupted
    #[arg(long)]
    watch: bool,

    /// The project's language [default: detected from Cargo.toml, plugin.py, plugin.js or plugin.ts]
    #[arg(long = "lang", value_name = "LANG", value_enum)]
    language: Option<Language>,
}

impl NewFlags {
    pub fn run(self, config: &Config) -> Result<Exit, Error> {
        let Self { name, language } = self;
        authoring::create_project(&name, language)?;
        let message = format!(
            "Created {name}. Its first tool is in {name}/{}. Try it:\n  \
             llx plugin build {name}\n  \
             llx plugin call count_words '{{\"text\": \"one two three\"}}'",
            language.get_entry_point()
        );
        print_line(config, &message)?;
        Ok(Exit::Success)
    }
}

impl BuildFlags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        let directory = self.directory.canonicalize();
        let directory =
            directory.map_err(|error| authoring::Error::Open(self.directory.clone(), error))?;
        let language = self.language.map_or_else(|| Language::detect(&directory), Ok)?;
        let directory_name = directory.file_name().unwrap_or_default().to_string_lossy();
        let name = self.name.as_deref().unwrap_or(&directory_name);
        if self.output.is_none() {
            authoring::validate_name(name)?;
        }
        let build = || self.build_project(config, &directory, language, name);
        if !self.watch {
            return build().await;
        }

        let mut watcher =
            SourceWatcher::start(&directory, self.output.as_deref().map(resolve_symlinks));
        loop {
            if let Err(error) = build().await {
                StderrWriter::new(config).write_line(&error.to_string());
            }
            StderrWriter::new(config).write_line("Watching for changes. Press Ctrl-C to stop.");
            watcher.wait_for_change().await;
        }
    }

    async fn build_project(
        &self,
        config: &Config,
        directory: &Path,
        language: Language,
        name: &str,
    ) -> Result<Exit, Error> {
        let mut stderr = StderrWriter::new(config);
        stderr.write_line(&format!("Building {name}"));
        let file = match authoring::build_component(config, directory, language)? {
            Ok(path) => install::read_component(&path)?,
            Err(failure) => {
                let verb = if self.output.is_some() { "built" } else { "installed" };
                stderr.write_line(&format!("{name} was not {verb}: {failure}."));
                return Ok(Exit::Negative);
            }
        };
        if let Some(path) = &self.output {
            store::write_for_user(path, &file.wasm)?;
            stderr.write_line(&format!("Wrote {}", path.display()));
            return Ok(Exit::Success);
        }
        let spinner = start_spinner(&format!("Compiling {name}, once"));
        let plugin = install::install_plugin(config, name, &file, Some(directory)).await?;
        drop(spinner);
        report_installation(config, &plugin.path.display().to_string(), &plugin);
        Ok(Exit::Success)
    }
}

impl ValueEnum for Language {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.get_name().into())
    }
}
