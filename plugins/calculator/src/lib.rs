//! The `calculator` tool: exact rational arithmetic.

mod error;
mod expression;
mod limits;
mod number;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolhost_sdk::{Json, Result};

/// Evaluates arithmetic exactly: + - * / ^ (whole exponents) and parentheses.
/// No units, functions or thousands commas.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Such as (2e6 * 0.15 + 500000 * 0.6) / 1e6
    expression: String,
}

#[derive(Serialize)]
struct Calculation {
    formula: String,
    /// Raw, because a float would lose digits and gain an exponent.
    result: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    precision: Option<String>,
}

fn calculator(Arguments { expression }: Arguments) -> Result<Json<Calculation>> {
    let result = expression::evaluate(&expression)?.to_decimal();
    Ok(Json(Calculation {
        formula: format!("{} = {}", expression.trim(), result.text),
        result: RawValue::from_string(result.text)?,
        precision: result
            .rounded_to
            .map(|digit_count| format!("rounded to {digit_count} significant digits")),
    }))
}

toolhost_sdk::plugin!(tools: [calculator]);
