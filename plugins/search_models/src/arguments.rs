//! The tool's arguments, and the catalog's query parameters for them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Number;

use crate::entry::Entry;
use crate::order;
use crate::workload::Workload;

const CATEGORIES: [&str; 12] = [
    "programming",
    "roleplay",
    "marketing",
    "marketing/seo",
    "technology",
    "science",
    "translation",
    "legal",
    "finance",
    "health",
    "trivia",
    "academia",
];

/// Searches OpenRouter's model catalog. All filters must match. Prices are USD
/// per million tokens; null means no fixed price. For the cheapest models, give
/// a workload or sort by a *-price, with paid_only.
#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Text in the name or id.
    query: Option<String>,
    /// Such as GPT, Claude, Gemini, Llama.
    architecture: Option<String>,
    /// Id prefixes, such as openai.
    authors: Option<Vec<String>>,
    #[schemars(extend("enum" = CATEGORIES))]
    category: Option<String>,
    /// text, image, audio, video, file
    input_modalities: Option<Vec<String>>,
    /// text (default), image, audio, video, speech, transcription, embeddings,
    /// rerank, decisions, all
    output_modalities: Option<Vec<String>>,
    /// Such as tools, reasoning, structured_outputs.
    supported_parameters: Option<Vec<String>>,
    providers: Option<Vec<String>>,
    #[schemars(range(min = 0))]
    min_intelligence_index: Option<Number>,
    #[schemars(range(min = 0, max = 1))]
    min_tool_success_rate: Option<Number>,
    max_age_days: Option<u32>,
    min_context_length: Option<u64>,
    #[schemars(range(min = 0))]
    min_prompt_price: Option<Number>,
    #[schemars(range(min = 0))]
    max_prompt_price: Option<Number>,
    #[schemars(range(min = 0))]
    min_completion_price: Option<Number>,
    #[schemars(range(min = 0))]
    max_completion_price: Option<Number>,
    zero_data_retention: Option<bool>,
    /// Omit free and unpriced models.
    paid_only: Option<bool>,
    /// Include :batch and expired models.
    include_uncallable: Option<bool>,
    /// Adds each model's exact workload_cost in USD, and sorts by it.
    pub workload: Option<Workload>,
    /// pricing-* averages several prices.
    #[schemars(extend("enum" = order::list_sort_names()))]
    pub sort: Option<String>,
    /// Token ratio for blended-price. Default 3.
    #[schemars(range(min = 0))]
    pub input_per_output: Option<Number>,
    #[serde(default = "get_default_limit")]
    #[schemars(range(min = 1, max = 50))]
    pub limit: usize,
    #[serde(default)]
    #[schemars(range(max = 1_000_000))]
    pub offset: usize,
}

fn get_default_limit() -> usize {
    10
}

impl Arguments {
    /// Unsets the zeros of a model that fills in every optional field.
    ///
    /// A zero can be a real filter: `max_prompt_price: 0` selects free models. It is a placeholder
    /// only if another argument has a value that can be nothing else, such as an empty list.
    pub fn clear_placeholders(&mut self) {
        self.workload.take_if(|it| it.input_tokens == 0 && it.output_tokens == 0);
        let texts = [&self.query, &self.architecture];
        let lists = [
            &self.authors,
            &self.input_modalities,
            &self.output_modalities,
            &self.supported_parameters,
            &self.providers,
        ];
        let has_placeholders = self.min_context_length.take_if(|length| *length == 0).is_some()
            || texts.into_iter().flatten().any(String::is_empty)
            || lists.into_iter().flatten().any(Vec::is_empty);
        if !has_placeholders {
            return;
        }
        self.max_age_days.take_if(|day_count| *day_count == 0);
        for number in [
            &mut self.min_intelligence_index,
            &mut self.min_tool_success_rate,
            &mut self.min_prompt_price,
            &mut self.max_prompt_price,
            &mut self.min_completion_price,
            &mut self.max_completion_price,
            &mut self.input_per_output,
        ] {
            number.take_if(|number| number.as_f64() == Some(0.0));
        }
    }

    /// Encodes `sort` and the filters that the catalog applies.
    pub fn build_query_string(&self, sort: Option<&str>) -> String {
        fn format_value(value: &Option<impl ToString>) -> Option<String> {
            value.as_ref().map(ToString::to_string)
        }
        let join_items = |items: &Option<Vec<String>>| items.as_ref().map(|items| items.join(","));
        let pairs = [
            ("q", format_value(&self.query)),
            ("arch", format_value(&self.architecture)),
            ("model_authors", join_items(&self.authors)),
            ("category", format_value(&self.category)),
            ("input_modalities", join_items(&self.input_modalities)),
            ("output_modalities", join_items(&self.output_modalities)),
            // The catalog rejects this parameter in combination with `category`.
            (
                "supported_parameters",
                join_items(&self.supported_parameters).filter(|_| self.category.is_none()),
            ),
            ("providers", join_items(&self.providers)),
            ("min_intelligence_index", format_value(&self.min_intelligence_index)),
            ("min_tool_success_rate", format_value(&self.min_tool_success_rate)),
            ("max_age_days", format_value(&self.max_age_days)),
            ("context", format_value(&self.min_context_length)),
            ("min_price", format_value(&self.min_prompt_price)),
            ("max_price", format_value(&self.max_prompt_price)),
            ("min_output_price", format_value(&self.min_completion_price)),
            ("max_output_price", format_value(&self.max_completion_price)),
            ("zdr", format_value(&self.zero_data_retention.filter(|&is_required| is_required))),
            ("sort", format_value(&sort)),
        ];
        let pairs = pairs.iter().filter_map(|(name, value)| Some((name, value.as_deref()?.trim())));
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.filter(|(_, value)| !value.is_empty()))
            .finish()
    }

    /// Applies the filters that are not in the query string.
    pub fn matches_local_filters(&self, entry: &Entry, current_date: &str) -> bool {
        let required_parameters =
            self.supported_parameters.as_ref().filter(|_| self.category.is_some());
        let prompt_token_count = self.workload.as_ref().and_then(Workload::get_prompt_token_count);
        (self.include_uncallable == Some(true) || entry.is_callable(current_date))
            && (self.paid_only != Some(true) || entry.is_paid())
            && required_parameters.is_none_or(|parameters| entry.supports_parameters(parameters))
            && entry.context_length.zip(prompt_token_count).is_none_or(|(max, size)| size <= max)
    }
}
