//! The Decisions API: a model that selects among given options and generates no text.

use std::collections::HashMap;

use bytes::Bytes;
use http::Method;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use url::Url;

use super::{Client, Error, Usage};
use crate::limits::ByteSize;

const MAX_RESPONSE_BYTES: ByteSize = ByteSize::mib(4);

/// The description of each option, by name.
pub type Options = IndexMap<String, String>;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Question {
    Choice {
        instructions: String,
        #[serde(rename = "criteria")]
        options: Options,
    },
    Score {
        instructions: String,
        /// From lowest to highest.
        #[serde(rename = "criteria", serialize_with = "serialize_descriptions")]
        levels: Options,
    },
}

/// The result of one request.
pub struct Decisions {
    /// In the order of the questions.
    pub answers: Vec<Result<Answer, AnswerError>>,
    pub model: String,
    pub usage: Usage,
}

/// `None` is a value that the server did not report.
#[derive(Clone, Deserialize, Serialize)]
pub struct Answer {
    /// One of the options. For a score, the nearest level.
    pub choice: String,
    /// The expected value of the level index, for a [`Question::Score`].
    pub score: Option<f64>,
    pub confidence: Option<f64>,
    /// By the name of the option or level.
    pub probabilities: Option<IndexMap<String, f64>>,
}

/// The failure of one question. The other answers of the request are valid.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("The model refused to answer.")]
    Refused,
    #[error("The server's response is invalid: {0}.")]
    Invalid(String),
}

#[derive(Serialize)]
struct RequestBody<'a, S> {
    model: &'a str,
    state: S,
    questions: &'a IndexMap<&'a str, &'a Question>,
}

#[derive(Deserialize)]
struct ResponseBody {
    model: Option<String>,
    answers: Option<HashMap<String, RawAnswer>>,
    #[serde(default)]
    usage: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct RawAnswer {
    #[serde(rename = "type")]
    kind: Option<String>,
    choice: Option<String>,
    score: Option<f64>,
    confidence: Option<f64>,
    probabilities: Option<IndexMap<String, f64>>,
}

impl Client {
    /// Asks all `questions`, which are keyed by id, about `state` in one request.
    pub async fn decide(
        &self,
        model: &str,
        state: impl Serialize,
        questions: &IndexMap<&str, &Question>,
    ) -> Result<Decisions, Error> {
        let body = serde_json::to_vec(&RequestBody { model, state, questions })
            .expect("object keys are strings");
        let request = self.build_request(Method::POST, self.get_decisions_url(), body.into());
        let response = self.fetch_body(request, MAX_RESPONSE_BYTES, ResponseBody::parse).await?;

        let mut raw_answers = response.answers.unwrap_or_default();
        let answers = questions
            .iter()
            .map(|(id, question)| raw_answers.remove(*id).unwrap_or_default().validate(question));
        Ok(Decisions {
            answers: answers.collect(),
            model: response.model.unwrap_or_else(|| model.into()),
            usage: Usage::from_decision_json(&response.usage),
        })
    }

    /// OpenRouter serves every decision model only outside its versioned API.
    fn get_decisions_url(&self) -> Url {
        let is_openrouter = self.base_url.join("/").path().ends_with("/api/v1/");
        self.base_url.join(if is_openrouter { "/../alpha/decisions" } else { "/systemone" })
    }
}

impl Question {
    pub fn get_options(&self) -> &Options {
        match self {
            Self::Choice { options, .. } | Self::Score { levels: options, .. } => options,
        }
    }
}

impl ResponseBody {
    fn parse(body: Bytes) -> Result<Self, Error> {
        let response: Self = serde_json::from_slice(&body)
            .map_err(|error| Error::InvalidResponse(format!("it is not a decision ({error})")))?;
        match &response.error {
            Some(error) => Err(Error::from_json(error)),
            None => Ok(response),
        }
    }
}

impl RawAnswer {
    fn validate(self, question: &Question) -> Result<Answer, AnswerError> {
        let Self { kind, choice, score, confidence, probabilities } = self;
        let fail = |reason: String| Err(AnswerError::Invalid(reason));
        if let Some(confidence) = confidence.filter(|value| !(0.0..=1.0).contains(value)) {
            return fail(format!("its confidence, {confidence}, is not from 0 to 1"));
        }
        match (question, kind.as_deref(), choice, score) {
            (_, Some("refusal"), ..) => Err(AnswerError::Refused),
            (Question::Choice { options, .. }, None | Some("choice"), Some(choice), _) => {
                if !options.contains_key(&choice) {
                    return fail(format!("it selects {choice:?}, which was not offered"));
                }
                Ok(Answer { choice, score: None, confidence, probabilities })
            }
            (Question::Score { levels, .. }, None | Some("score"), _, Some(score)) => {
                let get_name = |index: usize| Some(levels.get_index(index)?.0.clone());
                // Rounded probabilities can put a score slightly outside of the scale.
                let Some(choice) = get_name(score.round() as usize).filter(|_| score > -0.5) else {
                    return fail(format!("its score, {score}, is outside of the scale"));
                };
                let name_level =
                    |(index, value): (String, f64)| Some((get_name(index.parse().ok()?)?, value));
                Ok(Answer {
                    choice,
                    score: Some(score.clamp(0.0, (levels.len() - 1) as f64)),
                    confidence,
                    probabilities: probabilities
                        .and_then(|by_index| by_index.into_iter().map(name_level).collect()),
                })
            }
            (Question::Choice { .. }, ..) => fail("it contains no choice".into()),
            (Question::Score { .. }, ..) => fail("it contains no score".into()),
        }
    }
}

fn serialize_descriptions<S: Serializer>(
    levels: &Options,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(levels.values())
}
