//! Sums the tokens, cost and time of a task's requests.

use std::time::Duration;

use super::AgentError;
use crate::openrouter::Usage;

/// The usage of one task. A request that failed is not included.
#[derive(Clone, Default)]
pub struct RunUsage {
    pub(crate) chat: ModelUsage,
    pub(crate) decision: ModelUsage,
}

/// The sums over the requests to one kind of model.
#[derive(Clone, Default)]
pub struct ModelUsage {
    /// The model that served the latest response; empty if there was none.
    pub model: String,
    pub request_count: u64,
    pub usage: Usage,
    pub duration: Duration,
}

impl RunUsage {
    /// Returns the cost in USD, or `None` if any response reported none.
    pub fn get_cost(&self) -> Option<f64> {
        (self.chat.usage + self.decision.usage).cost
    }

    pub(super) fn check_budget(&self, budget: Option<f64>) -> Result<(), AgentError> {
        match (budget, self.get_cost()) {
            (Some(budget), None) => Err(AgentError::BudgetUnenforceable(budget)),
            (Some(budget), Some(cost)) if cost > budget => {
                Err(AgentError::BudgetExceeded { cost, budget })
            }
            _ => Ok(()),
        }
    }
}

impl ModelUsage {
    pub(super) fn add_response(&mut self, model: &str, usage: Usage, duration: Duration) {
        model.clone_into(&mut self.model);
        self.request_count += 1;
        self.usage = self.usage + usage;
        self.duration += duration;
    }
}
