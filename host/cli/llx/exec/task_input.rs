//! Reads a task from the arguments of `llx exec` and from stdin.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use super::super::Error;
use super::flags::Flags;
use crate::agent::CONTINUE_PROMPT;
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::input_text::{self, InputText};
use crate::session::{self, SavedSession, Session};
use crate::tool::Image;
use crate::{input, limits, store};

/// After this long, the user is told that the command is waiting for stdin.
const STDIN_NOTICE_DELAY: Duration = Duration::from_secs(2);

pub type ResumedSession = (Session, SavedSession);

/// Opens the session that `resume` names, if any. Also returns the remaining words.
pub fn resume_session<'a>(
    config: &Config,
    flags: &'a Flags,
) -> Result<(Option<ResumedSession>, &'a [String]), Error> {
    let mut stderr = StderrWriter::new(config);
    let resume_words = flags.words.split_first().filter(|(first, _)| *first == "resume");
    let (id, words) = match (resume_words, flags.last) {
        (None, false) => return Ok((None, &flags.words)),
        (Some((_, words)), true) => {
            let workspace = flags.agent.tools.resolve_workspace(".".as_ref())?;
            let report = |error| stderr.write_line(&format!("Skipped a session. {error}"));
            (session::find_latest_id(&config.directories, &workspace, report)?, words)
        }
        (Some((_, [id, words @ ..])), false) => (id.clone(), words),
        _ => {
            let usage = "To continue a session: llx exec resume ID|--last [TASK]";
            return Err(Error::Usage(usage.into()));
        }
    };
    let (session, saved) = Session::resume(config, &id)?;
    if let [first, ..] = saved.skipped_lines[..] {
        let count = saved.skipped_lines.len();
        stderr.write_line(&format!(
            "Skipped {count} corrupt line(s) of the session {id}, starting at line {first}."
        ));
    }
    Ok((Some((session, saved)), words))
}

pub fn build_prompt(user_input: &str, stdin: &str, is_resumed: bool) -> Result<String, Error> {
    match (user_input, stdin) {
        ("", "") if is_resumed => Ok(CONTINUE_PROMPT.into()),
        ("", "") => {
            Err(Error::Usage("No task. Give one, as in: llx exec \"Summarise README.md\"".into()))
        }
        (text, "") | ("", text) => Ok(text.into()),
        _ => {
            // The piped text must not be able to close its own tag.
            let stdin = stdin.replace("</stdin>", "<\\/stdin>");
            Ok(format!("{user_input}\n\n<stdin>\n{stdin}\n</stdin>"))
        }
    }
}

/// A terminal is read only if `is_requested`.
pub async fn read_stdin(
    config: &Config,
    truncate: bool,
    is_requested: bool,
) -> Result<String, Error> {
    if io::stdin().is_terminal() && !is_requested {
        return Ok(String::new());
    }
    let mut stderr = StderrWriter::new(config);
    let mut reader = tokio::task::spawn_blocking(move || InputText::read(io::stdin(), truncate));
    let result = match tokio::time::timeout(STDIN_NOTICE_DELAY, &mut reader).await {
        Ok(result) => result,
        Err(_) => {
            stderr.write_line(
                "Waiting for stdin to end. If there is nothing to pipe in, add </dev/null.",
            );
            reader.await
        }
    };
    let text =
        result.map_err(|error| Error::Stdin(error.into()))?.map_err(|error| match error {
            input_text::Error::Io(error) => Error::Stdin(error),
            input_text::Error::TooLarge => Error::Usage(format!(
                "Cannot read stdin: {error}. Send less, or pass --truncate to use only its start."
            )),
            input_text::Error::Binary => Error::Usage(
                "Stdin is binary data, not text. To attach an image, use --image FILE.".into(),
            ),
        })?;
    if text.content.contains(char::REPLACEMENT_CHARACTER) {
        stderr.write_line(
            "Stdin is not valid UTF-8, so some characters are lost. Convert it with iconv.",
        );
    }
    if text.is_truncated {
        stderr.write_line(&format!("Only the first {} of stdin is used.", limits::MAX_INPUT_BYTES));
    }
    Ok(text.content.trim().into())
}

pub fn read_images(paths: &[PathBuf]) -> Result<Vec<Image>, store::Error> {
    let mut remaining_size = limits::MAX_RESULT_IMAGE_BYTES;
    let read_image = |(index, path): (usize, &PathBuf)| {
        let image = File::open(path).and_then(|file| {
            let max_count = limits::MAX_HISTORY_IMAGE_COUNT;
            if index == max_count {
                return Err(io::Error::other(format!(
                    "a task may have at most {max_count} images"
                )));
            }
            let bytes = input::read(file, remaining_size)?;
            remaining_size.0 -= bytes.len();
            Image::from_bytes(bytes).map_err(|error| io::Error::other(format!("it {error}")))
        });
        image.map_err(|error| store::Error::Read(path.clone(), error))
    };
    paths.iter().enumerate().map(read_image).collect()
}

/// Returns `argument`, or the contents of the file if it has the form `@FILE`.
pub fn read_inline_or_file(argument: &str) -> Result<String, store::Error> {
    let Some(path) = argument.strip_prefix('@') else { return Ok(argument.into()) };
    File::open(path)
        .and_then(|file| input::read_text(file, limits::MAX_SETTINGS_FILE_BYTES))
        .map_err(|error| store::Error::Read(path.into(), error))
}
