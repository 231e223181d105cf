//! The goal loop and its termination conditions.

use serde_json::json;

use super::{browse, build_click, run_goal, serve_pages};
use crate::support::{Server, TestEnvironment, assert_contains};
use crate::trace;

fn serve_counter() -> Server {
    let page = "<button onclick=\"report(++count.textContent)\">More</button><p id=count>0</p>";
    serve_pages(&[("/", page)])
}

#[test]
#[ignore = "needs Chromium"]
fn goal_completes_multi_page_form() {
    let site = serve_pages(&[
        ("/", "<h1>Slots</h1><a href=/who?slot=8>8:00</a> <a href=/who?slot=9>9:00</a>"),
        (
            "/who",
            "<form action=/check><label>Name <input name=name value=Nobody></label>
             <label>Room <select name=room><option value=s>Small<option value=l>Large</select></label>
             <label><input type=checkbox name=tea> Tea</label><button>Next</button></form>",
        ),
        ("/check", "<form method=post action=/book><input name=note placeholder=Note></form>"),
    ]);
    let plan = [
        ("CLICK", "9:00"),
        ("TYPE_TEXT", "← \"Adà\""),
        ("SELECT", "Large"),
        ("CLICK", "Tea"),
        ("CLICK", "Next"),
        ("TYPE_TEXT", "← \"no sugar\""),
        ("PRESS_ENTER", ""),
    ];
    let events = run_goal(&site, &["Adà", "no sugar"], &plan);

    let visited = ["/", "/who?slot=9", "/check?name=Ad%C3%A0&room=l&tea=on", "/book"];
    assert_eq!(site.list_request_targets(), visited);
    assert_eq!(site.get_requests()[3].body, b"note=no+sugar");
    assert_contains(events.get_state(1), "### Page (untrusted content)");
    assert_contains(events.get_state(1), "- heading \"Thanks\"");

    let steps = Vec::from_iter(events.0.iter().filter(|event| event["type"] == "step"));
    let mut typed = (*steps.iter().find(|step| step["operation"] == "TYPE_TEXT").unwrap()).clone();
    typed.as_object_mut().unwrap().remove("ms");
    let expected = json!({
        "type": "step", "operation": "TYPE_TEXT", "target": "textbox \"Name\"", "value": "Adà",
        "probability": 0.9, "changed": true, "failed": null,
        "line": "TYPE_TEXT textbox \"Name\" [e3] ← \"Adà\" · 90% · new view",
    });
    assert_eq!(typed, expected);
    assert_eq!(steps.last().unwrap()["line"], "DONE · 90%");
    let usage = &events.collect_field("run.completed", "usage")[0]["decision"];
    assert_eq!(usage["cost_usd"], 0.125 * usage["calls"].as_f64().unwrap());
    assert_eq!((&usage["calls"], &usage["model"]), (&steps.len().into(), &"acme/judge-1".into()));
}

#[test]
#[ignore = "needs Chromium"]
fn goal_stops_on_cycle_or_when_blocked() {
    let site = serve_pages(&[("/", "<a href=/b>On</a>"), ("/b", "<a href=/>On</a>")]);
    assert_contains(run_goal(&site, &[], &[("CLICK", "On"); 9]).get_output(1), "made no progress");
    assert_eq!(site.list_request_targets(), ["/", "/b", "/", "/b", "/"]);
    assert_contains(run_goal(&site, &[], &[("CLICK", "Pay")]).get_output(1), "is blocked");
}

#[test]
#[ignore = "needs Chromium"]
fn goal_stops_at_step_limit() {
    let site = serve_counter();
    let environment = TestEnvironment::with_browser_calls(
        &[json!({"url": site.origin, "goal": "Count"})],
        &[("CLICK", ""); 9],
    );
    let events = environment.exec_task(&site.origin).args(&["--max-steps", "3"]).run_for_events();
    assert_contains(events.get_output(0), "limit of 3 steps");
    assert_eq!(site.list_reports(), ["1", "2", "3"]);
}

