//! The sort orders. Orders by price are applied here, because the catalog's `pricing-*` orders
//! average several prices.

use std::cmp::Reverse;

use bigdecimal::{BigDecimal, RoundingMode};
use catalog::Price;
use serde_json::Number;
use toolhost_sdk::{Failure, Result};

use crate::entry::{Entry, Pricing};
use crate::workload::Workload;

const DEFAULT_INPUT_PER_OUTPUT: u8 = 3;
const BLENDED_PRICE_SCALE: i64 = 10;

const PRICE_SORTS: [&str; 6] = [
    "input-price-low-to-high",
    "input-price-high-to-low",
    "output-price-low-to-high",
    "output-price-high-to-low",
    "blended-price-low-to-high",
    "blended-price-high-to-low",
];
const CATALOG_SORTS: [&str; 9] = [
    "most-popular",
    "top-weekly",
    "newest",
    "pricing-low-to-high",
    "pricing-high-to-low",
    "context-high-to-low",
    "throughput-high-to-low",
    "latency-low-to-high",
    "design-arena-elo-high-to-low",
];
/// The catalog sorts by each of these as `<benchmark>-high-to-low`.
const BENCHMARKS: [&str; 10] = [
    "intelligence",
    "finance-and-accounting",
    "strategy-and-ops",
    "legal",
    "healthcare-and-medical",
    "engineering",
    "economics",
    "cyber",
    "openness",
    "multilingual",
];
/// The default with a workload. It has a name for models that must fill in `sort`.
const WORKLOAD_SORT: &str = "workload-cost";

/// Returns every value of the `sort` argument.
pub fn list_sort_names() -> Vec<String> {
    let names = [WORKLOAD_SORT].into_iter().chain(PRICE_SORTS).chain(CATALOG_SORTS);
    let by_benchmark = BENCHMARKS.iter().map(|benchmark| format!("{benchmark}-high-to-low"));
    names.map(String::from).chain(by_benchmark).collect()
}

pub enum Order<'a> {
    /// The server sorts, by this `sort` parameter or by its default.
    Catalog(Option<&'a str>),
    Price {
        key: PriceKey<'a>,
        is_descending: bool,
    },
}

pub enum PriceKey<'a> {
    Input,
    Output,
    Blended { input_per_output: BigDecimal },
    Workload(&'a Workload),
}

impl<'a> Order<'a> {
    pub fn new(
        sort: Option<&'a str>,
        input_per_output: Option<&Number>,
        workload: Option<&'a Workload>,
    ) -> Result<Self> {
        let Some(sort) = sort.filter(|&sort| sort != WORKLOAD_SORT) else {
            return match (workload, sort) {
                (Some(workload), _) => {
                    Ok(Self::Price { key: PriceKey::Workload(workload), is_descending: false })
                }
                (None, None) => Ok(Self::Catalog(None)),
                (None, Some(_)) => Err(Failure::new(format!(
                    "Invalid arguments: sort {WORKLOAD_SORT:?} requires a workload"
                ))),
            };
        };
        let key = match sort.split_once("-price-") {
            Some(("input", _)) => PriceKey::Input,
            Some(("output", _)) => PriceKey::Output,
            Some(("blended", _)) => PriceKey::Blended {
                input_per_output: match input_per_output {
                    Some(ratio) => ratio.to_string().parse()?,
                    None => DEFAULT_INPUT_PER_OUTPUT.into(),
                },
            },
            _ => return Ok(Self::Catalog(Some(sort))),
        };
        Ok(Self::Price { key, is_descending: sort.ends_with("high-to-low") })
    }

    /// Returns the `sort` parameter for the catalog.
    pub fn get_catalog_sort(&self) -> Option<&'a str> {
        if let Self::Catalog(sort) = self { *sort } else { None }
    }

    /// Returns the benchmark field that the order sorts by, if any.
    pub fn get_score_field(&self) -> Option<String> {
        let benchmark = self.get_catalog_sort()?.strip_suffix("-high-to-low")?;
        BENCHMARKS.contains(&benchmark).then(|| format!("{}_index", benchmark.replace('-', "_")))
    }

    /// Models without a price are last in both directions, and ties are sorted by id.
    pub fn sort_entries(&self, entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let Self::Price { key, is_descending } = self else { return Ok(entries) };
        let mut keyed_entries = Vec::with_capacity(entries.len());
        for entry in entries {
            let value = key.compute_value(&entry.pricing)?;
            let value = value.map(|value| if *is_descending { value } else { -value });
            keyed_entries.push((Reverse(value), entry));
        }
        keyed_entries.sort_by_cached_key(|(value, entry)| (value.clone(), entry.id.clone()));
        Ok(keyed_entries.into_iter().map(|(_, entry)| entry).collect())
    }

    /// Returns `None` unless the order is by blended price.
    pub fn compute_blended_price(&self, pricing: &Pricing) -> Option<Price> {
        let Self::Price { key: PriceKey::Blended { input_per_output }, .. } = self else {
            return None;
        };
        Some(Price(compute_weighted_sum(pricing, input_per_output).map(|sum| {
            let average = sum / (input_per_output + 1u8);
            average.with_scale_round(BLENDED_PRICE_SCALE, RoundingMode::HalfUp)
        })))
    }
}

impl PriceKey<'_> {
    /// Returns a value that is proportional to the price. A blend is not divided, so it is exact.
    fn compute_value(&self, pricing: &Pricing) -> Result<Option<BigDecimal>> {
        Ok(match self {
            Self::Input => pricing.prompt.0.clone(),
            Self::Output => pricing.completion.0.clone(),
            Self::Blended { input_per_output } => compute_weighted_sum(pricing, input_per_output),
            Self::Workload(workload) => workload.compute_cost(pricing)?,
        })
    }
}

fn compute_weighted_sum(pricing: &Pricing, input_per_output: &BigDecimal) -> Option<BigDecimal> {
    Some(input_per_output * pricing.prompt.0.as_ref()? + pricing.completion.0.as_ref()?)
}
