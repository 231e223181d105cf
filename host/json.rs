//! JSON that keeps every digit of its numbers.
//!
//! `serde_json::Value` rounds to `f64`, and its `arbitrary_precision` feature breaks flattened and
//! untagged types throughout the dependency graph.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};
use serde_json::Number;
use serde_json::value::RawValue;

/// The most trailing zeros that [`Decimal::to_integer_literal`] writes; enough for 128 bits.
const MAX_INTEGER_EXPONENT: i64 = 40;

/// A JSON value whose numbers serialize as they were written.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(untagged)]
pub enum ExactValue {
    #[default]
    Null,
    Bool(bool),
    Number(ExactNumber),
    String(String),
    Array(Vec<ExactValue>),
    Object(Box<Members>),
}

pub type Members = IndexMap<String, ExactValue>;

#[derive(Clone, Debug)]
pub struct ExactNumber {
    /// Exact for any integer that fits in 64 bits; otherwise an `f64`.
    pub approximation: Number,
    /// `None` if `approximation` serializes to the original text.
    literal: Option<Box<RawValue>>,
}

/// The value `digits` × 10^`exponent`. Equal numbers have equal fields.
#[derive(Default)]
pub struct Decimal {
    is_negative: bool,
    /// Without leading or trailing zeros, so empty for zero.
    digits: String,
    exponent: i64,
}

impl ExactValue {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let value = Parser { unscanned: json }.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| value)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("object keys are strings")
    }

    /// Returns the member named `key`, or the element at that index.
    pub fn get_child(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.get(key),
            Self::Array(elements) => elements.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn get_child_mut(&mut self, key: &str) -> Option<&mut Self> {
        match self {
            Self::Object(members) => members.get_mut(key),
            Self::Array(elements) => elements.get_mut(key.parse::<usize>().ok()?),
            _ => None,
        }
    }
}

impl ExactNumber {
    fn from_literal(literal: &str, nearest: f64) -> Option<Self> {
        // Rounding must not move a number into the range of `i64`.
        let float = if nearest == i64::MIN as f64 { nearest.next_down() } else { nearest };
        let integer =
            (nearest.fract() == 0.0).then(|| Decimal::parse(literal).to_integer_literal());
        let integer = integer.flatten().and_then(|integer| integer.parse::<Number>().ok());
        Some(Self {
            approximation: integer.filter(|it| !it.is_f64()).or(Number::from_f64(float))?,
            literal: Some(RawValue::from_string(literal.into()).ok()?),
        })
    }

    pub fn is_written_as_integer(&self) -> bool {
        self.literal.as_ref().is_none_or(|literal| !literal.get().contains(['.', 'e', 'E']))
    }

    pub fn is_integer(&self) -> bool {
        let may_be_integer = self.approximation.as_f64().is_some_and(|it| it.fract() == 0.0);
        self.literal.is_none() || (may_be_integer && self.to_decimal().exponent >= 0)
    }

    pub fn get_literal_length(&self) -> usize {
        self.literal.as_ref().map_or(0, |literal| literal.get().len())
    }

    pub fn to_decimal(&self) -> Decimal {
        Decimal::parse(&self.to_string())
    }
}

impl fmt::Display for ExactNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.literal {
            Some(literal) => literal.fmt(f),
            None => self.approximation.fmt(f),
        }
    }
}

impl Serialize for ExactNumber {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.literal {
            Some(literal) => literal.serialize(serializer),
            None => self.approximation.serialize(serializer),
        }
    }
}

impl Decimal {
    /// `literal` must be a JSON number.
    pub fn parse(literal: &str) -> Self {
        let (mantissa, exponent) = literal.split_once(['e', 'E']).unwrap_or((literal, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let padded = [whole, fraction].concat();
        let significant = padded.trim_start_matches(['-', '0']);
        let digits = significant.trim_end_matches('0');
        if digits.is_empty() {
            return Self::default();
        }
        // Only a negative exponent can overflow, because serde_json refuses an infinite number.
        let exponent = i64::from(exponent.parse().unwrap_or(i32::MIN));
        Self {
            is_negative: literal.starts_with('-'),
            exponent: exponent + (significant.len() - digits.len()) as i64 - fraction.len() as i64,
            digits: digits.into(),
        }
    }

    /// Returns an integer's text without a fraction or an exponent: `500` for `5.0e2`.
    pub fn to_integer_literal(&self) -> Option<String> {
        (0..=MAX_INTEGER_EXPONENT)
            .contains(&self.exponent)
            .then(|| self.format_mantissa() + &"0".repeat(self.exponent as usize))
    }

    fn format_mantissa(&self) -> String {
        format!("{}{:0>1}", if self.is_negative { "-" } else { "" }, self.digits)
    }

    /// `divisor` must be nonzero and have at most 30 digits.
    pub fn is_multiple_of(&self, divisor: &Self) -> bool {
        let modulus = divisor.digits.parse::<u128>().unwrap_or(1);
        let Ok(zero_count) = usize::try_from(self.exponent - divisor.exponent) else {
            return self.digits.is_empty();
        };
        let digits = self.digits.bytes().chain(std::iter::repeat_n(b'0', zero_count));
        digits.fold(0, |remainder, digit| (remainder * 10 + u128::from(digit - b'0')) % modulus)
            == 0
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}e{}", self.format_mantissa(), self.exponent)
    }
}

/// Pairs each number that serde_json parses with its literal in the source text.
struct Parser<'a> {
    unscanned: &'a str,
}