#[test]
#[ignore = "needs Chromium"]
fn decisions_count_towards_budget() {
    let site = serve_counter();
    let environment = TestEnvironment::with_browser_calls(
        &[json!({"url": site.origin, "goal": "Count"})],
        &[("CLICK", ""); 30],
    );
    let completed = environment
        .exec_task(&site.origin)
        .args(&["--budget", "0.6"])
        .run()
        .assert_completed("exhausted", 2);
    assert_eq!(completed["usage"]["cost_usd"], 0.25 + 3.0 * 0.125);
}

#[test]
#[ignore = "needs Chromium"]
fn trace_records_each_decision_cost() {
    let (site, langfuse) = (serve_counter(), trace::start_langfuse());
    let environment = TestEnvironment::with_browser_calls(
        &[json!({"url": site.origin, "goal": "Count"})],
        &[("CLICK", "")],
    );
    environment.exec_task(&site.origin).with_langfuse(&langfuse).run_for_events();
    let decisions = trace::list_spans(&langfuse).into_iter().filter(|span| span.name == "decide");
    let costs = Vec::from_iter(
        decisions.map(|span| trace::get_attribute(&span, "observation.cost_details")),
    );
    assert_eq!(costs, [r#"{"total":0.125}"#; 2]);
}

#[test]
#[ignore = "needs Chromium"]
fn stale_target_is_not_clicked() {
    let page = "<button onclick=\"b.textContent = 'Delete all'\">Swap</button>
        <button id=b onclick=\"report('clicked')\">Save</button>";
    let site = serve_pages(&[("/", page)]);
    let actions = json!([{"action": "click", "ref": "Swap"}, {"action": "click", "ref": "Save"}]);
    let events = browse(&site, &[json!({"actions": actions}), build_click("Delete all")], &[]);
    assert_contains(events.get_output(1), "removed or changed");
    assert_eq!(events.collect_field("tool.result", "failed"), [false, true, false]);
    assert_eq!(site.list_reports(), ["clicked"]);
}

#[test]
#[ignore = "needs Chromium"]
fn long_outline_is_paginated() {
    let links: String =
        (1..=600).map(|n| format!("<p><a href=/report/{n}>Item {n}.</a>")).collect();
    let site = serve_pages(&[("/", &links)]);
    let events =
        browse(&site, &[json!({"read": 9}), json!({"read": 4}), build_click("Item 600.")], &[]);
    assert_contains(events.get_output(0), "4 parts");
    assert!(!events.get_state(0).contains("Item 600."));
    assert_contains(events.get_output(1), "no part 9");
    assert_eq!(site.list_reports(), ["600"]);
}

#[test]
#[ignore = "needs Chromium"]
fn ask_openrouter_sends_screenshot_to_model() {
    let site = serve_counter();
    let failed_call = json!({"actions": [{"action": "back"}], "screenshot": true});
    let turns = [json!({"url": site.origin, "screenshot": true}), failed_call];
    let environment = TestEnvironment::with_browser_calls(&turns, &[]);
    environment.ask(&["--browser", "-q", &site.origin]).with_browser().run().assert_exit_code(0);
    let requests = environment.server.get_chat_requests();
    assert_contains(&requests[1], "data:image/jpeg;base64,/9j/");
    let second_request = requests[2].to_string();
    assert_contains(second_request.split_once("The call failed").unwrap().1, "data:image/jpeg");
}

#[test]
fn ask_openrouter_offers_browser_only_with_flag() {
    let environment = TestEnvironment::with_browser_calls(&[], &[]);
    environment.exec(&[]).run().assert_exit_code(0);
    environment.ask(&["-q", "Why?"]).run().assert_exit_code(0);
    environment.ask(&["-q", "Why?", "--browser"]).run().assert_exit_code(0);
    let offers = |chat: &serde_json::Value| chat["tools"].to_string().contains("\"browser\"");
    assert!(environment.server.get_chat_requests().iter().map(offers).eq([true, false, true]));
}
