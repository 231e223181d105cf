//! The `browser` tool, which connects a chat model and a decision model to a real browser.
//!
//! The host provides only primitive operations and enforces the network policy.

mod action;
mod arguments;
mod candidate_actions;
mod decision;
mod emulation;
mod error;
mod goal;
mod outline;
mod page;
mod script;
mod search;
mod session;
mod snapshot;
mod target;
mod typing;

use std::cell::RefCell;
use std::ops::Range;

use serde_json::json;
use toolhost_sdk::{Failure, Image, Need, Output, Result, browser as host};

use self::arguments::Arguments;
use self::error::Error;
use self::session::Session;

/// The size of one part of an extracted text.
const TEXT_PART_BYTES: usize = 32_000;

thread_local! {
    static SESSION: RefCell<Session> = RefCell::default();
}

fn browser(arguments: Arguments) -> Result<Output> {
    SESSION.with_borrow_mut(|session| {
        let arguments = arguments.remove_empty_values();
        let takes_screenshot = arguments.screenshot == Some(true);
        let result =
            operate_page(session, &arguments).and_then(|()| read_page(session, &arguments));
        let screenshot = takes_screenshot.then(host::screenshot).transpose();
        session.log_notices();
        session.log_diagnostics();
        let log = std::mem::take(&mut session.log);

        let page = &session.page;
        let format_state = |range| page.is_loaded().then(|| page.format_outline(range));
        let build_images = |data: Option<Vec<u8>>| {
            Vec::from_iter(data.map(|data| Image { media_type: "image/jpeg".into(), data }))
        };
        let (error, screenshot) = match (result, screenshot) {
            (Ok(PageContent { item_range, text_part }), Ok(screenshot)) => {
                let text = format_result(log.trim_end(), text_part);
                let images = build_images(screenshot);
                return Ok(Output { text, images, state: format_state(item_range) });
            }
            (Err(error), screenshot) => (error, screenshot.ok().flatten()),
            (Ok(_), Err(error)) => (error.into(), None),
        };
        // The log already contains the error of a failed action.
        let error =
            if matches!(error, Error::ActionFailed) { String::new() } else { error.to_string() };
        let (message, state) = ((log + &error).trim_end().into(), format_state(page.get_view()));
        match screenshot {
            // A `Failure` cannot contain an image.
            Some(_) => {
                let text = format!("The call failed.\n{message}");
                Ok(Output { text, images: build_images(screenshot), state })
            }
            None => Err(Failure { message, state }),
        }
    })
}

/// What a call returns of the page.
struct PageContent {
    item_range: Range<usize>,
    text_part: Option<TextPart>,
}

struct TextPart {
    text: String,
    number: usize,
    count: usize,
}

fn operate_page(session: &mut Session, arguments: &Arguments) -> Result<(), Error> {
    let Arguments { tab, url, dialog, actions, goal, values, .. } = arguments;
    if let Some(number) = tab {
        host::switch_tab(number - 1)?;
    }
    host::answer_dialogs(dialog.as_deref());
    if let Some(url) = url {
        // After an error, the tab may show an error page, or another tab may be current.
        host::navigate(url).inspect_err(|_| {
            if session.page.is_loaded() {
                _ = session.refresh_page();
            }
        })?;
    }
    // Refs are resolved against the snapshot that the model saw, so that a changed target is detected.
    let requests = actions.as_deref().unwrap_or_default();
    if requests.is_empty() || !session.page.is_loaded() || tab.is_some() || url.is_some() {
        session.refresh_page()?;
        session.log_notices();
    }
    let actions = requests.iter().map(|request| request.resolve(&session.page));
    for action in actions.collect::<Result<Vec<_>, _>>()? {
        if session.perform_action(&action, None)?.has_failed {
            return Err(Error::ActionFailed);
        }
    }
    if let Some(goal) = goal {
        let result = goal::run_goal_loop(session, goal, values.as_deref().unwrap_or_default())?;
        session.log_line(result);
    }
    Ok(())
}

fn read_page(session: &mut Session, arguments: &Arguments) -> Result<PageContent, Error> {
    let parts = session.page.split_parts();
    session.log_location(parts.len())?;
    if let Some(query) = &arguments.find {
        session.log_line(search::find_text(&session.page, &parts, query));
    }
    let item_range = match arguments.read {
        Some(number) => select_part(&parts, number)?.clone(),
        None => session.page.get_view(),
    };
    let Some(number) = arguments.extract else {
        return Ok(PageContent { item_range, text_part: None });
    };
    let text = snapshot::extract_text(&session.page)?;
    let parts = split_text(&text);
    let text_part =
        TextPart { text: select_part(&parts, number)?.to_string(), number, count: parts.len() };
    Ok(PageContent { item_range, text_part: Some(text_part) })
}

/// `number` counts from 1.
fn select_part<T>(parts: &[T], number: usize) -> Result<&T, Error> {
    parts.get(number - 1).ok_or(Error::NoSuchPart { number, part_count: parts.len() })
}

/// Returns at least one part. The parts concatenate to `text`.
fn split_text(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while parts.is_empty() || !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(TEXT_PART_BYTES));
        parts.push(part);
        text = rest;
    }
    parts
}

/// Extracted text is returned in JSON, so that a script can parse it and it cannot imitate the log.
fn format_result(log: &str, text_part: Option<TextPart>) -> String {
    let Some(TextPart { text, number, count }) = text_part else { return log.into() };
    json!({"log": log, "part": number, "part_count": count, "untrusted_text": text}).to_string()
}

toolhost_sdk::plugin! {
    tools: [browser],
    needs: [Need::Browser, Need::Decisions],
    stateful: true,
}
