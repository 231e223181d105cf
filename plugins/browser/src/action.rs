//! The actions on a page.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use toolhost_sdk::browser::{self, ClickOptions, File, Point};
use toolhost_sdk::workspace;

use crate::error::Error;
use crate::page::{Control, Direction, Page};
use crate::script::call_on;
use crate::target::{Coordinates, Target, click_control, locate_control};
use crate::typing::{enter_text, send_text};
use crate::{emulation, snapshot};

/// In CSS pixels. A sortable list reorders its items once a drag has passed an item's center.
const DRAG_OVERSHOOT: f64 = 2.0;

/// Without a control, an action applies to the page, the focused element or the previous action.
#[derive(Clone)]
pub enum Action {
    /// With the names of the modifier keys to hold.
    Click(Target, ClickKind, Vec<String>),
    Hover(Target),
    Drag(Target, Target),
    Type(Rc<Control>, String),
    Insert(Option<Rc<Control>>, String),
    Select(Option<Rc<Control>>, String),
    Press(Option<Rc<Control>>, String),
    Scroll(Option<Rc<Control>>, Direction),
    Back,
    Forward,
    Upload(Option<Rc<Control>>, String),
    Drop(Rc<Control>, String),
    Download(Option<Rc<Control>>, String),
    Resize(String),
    Emulate(String),
    Wait,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ClickKind {
    Single,
    Double,
    Right,
}

/// The result of `scroll`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum ScrollResult {
    Moved(bool),
    /// The element implements scrolling itself, and needs a wheel event with this delta.
    Wheel(Coordinates),
}

impl Action {
    pub fn get_operation(&self) -> &'static str {
        match self {
            Self::Click(_, ClickKind::Single, _) => "CLICK",
            Self::Click(_, ClickKind::Double, _) => "DOUBLE_CLICK",
            Self::Click(_, ClickKind::Right, _) => "RIGHT_CLICK",
            Self::Hover(_) => "HOVER",
            Self::Drag(..) => "DRAG",
            Self::Type(..) => "TYPE_TEXT",
            Self::Insert(..) => "INSERT_TEXT",
            Self::Select(..) => "SELECT",
            Self::Press(_, key) if key == "Enter" => "PRESS_ENTER",
            Self::Press(..) => "PRESS_KEY",
            Self::Scroll(_, Direction::Down) => "SCROLL_DOWN",
            Self::Scroll(_, Direction::Up) => "SCROLL_UP",
            Self::Scroll(_, Direction::Left) => "SCROLL_LEFT",
            Self::Scroll(_, Direction::Right) => "SCROLL_RIGHT",
            Self::Back => "BACK",
            Self::Forward => "FORWARD",
            Self::Upload(..) => "UPLOAD",
            Self::Drop(..) => "DROP",
            Self::Download(..) => "DOWNLOAD",
            Self::Resize(_) => "RESIZE",
            Self::Emulate(_) => "EMULATE",
            Self::Wait => "WAIT",
        }
    }

    pub fn get_control(&self) -> Option<&Control> {
        match self {
            Self::Click(target, ..) | Self::Hover(target) | Self::Drag(target, _) => {
                target.get_control()
            }
            Self::Type(control, _) | Self::Drop(control, _) => Some(control),
            Self::Insert(control, _)
            | Self::Select(control, _)
            | Self::Press(control, _)
            | Self::Scroll(control, _)
            | Self::Upload(control, _)
            | Self::Download(control, _) => control.as_deref(),
            Self::Back | Self::Forward | Self::Resize(_) | Self::Emulate(_) | Self::Wait => None,
        }
    }

    /// Returns the action's argument for display. A password is masked.
    pub fn format_value(&self) -> Option<String> {
        let is_password = self.get_control().is_some_and(|control| control.role == "password");
        match self {
            Self::Type(..) | Self::Insert(..) if is_password => Some("•••".into()),
            Self::Press(_, key) if key == "Enter" => None,
            Self::Type(_, text)
            | Self::Insert(_, text)
            | Self::Select(_, text)
            | Self::Press(_, text)
            | Self::Upload(_, text)
            | Self::Drop(_, text)
            | Self::Resize(text)
            | Self::Emulate(text)
            | Self::Download(_, text) => Some(text.clone()),
            Self::Click(Target::Point(Point { x, y }), ..)
            | Self::Hover(Target::Point(Point { x, y }))
            | Self::Drag(_, Target::Point(Point { x, y })) => Some(format!("{x},{y}")),
            Self::Drag(_, Target::Control(destination)) => Some(destination.r#ref.to_string()),
            Self::Click(.., modifiers) if !modifiers.is_empty() => Some(modifiers.join("+")),
            _ => None,
        }
    }

    /// Returns whether a container scrolled, which the outline may not show.
    ///
    /// An action is never retried, because an input that seems to have failed may have had an effect.
    pub fn perform(&self, page: &Page) -> Result<bool, Error> {
        match self {
            Self::Click(target, kind, modifiers) => {
                let options = ClickOptions {
                    right_button: *kind == ClickKind::Right,
                    double: *kind == ClickKind::Double,
                    modifiers: modifiers.clone(),
                };
                match target {
                    Target::Control(control) => click_control(control, &options)?,
                    Target::Point(point) => browser::click_with_options(*point, &options)?,
                }
            }
            Self::Hover(target) => browser::move_mouse(target.locate(true)?)?,
            Self::Drag(source, destination) => drag_target(source, destination)?,
            Self::Type(field, text) => enter_text(field, text, true)?,
            Self::Insert(Some(field), text) => enter_text(field, text, false)?,
            Self::Insert(None, text) => send_text(text)?,
            Self::Select(control, text) => {
                control.as_deref().map(|control| locate_control(control, true)).transpose()?;
                call_on::<bool>(
                    control.as_deref(),
                    "select",
                    &[json!(text), json!(parse_list(text))],
                )?;
            }
            Self::Press(control, key) => {
                if let Some(control) = control {
                    locate_control(control, true)?;
                    call_on::<bool>(Some(control), "focus", &[])?;
                }
                browser::press(key)?;
            }
            Self::Scroll(control, direction) => {
                return scroll_container(control.as_deref(), *direction);
            }
            Self::Back => browser::traverse_history(-1)?,
            Self::Forward => browser::traverse_history(1)?,
            Self::Upload(control, paths) => {
                let files = read_files(paths)?;
                click_if_given(control.as_deref())?;
                browser::upload_files(&files)?;
            }
            Self::Drop(control, paths) => drop_files(control, &read_files(paths)?)?,
            Self::Download(control, path) => {
                click_if_given(control.as_deref())?;
                let contents = browser::read_download()?;
                workspace::create(path, &contents)?;
            }
            Self::Resize(size) => emulation::resize_viewport(size)?,
            Self::Emulate(keywords) => emulation::emulate_media(keywords)?,
            Self::Wait => snapshot::wait_for_change(page)?,
        }
        Ok(false)
    }
}

