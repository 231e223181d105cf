//! Parses the arguments of the `resize` and `emulate` actions, and applies them.

use toolhost_sdk::browser;

use crate::error::Error;

const MEDIA_TYPES: [&str; 2] = ["print", "screen"];
/// Each keyword, with the media feature that it sets and that feature's value.
const MEDIA_FEATURES: [(&str, &str, &str); 5] = [
    ("dark", "prefers-color-scheme", "dark"),
    ("light", "prefers-color-scheme", "light"),
    ("reduced-motion", "prefers-reduced-motion", "reduce"),
    ("more-contrast", "prefers-contrast", "more"),
    ("forced-colors", "forced-colors", "active"),
];

/// `size` is written `390x844`.
pub fn resize_viewport(size: &str) -> Result<(), Error> {
    let parse_side = |side: &str| side.trim().parse().ok();
    let sides = size.split_once('x').and_then(|(x, y)| parse_side(x).zip(parse_side(y)));
    let (width, height) = sides.ok_or_else(|| Error::InvalidSize(size.into()))?;
    Ok(browser::resize_viewport(width, height)?)
}

/// `keywords` are separated by spaces or commas.
pub fn emulate_media(keywords: &str) -> Result<(), Error> {
    let (mut media_type, mut features) = (None, Vec::new());
    for keyword in keywords.split([' ', ',']).filter(|keyword| !keyword.is_empty()) {
        match MEDIA_FEATURES.iter().find(|(candidate, ..)| *candidate == keyword) {
            Some(&(_, name, value)) => features.push((name.into(), value.into())),
            None if MEDIA_TYPES.contains(&keyword) => media_type = Some(keyword),
            None => {
                let keywords = MEDIA_FEATURES.map(|(keyword, ..)| keyword);
                let expected = [&keywords[..], &MEDIA_TYPES].concat().join(", ");
                return Err(Error::UnknownMedia { keyword: keyword.into(), expected });
            }
        }
    }
    Ok(browser::emulate_media(media_type, &features)?)
}
