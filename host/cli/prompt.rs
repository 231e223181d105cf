//! Prompts the user at the terminal.

use std::io::{self, IsTerminal};

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::terminal::{Output, StderrBufferGuard, to_single_line};
use crate::capability::{Answer, ApprovalPrompt, Question};
use crate::redactor::Redactor;

/// Of a longer diff, only the start is shown until the user asks for all of it.
const MAX_DIFF_LINE_COUNT: usize = 200;
const MAX_DIFF_BYTES: usize = 16 << 10;

/// Returns the typed line, which is empty at the end of input. Dropping the future cancels the read.
pub async fn read_line(question: &str) -> io::Result<String> {
    Output::stderr(&Redactor::default()).write(question)?;
    // SAFETY: stdin is never closed or replaced.
    let stdin = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }?;
    // A terminal is ready only once it has a whole line, of at most this length.
    let (_ready, mut line) = (stdin.readable().await?, [0; 4096]);
    let length = rustix::io::read(io::stdin(), &mut line)?;
    Ok(String::from_utf8_lossy(&line[..length]).trim_end().into())
}

/// Returns `None` unless stdin and stderr are terminals.
pub fn create_approval_prompt(redactor: &Redactor) -> Option<ApprovalPrompt> {
    let redactor = redactor.clone();
    let ask = move |Question { text, diff }| {
        let text = to_single_line(&redactor.redact(&text));
        let diff = diff.map(|diff| redactor.redact(&diff));
        Box::pin(async move {
            let _guard = StderrBufferGuard::begin();
            // Input that precedes the question is not an answer to it.
            _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
            let answer = match diff {
                Some(diff) => confirm_change(&text, &diff).await,
                None => confirm_yes_or_no(&text)
                    .await
                    .map(|it| if it { Answer::Yes } else { Answer::No }),
            };
            answer.unwrap_or(Answer::No)
        }) as _
    };
    (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| ApprovalPrompt::new(ask))
}

async fn confirm_change(question: &str, diff: &str) -> io::Result<Answer> {
    // The terminal output drops a CR, which would join the lines of a file with CR line endings.
    let diff = diff.replace("\r\n", "\n").replace('\r', "\\r\n");
    let lines = diff.split_inclusive('\n').take(MAX_DIFF_LINE_COUNT);
    let mut length =
        diff.floor_char_boundary(lines.map(str::len).sum::<usize>().min(MAX_DIFF_BYTES));
    loop {
        let (shown, omitted) = diff.split_at(length);
        let prompt = match omitted.lines().count() {
            0 => format!("{shown}{question} (a: all in this task) [y/N/a] "),
            count => format!(
                "{}\n[{count} more lines]\n{question} (a: all in this task, d: whole diff) [y/N/a/d] ",
                shown.trim_end_matches('\n')
            ),
        };
        match read_line(&prompt).await?.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Answer::Yes),
            "a" | "all" => return Ok(Answer::All),
            "d" => length = diff.len(),
            _ => return Ok(Answer::No),
        }
    }
}

/// Returns true only for `y` or `yes`.
pub async fn confirm_yes_or_no(question: &str) -> io::Result<bool> {
    let answer = read_line(&format!("{question} [y/N] ")).await?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// As [`read_line`], with echo disabled until the future completes or is dropped.
pub async fn read_hidden_line(question: &str) -> io::Result<String> {
    struct EchoGuard(Termios);

    impl Drop for EchoGuard {
        fn drop(&mut self) {
            _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
            _ = Output::stderr(&Redactor::default()).write("\n");
        }
    }

    let original = EchoGuard(termios::tcgetattr(io::stdin())?);
    let mut without_echo = original.0.clone();
    without_echo.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &without_echo)?;
    read_line(question).await
}
