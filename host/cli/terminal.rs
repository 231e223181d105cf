//! Stdout and stderr. Control characters in untrusted text are escaped on a terminal.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use crate::config::Config;
use crate::redactor::Redactor;

/// A redacted output stream that is flushed after every write.
pub struct Output {
    stream: Box<dyn Write + Send>,
    is_terminal: bool,
    is_mid_line: bool,
    redactor: Redactor,
    /// The suffix of the streamed text that is withheld because it is a prefix of a secret.
    pending_text: String,
}

impl Output {
    pub fn stdout(redactor: &Redactor) -> Self {
        Self::new(io::stdout(), redactor)
    }

    pub fn stderr(redactor: &Redactor) -> Self {
        Self::new(io::stderr(), redactor)
    }

    fn new(stream: impl Write + IsTerminal + Send + 'static, redactor: &Redactor) -> Self {
        Self {
            is_terminal: stream.is_terminal(),
            stream: Box::new(stream),
            is_mid_line: false,
            redactor: redactor.clone(),
            pending_text: String::new(),
        }
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.write_with_escapes("", text, "")
    }

    pub fn write_line(&mut self, text: &str) -> io::Result<()> {
        self.write(&format!("{text}\n"))
    }

    /// Writes a line of the user's input. A pipe receives the bytes unchanged.
    pub fn write_raw_line(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.is_terminal {
            return self.write_line(&String::from_utf8_lossy(bytes));
        }
        self.stream.write_all(&[bytes, b"\n"].concat()).and_then(|()| self.stream.flush())
    }

    /// Writes a newline unless a line has just ended.
    pub fn end_line(&mut self) -> io::Result<()> {
        if self.is_mid_line { self.write("\n") } else { Ok(()) }
    }

    fn write_with_escapes(&mut self, prefix: &str, text: &str, suffix: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.is_mid_line = !text.ends_with('\n');
        let mut text = self.redactor.redact(&(std::mem::take(&mut self.pending_text) + text));
        if self.is_mid_line {
            self.pending_text =
                text.split_off(text.len() - self.redactor.find_partial_match_length(&text));
        }
        let text =
            if self.is_terminal { escape_control_chars(&text) } else { text.as_str().into() };
        [prefix, &text, suffix]
            .into_iter()
            .try_for_each(|part| self.stream.write_all(part.as_bytes()))?;
        self.stream.flush()
    }
}

/// Writes a command's diagnostics to stderr. Secrets are redacted, and write errors are ignored.
pub struct StderrWriter {
    stderr: Output,
    has_color: bool,
}

impl StderrWriter {
    pub fn new(config: &Config) -> Self {
        let stderr = Output::stderr(&config.redactor);
        let has_color = stderr.is_terminal
            && config.environment.get("NO_COLOR").is_none()
            && config.environment.get("TERM").as_deref() != Some("dumb");
        Self { stderr, has_color }
    }

    pub fn is_terminal(&self) -> bool {
        self.stderr.is_terminal
    }

    pub fn redact(&self, text: &str) -> String {
        self.stderr.redactor.redact_message(text)
    }

    pub fn write_line(&mut self, text: &str) {
        self.end_line();
        let line = self.redact(text);
        match &mut *StderrBufferGuard::lock_buffer() {
            Some(lines) => lines.push(line),
            None => _ = self.stderr.write_line(&line),
        }
    }

    /// Writes a chunk of streamed text in the dim style.
    pub fn write_dimmed(&mut self, text: &str) {
        let (on, off) = if self.has_color { ("\x1b[2m", "\x1b[0m") } else { ("", "") };
        _ = self.stderr.write_with_escapes(on, text, off);
    }

    pub fn end_line(&mut self) {
        _ = self.stderr.end_line();
    }
}

/// Buffers the lines of [`StderrWriter`] until it is dropped, so that none can spoof a part of an
/// open prompt.
pub struct StderrBufferGuard(());

impl StderrBufferGuard {
    pub fn begin() -> Self {
        Self::lock_buffer().get_or_insert_default();
        Self(())
    }

    fn lock_buffer() -> MutexGuard<'static, Option<Vec<String>>> {
        static BUFFERED_LINES: Mutex<Option<Vec<String>>> = Mutex::new(None);
        BUFFERED_LINES.lock().expect("nothing panics under this lock")
    }
}

impl Drop for StderrBufferGuard {
    fn drop(&mut self) {
        Self::lock_buffer()
            .take()
            .iter()
            .flatten()
            .for_each(|line| _ = Output::stderr(&Redactor::default()).write_line(line));
    }
}

/// Shows a spinner on a terminal until the result is dropped.
pub fn start_spinner(message: &str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_message(to_single_line(message))
        .with_finish(ProgressFinish::AndClear);
    spinner.tick();
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// Escapes control characters in JSON's syntax, so that JSON output stays valid.
///
/// It is stateless, so an escape sequence that is split across writes is also escaped.
fn escape_control_chars(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '\r' => {}
            control if needs_escape(control) => {
                _ = write!(escaped, "\\u{:04x}", u32::from(control))
            }
            plain => escaped.push(plain),
        }
    }
    escaped.into()
}

/// Replaces newlines and tabs and escapes control characters, so that `text` cannot spoof a line.
pub fn to_single_line(text: &str) -> String {
    escape_control_chars(&text.replace(['\n', '\t'], " ")).into()
}

/// Truncates `text` to `length` characters, the last of which is then an ellipsis.
pub fn truncate_text(text: &str, length: usize) -> String {
    match text.chars().nth(length) {
        Some(_) => text.chars().take(length - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// Aligns cells in columns, each on one line.
pub fn format_table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> String {
    let rows = [header.map(String::from)].into_iter().chain(rows);
    let rows = Vec::from_iter(rows.map(|row| row.map(|cell| to_single_line(&cell))));
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let format_row = |row: &[String; N]| {
        let padded =
            row.iter().zip(widths).take(N - 1).map(|(cell, width)| {
                format!("{cell}{}  ", " ".repeat(width - cell.chars().count()))
            });
        padded.collect::<String>() + &row[N - 1]
    };
    Vec::from_iter(rows.iter().map(format_row)).join("\n")
}
