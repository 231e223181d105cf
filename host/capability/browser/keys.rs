//! Converts a key combination to DevTools key events, for a US keyboard layout.
//!
//! The events have no native key code, so Chromium delivers them only to the page and never to its
//! own shortcuts.

use std::str::FromStr;

use serde_json::{Value, json};

/// Each key's name and `KeyboardEvent.keyCode`.
const NAMED_KEYS: [(&str, u32); 24] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Delete", 46),
    ("F1", 112),
    ("F2", 113),
    ("F3", 114),
    ("F4", 115),
    ("F5", 116),
    ("F6", 117),
    ("F7", 118),
    ("F8", 119),
    ("F9", 120),
    ("F10", 121),
    ("F11", 122),
];

/// Each key's characters without and with Shift, its `KeyboardEvent.code` and its `keyCode`.
const SYMBOL_KEYS: [(&str, &str, u32); 22] = [
    (" ", "Space", 32),
    ("0)", "Digit0", 48),
    ("1!", "Digit1", 49),
    ("2@", "Digit2", 50),
    ("3#", "Digit3", 51),
    ("4$", "Digit4", 52),
    ("5%", "Digit5", 53),
    ("6^", "Digit6", 54),
    ("7&", "Digit7", 55),
    ("8*", "Digit8", 56),
    ("9(", "Digit9", 57),
    (";:", "Semicolon", 186),
    ("=+", "Equal", 187),
    (",<", "Comma", 188),
    ("-_", "Minus", 189),
    (".>", "Period", 190),
    ("/?", "Slash", 191),
    ("`~", "Backquote", 192),
    ("[{", "BracketLeft", 219),
    ("\\|", "Backslash", 220),
    ("]}", "BracketRight", 221),
    ("'\"", "Quote", 222),
];

/// The editing commands of Control or Meta with each letter. On macOS, the operating system
/// resolves these shortcuts, so a key event alone has no effect.
const EDITING_COMMANDS: [(&str, &str); 5] =
    [("a", "selectAll"), ("c", "copy"), ("v", "paste"), ("x", "cut"), ("z", "undo")];

const ALT: Modifier = Modifier { name: "Alt", bit: 1, key_code: 18 };
const CONTROL: Modifier = Modifier { name: "Control", bit: 2, key_code: 17 };
const META: Modifier = Modifier { name: "Meta", bit: 4, key_code: 91 };
const SHIFT: Modifier = Modifier { name: "Shift", bit: 8, key_code: 16 };

#[derive(Debug, thiserror::Error)]
pub enum InvalidKey {
    #[error(
        "{0:?} is not a key. Give one character, Space, or one of {names}.",
        names = NAMED_KEYS.map(|(name, _)| name).join(", ")
    )]
    Key(String),
    #[error("{0:?} is not a modifier key. Give Alt, Control, Meta or Shift.")]
    Modifier(String),
}

/// A key and the modifiers that are held while it is pressed, written as `Control+Shift+a`.
pub struct KeyCombination {
    modifiers: Vec<Modifier>,
    key: String,
    code: String,
    key_code: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct Modifier {
    name: &'static str,
    /// Its bit in the `modifiers` parameter of an input event.
    bit: u8,
    key_code: u32,
}

impl FromStr for Modifier {
    type Err = InvalidKey;

    fn from_str(name: &str) -> Result<Self, InvalidKey> {
        match name.to_lowercase().as_str() {
            "alt" => Ok(ALT),
            "control" | "ctrl" => Ok(CONTROL),
            "meta" | "cmd" => Ok(META),
            "shift" => Ok(SHIFT),
            "controlormeta" => Ok(if cfg!(target_os = "macos") { META } else { CONTROL }),
            _ => Err(InvalidKey::Modifier(name.into())),
        }
    }
}

impl FromStr for KeyCombination {
    type Err = InvalidKey;

