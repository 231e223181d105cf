//! A model in the response of the catalog.

use std::marker::PhantomData;

use bigdecimal::Zero;
use catalog::{Architecture, Date, Price, PriceOverride, TopProvider};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use toolhost_sdk::Result;

#[derive(Deserialize)]
pub struct Entry {
    pub id: String,
    pub name: String,
    pub pricing: Pricing,
    pub created: Option<Date>,
    /// `YYYY-MM-DD`: the last day on which the model is available.
    pub expiration_date: Option<String>,
    pub context_length: Option<u64>,
    pub top_provider: Option<TopProvider>,
    pub architecture: LazyJson<Architecture>,
    supported_parameters: LazyJson<Vec<String>>,
    benchmarks: Option<Benchmarks>,
}

#[derive(Deserialize)]
pub struct Pricing {
    pub prompt: Price,
    pub completion: Price,
    pub input_cache_read: LazyJson<Option<Price>>,
    /// Per million requests.
    pub request: LazyJson<Option<Price>>,
    pub overrides: LazyJson<Vec<PriceOverride>>,
}

#[derive(Deserialize)]
struct Benchmarks {
    artificial_analysis: LazyJson<Map<String, Value>>,
}

/// A field that is parsed on demand, because a search reads hundreds of models to return ten.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct LazyJson<T> {
    json: Option<Box<RawValue>>,
    #[serde(skip)]
    parsed_type: PhantomData<T>,
}

impl<T: Default + DeserializeOwned> LazyJson<T> {
    /// Returns the default value if the field is missing or null.
    pub fn parse(&self) -> Result<T> {
        let parsed = self.json.as_deref().map(|json| serde_json::from_str(json.get()));
        Ok(parsed.transpose()?.unwrap_or_default())
    }
}

impl Entry {
    pub fn supports_parameters(&self, required: &[String]) -> bool {
        let supported = self.supported_parameters.parse().unwrap_or_default();
        required.iter().all(|parameter| supported.contains(parameter))
    }

    /// Returns true if the model has fixed prices, and they are not both zero.
    pub fn is_paid(&self) -> bool {
        match (&self.pricing.prompt.0, &self.pricing.completion.0) {
            (Some(prompt), Some(completion)) => !(prompt.is_zero() && completion.is_zero()),
            _ => false,
        }
    }

    /// Returns false for a batch variant or an expired model, for which a chat request gets 404.
    pub fn is_callable(&self, current_date: &str) -> bool {
        !self.id.ends_with(":batch")
            && self.expiration_date.as_deref().is_none_or(|date| date >= current_date)
    }

    /// Returns the benchmark scores by field name, such as `intelligence_index`.
    pub fn parse_scores(&self) -> Result<Map<String, Value>> {
        self.benchmarks.as_ref().map_or(Ok(Map::new()), |all| all.artificial_analysis.parse())
    }
}
