//! Generates damaged histories, and checks each request against the providers' rules. The checker
//! reads only the request's JSON and shares no code with the builder.

use std::collections::HashSet;
use std::sync::LazyLock;

use rand::prelude::*;
use regex::Regex;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{ChatRequest, ErrorKind, Message, Model, Rules, ToolDefinition};

const SEED_COUNT: u64 = 1500;
const SLUGS: [&str; 8] = [
    "anthropic/claude-sonnet-5",
    "openai/gpt-6",
    "gpt-6",
    "google/gemini-4-pro",
    "mistralai/devstral-2",
    "Ministral-3-8B.gguf",
    "moonshotai/kimi-k3",
    "local",
];
const LONG_TEXT: &str = "a_text_that_exceeds_the_length_limit_of_every_name_and_id_by_some_bytes";
const TEXTS: [&str; 4] = ["", " \n", "Text.", "é\0🙂"];
const NAMES: [&str; 7] =
    ["read_file", "", "9lives", "-x", "functions.get model", "工具", LONG_TEXT];
const IDS: [&str; 7] = ["call_0", "", "abcDEF123", "c00000001", "functions.f:0", "é", LONG_TEXT];
const ARGUMENTS: [&str; 8] =
    ["{}", r#"{"a":1}"#, "", r#"{"a":"#, "[]", "null", r#""{\"a\":1}""#, r#"{"a":"\ud83d"}"#];

static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap());
static PORTABLE_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[A-Za-z0-9_-]{1,40}$").unwrap());
static MISTRAL_ID: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[A-Za-z0-9]{9}$").unwrap());

struct HistoryGenerator {
    rng: StdRng,
    /// Numbers the markers, which are texts that every request must contain.
    marker_count: usize,
}

impl HistoryGenerator {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.rng).unwrap()
    }

    fn generate_text(&mut self) -> String {
        if self.rng.random_bool(0.3) {
            return self.choose(&TEXTS).into();
        }
        self.marker_count += 1;
        format!("<marker {}>", self.marker_count)
    }

    fn generate_input(&mut self) -> Value {
        let url = format!("data:image/png;base64,{}", self.rng.random::<u32>());
        let image = json!({"type": "image_url", "image_url": {"url": url}});
        let text = self.generate_text();
        match self.rng.random_range(0..8) {
            0 => json!({"role": "system", "content": text}),
            1 => json!({"role": "user", "content": []}),
            2 | 3 => json!({"role": "user", "content": [{"type": "text", "text": text}, image]}),
            _ => json!({"role": "user", "content": text}),
        }
    }

    /// Returns an assistant message and its tool results. Reasoning contains its model's slug.
    fn generate_turn(&mut self) -> Vec<Value> {
        let slug = self.choose(&SLUGS);
        let is_version_1 = self.rng.random_bool(0.2);
        let secret = format!("<opaque {}>", if is_version_1 { "unknown" } else { slug });
        let blocks = [
            json!({"type": "reasoning.encrypted", "data": secret, "id": self.choose(&["rs_1", "rs_2"])}),
            json!({"type": "reasoning.text", "text": "Hm.", "signature": secret}),
            json!({"type": "reasoning.text", "text": "<unsigned>", "format": "anthropic-claude-v1"}),
        ];
        let calls = Vec::from_iter((0..self.choose(&[0, 0, 1, 1, 2, 4])).map(|_| {
            let function = json!({"name": self.choose(&NAMES), "arguments": self.choose(&ARGUMENTS)});
            let (id, extra_content) = (self.choose(&IDS), json!({"signature": secret}));
            json!({"type": "function", "id": id, "function": function, "extra_content": extra_content})
        }));
        let mut messages = vec![json!({
            "role": "assistant", "content": self.generate_text(), "tool_calls": calls,
            "reasoning_details": blocks, "model": (!is_version_1).then_some(slug),
            "think_element": (!is_version_1 && self.rng.random_bool(0.1)).then_some(&secret),
        })];
        messages.extend(calls.iter().map(
            |call| json!({"role": "tool", "tool_call_id": call["id"], "content": self.generate_text()}),
        ));
        messages
    }

    fn generate_history(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        for _ in 0..self.rng.random_range(0..10) {
            if self.rng.random_bool(0.4) {
                messages.push(self.generate_input());
                continue;
            }
            let mut turn = self.generate_turn();
            // An interruption.
            if self.rng.random_bool(0.2) {
                turn.truncate(self.rng.random_range(1..=turn.len()));
            }
            messages.extend(turn);
        }
        // Lost and reordered messages.
        let damage_rate = self.choose(&[0.0, 0.1, 0.4]);
        messages.retain(|_| !self.rng.random_bool(damage_rate));
        for index in 1..messages.len() {
            if self.rng.random_bool(damage_rate) {
                messages.swap(index - 1, index);
            }
        }
        serde_json::from_value(messages.into()).unwrap()
    }
}

