//! A model in the result of the tool.

use catalog::{Date, Price};
use serde::Serialize;
use serde_json::{Map, Value};
use toolhost_sdk::Result;

use crate::entry::Entry;
use crate::order::Order;
use crate::workload::Workload;

#[derive(Serialize)]
pub struct Row {
    id: String,
    name: String,
    context_length: Option<u64>,
    max_completion_tokens: Option<u64>,
    prompt_price: Price,
    completion_price: Price,
    #[serde(skip_serializing_if = "Option::is_none")]
    blended_price: Option<Price>,
    /// In USD.
    #[serde(skip_serializing_if = "Option::is_none")]
    workload_cost: Option<Price>,
    input_modalities: Vec<String>,
    output_modalities: Vec<String>,
    supports_reasoning: bool,
    /// `intelligence_index`, and the score that the rows are sorted by.
    #[serde(flatten)]
    scores: Map<String, Value>,
    created: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expiration_date: Option<String>,
}

impl Row {
    pub fn new(entry: Entry, order: &Order, workload: Option<&Workload>) -> Result<Self> {
        let architecture = entry.architecture.parse()?;
        let scores = entry.parse_scores()?;
        let fields = ["intelligence_index".into()].into_iter().chain(order.get_score_field());
        let scores = fields.map(|field| (scores.get(&field).cloned().unwrap_or_default(), field));
        let cost = workload.map(|workload| workload.compute_cost(&entry.pricing)).transpose()?;
        Ok(Self {
            supports_reasoning: entry.supports_parameters(&["reasoning".into()]),
            blended_price: order.compute_blended_price(&entry.pricing),
            workload_cost: cost.map(Price),
            id: entry.id,
            name: entry.name,
            context_length: entry.context_length,
            max_completion_tokens: entry.top_provider.unwrap_or_default().max_completion_tokens,
            prompt_price: entry.pricing.prompt,
            completion_price: entry.pricing.completion,
            input_modalities: architecture.input_modalities.unwrap_or_default(),
            output_modalities: architecture.output_modalities.unwrap_or_default(),
            scores: scores.map(|(score, field)| (field, score)).collect(),
            created: entry.created,
            expiration_date: entry.expiration_date,
        })
    }
}
