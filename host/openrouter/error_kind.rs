//! Classifies an API error. Servers share no error codes, so this is the one module that matches
//! on the text of their messages.

use http::StatusCode;
use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

/// A cause that the status code alone does not identify, and that a retry does not remove.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// `window` is the context window in tokens, if the error states it.
    ContextOverflow {
        window: Option<u64>,
    },
    ModelNotFound,
    ToolsUnsupported,
    ImagesUnsupported,
    TooManyImages,
    InvalidImage,
    /// The role order or a tool call id was rejected.
    InvalidHistory,
    /// The reasoning of an earlier response was rejected.
    InvalidReasoning,
    InvalidEffort,
    InvalidMaxTokens,
    /// The balance does not cover a response of the maximum length.
    MaxTokensUnaffordable,
    /// A rate limit that lasts too long to wait for, such as the daily limit of free models.
    QuotaExhausted {
        reset_time: Option<Timestamp>,
    },
    /// A spending limit of the key or the organization.
    BudgetExhausted,
    PrivacyRestricted,
    ContentFiltered,
}

/// The statuses of a rejected request. llama.cpp uses 500 and 501.
const REJECTED: &[u16] = &[400, 404, 413, 415, 422, 500, 501];

/// Each kind, with its possible statuses and a pattern for its lowercase message and codes. The
/// first match applies.
const PATTERNS: [(ErrorKind, &[u16], &str); 15] = [
    (
        ErrorKind::ContextOverflow { window: None },
        REJECTED,
        "context_length_exceeded|max_tokens_exceeded|exceed_context_size\
        |maximum (context|prompt|model) length|(prompt|input) is too long|context length is only\
        |exceeds? (the )?(available |model's )?context (window|limit|size|length)\
        |context size has been exceeded|input token count.* exceeds\
        |input tokens exceed the configured limit",
    ),
    (
        ErrorKind::PrivacyRestricted,
        &[400, 403, 404],
        "privacy_restricted|matching your data policy",
    ),
    (
        ErrorKind::ModelNotFound,
        REJECTED,
        "model[ _]not[ _]found|model_deprecated|not a valid model|(invalid|unknown) model\
        |model [^ ]+ (does not exist|not found)",
    ),
    (
        ErrorKind::ImagesUnsupported,
        REJECTED,
        "support (images|image input|vision|multimodal)|not a multimodal|at most 0 image\
        |(image input|images|image_url|vision) (is|are) (not|only) (supported|enabled)\
        |unknown variant .image_url",
    ),
    (
        ErrorKind::TooManyImages,
        REJECTED,
        "too (many images|much media)|at most [0-9]+ image|number of images",
    ),
    (
        ErrorKind::InvalidImage,
        REJECTED,
        "image_(too_large|too_small|parse_error|url)|(invalid|unsupported|valid|corrupt)[ _]image\
        |(process|load|decode|identify) (the |input )?image|[.]image[.]\
        |image (exceeds|dimensions|data|is not valid|is too|does not match)",
    ),
    (
        ErrorKind::InvalidHistory,
        REJECTED,
        "unexpected role|roles must alternate|invalid_request_message_order\
        |tool[ _](call|use)[ _.]ids? ?(was|should|must|:)|ids must be unique",
    ),
    (
        ErrorKind::InvalidEffort,
        REJECTED,
        "reasoning is mandatory|reasoning[_.]effort|does not support thinking",
    ),
    (
        ErrorKind::InvalidReasoning,
        REJECTED,
        "thought[ _]signature|signature.* thinking|thinking.? block|encrypted[ _]content\
        |reasoning_(content|details)|of type .reasoning|[.'\"]reasoning['\":]",
    ),
    (
        ErrorKind::ToolsUnsupported,
        REJECTED,
        "support tool|requires --(jinja|enable-auto-tool-choice)\
        |(tools?|tool use|function calling) (is|are) not (supported|enabled)",
    ),
    (ErrorKind::InvalidMaxTokens, &[400, 422], "max_(completion_|output_)?tokens"),
    (ErrorKind::MaxTokensUnaffordable, &[402], "fewer max_tokens|weight_exceeds_budget"),
    (
        ErrorKind::QuotaExhausted { reset_time: None },
        &[429],
        "free-models-per-day|insufficient_quota",
    ),
    (
        ErrorKind::BudgetExhausted,
        &[402, 403],
        "openrouter_(guardrail_budget|workspace_budget|key_limit)|key limit exceeded",
    ),
    (ErrorKind::ContentFiltered, &[400, 403], "content_policy_violation|requires moderation"),
];