/// The limits of a simulated server beyond those of its model's slug.
#[derive(Clone, Copy, Debug)]
struct ServerLimits {
    has_mistral_template: bool,
    max_image_count: usize,
}

fn get_items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn get_str(text: &Value) -> &str {
    text.as_str().unwrap()
}

/// Returns the error with which a server of these `limits` rejects `body`.
fn find_rejection(body: &Value, limits: ServerLimits) -> Option<ErrorKind> {
    let messages = get_items(&body["messages"]);
    let parts = messages.iter().flat_map(|message| get_items(&message["content"]));
    match (parts.filter(|part| part["type"] == "image_url").count(), limits.max_image_count) {
        (1.., 0) => Some(ErrorKind::ImagesUnsupported),
        (count, limit) if count > limit => Some(ErrorKind::TooManyImages),
        _ => (limits.has_mistral_template && !follows_mistral_rules(messages))
            .then_some(ErrorKind::InvalidHistory),
    }
}

fn follows_mistral_rules(messages: &[Value]) -> bool {
    let mut calls = messages.iter().flat_map(|message| get_items(&message["tool_calls"]));
    let texts = messages.iter().filter(|message| {
        matches!(get_str(&message["role"]), "user" | "assistant") && message["tool_calls"].is_null()
    });
    let mut roles = texts.zip(["user", "assistant"].into_iter().cycle());
    roles.all(|(message, expected)| message["role"] == expected)
        && calls.all(|call| MISTRAL_ID.is_match(get_str(&call["id"])))
}

fn check_content(message: &Value) {
    match &message["content"] {
        Value::String(text) => assert_ne!(text.trim(), ""),
        Value::Array(parts) => {
            assert!(!parts.is_empty());
            for part in parts {
                match get_str(&part["type"]) {
                    "text" => assert_ne!(get_str(&part["text"]).trim(), ""),
                    _ => assert_eq!(message["role"], "user"),
                }
            }
        }
        _ => assert!(!get_items(&message["tool_calls"]).is_empty()),
    }
}

fn check_messages(messages: &[Value], slug: &str) {
    let has_id_rules = slug.contains("claude") || slug.contains("gpt");
    let (mut open_ids, mut used_ids, mut block_ids) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut previous_role = "";
    for message in messages {
        let role = get_str(&message["role"]);
        let allowed_previous_roles: &[&str] = match role {
            "system" => &[""],
            "assistant" => &["user", "tool"],
            _ => &["", "system", "user", "assistant", "tool"],
        };
        assert!(allowed_previous_roles.contains(&previous_role));
        previous_role = role;
        let fields = ["role", "content", "tool_calls", "tool_call_id", "reasoning_details"];
        assert!(message.as_object().unwrap().keys().all(|key| fields.contains(&key.as_str())));
        check_content(message);

        if role == "tool" {
            assert_eq!(open_ids.remove(0), get_str(&message["tool_call_id"]));
            continue;
        }
        assert!(open_ids.is_empty());
        for call in get_items(&message["tool_calls"]) {
            let (id, function) = (get_str(&call["id"]), &call["function"]);
            assert!(!id.is_empty() && !open_ids.contains(&id));
            assert!(!has_id_rules || (PORTABLE_ID.is_match(id) && used_ids.insert(id)));
            assert!(NAME.is_match(get_str(&function["name"])));
            assert!(get_str(&function["arguments"]).parse::<Value>().unwrap().is_object());
            open_ids.push(id);
        }
        let blocks = get_items(&message["reasoning_details"]).iter();
        assert!(blocks.filter_map(|block| block["id"].as_str()).all(|id| block_ids.insert(id)));
    }
    assert!(open_ids.is_empty() && matches!(previous_role, "user" | "tool"));
    assert!(!slug.contains("stral") || follows_mistral_rules(messages));
}

fn check_body(body: &Value, request: &ChatRequest<'_>) {
    let (slug, text) = (request.model.slug.as_str(), body.to_string());
    check_messages(get_items(&body["messages"]), slug);

    let own_secret = format!("<opaque {slug}>");
    assert_eq!(text.matches("<opaque").count(), text.matches(&own_secret).count());
    assert!(!text.contains("<unsigned>"));
    for stored in request.history.iter().map(Message::get_text) {
        assert!(!stored.starts_with("<marker") || text.matches(&*stored).count() == 1, "{stored}");
    }

    let is_cached = ["anthropic/", "openai/"].iter().any(|author| slug.starts_with(author));
    assert!(text.matches("cache_control").count() <= if is_cached { 4 } else { 0 });
    assert!(slug.contains('/') || body["reasoning"].is_null());
    assert_eq!(body["reasoning_effort"], json!(request.model.effort));
    let limit_field = if slug == "gpt-6" { "max_completion_tokens" } else { "max_tokens" };
    assert_eq!(body[limit_field], json!(request.model.max_tokens));

    let functions = Vec::from_iter(get_items(&body["tools"]).iter().map(|it| &it["function"]));
    assert!(functions.len() <= 128 && (body["tool_choice"].is_null() || !functions.is_empty()));
    assert!(functions.last().is_none_or(|function| function["name"] == "result"));
    assert_eq!(functions.is_empty(), request.tools.is_empty());
    for function in functions {
        assert!(NAME.is_match(get_str(&function["name"])) && function["description"] != "");
        assert_eq!(function["strict"], json!(slug.contains("gpt").then_some(false)));
        assert!(function["parameters"]["properties"]["count"]["maximum"].is_null());
    }
}

