//! The messages of a conversation, as they are stored. A request contains normalized copies.

use std::borrow::Cow;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reasoning::Reasoning;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    System {
        content: String,
    },
    User {
        content: Content,
    },
    Assistant {
        /// `null` instead of empty in a turn that only calls tools.
        content: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
        #[serde(flatten)]
        reasoning: Reasoning,
        /// The slug that the request named. It is stored and never sent. Version 1 sessions lack it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    Tool {
        tool_call_id: String,
        content: Content,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Value>,
    },
    ImageUrl {
        image_url: ImageUrl,
    },
}

#[derive(Clone, Debug, Deserialize, Hash, Serialize)]
pub struct ImageUrl {
    url: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct ToolCall {
    pub id: String,
    pub function: Function,
    /// Gemini's thought signature, which must be sent back with the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Function {
    pub name: String,
    /// Exactly what the model sent, which may not be JSON.
    pub arguments: String,
}

impl Message {
    pub fn from_user_text(text: String) -> Self {
        Self::User { content: Content::Text(text) }
    }

    pub fn from_user_parts(parts: Vec<Part>) -> Self {
        Self::User { content: Content::Parts(parts) }
    }

    pub fn from_assistant_text(text: String) -> Self {
        let (tool_calls, reasoning) = Default::default();
        Self::Assistant { content: Some(text), tool_calls, reasoning, model: None }
    }

    pub fn from_tool_result(tool_call_id: String, text: String) -> Self {
        Self::Tool { tool_call_id, content: Content::Text(text) }
    }

    /// Returns the text content, without images, tool calls or reasoning.
    pub fn get_text(&self) -> Cow<'_, str> {
        match self {
            Self::System { content } => content.into(),
            Self::User { content } | Self::Tool { content, .. } => content.get_text(),
            Self::Assistant { content, .. } => content.as_deref().unwrap_or_default().into(),
        }
    }

    pub(super) fn list_images(&self) -> impl Iterator<Item = &ImageUrl> {
        let parts = match self {
            Self::User { content: Content::Parts(parts) } => &parts[..],
            _ => &[],
        };
        parts.iter().filter_map(|part| match part {
            Part::ImageUrl { image_url } => Some(image_url),
            Part::Text { .. } => None,
        })
    }

    /// Returns the content of a user or tool message.
    pub(super) fn get_input_content_mut(&mut self) -> Option<&mut Content> {
        match self {
            Self::User { content } | Self::Tool { content, .. } => Some(content),
            Self::System { .. } | Self::Assistant { .. } => None,
        }
    }
}

impl Content {
    /// Returns the text parts, joined as paragraphs.
    pub fn get_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Parts(parts) => {
                Vec::from_iter(parts.iter().filter_map(Part::get_text)).join("\n\n").into()
            }
        }
    }

    /// Appends `other` as a new paragraph or as new parts.
    pub(super) fn append_content(&mut self, mut other: Self) {
        match (&mut *self, &other) {
            (Self::Text(text), Self::Text(paragraph)) => text.extend(["\n\n", paragraph]),
            _ => self.convert_to_parts().append(other.convert_to_parts()),
        }
    }

    pub(super) fn convert_to_parts(&mut self) -> &mut Vec<Part> {
        match self {
            Self::Parts(parts) => parts,
            Self::Text(text) => {
                *self = Self::Parts(vec![Part::from_text(std::mem::take(text))]);
                self.convert_to_parts()
            }
        }
    }
}

impl Part {
    pub fn from_text(text: String) -> Self {
        Self::Text { text, cache_control: None }
    }

    pub fn from_image(media_type: &str, data: &[u8]) -> Self {
        let url = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(data));
        Self::ImageUrl { image_url: ImageUrl { url } }
    }

    /// Returns `None` for an image.
    pub fn get_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            Self::ImageUrl { .. } => None,
        }
    }
}
