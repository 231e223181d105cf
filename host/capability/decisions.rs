//! A guest's questions to the decision model.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Access, Denial, Grant};
use crate::openrouter::{self, Decisions, Question};

#[derive(Debug, thiserror::Error)]
pub enum DecisionError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("`state` is not JSON: {0}.")]
    InvalidState(#[from] serde_json::Error),
    #[error("`questions` is empty.")]
    NoQuestions,
    #[error("Duplicate question id {0:?}.")]
    DuplicateId(String),
    #[error("Question {0:?} has no `options`.")]
    NoOptions(String),
    #[error(transparent)]
    Api(#[from] openrouter::Error),
}

impl Access {
    /// The user selects the model, and the guest never receives the key.
    pub async fn decide(
        &self,
        state: &str,
        questions: Vec<(String, Question)>,
    ) -> Result<Decisions, DecisionError> {
        let services = self.get_services(Grant::Decisions)?;
        let state: Value = serde_json::from_str(state)?;
        let mut questions_by_id = IndexMap::new();
        for (id, question) in &questions {
            if question.get_options().is_empty() {
                return Err(DecisionError::NoOptions(id.clone()));
            }
            if questions_by_id.insert(id.as_str(), question).is_some() {
                return Err(DecisionError::DuplicateId(id.clone()));
            }
        }
        if questions_by_id.is_empty() {
            return Err(DecisionError::NoQuestions);
        }
        Ok(services.client.decide(&services.decision_model, &state, &questions_by_id).await?)
    }
}
