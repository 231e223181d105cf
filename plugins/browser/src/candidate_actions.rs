//! The actions that are offered to the decision model.
//!
//! The model only picks from this list, so neither its output nor a page's content becomes a
//! selector, a position or text to type.

use std::collections::HashMap;
use std::rc::Rc;

use crate::action::{Action, ClickKind};
use crate::outline::Quoted;
use crate::page::Page;
use crate::target::Target;

/// For one question. Decision models accept up to 255.
const MAX_OPTION_COUNT: usize = 250;

/// The earlier steps of a goal.
#[derive(Default)]
pub struct History<'a> {
    /// `None` if it failed.
    pub previous_action: Option<&'a Action>,
    pub has_navigated: bool,
    pub had_ineffective_action: bool,
}

/// Returns the actions that could change the part of `page` that the outline shows.
pub fn list_candidates(page: &Page, values: &[String], history: &History) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut containers = vec![(None, page.scroll.as_ref())];
    let controls = page.list_controls(page.get_view());
    for control in controls.filter(|control| !control.has_state("disabled")) {
        let shared = Rc::new(control.clone());
        if control.value.is_none() || control.is_partial {
            containers.push((Some(shared.clone()), control.scroll.as_ref()));
        }
        match control.role.as_str() {
            "scrollable" | "progressbar" | "meter" => {}
            "select" => actions.extend(
                (control
                    .options
                    .iter()
                    .filter(|option| !control.selected_options.contains(option)))
                .map(|option| Action::Select(Some(shared.clone()), option.clone())),
            ),
            // A combobox opens on a click. Other fields need none.
            role if control.editable && role != "combobox" => {}
            _ => {
                let target = Target::Control(shared.clone());
                let kinds = [ClickKind::Single, ClickKind::Double, ClickKind::Right];
                actions.extend(kinds.map(|kind| Action::Click(target.clone(), kind, Vec::new())));
                actions.push(Action::Hover(target));
            }
        }
        if control.editable && !control.is_partial {
            let new_values = values
                .iter()
                .filter(|value| control.value.as_deref().unwrap_or_default() != *value);
            actions.extend(new_values.map(|value| Action::Type(shared.clone(), value.clone())));
        }
    }
    if let Some(Action::Type(..)) = history.previous_action {
        actions.push(Action::Press(None, "Enter".into()));
    }
    if page.is_modal {
        actions.push(Action::Press(None, "Escape".into()));
    }
    for (container, scroll) in containers {
        let directions = scroll.into_iter().flat_map(|scroll| &scroll.directions);
        actions.extend(directions.map(|&direction| Action::Scroll(container.clone(), direction)));
    }
    actions.extend(history.has_navigated.then_some(Action::Back));
    actions.extend((page.is_busy || history.had_ineffective_action).then_some(Action::Wait));
    actions
}

/// Distinguishes an action from the others of its operation.
pub fn format_label(action: &Action) -> String {
    let target = action.get_control().map(|control| format!("{control} [ref={}]", control.r#ref));
    let target = target.unwrap_or_else(|| "the page".into());
    match action {
        Action::Type(_, text) | Action::Select(_, text) => format!("{target} ← {}", Quoted(text)),
        _ => target,
    }
}

/// Keeps at most [`MAX_OPTION_COUNT`] actions per operation, in their original order.
///
/// Options that `goal` mentions have priority. The rest are taken round-robin across controls, so
/// that a long list does not displace a later one.
pub fn limit_candidates(actions: &[Action], goal: &str) -> Vec<Action> {
    let (goal, mut counts_by_control) = (goal.to_lowercase(), HashMap::new());
    let mut ranking = Vec::from_iter(actions.iter().enumerate().map(|(index, action)| {
        let is_in_goal =
            matches!(action, Action::Select(_, text) if goal.contains(&text.to_lowercase()));
        let key = (action.get_operation(), action.get_control().map(|control| control.r#ref.0));
        let rank = *counts_by_control.entry(key).and_modify(|count| *count += 1).or_insert(0);
        (!is_in_goal, rank, index)
    }));
    ranking.sort_unstable();
    let mut counts_by_operation = HashMap::new();
    ranking.retain(|&(.., index)| {
        let entry = counts_by_operation.entry(actions[index].get_operation());
        *entry.and_modify(|count| *count += 1).or_insert(1) <= MAX_OPTION_COUNT
    });
    ranking.sort_unstable_by_key(|&(.., index)| index);
    ranking.into_iter().map(|(.., index)| actions[index].clone()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn limit_keeps_later_field_and_option_in_goal() {
        let countries = Vec::from_iter((100..400).map(|number| format!("Land {number}")));
        let page = serde_json::from_value(json!({"items": [
            {"kind": "control", "ref": 1, "role": "select", "name": "Country", "options": countries},
            {"kind": "control", "ref": 2, "role": "select", "name": "Size", "options": ["XL"]},
        ]}));
        let actions = list_candidates(&page.unwrap(), &[], &History::default());
        let actions = limit_candidates(&actions, "Ship to land 399");
        let values = Vec::from_iter(actions.iter().filter_map(Action::format_value));
        assert_eq!(values[MAX_OPTION_COUNT - 2..], ["Land 399", "XL"]);
    }

    #[test]
    fn omits_actions_without_effect() {
        let page = serde_json::from_value(json!({
            "scroll": {"directions": ["down"], "offset": [0, 0]},
            "items": [
                {"kind": "control", "ref": 1, "role": "textbox", "name": "Name", "editable": true, "value": "Ada"},
                {"kind": "control", "ref": 2, "role": "select", "name": "Size", "selectedOptions": ["S"], "options": ["S", "M"]},
                {"kind": "control", "ref": 3, "role": "button", "name": "Pay", "states": ["disabled"]},
                {"kind": "control", "ref": 4, "role": "link", "name": "Back"},
            ],
        }));
        let actions =
            list_candidates(&page.unwrap(), &["Ada".into(), "Bo".into()], &History::default());
        let format =
            |action: &Action| format!("{} {}", action.get_operation(), format_label(action));
        let expected = [
            r#"TYPE_TEXT textbox "Name" [ref=e1] ← "Bo""#,
            r#"SELECT select "Size" [ref=e2] ← "M""#,
            r#"CLICK link "Back" [ref=e4]"#,
            r#"DOUBLE_CLICK link "Back" [ref=e4]"#,
            r#"RIGHT_CLICK link "Back" [ref=e4]"#,
            r#"HOVER link "Back" [ref=e4]"#,
            "SCROLL_DOWN the page",
        ];
        assert_eq!(Vec::from_iter(actions.iter().map(format)), expected);
    }
}
