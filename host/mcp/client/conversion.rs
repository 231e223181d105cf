//! Converts tools, arguments and results between the protocol's types and the host's.

use std::sync::{Arc, LazyLock};

use base64::prelude::*;
use regex::Regex;
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ResourceContents};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::limits::MAX_TOOL_DEFINITION_BYTES;
use crate::plugin::compute_digest;
use crate::redactor::Redactor;
use crate::tool::{Image, Tool, ToolDefinition, ToolResult};

/// The longest tool name that model providers accept.
const MAX_NAME_LENGTH: usize = 64;
const MAX_SERVER_NAME_LENGTH: usize = 32;
const NAME_DIGEST_LENGTH: usize = 6;

/// A server's tools as they are offered to the model.
#[derive(Default, Deserialize, Serialize)]
pub struct ToolList {
    pub tools: Vec<RemoteTool>,
    /// One message for each tool that was skipped.
    pub warnings: Vec<String>,
    pub(super) source_digest: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct RemoteTool {
    /// The name by which the server knows the tool.
    pub remote_name: String,
    pub definition: Arc<ToolDefinition>,
}

enum Content {
    Text(String),
    Image(Image),
}

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("The arguments are not a valid JSON object: {0}")]
    InvalidJson(#[from] serde_json::Error),
    #[error("The integer {0} exceeds 64 bits, and would be rounded on its way to an MCP server.")]
    IntegerOverflow(String),
}

impl ToolList {
    pub(super) fn new(
        server_name: &str,
        remote_tools: &[model::Tool],
        redactor: &Redactor,
    ) -> Self {
        let source_digest = Self::compute_source_digest(remote_tools);
        let mut list = Self { source_digest, ..Self::default() };
        let prefix = format_tool_prefix(server_name);
        for tool in remote_tools {
            let name = prefix.clone() + &sanitize_name(&tool.name, MAX_NAME_LENGTH - prefix.len());
            match convert_tool(&name, tool, redactor) {
                Some(definition) => {
                    list.tools.push(RemoteTool { remote_name: tool.name.to_string(), definition });
                }
                None => list.warnings.push(format!(
                    "Skipped the MCP tool {name}: its description and schema exceed the size \
                     limit of {MAX_TOOL_DEFINITION_BYTES}."
                )),
            }
        }
        list
    }

    pub(super) fn compute_source_digest(remote_tools: &[model::Tool]) -> String {
        compute_digest(&serde_json::to_vec(remote_tools).expect("tools have string keys"))
    }
}

/// Returns true if `name` can appear unchanged and unambiguously in its tools' names.
pub fn is_valid_server_name(name: &str) -> bool {
    !name.contains("__") && format_tool_prefix(name) == format!("{name}__")
}

/// Returns `SERVER__`.
pub fn format_tool_prefix(server_name: &str) -> String {
    // Some providers reject a name that starts with a digit or a hyphen.
    let is_valid_start = server_name.starts_with(|c: char| c.is_ascii_alphabetic());
    let padding = if is_valid_start { "" } else { "_" };
    format!("{padding}{}__", sanitize_name(server_name, MAX_SERVER_NAME_LENGTH))
}

/// Returns `name` if model providers accept it. A changed name gets a digest, which keeps it unique.
fn sanitize_name(name: &str, max_length: usize) -> String {
    let mut sanitized = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if sanitized != name || name.len() > max_length {
        sanitized.truncate(max_length - NAME_DIGEST_LENGTH - 1);
        sanitized.extend(["_", &compute_digest(name.as_bytes())[..NAME_DIGEST_LENGTH]]);
    }
    sanitized
}

/// A schema that model providers would reject moves into the description, and a permissive one
/// replaces it. Returns `None` if the tool is too large either way.
fn convert_tool(
    name: &str,
    tool: &model::Tool,
    redactor: &Redactor,
) -> Option<Arc<ToolDefinition>> {
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
    let description = redactor.redact(description);
    let schema_text = redactor.redact(&json!(tool.input_schema).to_string());
    let create_definition = |description: &str, schema: &Value| {
        let definition = Tool::new(name, description, schema).ok()?.definition;
        let size = description.len() + definition.parameters.get().len();
        (size <= MAX_TOOL_DEFINITION_BYTES.0).then_some(definition)
    };
    if description.len() + schema_text.len() > MAX_TOOL_DEFINITION_BYTES.0 {
        return None;
    }
    let schema: Value = serde_json::from_str(&schema_text).unwrap_or_default();
    create_definition(&description, &schema).or_else(|| {
        let names = schema["properties"].as_object().into_iter().flat_map(JsonObject::keys);
        let properties = JsonObject::from_iter(names.map(|name| (name.clone(), json!({}))));
        create_definition(
            &format!("{description}\n\nThe arguments must match this JSON Schema: {schema_text}"),
            &json!({"type": "object", "properties": properties, "additionalProperties": true}),
        )
    })
}

/// rmcp holds arguments as a `serde_json::Value`, so an integer that it would round is an error.
pub fn parse_arguments(text: &str) -> Result<JsonObject, ArgumentError> {
    static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid")
    });
    if matches!(text.trim(), "" | "null") {
        return Ok(JsonObject::new());
    }
    let arguments = serde_json::from_str(text)?;
    let mut tokens = STRING_OR_NUMBER.find_iter(text).map(|token| token.as_str());
    let overflows = |token: &&str| {
        !token.contains(['"', '.', 'e', 'E'])
            && token.parse::<i64>().is_err()
            && token.parse::<u64>().is_err()
    };
    tokens
        .find(overflows)
        .map_or(Ok(arguments), |it| Err(ArgumentError::IntegerOverflow(it.into())))
}

/// Content that a model cannot read is replaced by a note that names it.
pub fn convert_result(result: CallToolResult) -> ToolResult {
    let (mut parts, mut images) = (Vec::new(), Vec::new());
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    // A server that sends both repeats the structured content as text.
    parts.extend(result.structured_content.filter(|_| !has_text).map(|it| it.to_string()));
    for block in result.content {
        match convert_block(block) {
            Content::Text(text) => parts.push(text),
            Content::Image(image) => images.push(image),
        }
    }
    let text = parts.join("\n");
    match result.is_error {
        Some(true) => ToolResult::from_error(text),
        _ => ToolResult { images, ..ToolResult::from_text(text) },
    }
}

fn convert_block(block: ContentBlock) -> Content {
    match block {
        ContentBlock::Text(content) => Content::Text(content.text),
        ContentBlock::Image(image) => decode_binary(&image.mime_type, &image.data),
        ContentBlock::Audio(audio) => decode_binary(&audio.mime_type, &audio.data),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                Content::Text(format!("Resource {uri}:\n{text}"))
            }
            ResourceContents::BlobResourceContents { uri, blob, .. } => decode_binary(&uri, &blob),
            resource => Content::Text(json!(resource).to_string()),
        },
        block => Content::Text(json!(block).to_string()),
    }
}

/// `label` names the data in the note that replaces anything but a valid image.
fn decode_binary(label: &str, base64: &str) -> Content {
    match BASE64_STANDARD.decode(base64).map(Image::from_bytes) {
        Ok(Ok(image)) => Content::Image(image),
        Ok(Err(error)) => Content::Text(format!("[Omitted {label}: it {error}.]")),
        Err(_) => Content::Text(format!("[Omitted {label}: it is not valid Base64.]")),
    }
}