/// Each alternative has one group, the size of the context window.
const WINDOW_PATTERN: &str = "(?:context|prompt|model) length (?:is only |is |of |\\()([0-9,]+)\
    |([0-9]+) maximum|context limit: [0-9 +]+> ([0-9]+)|tokens allowed \\(?([0-9]+)\
    |context size \\(([0-9]+)|configured limit of ([0-9]+)";

impl ErrorKind {
    /// `error` is the JSON that `message` was found in.
    pub(super) fn classify(
        status: Option<StatusCode>,
        message: &str,
        error: &Value,
    ) -> Option<Self> {
        let mut text = message.to_owned();
        append_codes(error, &mut text);
        text.make_ascii_lowercase();
        let matching = PATTERNS.iter().find(|(_, statuses, pattern)| {
            status.is_none_or(|status| statuses.contains(&status.as_u16()))
                && compile_pattern(pattern).is_match(&text)
        });
        let is_too_large = status == Some(StatusCode::PAYLOAD_TOO_LARGE);
        let default = is_too_large.then_some(Self::ContextOverflow { window: None });
        Some(match matching.map(|&(kind, ..)| kind).or(default)? {
            Self::ContextOverflow { .. } => {
                Self::ContextOverflow { window: find_context_window(&text, error) }
            }
            kind => kind,
        })
    }

    /// Returns `None` where the only remedy is a flag.
    pub(super) fn get_remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::ContextOverflow { .. } => {
                "Shorten the input, or choose a model with a larger context window."
            }
            Self::ModelNotFound => "Check the model slug at https://openrouter.ai/models.",
            Self::ToolsUnsupported => {
                "Choose a model that can call tools, or enable tool calling in your server."
            }
            Self::ImagesUnsupported
            | Self::TooManyImages
            | Self::InvalidImage
            | Self::InvalidHistory
            | Self::InvalidReasoning => "Try another model.",
            Self::InvalidEffort | Self::InvalidMaxTokens => return None,
            Self::MaxTokensUnaffordable => "Add credits at https://openrouter.ai/credits.",
            Self::QuotaExhausted { .. } => "Raise the account's quota, or choose another model.",
            Self::BudgetExhausted => {
                "Raise the spending limit of the key or its organization, or wait for its reset."
            }
            Self::PrivacyRestricted => {
                "Choose another model, or see https://openrouter.ai/settings/privacy."
            }
            Self::ContentFiltered => "Rephrase the input, or choose another model.",
        })
    }
}