impl<'a> Parser<'a> {
    fn take_number_literal(&mut self) -> &'a str {
        let mut strings = StringTracker::default();
        let is_start = |byte| !strings.consume_byte(byte) && matches!(byte, b'-' | b'0'..=b'9');
        let rest = &self.unscanned[self.unscanned.bytes().position(is_start).unwrap_or(0)..];
        let is_end = |byte| !matches!(byte, b'-' | b'+' | b'.' | b'e' | b'E' | b'0'..=b'9');
        let (literal, rest) = rest.split_at(rest.bytes().position(is_end).unwrap_or(rest.len()));
        self.unscanned = rest;
        literal
    }

    fn take_integer(&mut self, approximation: Number) -> ExactValue {
        self.take_number_literal();
        ExactValue::Number(ExactNumber { approximation, literal: None })
    }
}

impl<'de> DeserializeSeed<'de> for &mut Parser<'_> {
    type Value = ExactValue;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<ExactValue, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Parser<'_> {
    type Value = ExactValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<ExactValue, E> {
        Ok(ExactValue::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<ExactValue, E> {
        Ok(ExactValue::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<ExactValue, E> {
        Ok(self.take_integer(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<ExactValue, E> {
        Ok(self.take_integer(value.into()))
    }

    fn visit_f64<E: serde::de::Error>(self, value: f64) -> Result<ExactValue, E> {
        let number = ExactNumber::from_literal(self.take_number_literal(), value);
        number.map(ExactValue::Number).ok_or_else(|| E::custom("invalid number"))
    }

    fn visit_str<E>(self, value: &str) -> Result<ExactValue, E> {
        Ok(ExactValue::String(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<ExactValue, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = sequence.next_element_seed(&mut *self)? {
            elements.push(element);
        }
        Ok(ExactValue::Array(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ExactValue, A::Error> {
        let mut members = Members::new();
        while let Some(name) = map.next_key()? {
            members.insert(name, map.next_value_seed(&mut *self)?);
        }
        Ok(ExactValue::Object(members.into()))
    }
}

#[derive(Default)]
struct StringTracker {
    is_in_string: bool,
    is_escaped: bool,
}

impl StringTracker {
    /// Returns true if a string literal is open after `byte`.
    fn consume_byte(&mut self, byte: u8) -> bool {
        self.is_in_string ^= byte == b'"' && !self.is_escaped;
        self.is_escaped = byte == b'\\' && !self.is_escaped;
        self.is_in_string
    }
}

/// Removes the whitespace between tokens.
pub fn remove_json_whitespace(json: &RawValue) -> Box<RawValue> {
    let (mut bytes, mut strings) = (json.get().as_bytes().to_vec(), StringTracker::default());
    bytes.retain(|&byte| strings.consume_byte(byte) || !byte.is_ascii_whitespace());
    let text = String::from_utf8(bytes).expect("only ASCII bytes were removed");
    RawValue::from_string(text).expect("only insignificant whitespace was removed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trip_preserves_number_literals() {
        let json =
            r#"{"1\"2":[1,"-3\\",true,10000000000000000000000001,-0,1.10,1E+2,1e-999],"é":-7}"#;
        assert_eq!(ExactValue::parse(json).unwrap().to_json(), json);
    }

    #[test]
    fn converts_only_integers_to_integer_literals() {
        for (literal, expected) in [
            ("5.0", Some("5")),
            ("-0.0", Some("0")),
            ("-0.05e3", Some("-50")),
            ("9007199254740993.0", Some("9007199254740993")),
            ("1.0000000000000000001", None),
            ("1e-99999999999", None),
        ] {
            assert_eq!(Decimal::parse(literal).to_integer_literal().as_deref(), expected);
        }
    }

    #[test]
    fn divisibility_is_exact() {
        for (dividend, divisor, expected) in [
            ("10000000000000000000000001", "2", false),
            ("10000000000000000000000002", "3", true),
            ("19.99", "0.01", true),
            ("0.005", "0.01", false),
            ("0", "1e30", true),
            ("1", "0.25", true),
        ] {
            let is_multiple = Decimal::parse(dividend).is_multiple_of(&Decimal::parse(divisor));
            assert_eq!(is_multiple, expected, "{dividend} / {divisor}");
        }
    }
}
