//! Names and states agree with Chromium's accessibility tree.

use regex::Regex;
use serde_json::json;
use url::form_urlencoded;

use super::{read_outline, serve_pages};
use crate::support::TestEnvironment;

#[test]
#[ignore = "needs Chromium"]
fn names_match_chromium() {
    let site = serve_pages(&[("/", include_str!("names.html"))]);
    let environment = TestEnvironment::with_browser_calls(&[json!({"url": site.origin})], &[]);
    // This feature exposes the accessibility tree's names to the page, as `computedName`.
    environment.write_browser_script(
        "exec chromium --enable-blink-features=ComputedAccessibilityInfo \"$@\"",
    );
    let task =
        environment.exec_task(&site.origin).env("LLX_BROWSER", environment.path("~/browser"));
    let outline = task.run_for_events().get_state(0);

    let control_pattern = Regex::new(r#"(?m)^- \w+ "(.*?)".*\[ref="#).unwrap();
    let names = control_pattern.captures_iter(&outline).map(|captures| captures[1].to_owned());
    let report = site.list_reports().remove(0).replace('/', "&name=");
    let query = format!("name={report}");
    let expected = form_urlencoded::parse(query.as_bytes()).map(|(_, name)| name);
    assert_eq!(Vec::from_iter(names), Vec::from_iter(expected));
}

#[test]
#[ignore = "needs Chromium"]
fn reports_native_and_declared_states() {
    let page = "<div role=switch aria-checked=TRUE>Power</div>
        <button popovertarget=tip>Help</button><p popover id=tip>Text</p>
        <input aria-label=Email type=email value=ada><input aria-label=City required>
        <input aria-label=Agree type=checkbox readonly aria-checked=true>
        <div aria-disabled=true><button>Pay</button></div>";
    let expected = [
        r#"switch "Power" [ref=e1] [checked]"#,
        r#"button "Help" [ref=e2] [collapsed]"#,
        r#"textbox "Email" [ref=e3] [invalid] = "ada""#,
        r#"textbox "City" [ref=e4] [required]"#,
        r#"checkbox "Agree" [ref=e5]"#,
        r#"button "Pay" [ref=e6] [disabled]"#,
    ];
    assert_eq!(read_outline(page), expected);
}