/// Sends `request` to a simulated server until it is accepted, and returns the accepted body.
fn negotiate_body(request: &ChatRequest<'_>, limits: ServerLimits) -> Value {
    let mut rules = Rules::for_model(&request.model.slug);
    loop {
        let body = serde_json::from_slice(&request.build_body(&rules)).unwrap();
        let Some(kind) = find_rejection(&body, limits) else { return body };
        assert!(rules.tighten_after(kind, request.history), "{kind:?} in {body}");
    }
}

#[test]
fn every_history_gives_valid_request() {
    let count = json!({"type": "integer", "maximum": u64::MAX});
    let parameters: Box<RawValue> =
        to_raw_value(&json!({"type": "object", "properties": {"count": count}})).unwrap();
    let names = Vec::from_iter(
        NAMES.map(String::from).into_iter().chain((0..200).map(|n| format!("t{n}"))),
    );
    for seed in 0..SEED_COUNT {
        let mut generator = HistoryGenerator { rng: StdRng::seed_from_u64(seed), marker_count: 0 };
        let history = generator.generate_history();
        let model = Model {
            slug: generator.choose(&SLUGS).into(),
            effort: generator.choose(&[None, Some("low")]).map(String::from),
            enable_prompt_caching: generator.choose(&[false, true]),
            max_tokens: generator.choose(&[None, Some(100)]),
        };
        let tool_count = if seed % 50 == 0 { names.len() } else { generator.choose(&[0, 1, 8]) };
        let tool_names = names[..tool_count].iter().map(String::as_str);
        let tools = tool_names.chain((tool_count > 0).then_some("result")).map(|name| {
            let (description, is_final) = (generator.choose(&TEXTS), name == "result");
            ToolDefinition::new(name, description, &parameters, is_final)
        });
        let request = ChatRequest {
            tools: &Vec::from_iter(tools),
            model: &model,
            system_prompt: generator.choose(&TEXTS),
            history: &history,
            state: generator.choose(&[None, Some(""), Some("State.")]).map(String::from),
            forbids_tools: generator.choose(&[false, true]),
        };
        let limits = ServerLimits {
            has_mistral_template: generator.choose(&[false, false, true]),
            max_image_count: generator.choose(&[0, 1, 100]),
        };
        let body = negotiate_body(&request, limits);
        let result = std::panic::catch_unwind(|| check_body(&body, &request));
        assert!(result.is_ok(), "seed {seed}: {body:#}");
    }
}

#[test]
fn cache_breakpoints_precede_state() {
    let texts = ["a", "b", "c", "d"].map(|text| Message::from_user_text(text.into()));
    for (slug, expected) in [("anthropic/claude", true), ("openai/gpt-6", true), ("acme/m", false)]
    {
        let model = Model {
            slug: slug.into(),
            effort: None,
            enable_prompt_caching: true,
            max_tokens: None,
        };
        let request = ChatRequest {
            model: &model,
            system_prompt: "",
            history: &texts,
            state: Some("State.".into()),
            tools: &[],
            forbids_tools: false,
        };
        let has_breakpoint = |message| json!(message)["content"][0]["cache_control"].is_object();
        let breakpoints = Vec::from_iter(request.build_messages().into_iter().map(has_breakpoint));
        assert_eq!(breakpoints, [false, expected, expected, false], "{slug}");
    }
}

#[test]
fn appending_turn_preserves_cached_prefix() {
    for seed in 0..SEED_COUNT / 5 {
        let mut generator = HistoryGenerator { rng: StdRng::seed_from_u64(seed), marker_count: 0 };
        let mut history = generator.generate_history();
        let slug = generator.choose(&SLUGS);
        let build_messages = |history: &[Message]| {
            json!(super::history::normalize_history(history, slug, &Rules::for_model(slug)))
        };
        let before = build_messages(&history);
        history.push(Message::from_assistant_text("Answer.".into()));
        history.extend(generator.generate_history());
        let after = build_messages(&history);
        assert!(get_items(&after).starts_with(get_items(&before)), "seed {seed}");
    }
}
