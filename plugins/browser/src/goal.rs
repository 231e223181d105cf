//! The goal loop: take a snapshot, let the decision model pick an action, and perform it.

use std::collections::HashSet;

use serde_json::json;
use toolhost_sdk::browser;

use crate::action::Action;
use crate::candidate_actions::{self, History};
use crate::decision::{self, Decision};
use crate::error::Error;
use crate::session::Session;

/// The limit on consecutive actions that fail, change nothing, or return to an earlier state.
const MAX_STALL_COUNT: u32 = 3;
/// The number of log lines that the decision model receives.
const HISTORY_LINE_COUNT: usize = 12;

#[derive(Debug, thiserror::Error)]
pub enum GoalResult {
    #[error("The decision model says that the goal is reached. Check that against the page.")]
    Done,
    #[error("Not reached: the decision model is blocked. Use `actions`, or give more `values`.")]
    Blocked,
    #[error("Not reached: {MAX_STALL_COUNT} consecutive actions made no progress. Use `actions`.")]
    Stalled,
    #[error("Not reached within the limit of {0} steps.")]
    StepLimit(u32),
}

pub fn run_goal_loop(
    session: &mut Session,
    goal: &str,
    values: &[String],
) -> Result<GoalResult, Error> {
    let max_steps = browser::max_steps();
    let start_url = session.page.url.clone();
    let mut fingerprints = HashSet::from([session.page.compute_fingerprint()]);
    let mut stall_count = 0;
    // The actions that had no effect on the page in its current state.
    let mut ineffective_actions = Vec::new();
    let mut previous_action = None;
    let mut has_waited_for_load = false;

    for _ in 0..max_steps {
        let page = &session.page;
        let history = History {
            previous_action: previous_action.as_ref(),
            has_navigated: page.url != start_url,
            had_ineffective_action: !ineffective_actions.is_empty(),
        };
        let mut candidates = candidate_actions::list_candidates(page, values, &history);
        candidates.retain(|action| !ineffective_actions.contains(&get_action_key(action)));
        let candidates = candidate_actions::limit_candidates(&candidates, goal);
        let lines = Vec::from_iter(session.log.lines());
        let state = json!({
            "goal": goal,
            "values": values,
            "done_so_far": lines[lines.len().saturating_sub(HISTORY_LINE_COUNT)..],
            "page": page.format_outline(page.get_view()),
        });

        let (action, probability) = match decision::request_decision(&state, &candidates)? {
            (Decision::Perform(action), probability) => (action, probability),
            // Content that is still loading may change the decision.
            (Decision::Done | Decision::Blocked, _) if page.is_busy && !has_waited_for_load => {
                has_waited_for_load = true;
                (Action::Wait, None)
            }
            (Decision::Done, probability) => {
                session.log_final_step("DONE", probability);
                return Ok(GoalResult::Done);
            }
            (Decision::Blocked, probability) => {
                session.log_final_step("BLOCKED", probability);
                return Ok(GoalResult::Blocked);
            }
        };

        let result = session.perform_action(&action, probability)?;
        if result.has_changed {
            ineffective_actions.clear();
        } else if result.has_failed || !is_preparatory(&action) {
            ineffective_actions.push(get_action_key(&action));
        }
        let is_new_state = fingerprints.insert(session.page.compute_fingerprint());
        stall_count = if is_new_state && !result.has_failed { 0 } else { stall_count + 1 };
        if stall_count == MAX_STALL_COUNT {
            return Ok(GoalResult::Stalled);
        }
        previous_action = (!result.has_failed).then_some(action);
    }
    Ok(GoalResult::StepLimit(max_steps))
}

/// Whether another mouse action on the same target may succeed although `action` had no effect.
fn is_preparatory(action: &Action) -> bool {
    matches!(action, Action::Hover(_))
        || action.get_control().is_some_and(|control| control.role == "gridcell")
}

/// All mouse actions on one target have the same key.
fn get_action_key(action: &Action) -> (&'static str, String) {
    (decision::get_question_id(action.get_operation()), candidate_actions::format_label(action))
}
