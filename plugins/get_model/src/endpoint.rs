//! One provider's prices and limits for a model.

use catalog::Pricing;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Number;

#[derive(Deserialize, Serialize)]
pub struct Endpoint {
    #[serde(rename(deserialize = "provider_name"))]
    provider: String,
    /// Selects this endpoint in a request's `provider.order`.
    tag: Option<String>,
    context_length: Option<u64>,
    max_prompt_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    quantization: Option<String>,
    #[serde(rename(deserialize = "supported_parameters"))]
    #[serde(default, deserialize_with = "deserialize_tool_support")]
    supports_tools: bool,
    /// In percent.
    uptime_last_30m: Option<Number>,
    pricing: Pricing,
}

fn deserialize_tool_support<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let parameters = Option::<Vec<String>>::deserialize(deserializer)?;
    Ok(parameters.iter().flatten().any(|parameter| parameter == "tools"))
}
