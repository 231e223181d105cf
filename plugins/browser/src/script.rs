//! Injects the DOM helper script into a document and calls its methods.
//!
//! The script is evaluated once per document, in an isolated world that the page cannot access.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolhost_sdk::browser;

use crate::error::{ElementError, Error};
use crate::page::{Control, Ref};

const SOURCE: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/text.js"),
    include_str!("script/fields.js"),
    include_str!("script/editors.js"),
    include_str!("script/accessibility.js"),
    include_str!("script/controls.js"),
    include_str!("script/table.js"),
    include_str!("script/snapshot.js"),
    include_str!("script/rendering.js"),
    include_str!("script/pointer.js"),
    include_str!("script/drop.js"),
    include_str!("script/bridge.js"),
);
/// Holds the injected script. The key is a symbol, because element IDs define global variables.
const BRIDGE: &str = "globalThis[Symbol.for('bridge')]";
/// The result of a call in a document that does not have the script yet.
const NOT_INJECTED: &str = "\"notInjected\"";
/// A listener for one of these makes an element a target of mouse actions.
const MOUSE_EVENT_TYPES: &str =
    "click dblclick contextmenu drop mousedown mouseup pointerdown pointerup mouseenter mouseover";

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum MethodResult<T> {
    Ok(T),
    Error(ElementError),
}

/// Calls a method of `bridge` in the document that the frame elements `frames` lead to.
pub fn call<T: DeserializeOwned>(
    frames: &[Ref],
    method: &str,
    arguments: Value,
) -> Result<T, Error> {
    evaluate_call(frames, &format!("{method}(...{arguments})"), browser::evaluate)
}

/// As [`call`], for a method that may return an [`ElementError`].
pub fn try_call<T: DeserializeOwned>(
    frames: &[Ref],
    method: &str,
    arguments: Value,
) -> Result<T, Error> {
    match call(frames, method, arguments)? {
        MethodResult::Ok(value) => Ok(value),
        MethodResult::Error(error) => Err(error.into()),
    }
}

/// As [`call`], with the nodes that have mouse listeners as the method's last argument.
pub fn call_with_listeners<T: DeserializeOwned>(
    frames: &[Ref],
    method: &str,
    arguments: Value,
) -> Result<T, Error> {
    let event_types = Vec::from_iter(MOUSE_EVENT_TYPES.split(' ').map(String::from));
    evaluate_call(frames, &format!("{method}(...{arguments}, nodes)"), |frames, expression| {
        browser::evaluate_with_listeners(frames, &event_types, &format!("(nodes) => {expression}"))
    })
}

/// As [`try_call`], with the ref of `control`, or null, before `arguments`.
pub fn call_on<T: DeserializeOwned>(
    control: Option<&Control>,
    method: &str,
    arguments: &[Value],
) -> Result<T, Error> {
    let frames = control.map(|control| &*control.frames).unwrap_or_default();
    let arguments = [&[json!(control.map(|control| control.r#ref))], arguments].concat();
    try_call(frames, method, arguments.into())
}

fn evaluate_call<T: DeserializeOwned>(
    frames: &[Ref],
    call: &str,
    evaluate: impl Fn(&[String], &str) -> Result<String, browser::Error>,
) -> Result<T, Error> {
    let frames = Vec::from_iter(
        frames.iter().map(|Ref(number)| format!("{BRIDGE}?.resolveRef({number}) ?? document")),
    );
    let mut json = evaluate(&frames, &format!("{BRIDGE}?.{call} ?? {NOT_INJECTED}"))?;
    if json == NOT_INJECTED {
        let injection = format!("{BRIDGE} = (() => {{ {SOURCE}; return bridge; }})()");
        json = evaluate(&frames, &format!("({injection}).{call}"))?;
    }
    Ok(serde_json::from_str(&json)?)
}
