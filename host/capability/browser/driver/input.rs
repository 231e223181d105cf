//! Sends mouse and keyboard input to the current tab.

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::Driver;
use crate::capability::browser::error::Error;
use crate::capability::browser::keys::{self, KeyCombination};

const MOUSE_METHOD: &str = "Input.dispatchMouseEvent";
/// The number of mouse moves in a drag. Pages detect a drag, and its target, only during moves.
const DRAG_STEP_COUNT: u32 = 8;

/// A position in the viewport, in CSS pixels.
#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Default)]
pub struct Click {
    pub is_right_button: bool,
    pub is_double: bool,
    /// The names of the modifier keys that are held.
    pub modifiers: Vec<String>,
}

impl Driver {
    pub async fn move_mouse(&self, point: Point) -> Result<(), Error> {
        self.dispatch_input(MOUSE_METHOD, vec![vec![build_mouse_event("mouseMoved", point)]]).await
    }

    pub async fn click(&self, point: Point, click: Click) -> Result<(), Error> {
        let modifiers = keys::parse_modifiers(&click.modifiers)?;
        let button = if click.is_right_button { "right" } else { "left" };
        let mut events = vec![build_mouse_event("mouseMoved", point)];
        for click_count in 1..=1 + u8::from(click.is_double) {
            events.extend(["mousePressed", "mouseReleased"].map(|kind| {
                let mut event = build_button_event(kind, point, button);
                event["clickCount"] = click_count.into();
                event["modifiers"] = modifiers.into();
                event
            }));
        }
        self.dispatch_input(MOUSE_METHOD, vec![events]).await
    }

    pub async fn drag(&self, start: Point, end: Point) -> Result<(), Error> {
        let press = vec![
            build_mouse_event("mouseMoved", start),
            build_button_event("mousePressed", start, "left"),
        ];
        // The last move is repeated, because a drop target accepts a drop in its second event.
        let moves = (1..=DRAG_STEP_COUNT).chain([DRAG_STEP_COUNT]).map(|step| {
            let fraction = f64::from(step) / f64::from(DRAG_STEP_COUNT);
            let x = start.x + (end.x - start.x) * fraction;
            let y = start.y + (end.y - start.y) * fraction;
            vec![build_button_event("mouseMoved", Point { x, y }, "left")]
        });
        let release = vec![build_button_event("mouseReleased", end, "left")];
        let batches = [press].into_iter().chain(moves).chain([release]).collect();
        self.dispatch_input(MOUSE_METHOD, batches).await
    }

    pub async fn scroll_wheel(&self, point: Point, delta: Point) -> Result<(), Error> {
        let mut event = build_mouse_event("mouseWheel", point);
        event["deltaX"] = delta.x.into();
        event["deltaY"] = delta.y.into();
        self.dispatch_input(MOUSE_METHOD, vec![vec![event]]).await
    }

    pub async fn insert_text(&self, text: &str) -> Result<(), Error> {
        self.dispatch_input("Input.insertText", vec![vec![json!({"text": text})]]).await
    }

    /// `combination` is a key with optional modifiers, such as `Control+a`.
    pub async fn press_key(&self, combination: &str) -> Result<(), Error> {
        let combination: KeyCombination = combination.parse()?;
        if self.options.shares_clipboard && combination.is_paste() {
            return Err(Error::ClipboardShared);
        }
        self.dispatch_input("Input.dispatchKeyEvent", vec![combination.build_events()]).await
    }

    /// The events of a batch are pipelined, because Chromium defers a single mouse move until the
    /// next frame. It may coalesce the moves within a batch.
    async fn dispatch_input(
        &self,
        method: &'static str,
        batches: Vec<Vec<Value>>,
    ) -> Result<(), Error> {
        let tab = self.get_current_tab()?;
        self.authorize_frame(&tab).await?;
        self.discard_file_requests();
        for events in batches {
            let calls =
                Vec::from_iter(events.into_iter().map(|event| self.call(&tab, method, event)));
            match try_join_all(calls).await {
                // The input may have closed the tab.
                Err(Error::ContextDestroyed) => break,
                result => result?,
            };
        }
        Ok(())
    }
}

fn build_mouse_event(kind: &str, Point { x, y }: Point) -> Value {
    json!({"type": kind, "x": x, "y": y})
}

fn build_button_event(kind: &str, point: Point, button: &str) -> Value {
    let mut event = build_mouse_event(kind, point);
    event["button"] = button.into();
    event["clickCount"] = u8::from(kind != "mouseMoved").into();
    event
}
