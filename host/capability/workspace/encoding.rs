//! Converts between a file's bytes and its text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use imagesize::ImageType;

use super::error::Error;

/// How a file's text is stored.
#[derive(Clone, Copy)]
pub struct Format {
    pub encoding: &'static Encoding,
    has_bom: bool,
}

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub format: Format,
    pub is_malformed: bool,
}

/// A blank label counts as none.
pub fn parse_label(label: Option<&str>) -> Result<Option<&'static Encoding>, Error> {
    let parse = |label: &str| {
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| Error::UnknownEncoding(label.into()))
    };
    label.filter(|label| !label.trim().is_empty()).map(parse).transpose()
}

/// A byte order mark takes precedence over `requested`, which defaults to UTF-8.
pub fn decode<'a>(
    bytes: &'a [u8],
    requested: Option<&'static Encoding>,
) -> Result<Decoded<'a>, Error> {
    let (text, encoding, is_malformed) = requested.unwrap_or(UTF_8).decode(bytes);
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err(Error::Binary { image_type: find_image_type(bytes) });
    }
    let format = Format { encoding, has_bom: Encoding::for_bom(bytes).is_some() };
    Ok(Decoded { text, format, is_malformed })
}

impl Format {
    /// Returns the format in which to write a file that has the format `existing`, if any.
    pub fn select(
        existing: Option<Self>,
        requested: Option<&'static Encoding>,
    ) -> Result<Self, Error> {
        match (existing, requested) {
            (Some(Self { encoding, .. }), Some(requested))
                if encoding != requested && !(is_utf16(encoding) && is_utf16(requested)) =>
            {
                Err(Error::EncodingMismatch {
                    actual: encoding.name(),
                    requested: requested.name(),
                })
            }
            (Some(existing), _) => Ok(existing),
            (None, _) => {
                let encoding = requested.unwrap_or(UTF_8);
                Ok(Self { encoding, has_bom: is_utf16(encoding) })
            }
        }
    }

    /// Fails unless the result decodes to `text` again.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, Error> {
        let text = [if self.has_bom { "\u{feff}" } else { "" }, text].concat();
        // encoding_rs has no UTF-16 encoder.
        if is_utf16(self.encoding) {
            let to_bytes =
                if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(to_bytes).collect());
        }
        let bytes = self.encoding.encode(&text).0;
        let decoded = self.encoding.decode_without_bom_handling(&bytes).0;
        if decoded != text
            && let Some((character, _)) = text.chars().zip(decoded.chars()).find(|(a, b)| a != b)
        {
            return Err(Error::Unencodable { encoding: self.encoding.name(), character });
        }
        Ok(bytes.to_vec())
    }
}

fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// Returns the media type of an image that models accept.
fn find_image_type(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Gif => Some("image/gif"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Png => Some("image/png"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}
