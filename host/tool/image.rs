//! Checks an image before it enters the history, where one that providers refuse would fail every
//! later request.

use imagesize::{ImageSize, ImageType};
use memchr::memmem;

use super::Image;

/// The largest width and height, in pixels, that every provider accepts.
const MAX_DIMENSION: usize = 8000;

/// Why an image was refused. Each message continues a sentence such as "The image …".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ImageError {
    #[error("is not one of image/png, image/jpeg, image/gif, image/webp")]
    UnsupportedFormat,
    #[error("has the media type {declared:?}, but its data is {actual}")]
    MediaTypeMismatch { declared: String, actual: &'static str },
    #[error("is a truncated or corrupt {0} file")]
    Corrupt(&'static str),
    #[error("is {width}x{height} pixels; each side must be from 1 to {MAX_DIMENSION}")]
    Dimensions { width: usize, height: usize },
}

impl Image {
    /// Creates an image from the contents of a PNG, JPEG, GIF or WebP file.
    pub fn from_bytes(data: Vec<u8>) -> Result<Self, ImageError> {
        Ok(Self { media_type: validate_data(&data)?.into(), data })
    }

    /// Applies the checks of [`Self::from_bytes`], and compares the declared media type.
    pub fn validate(&self) -> Result<(), ImageError> {
        match validate_data(&self.data)? {
            actual if actual == self.media_type => Ok(()),
            actual => {
                let declared = self.media_type.chars().take(100).collect();
                Err(ImageError::MediaTypeMismatch { declared, actual })
            }
        }
    }
}

/// Checks the header and the end marker without decoding pixels, and returns the media type.
fn validate_data(data: &[u8]) -> Result<&'static str, ImageError> {
    let (media_type, is_complete) = match imagesize::image_type(data) {
        Ok(ImageType::Png) => ("image/png", memmem::rfind(data, b"IEND\xAE\x42\x60\x82").is_some()),
        Ok(ImageType::Jpeg) => ("image/jpeg", is_complete_jpeg(data)),
        Ok(ImageType::Gif) => ("image/gif", data.ends_with(b"\0;")),
        Ok(ImageType::Webp) => ("image/webp", is_complete_riff(data)),
        _ => return Err(ImageError::UnsupportedFormat),
    };
    let size = imagesize::blob_size(data).ok().filter(|_| is_complete);
    let ImageSize { width, height } = size.ok_or(ImageError::Corrupt(media_type))?;
    if [width, height].iter().any(|side| !(1..=MAX_DIMENSION).contains(side)) {
        return Err(ImageError::Dimensions { width, height });
    }
    Ok(media_type)
}

/// Looks for the end marker after the first scan header. An earlier one belongs to a thumbnail, and
/// cameras append data after it.
fn is_complete_jpeg(data: &[u8]) -> bool {
    let mut offset = 2;
    while let Some([0xFF, marker, high, low, rest @ ..]) = data.get(offset..) {
        if *marker == 0xDA {
            return memmem::find(rest, b"\xFF\xD9").is_some();
        }
        offset += 2 + usize::from(u16::from_be_bytes([*high, *low]));
    }
    false
}

fn is_complete_riff(data: &[u8]) -> bool {
    let [_, _, _, _, a, b, c, d, payload @ ..] = data else { return false };
    payload.len() >= u32::from_le_bytes([*a, *b, *c, *d]) as usize
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    /// One pixel in each format.
    const SAMPLES: [(&str, &str); 4] = [
        (
            "image/png",
            "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg==",
        ),
        (
            "image/jpeg",
            "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/wAALCAABAAEBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAACP/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AP7//2Q==",
        ),
        ("image/gif", "R0lGODdhAQABAIEAAAAAAAAAAAAAAAAAACwAAAAAAQABAAAIBAABBAQAOw=="),
        ("image/webp", "UklGRhoAAABXRUJQVlA4TA4AAAAvAAAAAAcQEf0PRET/Aw=="),
    ];

    fn decode_sample(index: usize) -> Vec<u8> {
        BASE64_STANDARD.decode(SAMPLES[index].1).unwrap()
    }

    #[test]
    fn accepts_complete_files_and_refuses_every_prefix() {
        for (index, (media_type, _)) in SAMPLES.into_iter().enumerate() {
            let data = decode_sample(index);
            for length in 0..data.len() {
                assert!(validate_data(&data[..length]).is_err(), "{media_type}, {length} bytes");
            }
            assert_eq!(Image::from_bytes(data).unwrap().media_type, media_type);
        }
    }

    #[test]
    fn ignores_jpeg_thumbnail_and_trailing_data() {
        let jpeg = decode_sample(1);
        let length = (jpeg.len() as u16 + 2).to_be_bytes();
        let photo = [&jpeg[..2], b"\xFF\xE1", &length, &jpeg, &jpeg[2..]].concat();
        assert_eq!(validate_data(&[&photo[..], b"video\xFF\xDA"].concat()), Ok("image/jpeg"));
        let truncated = &photo[..photo.len() - 2];
        assert_eq!(validate_data(truncated), Err(ImageError::Corrupt("image/jpeg")));
    }

    #[test]
    fn refuses_wrong_media_type() {
        let image = Image { media_type: "image/jpeg".into(), data: decode_sample(0) };
        assert_eq!(
            image.validate().unwrap_err().to_string(),
            r#"has the media type "image/jpeg", but its data is image/png"#
        );
    }

    #[test]
    fn limits_dimensions() {
        for (width, is_valid) in [(0u32, false), (8000, true), (8001, false)] {
            let mut png = decode_sample(0);
            png[16..20].copy_from_slice(&width.to_be_bytes());
            assert_eq!(validate_data(&png).is_ok(), is_valid, "{width}");
        }
    }
}
