//! Renders a task's usage, as JSON and as text.

use schemars::JsonSchema;
use serde::Serialize;

use crate::agent::{self, RunUsage};

/// The usage of one task.
#[derive(JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Account")]
pub struct TaskUsage<'a> {
    agent: ModelUsage<'a>,
    decision: ModelUsage<'a>,
    /// The sum of both; null if either is.
    cost_usd: Option<f64>,
}

/// The sums over the requests to one model.
#[derive(JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Spend")]
struct ModelUsage<'a> {
    /// The model that served the latest response; empty if there was none.
    model: &'a str,
    calls: u64,
    /// Includes the cached tokens.
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    /// Null unless every response reported one.
    cost_usd: Option<f64>,
    ms: u64,
}

impl<'a> From<&'a RunUsage> for TaskUsage<'a> {
    fn from(usage: &'a RunUsage) -> Self {
        let [agent, decision] = [&usage.chat, &usage.decision].map(ModelUsage::from);
        Self { agent, decision, cost_usd: usage.get_cost() }
    }
}

impl<'a> From<&'a agent::ModelUsage> for ModelUsage<'a> {
    fn from(sums: &'a agent::ModelUsage) -> Self {
        Self {
            model: &sums.model,
            calls: sums.request_count,
            input_tokens: sums.usage.prompt_tokens,
            cached_tokens: sums.usage.cached_tokens.unwrap_or(0),
            output_tokens: sums.usage.completion_tokens,
            cost_usd: sums.usage.cost,
            ms: sums.duration.as_millis() as u64,
        }
    }
}

/// Returns text such as "3 turns, 1200 tokens in, 80 out, $0.0021".
pub fn format_usage(usage: &RunUsage) -> String {
    let ModelUsage { calls, input_tokens, output_tokens, .. } = (&usage.chat).into();
    let (unit, cost) = (if calls == 1 { "turn" } else { "turns" }, format_cost(usage.get_cost()));
    format!("{calls} {unit}, {input_tokens} tokens in, {output_tokens} out, {cost}")
}

pub fn format_cost(cost: Option<f64>) -> String {
    cost.map_or_else(|| "cost not reported".into(), |cost| format!("${cost:.4}"))
}