    fn from_str(mut text: &str) -> Result<Self, InvalidKey> {
        let mut modifiers: Vec<Modifier> = Vec::new();
        while let Some((name, rest)) = text.split_once('+').filter(|(name, _)| !name.is_empty()) {
            let modifier = name.parse()?;
            if !modifiers.contains(&modifier) {
                modifiers.push(modifier);
            }
            text = rest;
        }
        if let Some(&(name, key_code)) =
            NAMED_KEYS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text))
        {
            return Ok(Self { modifiers, key: name.into(), code: name.into(), key_code });
        }
        let character =
            if text.eq_ignore_ascii_case("Space") { Some(' ') } else { text.parse().ok() };
        let character = character.filter(|character: &char| !character.is_control());
        let character = character.ok_or_else(|| InvalidKey::Key(text.into()))?;
        let symbol_key = SYMBOL_KEYS.iter().find(|(characters, ..)| characters.contains(character));
        let shifted_character = symbol_key.and_then(|(characters, ..)| characters.chars().last());
        let character = match &*modifiers {
            [] => character,
            _ if modifiers.contains(&SHIFT) => {
                shifted_character.unwrap_or(character.to_ascii_uppercase())
            }
            _ => character.to_ascii_lowercase(),
        };
        let (code, key_code) = match character.to_ascii_uppercase() {
            letter @ 'A'..='Z' => (format!("Key{letter}"), u32::from(letter)),
            _ => symbol_key.map(|&(_, code, key_code)| (code.into(), key_code)).unwrap_or_default(),
        };
        Ok(Self { modifiers, key: character.into(), code, key_code })
    }
}

impl KeyCombination {
    pub fn is_paste(&self) -> bool {
        self.is_shortcut() && self.key.eq_ignore_ascii_case("v")
    }

    /// Returns the parameters of each `Input.dispatchKeyEvent` command, in order.
    pub fn build_events(&self) -> Vec<Value> {
        let build_modifier_event = |kind: &str, index: usize, held_count: usize| {
            let Modifier { name, key_code, .. } = self.modifiers[index];
            json!({
                "type": kind, "key": name, "code": format!("{name}Left"),
                "windowsVirtualKeyCode": key_code, "modifiers": combine_bits(&self.modifiers[..held_count]),
            })
        };
        let build_key_event = |kind: &str| {
            json!({
                "type": kind, "key": self.key, "code": self.code,
                "windowsVirtualKeyCode": self.key_code, "modifiers": combine_bits(&self.modifiers),
            })
        };
        let mut key_down = build_key_event("keyDown");
        if self.is_shortcut() {
            let commands = EDITING_COMMANDS.iter().filter(|(key, _)| *key == self.key);
            key_down["commands"] = commands.map(|(_, command)| *command).collect();
        } else if self.key == "Enter" {
            key_down["text"] = "\r".into();
        } else if self.key.chars().count() == 1 && !self.modifiers.contains(&ALT) {
            key_down["text"] = self.key.as_str().into();
        }
        let indices = 0..self.modifiers.len();
        (indices.clone().map(|index| build_modifier_event("keyDown", index, index + 1)))
            .chain([key_down, build_key_event("keyUp")])
            .chain(indices.rev().map(|index| build_modifier_event("keyUp", index, index)))
            .collect()
    }

    fn is_shortcut(&self) -> bool {
        self.modifiers.contains(&CONTROL) || self.modifiers.contains(&META)
    }
}

/// Returns the `modifiers` parameter of an input event.
pub fn parse_modifiers(names: &[String]) -> Result<u8, InvalidKey> {
    let modifiers: Vec<Modifier> =
        names.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
    Ok(combine_bits(&modifiers))
}

fn combine_bits(modifiers: &[Modifier]) -> u8 {
    modifiers.iter().fold(0, |bits, modifier| bits | modifier.bit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_events(combination: &str) -> Vec<String> {
        let events = combination.parse::<KeyCombination>().unwrap().build_events();
        let format =
            |event: &Value| format!("{} {} {}", event["key"], event["modifiers"], event["text"]);
        events.iter().map(format).collect()
    }

    #[test]
    fn modifiers_enclose_the_key() {
        let expected =
            [r#""Control" 2 null"#, r#""+" 2 null"#, r#""+" 2 null"#, r#""Control" 0 null"#];
        assert_eq!(format_events("ctrl++"), expected);
        assert_eq!(format_events("+")[0], r#""+" 0 "+""#);
        assert_eq!(format_events("Shift+a")[1], r#""A" 8 "A""#);
        assert_eq!(format_events("Shift+1")[1], r#""!" 8 "!""#);
    }

    #[test]
    fn detects_every_paste_shortcut() {
        for (combination, expected) in [("Control+V", true), ("Meta+Shift+v", true), ("v", false)] {
            assert_eq!(combination.parse::<KeyCombination>().unwrap().is_paste(), expected);
        }
        assert!("Shift+Insert".parse::<KeyCombination>().is_err());
    }
}
