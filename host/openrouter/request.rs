//! The request builder: a pure function from a stored history and a model's rules to a valid body.

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use super::history::normalize_history;
use super::rules::{Family, Rules};
use super::tool_definition::{RequestTool, build_tools};
use super::{Content, Message, Part, ToolDefinition};

/// A model and its request parameters.
#[derive(Clone)]
pub struct Model {
    pub slug: String,
    /// One of OpenRouter's reasoning efforts.
    pub effort: Option<String>,
    /// Whether the conversation may be long enough to repay the cost of cache writes.
    pub enable_prompt_caching: bool,
    /// The limit on the tokens of each response.
    pub max_tokens: Option<u32>,
}

pub struct ChatRequest<'a> {
    pub model: &'a Model,
    pub system_prompt: &'a str,
    /// Any sequence of messages. The request contains a valid equivalent.
    pub history: &'a [Message],
    /// Text that is appended to the last message, in this request only.
    pub state: Option<String>,
    pub tools: &'a [ToolDefinition<'a>],
    /// Sets `tool_choice` to `none`. The tools are still sent, because the history refers to them.
    pub forbids_tools: bool,
}

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    messages: Vec<Message>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<RequestTool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    /// Read by gateways. The providers' own APIs reject it.
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    /// Read by the providers' own APIs, llama.cpp and vLLM.
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    /// OpenAI's own API requires this name for reasoning models, and Mistral's rejects it.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
    stream: bool,
    /// OpenRouter always reports usage, but other servers only on request.
    stream_options: Value,
}

impl ChatRequest<'_> {
    /// Returns the messages as they are sent, unless the server has rejected some of their content.
    pub fn build_messages(&self) -> Vec<Message> {
        self.build_messages_with(&Rules::for_model(&self.model.slug))
    }

    pub(super) fn build_body(&self, rules: &Rules) -> Bytes {
        let Model { slug, effort, max_tokens, .. } = self.model;
        let is_openai = rules.family == Family::OpenAi;
        let is_openai_api = is_openai && !self.is_gateway_slug();
        // Without `strict: false`, OpenAI's models fill every optional argument with "" or 0.
        let may_reach_openai = is_openai || slug.starts_with("openrouter/");
        let tools = build_tools(self.tools, may_reach_openai.then_some(false));
        let has_automatic_breakpoint =
            self.uses_cache_control(rules) && !is_openai && self.state.is_none();
        let body = RequestBody {
            model: slug,
            messages: self.build_messages_with(rules),
            tool_choice: (self.forbids_tools && !tools.is_empty()).then_some("none"),
            tools,
            reasoning: (effort.as_ref().filter(|_| self.is_gateway_slug()))
                .map(|effort| json!({"effort": effort})),
            reasoning_effort: effort.as_deref(),
            max_tokens: max_tokens.filter(|_| !is_openai_api),
            max_completion_tokens: max_tokens.filter(|_| is_openai_api),
            cache_control: has_automatic_breakpoint.then(create_cache_control),
            stream: true,
            stream_options: json!({"include_usage": true}),
        };
        serde_json::to_vec(&body).expect("the body has string keys").into()
    }

    fn build_messages_with(&self, rules: &Rules) -> Vec<Message> {
        let mut messages = normalize_history(self.history, &self.model.slug, rules);
        if let Some(state) = self.state.clone().filter(|state| !state.trim().is_empty()) {
            let mut inputs = messages.iter_mut().rev().filter_map(Message::get_input_content_mut);
            let last_input = inputs.next().expect("a normalized history ends with an input");
            last_input.append_content(Content::Text(state));
            // The automatic breakpoint would include the state, which the next request lacks. The
            // first breakpoint writes the cache, and the second reads the previous turn's entry.
            if self.uses_cache_control(rules) {
                inputs.take(2).for_each(add_cache_breakpoint);
            }
        }
        if !self.system_prompt.trim().is_empty() {
            messages.insert(0, Message::System { content: self.system_prompt.into() });
        }
        messages
    }

    /// Other providers cache every prefix. OpenRouter translates `cache_control` for OpenAI.
    fn uses_cache_control(&self, rules: &Rules) -> bool {
        self.model.enable_prompt_caching && self.is_gateway_slug() && rules.family != Family::Other
    }

    /// Gateways such as OpenRouter name models `author/name`, and the providers' own APIs do not.
    fn is_gateway_slug(&self) -> bool {
        self.model.slug.contains('/')
    }
}

fn add_cache_breakpoint(content: &mut Content) {
    let last_text = content.convert_to_parts().iter_mut().rfind(|part| part.get_text().is_some());
    if let Some(Part::Text { cache_control, .. }) = last_text {
        *cache_control = Some(create_cache_control());
    }
}

fn create_cache_control() -> Value {
    json!({"type": "ephemeral"})
}
