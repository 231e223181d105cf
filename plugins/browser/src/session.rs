//! The latest snapshot, and the log of the current call.

use std::fmt::{Display, Write};

use toolhost_sdk::browser::{self, Diagnostic, Dialog, Notice};
use toolhost_sdk::{Step, report_step};

use crate::action::Action;
use crate::error::Error;
use crate::outline::Quoted;
use crate::page::{Page, Ref};
use crate::snapshot;

/// Notices are omitted beyond this length, so that they cannot exhaust the result's size limit.
const MAX_LOG_BYTES: usize = 100_000;
const MAX_TAB_URL_LENGTH: usize = 200;
/// A step's value is an echo of the model's argument, so a long one is truncated in the log.
const MAX_LOGGED_VALUE_LENGTH: usize = 200;

#[derive(Default)]
pub struct Session {
    pub page: Page,
    /// One line for each event of the current call.
    pub log: String,
}

pub struct ActionResult {
    pub has_changed: bool,
    pub has_failed: bool,
}

impl Session {
    /// On an error, `page` is left empty.
    pub fn refresh_page(&mut self) -> Result<(), Error> {
        self.page = snapshot::snapshot_when_stable(&std::mem::take(&mut self.page))?;
        Ok(())
    }

    /// Performs `action`, takes a new snapshot, and reports the step to the user and the model.
    pub fn perform_action(
        &mut self,
        action: &Action,
        probability: Option<f64>,
    ) -> Result<ActionResult, Error> {
        let previous_fingerprint = self.page.compute_fingerprint();
        let result = action.perform(&self.page);
        let refresh_result = self.refresh_page();
        let has_changed =
            matches!(result, Ok(true)) || self.page.compute_fingerprint() != previous_fingerprint;
        let status = match (&result, action) {
            (Err(error), _) => format!("failed: {error}"),
            (Ok(_), Action::Download(..)) => "saved".into(),
            (Ok(_), _) if has_changed => "new view".into(),
            (Ok(_), _) => "no visible change".into(),
        };
        let control = action.get_control();
        let step = Step {
            target: control.map(ToString::to_string),
            value: action.format_value(),
            changed: Some(has_changed),
            failed: result.as_ref().err().map(ToString::to_string),
            ..create_step(action.get_operation())
        };
        self.log_step(step, control.map(|control| control.r#ref), probability, Some(status));
        refresh_result.map(|()| ActionResult { has_changed, has_failed: result.is_err() })
    }

    /// Reports the step that ends a goal.
    pub fn log_final_step(&mut self, operation: &str, probability: Option<f64>) {
        self.log_step(create_step(operation), None, probability, None);
    }

    /// Logs the tabs and the URL, which stay in the conversation when the outline is replaced.
    pub fn log_location(&mut self, part_count: usize) -> Result<(), Error> {
        let tabs = browser::tabs()?;
        for (number, tab) in (1..).zip(&tabs).filter(|_| tabs.len() > 1) {
            let marker = if tab.current { " (current)" } else { "" };
            self.log_line(format_args!("Tab {number}{marker}: {:.MAX_TAB_URL_LENGTH$}", tab.url));
        }
        let status = self.page.http_status.map(|status| format!(" (HTTP {status})"));
        let parts = (part_count > 1).then(|| format!(", which has {part_count} parts to `read`."));
        self.log_line(format!(
            "At {}{}{}",
            self.page.url,
            status.unwrap_or_default(),
            parts.unwrap_or_default()
        ));
        Ok(())
    }

    pub fn log_notices(&mut self) {
        for notice in browser::notices() {
            if self.log.len() < MAX_LOG_BYTES {
                self.log_line(format_args!("Note: {}", describe_notice(notice)));
            }
        }
    }

    pub fn log_diagnostics(&mut self) {
        for diagnostic in browser::take_diagnostics() {
            let (label, message) = match diagnostic {
                Diagnostic::Exception(message) => ("Uncaught exception", message),
                Diagnostic::ConsoleError(message) => ("Console error", message),
                Diagnostic::FailedRequest(message) => ("Failed request", message),
                Diagnostic::Omitted(count) => {
                    self.log_line(format_args!("Further page errors: {count}"));
                    continue;
                }
            };
            self.log_line(format_args!("{label} (untrusted): {}", Quoted(&message)));
        }
    }

    pub fn log_line(&mut self, line: impl Display) {
        _ = writeln!(self.log, "{line}");
    }

    fn log_step(
        &mut self,
        mut step: Step,
        r#ref: Option<Ref>,
        probability: Option<f64>,
        status: Option<String>,
    ) {
        let format_value = |value: &String| {
            let ellipsis = if value.chars().count() > MAX_LOGGED_VALUE_LENGTH { "…" } else { "" };
            format!(" ← {}", Quoted(&format!("{value:.MAX_LOGGED_VALUE_LENGTH$}{ellipsis}")))
        };
        let parts = [
            Some(step.operation.clone()),
            step.target.as_ref().map(|target| format!(" {target}")),
            r#ref.map(|name| format!(" [{name}]")),
            step.value.as_ref().map(format_value),
            probability.map(|probability| format!(" · {:.0}%", probability * 100.0)),
            status.map(|status| format!(" · {status}")),
        ];
        step.line = parts.into_iter().flatten().collect();
        step.probability = probability.unwrap_or(step.probability);
        report_step(&step);
        self.log_line(step.line);
        self.log_notices();
    }
}

/// The probability is 1, as for an action that the chat model requested.
fn create_step(operation: &str) -> Step {
    Step {
        operation: operation.into(),
        target: None,
        value: None,
        probability: 1.0,
        changed: None,
        failed: None,
        line: String::new(),
    }
}

fn describe_notice(notice: Notice) -> String {
    match notice {
        Notice::Dialog(Dialog { kind, message, accepted }) => {
            let response = match accepted {
                true => "accepted",
                false => "cancelled. To accept it, repeat the action with a non-empty `dialog`",
            };
            format!("The page's {kind} dialog (untrusted: {}) was {response}.", Quoted(&message))
        }
        Notice::TabOpened => "A new tab opened, and is now the current one.".into(),
        Notice::TabClosed => "The tab closed, and an earlier one is now current.".into(),
        Notice::Download(name) => {
            format!(
                "The download {} was not saved. To save it, use the download action next.",
                Quoted(&name)
            )
        }
        Notice::FileChooser => {
            "The page opened a file chooser. To choose a file, use the upload action next.".into()
        }
        Notice::Refused(reason) => format!("A request was refused. {reason}"),
    }
}