/// Appends the symbolic codes in `error`. Other fields may quote the request, so they are ignored.
fn append_codes(error: &Value, text: &mut String) {
    match error {
        Value::Array(errors) => errors.iter().for_each(|error| append_codes(error, text)),
        Value::Object(fields) => {
            for (name, value) in fields {
                match (name.as_str(), value) {
                    (
                        "code" | "type" | "error_type" | "provider_code" | "limit_source"
                        | "reason",
                        Value::String(code),
                    ) => {
                        text.extend(["\n", code]);
                    }
                    // A provider's own error arrives as JSON inside a string.
                    ("raw" | "message", Value::String(json)) => {
                        append_codes(&serde_json::from_str(json).unwrap_or_default(), text);
                    }
                    ("error" | "metadata" | "availability" | "detail" | "raw", nested) => {
                        append_codes(nested, text);
                    }
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

fn find_context_window(text: &str, error: &Value) -> Option<u64> {
    let reported_length = error["n_ctx"].as_u64().or(error["error"]["n_ctx"].as_u64());
    reported_length.or_else(|| {
        let (_, [digits]) = compile_pattern(WINDOW_PATTERN).captures(text)?.extract();
        digits.replace(',', "").parse().ok()
    })
}

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are constants")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn recognizes_context_overflow_and_its_window() {
        for message in [
            "This endpoint's maximum context length is 8192 tokens. However, you requested 9000",
            "This model's maximum context length is 8192 tokens. However, your messages resulted",
            "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in",
            "prompt is too long: 9000 tokens > 8192 maximum",
            "input length and `max_tokens` exceed context limit: 8000 + 1000 > 8192, decrease",
            "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
            "Prompt contains 9000 tokens, too large for model with 8192 maximum context length",
            "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
            "Input length (9000) exceeds model's maximum context length (8192).",
            "You passed 9000 input tokens. However, the model's context length is only 8192 tokens",
            "request (9000 tokens) exceeds the available context size (8192 tokens), try",
        ] {
            let expected = ErrorKind::ContextOverflow { window: Some(8192) };
            assert_eq!(
                ErrorKind::classify(None, message, &Value::Null),
                Some(expected),
                "{message}"
            );
        }
    }

    #[test]
    fn recognizes_other_kinds() {
        use ErrorKind::*;
        for (status, message, expected) in [
            (404, "No endpoints found that support image input", ImagesUnsupported),
            (500, "image input is not supported - hint: provide the mmproj", ImagesUnsupported),
            (
                400,
                "Invalid content type. image_url is only supported by certain models.",
                ImagesUnsupported,
            ),
            (400, "At most 0 image(s) may be provided in one request.", ImagesUnsupported),
            (400, "acme/m is not a multimodal model", ImagesUnsupported),
            (400, "At most 4 image(s) may be provided in one request.", TooManyImages),
            (400, "Total number of images exceeds the maximum allowed of 8.", TooManyImages),
            (400, "Could not process image", InvalidImage),
            (
                413,
                "messages.1.content.0.image.source.base64: image exceeds 5 MB maximum",
                InvalidImage,
            ),
            (500, "Failed to load image or audio file", InvalidImage),
            (400, "Unexpected role 'user' after role 'tool'", InvalidHistory),
            (500, "Conversation roles must alternate user/assistant/user/...", InvalidHistory),
            (400, "Tool call id was call_0 but must be a-z, A-Z, 0-9", InvalidHistory),
            (
                400,
                "messages.1.content.0: Invalid `signature` in `thinking` block",
                InvalidReasoning,
            ),
            (400, "The encrypted content for item rs_1 could not be verified.", InvalidReasoning),
            (400, "Corrupted thought signature.", InvalidReasoning),
            (400, "property 'reasoning_content' is unsupported", InvalidReasoning),
            (
                400,
                "Reasoning is mandatory for this endpoint and cannot be disabled.",
                InvalidEffort,
            ),
            (400, "max_tokens: 99999 > 64000, which is the maximum allowed", InvalidMaxTokens),
            (
                402,
                "This request requires more credits, or fewer max_tokens.",
                MaxTokensUnaffordable,
            ),
            (404, "No endpoints found that support tool use.", ToolsUnsupported),
            (500, "tools param requires --jinja flag", ToolsUnsupported),
            (404, "The model `acme/image-1` does not exist", ModelNotFound),
            (429, "Rate limit exceeded: free-models-per-day", QuotaExhausted { reset_time: None }),
        ] {
            let kind = ErrorKind::classify(status.try_into().ok(), message, &Value::Null);
            assert_eq!(kind, Some(expected), "{message}");
        }
    }

    #[test]
    fn leaves_transient_errors_unclassified() {
        for (status, message) in [
            (429, "Input tokens exceed the configured limit of 30000 tokens per minute"),
            (500, "acme/flash-image failed to respond"),
            (503, "Failed to load image: the service is overloaded"),
        ] {
            assert_eq!(ErrorKind::classify(status.try_into().ok(), message, &Value::Null), None);
        }
    }

    #[test]
    fn reads_codes_but_not_a_quoted_request() {
        let classify = |error| ErrorKind::classify(None, "Bad request", &error);
        assert_eq!(
            classify(json!({"error": {"type": "exceed_context_size_error", "n_ctx": 4096}})),
            Some(ErrorKind::ContextOverflow { window: Some(4096) })
        );
        assert_eq!(classify(json!({"input": {"code": "context_length_exceeded"}})), None);
    }
}
