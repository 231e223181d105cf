//! A model's token prices, and the conditions under which they change.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::price::Price;

/// The `pricing` object of a model or an endpoint.
#[derive(Deserialize, Serialize)]
pub struct Pricing {
    #[serde(flatten)]
    prices: TokenPrices,
    #[serde(skip_serializing_if = "Option::is_none")]
    overrides: Option<Vec<PriceOverride>>,
}

/// The prices per million tokens. Prices per request, image or search are omitted.
#[derive(Deserialize, Serialize)]
pub struct TokenPrices {
    /// For input tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Price>,
    /// For output tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion: Option<Price>,
    /// For input tokens that are read from the prompt cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_cache_read: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_cache_write: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_cache_write_1h: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    internal_reasoning: Option<Price>,
}

/// Prices that replace the base prices while all conditions hold. Later overrides take precedence.
#[derive(Deserialize, Serialize)]
pub struct PriceOverride {
    #[serde(flatten, deserialize_with = "deserialize_conditions")]
    conditions: Map<String, Value>,
    /// A missing price is inherited.
    #[serde(flatten)]
    pub prices: TokenPrices,
}

impl PriceOverride {
    /// Returns true if this is a price tier, and a prompt of `prompt_token_count` tokens is in it.
    ///
    /// A time window is not a tier: the base prices already are those of the current window.
    pub fn is_tier_for(&self, prompt_token_count: u64) -> bool {
        self.conditions.iter().all(|(name, value)| {
            let threshold = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            name == "min_prompt_tokens"
                && threshold.is_some_and(|threshold| prompt_token_count as f64 > threshold)
        })
    }
}

/// Keeps every field that is not a price. Without an unknown condition, its prices would appear to
/// be unconditional.
fn deserialize_conditions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Map<String, Value>, D::Error> {
    let mut fields = Map::deserialize(deserializer)?;
    let is_known = |name: &str| ["utc_", "min_", "max_"].iter().any(|it| name.starts_with(it));
    fields.retain(|name, value| is_known(name) || Price::deserialize(&*value).is_err());
    Ok(fields)
}

#[test]
fn keeps_string_condition() {
    let json = r#"{"min_prompt_tokens":"2000"}"#;
    let tier: PriceOverride = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&tier).unwrap(), json);
    assert_eq!([tier.is_tier_for(2000), tier.is_tier_for(2001)], [false, true]);
}
