//! The `get_model` tool: the catalog entry of one model.

mod endpoint;

use catalog::{Architecture, Date, Pricing, TopProvider};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolhost_sdk::{Failure, Json, Result};

use crate::endpoint::Endpoint;

/// Gets an OpenRouter model's limits, parameters, benchmarks and prices (USD per
/// million tokens; null means no fixed price). Each of pricing.overrides applies
/// above min_prompt_tokens, or from utc_start to utc_end (HHMM).
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// author/name, optionally with :variant, or a ~author/name alias.
    slug: String,
    /// Also list each provider's prices and limits.
    endpoints: Option<bool>,
}

/// A model in the response of the catalog.
#[derive(Deserialize)]
struct Entry {
    id: String,
    name: String,
    description: Option<String>,
    created: Option<Date>,
    knowledge_cutoff: Option<String>,
    expiration_date: Option<String>,
    context_length: Option<u64>,
    top_provider: Option<TopProvider>,
    architecture: Option<Architecture>,
    supported_parameters: Option<Vec<String>>,
    pricing: Pricing,
    reasoning: Option<Value>,
    benchmarks: Option<Value>,
    alias_target: Option<AliasTarget>,
}

#[derive(Deserialize)]
struct AliasTarget {
    slug: String,
}

/// A model in the result of the tool.
#[derive(Serialize)]
struct Details {
    id: String,
    name: String,
    description: Option<String>,
    created: Option<Date>,
    knowledge_cutoff: Option<String>,
    expiration_date: Option<String>,
    context_length: Option<u64>,
    max_completion_tokens: Option<u64>,
    input_modalities: Vec<String>,
    output_modalities: Vec<String>,
    tokenizer: Option<String>,
    supported_parameters: Vec<String>,
    pricing: Pricing,
    reasoning: Option<Value>,
    benchmarks: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endpoints: Option<Vec<Endpoint>>,
}

fn get_model(Arguments { slug, endpoints }: Arguments) -> Result<Json<Details>> {
    let slug = slug.trim();
    if !is_slug(slug) {
        return Err(Failure::new(format!(
            "Invalid arguments: slug must be author/name, optionally with :variant or a \
             leading ~; got {slug:?}"
        )));
    }
    let entry: Entry = catalog::find_model(slug)?
        .ok_or_else(|| Failure::new(format!("Model not found: {slug}")))?;
    let resolved_slug = entry.alias_target.as_ref().map_or(slug, |target| &target.slug);
    let endpoints =
        (endpoints == Some(true)).then(|| catalog::list_endpoints(resolved_slug)).transpose()?;
    let architecture = entry.architecture.unwrap_or_default();
    Ok(Json(Details {
        id: entry.id,
        name: entry.name,
        description: entry.description,
        created: entry.created,
        knowledge_cutoff: entry.knowledge_cutoff,
        expiration_date: entry.expiration_date,
        context_length: entry.context_length,
        max_completion_tokens: entry.top_provider.unwrap_or_default().max_completion_tokens,
        input_modalities: architecture.input_modalities.unwrap_or_default(),
        output_modalities: architecture.output_modalities.unwrap_or_default(),
        tokenizer: architecture.tokenizer,
        supported_parameters: entry.supported_parameters.unwrap_or_default(),
        pricing: entry.pricing,
        reasoning: entry.reasoning,
        benchmarks: entry.benchmarks,
        endpoints,
    }))
}

/// Accepts exactly two plain path segments, so that `slug` cannot change the requested route.
fn is_slug(slug: &str) -> bool {
    let is_plain = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
    };
    let slug = slug.strip_prefix('~').unwrap_or(slug);
    slug.split_once('/').is_some_and(|(author, name)| is_plain(author) && is_plain(name))
}

toolhost_sdk::plugin!(tools: [get_model]);