fn click_if_given(control: Option<&Control>) -> Result<(), Error> {
    let options = ClickOptions { right_button: false, double: false, modifiers: Vec::new() };
    control.map_or(Ok(()), |control| click_control(control, &options))
}

fn drag_target(source: &Target, destination: &Target) -> Result<(), Error> {
    // Scrolling to one end moves the other, so the destination is located again.
    destination.locate(true)?;
    let (start, mut end) = (source.locate(true)?, destination.locate(false)?);
    if destination.get_control().is_some() {
        end.x += (end.x - start.x).clamp(-DRAG_OVERSHOOT, DRAG_OVERSHOOT);
        end.y += (end.y - start.y).clamp(-DRAG_OVERSHOOT, DRAG_OVERSHOOT);
    }
    Ok(browser::drag(start, end)?)
}

fn scroll_container(control: Option<&Control>, direction: Direction) -> Result<bool, Error> {
    match call_on(control, "scroll", &[json!(direction)])? {
        ScrollResult::Moved(has_moved) => Ok(has_moved),
        ScrollResult::Wheel(Coordinates { x, y }) => {
            let control = control.ok_or(Error::MissingArgument("a ref"))?;
            browser::scroll_wheel(locate_control(control, true)?, Point { x, y })?;
            Ok(false)
        }
    }
}

fn drop_files(control: &Control, files: &[File]) -> Result<(), Error> {
    locate_control(control, true)?;
    let files = files.iter().map(|file| json!([file.name, BASE64_STANDARD.encode(&file.contents)]));
    call_on::<bool>(Some(control), "dropFiles", &[files.collect()]).map(drop)
}

/// `paths` is a workspace path, or a JSON array of them.
fn read_files(paths: &str) -> Result<Vec<File>, Error> {
    let read_file = |path: &String| {
        let contents = workspace::read_exact(path)?;
        Ok(File { name: path.rsplit('/').next().unwrap_or(path).into(), contents })
    };
    parse_list(paths).unwrap_or_else(|| vec![paths.into()]).iter().map(read_file).collect()
}

fn parse_list(text: &str) -> Option<Vec<String>> {
    serde_json::from_str(text).ok()
}
