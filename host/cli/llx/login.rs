//! `llx login` and `llx logout`.

use std::io::{self, IsTerminal};

use clap::Args;
use http::StatusCode;

use super::{Error, Exit};
use crate::cli::flags::parse_non_blank;
use crate::cli::prompt;
use crate::cli::remedy::describe_api_error;
use crate::cli::signals::Interrupts;
use crate::cli::terminal::StderrWriter;
use crate::config::{self, API_KEY, Config, saved};
use crate::limits::{self, ByteSize};
use crate::openrouter::{self, Client, KeyStatus};
use crate::{input, net};

const MAX_KEY_BYTES: ByteSize = ByteSize::kib(4);

#[derive(Args, Default)]
#[command(after_help = "The key is pasted without echo, or piped in: llx login < key.txt")]
pub struct Flags {
    /// Also save this as the default model, without a prompt
    #[arg(short, long, value_name = "SLUG", value_parser = parse_non_blank)]
    model: Option<String>,
}

impl Flags {
    pub async fn run(self, config: &Config, interrupts: &Interrupts) -> Result<Exit, Error> {
        let is_interactive = io::stdin().is_terminal();
        let text = if is_interactive {
            let input =
                prompt::read_hidden_line("Paste your key from https://openrouter.ai/keys: ");
            let Ok(text) = interrupts.run_cancellable(input).await else {
                return Ok(Exit::Interrupted);
            };
            text
        } else {
            input::read_text(io::stdin(), MAX_KEY_BYTES)
        };
        let key = match text.map_err(Error::Stdin)?.trim() {
            "" => return Err(Error::Usage("No key was given, so nothing was saved.".into())),
            key => config::parse_key("The input", key)?,
        };
        config.redactor.add_api_keys([key.clone()]);
        let (base_url, timeout) = (config.base_url.clone()?, limits::DEFAULT_IDLE_TIMEOUT);
        let client = Client::new(net::Client::default(), base_url, Some(key.clone()), timeout);
        let status = client.check_api_key().await.map_err(|error| {
            Error::Usage(format!("The key was not saved. {}", describe_key_error(&error)))
        })?;
        let mut stderr = StderrWriter::new(config);
        get_key_warning(status).into_iter().for_each(|warning| stderr.write_line(warning));
        let path = saved::save_key(&config.directories, &key)?;
        stderr.write_line(&format!("Saved the key to {}.", path.display()));
        warn_if_overridden(config, &mut stderr);

        let model = match self.model {
            None if is_interactive => {
                let input = prompt::read_line(
                    "Default model, such as openai/gpt-4o-mini (Enter to skip): ",
                );
                let Ok(text) = interrupts.run_cancellable(input).await else {
                    return Ok(Exit::Interrupted);
                };
                text.map_err(Error::Stdin)?
            }
            model => model.unwrap_or_default(),
        };
        // The key was pasted without echo, so users may paste it twice.
        if config.redactor.contains_secret(model.as_bytes()) {
            return Err(Error::Usage(
                "That is the key again, so no default model was saved.".into(),
            ));
        }
        if !model.trim().is_empty() {
            saved::save_model(&config.directories, model.trim())?;
            stderr.write_line(&format!("The default model is {}.", model.trim()));
        }
        Ok(Exit::Success)
    }
}

pub fn log_out(config: &Config) -> Result<Exit, Error> {
    let mut stderr = StderrWriter::new(config);
    stderr.write_line(match saved::remove_key(&config.directories)? {
        true => "Deleted the saved key.",
        false => "There was no saved key.",
    });
    warn_if_overridden(config, &mut stderr);
    Ok(Exit::Success)
}

pub fn get_key_warning(status: KeyStatus) -> Option<&'static str> {
    match status {
        KeyStatus::Valid => None,
        KeyStatus::Unchecked => {
            Some("The server at OPENROUTER_BASE_URL cannot check keys, so this one is unchecked.")
        }
        KeyStatus::CreditLimitReached => Some(
            "The key has reached its credit limit, so paid models will refuse it. Raise the limit \
             at https://openrouter.ai/keys.",
        ),
    }
}

/// The usual remedy for a 401 names the variable, which is not the source of this key.
fn describe_key_error(error: &openrouter::Error) -> String {
    match error {
        openrouter::Error::Api(error) if error.status == Some(StatusCode::UNAUTHORIZED) => {
            format!("The server refused it: {}", error.message)
        }
        error => describe_api_error(error),
    }
}

fn warn_if_overridden(config: &Config, stderr: &mut StderrWriter) {
    if config.environment.get(API_KEY).is_some() {
        stderr.write_line(&format!("{API_KEY} is set, and is used before any saved key."));
    }
}
