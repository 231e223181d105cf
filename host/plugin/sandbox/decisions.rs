//! Forwards a guest's `decisions` calls to the capability layer.

use std::time::Instant;

use wasmtime::Result;

use super::bindings::toolhost::plugin::decisions::{Answer, Host, Question};
use super::store_state::StoreState;
use crate::capability::DecisionError;
use crate::openrouter::{self, Decisions};
use crate::tool::CallEvent;

impl Host for StoreState {
    async fn decide(
        &mut self,
        state: String,
        questions: Vec<Question>,
    ) -> Result<Result<Vec<Answer>, String>> {
        let (context, start_time) = (self.context.get(), Instant::now());
        let questions = questions.into_iter().map(|Question { id, instructions, options }| {
            let options = options.into_iter().collect();
            (id, openrouter::Question::Choice { instructions, options })
        });
        let result = match context.count_decision(self.access.get_max_decision_count()) {
            Ok(()) => self.access.decide(&state, questions.collect()).await,
            Err(denial) => Err(denial.into()),
        };
        let is_denied = matches!(result, Err(DecisionError::Denied(_)));
        context.record_access("ask the decision model".into(), !is_denied);
        match result {
            Ok(Decisions { answers, model, usage }) => {
                context.report_event(
                    CallEvent::Decision { model, usage, duration: start_time.elapsed() },
                    0,
                )?;
                let answers = answers
                    .into_iter()
                    .map(|answer| answer.map(Answer::from).map_err(|error| error.to_string()));
                Ok(answers.collect())
            }
            Err(DecisionError::Denied(denial)) => {
                context.record_denial(denial);
                Ok(Err("The decision was denied.".into()))
            }
            Err(error) => Ok(Err(error.to_string())),
        }
    }
}

impl From<openrouter::Answer> for Answer {
    fn from(openrouter::Answer { choice, probabilities, .. }: openrouter::Answer) -> Self {
        Self { probability: probabilities.and_then(|it| it.get(&choice).copied()), choice }
    }
}
