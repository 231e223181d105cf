//! Exact decimal prices.

use std::str::FromStr;

use bigdecimal::{BigDecimal, ParseBigDecimalError, Signed};
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::value::RawValue;

/// Digits on either side of the decimal point. A price is serialized without an exponent, so
/// `1e999999999` would exhaust memory.
const MAX_SCALE: u64 = 1000;

/// USD per million tokens; `None` where there is no fixed price.
///
/// Deserialized from the API's string in USD per token, and serialized as a JSON number.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Option<String>")]
pub struct Price(pub Option<BigDecimal>);

impl TryFrom<Option<String>> for Price {
    type Error = ParseBigDecimalError;

    fn try_from(per_token: Option<String>) -> Result<Self, Self::Error> {
        let per_token = per_token.as_deref().map(BigDecimal::from_str).transpose()?;
        if per_token.iter().any(|price| price.fractional_digit_count().unsigned_abs() > MAX_SCALE) {
            return Err(ParseBigDecimalError::Other(format!(
                "a price has more than {MAX_SCALE} digits"
            )));
        }
        Ok(Self(per_token.filter(|price| !price.is_negative()).map(|price| {
            let (digits, scale) = price.into_bigint_and_scale();
            BigDecimal::new(digits, scale - 6)
        })))
    }
}

impl Serialize for Price {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(price) = &self.0 else {
            return serializer.serialize_none();
        };
        let number = RawValue::from_string(price.normalized().to_plain_string());
        number.map_err(ser::Error::custom)?.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_to_price_per_million_tokens() {
        for (per_token, per_million) in [
            ("0.00000007", "0.07"),
            ("0.00015", "150"),
            ("0.0000000833333333333333", "0.0833333333333333"),
            ("0.0000000000001", "0.0000001"),
            ("1e-7", "0.1"),
            ("2", "2000000"),
            ("0", "0"),
            ("-1", "null"),
        ] {
            let price: Price = serde_json::from_value(per_token.into()).unwrap();
            assert_eq!(serde_json::to_string(&price).unwrap(), per_million);
        }
    }

    #[test]
    fn rejects_price_beyond_max_scale() {
        for per_token in ["1e1001", "1e-1001", "1e9223372036854775807"] {
            Price::try_from(Some(per_token.into())).unwrap_err();
        }
    }
}
