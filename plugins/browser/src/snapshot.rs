//! Takes a snapshot once the page is stable. It waits for the page's signals, never a fixed delay.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;
use toolhost_sdk::browser::{self, Activity};

use crate::error::Error;
use crate::page::{Item, Page, Ref};
use crate::script;

/// A page that is still loading after this time is returned in its current state.
const LOAD_TIMEOUT: Duration = Duration::from_secs(3);
/// The duration of a `wait` action if the page does not change.
const WAIT_TIMEOUT: Duration = Duration::from_secs(5);
/// Mutations in frames and shadow roots are not observed, so a wait also polls.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// On a page that polls its server, a request completes during every snapshot.
const MAX_RETRY_COUNT: usize = 2;
/// Each client-side redirect destroys the context in which a snapshot is being taken.
const MAX_REDIRECT_COUNT: usize = 20;
const MAX_FRAME_DEPTH: usize = 3;
const MAX_FRAME_COUNT: usize = 8;

/// The highest ref in any document. It lasts as long as the plugin's instance, which is one run.
static LAST_REF: AtomicU32 = AtomicU32::new(0);

/// Does not wait for a page that declares itself busy if it already did so in `previous`.
pub fn snapshot_when_stable(previous: &Page) -> Result<Page, Error> {
    let (deadline, mut retries) = (Instant::now() + LOAD_TIMEOUT, 0..MAX_RETRY_COUNT);
    loop {
        let page = snapshot_page()?;
        let remaining = deadline.saturating_duration_since(Instant::now());
        let activity = match browser::settle(0)? {
            Activity::Busy => browser::settle(LOAD_TIMEOUT.as_millis() as u32)?,
            Activity::Settled if retries.next().is_some() => Activity::Settled,
            Activity::Settled | Activity::Idle => Activity::Idle,
        };
        match activity {
            Activity::Idle if page.is_busy && !previous.is_busy && !remaining.is_zero() => {
                wait_for_mutation(remaining)?;
            }
            Activity::Idle => return Ok(page),
            Activity::Settled if !remaining.is_zero() => {}
            Activity::Settled => return snapshot_page(),
            Activity::Busy => return Ok(Page { is_busy: true, ..snapshot_page()? }),
        }
    }
}

/// Returns once the page differs from `previous`, or after [`WAIT_TIMEOUT`].
pub fn wait_for_change(previous: &Page) -> Result<(), Error> {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while snapshot_page()?.compute_fingerprint() == previous.compute_fingerprint()
        && let Some(remaining) = deadline.checked_duration_since(Instant::now())
    {
        wait_for_mutation(remaining)?;
    }
    Ok(())
}

/// Returns the text of the top document, followed by that of each frame in `page`.
pub fn extract_text(page: &Page) -> Result<String, Error> {
    let mut text: String = script::call(&[], "extractText", json!([]))?;
    for frames in &page.frame_paths {
        let frame_text = script::call(frames, "extractText", json!([]));
        text = text + "\n" + &frame_text.unwrap_or_else(describe_unread_frame);
    }
    Ok(text)
}

fn wait_for_mutation(timeout: Duration) -> Result<(), Error> {
    let timeout_ms = timeout.min(POLL_INTERVAL).as_millis() as u32;
    match script::call::<bool>(&[], "waitForMutation", json!([timeout_ms])) {
        Ok(_) | Err(Error::ContextDestroyed) => Ok(()),
        Err(error) => Err(error),
    }
}

fn snapshot_page() -> Result<Page, Error> {
    let attempt = || {
        let mut frame_paths = Vec::new();
        snapshot_document(&[], &mut frame_paths).map(|page| Page { frame_paths, ..page })
    };
    let mut attempts = std::iter::repeat_with(attempt).take(MAX_REDIRECT_COUNT);
    let result = attempts.find(|page| !matches!(page, Err(Error::ContextDestroyed)));
    result.unwrap_or(Err(Error::ContextDestroyed))
}

/// Inserts the items of each frame after the frame's own, and adds its path to `frame_paths`.
fn snapshot_document(frames: &[Ref], frame_paths: &mut Vec<Vec<Ref>>) -> Result<Page, Error> {
    script::call::<bool>(frames, "waitForRendering", json!([]))?;
    let arguments = json!([LAST_REF.load(Relaxed)]);
    let mut page: Page = script::call_with_listeners(frames, "takeSnapshot", arguments)?;
    LAST_REF.store(page.last_ref, Relaxed);

    let first_visible_index = page.first_visible_index;
    for (index, mut item) in std::mem::take(&mut page.items).into_iter().enumerate() {
        if index == first_visible_index {
            page.first_visible_index = page.items.len();
        }
        item.set_frames(frames);
        let frame_path = match item {
            Item::Frame { r#ref, .. } => Some([frames, &[r#ref]].concat()),
            _ => None,
        };
        page.items.push(item);
        let Some(frame_path) = frame_path else { continue };
        let content = if frames.len() == MAX_FRAME_DEPTH || frame_paths.len() == MAX_FRAME_COUNT {
            Err(format!("The limit is {MAX_FRAME_COUNT} frames, nested {MAX_FRAME_DEPTH} deep."))
        } else {
            frame_paths.push(frame_path.clone());
            snapshot_document(&frame_path, frame_paths).map_err(|error| error.to_string())
        };
        match content {
            Ok(content) => {
                page.is_truncated |= content.is_truncated;
                page.items.extend(content.items);
            }
            Err(cause) => page.items.push(Item::Text { text: describe_unread_frame(cause) }),
        }
    }
    Ok(page)
}

fn describe_unread_frame(cause: impl std::fmt::Display) -> String {
    format!("(This frame was not read. {cause})").replace('\n', " ")
}
