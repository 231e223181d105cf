//! The part of a file's contents that a plugin may see.

use std::borrow::Cow;

use encoding_rs::UTF_8;

use super::credentials;
use super::encoding::Decoded;
use super::error::Error;
use super::tokens::Tokens;
use crate::redactor::Redactor;

/// The default is the view of an empty file.
#[derive(Default)]
pub struct View {
    pub masked: Vec<u8>,
    tokens: Tokens,
}

impl View {
    /// Creates the view of a plugin that decodes `bytes` itself.
    pub fn from_bytes(bytes: &[u8], redactor: &Redactor) -> Result<Self, Error> {
        let view = Self::mask(bytes, redactor)?;
        if memchr::memchr(0, bytes).is_some() {
            Self::default().check_other_encodings(&view.masked, redactor)?;
        }
        Ok(view)
    }

    /// Creates the view of `decoded`, which is the text of `bytes`.
    pub fn from_text(bytes: &[u8], decoded: &Decoded, redactor: &Redactor) -> Result<Self, Error> {
        let view = Self::mask(decoded.text.as_bytes(), redactor)?;
        if decoded.format.encoding != UTF_8 {
            view.check_other_encodings(bytes, redactor)?;
        }
        Ok(view)
    }

    /// Restores this file's tokens in `contents`, which are to replace it.
    pub fn unmask<'a>(&self, contents: &'a [u8]) -> Result<Cow<'a, [u8]>, Error> {
        self.tokens.unmask(&self.masked, contents)
    }

    fn mask(contents: &[u8], redactor: &Redactor) -> Result<Self, Error> {
        let (masked, tokens) = Tokens::mask(contents);
        if contains_secret(&masked, redactor) {
            return Err(Error::ContainsSecret);
        }
        Ok(Self { masked, tokens })
    }

    /// Fails if `bytes`, read as ASCII, UTF-16 or UTF-32, contains a secret that this view does not
    /// mask. Decoding with the wrong encoding disguises a secret, but does not destroy it.
    fn check_other_encodings(&self, bytes: &[u8], redactor: &Redactor) -> Result<(), Error> {
        let ascii = Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != 0));
        Self::mask(&ascii, redactor)?;
        if self.tokens.cover(&ascii) { Ok(()) } else { Err(Error::ContainsSecret) }
    }
}

fn contains_secret(contents: &[u8], redactor: &Redactor) -> bool {
    credentials::contains_private_key(contents) || redactor.contains_secret(contents)
}
