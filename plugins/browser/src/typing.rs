//! Enters text into fields and editors.

use serde::Deserialize;
use serde_json::json;
use toolhost_sdk::browser;

use crate::error::Error;
use crate::page::Control;
use crate::script::call_on;
use crate::target::locate_control;

/// Longer text is inserted at once, and only its last character is sent as a key event.
const MAX_TYPED_LENGTH: usize = 200;

/// The result of `prepareField`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum FieldState {
    /// The script has set the value.
    Filled,
    /// A native field has the focus and the right selection.
    Ready,
    /// As `Ready`, but the text exceeds the field's `maxlength`.
    Overflowing,
    /// An editor has the focus, and its selection has yet to be set.
    Editor { had_focus: bool },
}

/// Replaces the content of `field` with `text`, or inserts `text` at its caret.
pub fn enter_text(field: &Control, text: &str, replaces: bool) -> Result<(), Error> {
    locate_control(field, true)?;
    match call_on(Some(field), "prepareField", &[json!(text), json!(replaces)])? {
        FieldState::Filled => return Ok(()),
        FieldState::Ready => {}
        FieldState::Overflowing => {
            send_text(text)?;
            return call_on::<bool>(Some(field), "checkOverflow", &[]).map(drop);
        }
        FieldState::Editor { had_focus } => {
            if replaces {
                select_editor_content(field)?;
            } else if !had_focus {
                browser::press("ControlOrMeta+End")?;
            }
            if call_on(Some(field), "pasteIntoEditor", &[json!(text)])? {
                return Ok(());
            }
        }
    }
    if text.is_empty() { Ok(browser::press("Delete")?) } else { send_text(text) }
}

/// Fails if the editor has content that the model has not received. The selection is then
/// collapsed, so that a following `insert` does not replace that content.
fn select_editor_content(editor: &Control) -> Result<(), Error> {
    browser::press("ControlOrMeta+a")?;
    let result = call_on::<bool>(Some(editor), "checkEditorSelection", &[]);
    if result.is_err() {
        browser::press("ArrowRight")?;
    }
    result.map(drop)
}

/// Types `text` into the focused element. Line breaks and tabs are never sent as keys, which would
/// submit a form or move the focus.
pub fn send_text(text: &str) -> Result<(), Error> {
    let typed_start = if text.chars().count() <= MAX_TYPED_LENGTH
        && !text.contains(char::is_control)
    {
        0
    } else {
        // A rich text editor may collapse inserted whitespace that nothing follows yet.
        match Vec::from_iter(text.char_indices().rev().take(2))[..] {
            [(index, last), (_, previous)] if !last.is_control() && !previous.is_whitespace() => {
                index
            }
            _ => text.len(),
        }
    };
    let (inserted_text, typed_text) = text.split_at(typed_start);
    if !inserted_text.is_empty() {
        browser::insert_text(inserted_text)?;
    }
    Ok(typed_text.chars().try_for_each(|character| browser::press(&character.to_string()))?)
}
