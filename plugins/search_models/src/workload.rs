//! The exact cost of a given token volume.

use bigdecimal::{BigDecimal, Zero};
use catalog::Price;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Number;
use toolhost_sdk::Result;

use crate::entry::Pricing;

#[derive(Deserialize, JsonSchema)]
pub struct Workload {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Of input.
    #[schemars(range(min = 0, max = 1))]
    cached_fraction: Option<Number>,
    /// Prompt size, for price tiers.
    tokens_per_request: Option<u64>,
}

impl Workload {
    /// Returns the number of input tokens in one request, if it is known.
    pub fn get_prompt_token_count(&self) -> Option<u64> {
        self.tokens_per_request.filter(|&token_count| token_count > 0)
    }

    /// Returns the cost in USD, or `None` if a price that it depends on is not fixed.
    pub fn compute_cost(&self, pricing: &Pricing) -> Result<Option<BigDecimal>> {
        let prompt_token_count = self.get_prompt_token_count();
        let (mut input_price, mut output_price) =
            (pricing.prompt.clone(), pricing.completion.clone());
        let mut cache_price = pricing.input_cache_read.parse()?;
        for tier in pricing.overrides.parse()? {
            if tier.is_tier_for(prompt_token_count.unwrap_or(0)) {
                input_price = tier.prices.prompt.unwrap_or(input_price);
                output_price = tier.prices.completion.unwrap_or(output_price);
                cache_price = tier.prices.input_cache_read.or(cache_price);
            }
        }
        // A model without a cache price bills cached tokens as ordinary input.
        let cache_price = cache_price.unwrap_or_else(|| input_price.clone());

        let cached_fraction: BigDecimal = match &self.cached_fraction {
            Some(fraction) => fraction.to_string().parse()?,
            None => BigDecimal::zero(),
        };
        let cached_token_count = cached_fraction * self.input_tokens;
        let mut charges = vec![
            (input_price, Some(self.input_tokens - &cached_token_count)),
            (cache_price, Some(cached_token_count)),
            (output_price, Some(self.output_tokens.into())),
        ];
        let request_price = pricing.request.parse()?;
        if let Some(price) = request_price.filter(|price| price.0 != Some(BigDecimal::zero())) {
            let request_count = prompt_token_count.map(|size| self.input_tokens.div_ceil(size));
            charges.push((price, request_count.map(BigDecimal::from)));
        }
        let amounts = charges.into_iter().map(|(Price(price), quantity)| Some(price? * quantity?));
        let one_millionth = BigDecimal::new(1.into(), 6);
        Ok(amounts.sum::<Option<BigDecimal>>().map(|sum| sum * one_millionth))
    }
}
