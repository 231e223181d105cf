//! Token counts and cost.

use std::ops::Add;

use serde_json::Value;

/// The usage of one or more requests. `None` is a value that the server did not report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
    pub reasoning_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    /// In USD.
    pub cost: Option<f64>,
}

impl Default for Usage {
    /// The usage of no requests.
    fn default() -> Self {
        Self {
            prompt_tokens: 0,
            completion_tokens: 0,
            total_tokens: 0,
            reasoning_tokens: None,
            cached_tokens: None,
            cost: Some(0.0),
        }
    }
}

impl Usage {
    /// Returns `None` unless both token counts are present.
    pub(super) fn from_chat_json(usage: &Value) -> Option<Self> {
        let (prompt_tokens, completion_tokens) =
            (parse_count(&usage["prompt_tokens"])?, parse_count(&usage["completion_tokens"])?);
        Some(Self {
            prompt_tokens,
            completion_tokens,
            total_tokens: parse_count(&usage["total_tokens"])
                .unwrap_or(prompt_tokens + completion_tokens),
            reasoning_tokens: parse_count(&usage["completion_tokens_details"]["reasoning_tokens"]),
            cached_tokens: parse_count(&usage["prompt_tokens_details"]["cached_tokens"]),
            cost: parse_cost(usage),
        })
    }

    pub(super) fn from_decision_json(usage: &Value) -> Self {
        let [prompt_tokens, completion_tokens] =
            ["input_tokens", "output_tokens"].map(|name| parse_count(&usage[name]).unwrap_or(0));
        Self {
            prompt_tokens,
            completion_tokens,
            total_tokens: prompt_tokens + completion_tokens,
            cost: parse_cost(usage),
            ..Self::default()
        }
    }
}

impl Add for Usage {
    type Output = Self;

    /// A count is `Some` if either operand has it, but a cost only if both do: a
    /// partial sum would understate the cost.
    fn add(self, other: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::add);
        Self {
            prompt_tokens: self.prompt_tokens + other.prompt_tokens,
            completion_tokens: self.completion_tokens + other.completion_tokens,
            total_tokens: self.total_tokens + other.total_tokens,
            reasoning_tokens: sum(self.reasoning_tokens, other.reasoning_tokens),
            cached_tokens: sum(self.cached_tokens, other.cached_tokens),
            cost: self.cost.zip(other.cost).map(|(a, b)| a + b),
        }
    }
}

/// Bounded, so that no sum overflows.
fn parse_number(value: &Value) -> Option<f64> {
    value.as_f64().filter(|number| (0.0..=u32::MAX.into()).contains(number))
}

fn parse_count(value: &Value) -> Option<u64> {
    parse_number(value).map(|count| count as u64)
}

/// With the user's own provider key, `cost` is only OpenRouter's fee, and the provider bills the rest.
fn parse_cost(usage: &Value) -> Option<f64> {
    let provider_cost = parse_number(&usage["cost_details"]["upstream_inference_cost"])
        .filter(|_| usage["is_byok"] == true);
    Some(parse_number(&usage["cost"])? + provider_cost.unwrap_or(0.0))
}

#[test]
fn adds_provider_cost_only_with_own_key() {
    for (is_byok, total) in [(true, 4.25), (false, 0.25)] {
        let details = serde_json::json!({"upstream_inference_cost": 4});
        let usage = serde_json::json!({"cost": 0.25, "is_byok": is_byok, "cost_details": details});
        assert_eq!(parse_cost(&usage), Some(total));
    }
}

#[test]
fn ignores_cost_that_could_overflow() {
    assert_eq!(parse_cost(&serde_json::json!({"cost": 1e308})), None);
}
