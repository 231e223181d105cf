//! Converts the target of a mouse action to a point in the viewport, and clicks it.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};
use toolhost_sdk::browser::{self, ClickOptions, Point};

use crate::error::Error;
use crate::page::Control;
use crate::script;

const MAX_CLICK_ATTEMPT_COUNT: usize = 8;

#[derive(Clone)]
pub enum Target {
    /// An element as it was in the snapshot. An action fails if the element has changed since.
    Control(Rc<Control>),
    Point(Point),
}

/// A [`Point`] in a script's result.
#[derive(Deserialize)]
pub struct Coordinates {
    pub x: f64,
    pub y: f64,
}

impl Target {
    pub fn get_control(&self) -> Option<&Control> {
        match self {
            Self::Control(control) => Some(control),
            Self::Point(_) => None,
        }
    }

    pub fn locate(&self, may_scroll: bool) -> Result<Point, Error> {
        match self {
            Self::Control(control) => locate_control(control, may_scroll),
            Self::Point(point) => Ok(*point),
        }
    }
}

/// Repeats a click that the script cancelled because `control` had moved away from the mouse.
pub fn click_control(control: &Control, options: &ClickOptions) -> Result<(), Error> {
    for attempt in 0..MAX_CLICK_ATTEMPT_COUNT {
        let locate_options =
            json!({"mayScroll": true, "guardsClick": true, "isRetry": attempt > 0});
        let point = locate_with_options(control, locate_options)?;
        browser::click_with_options(point, options)?;
        // The call fails if the click has replaced the document or the current tab.
        if !script::call(&control.frames, "stopClickGuard", json!([])).unwrap_or(false) {
            return Ok(());
        }
        script::call::<bool>(&control.frames, "waitForRendering", json!([]))?;
    }
    Err(Error::ClickMissed)
}

/// Returns a point of `control` that no element covers, in its own document or an enclosing one.
pub fn locate_control(control: &Control, may_scroll: bool) -> Result<Point, Error> {
    locate_with_options(control, json!({"mayScroll": may_scroll}))
}

fn locate_with_options(control: &Control, options: Value) -> Result<Point, Error> {
    let identity = json!({"role": control.role, "name": control.name, "context": control.context});
    let arguments = json!([control.r#ref, identity, options]);
    let Coordinates { mut x, mut y } = script::try_call(&control.frames, "locate", arguments)?;
    let mut frames = &*control.frames;
    while let Some((frame, outer_frames)) = frames.split_last() {
        let arguments = json!([frame, {"x": x, "y": y}]);
        Coordinates { x, y } = script::try_call(outer_frames, "convertFramePoint", arguments)?;
        frames = outer_frames;
    }
    Ok(Point { x, y })
}
