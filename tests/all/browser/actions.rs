//! Each action sends the events that a user's input would.

use serde_json::json;

use super::{browse, build_action, build_click, run_goal, serve_pages};
use crate::support::assert_contains;

#[test]
#[ignore = "needs Chromium"]
fn element_is_not_covered_by_its_child() {
    let page =
        "<ul><li onclick=\"report('picked')\"><div tabindex=-1 role=presentation>Peru</div></ul>";
    let site = serve_pages(&[("/", page)]);
    browse(&site, &[build_click("Peru")], &[]);
    assert_eq!(site.list_reports(), ["picked"]);
}

#[test]
#[ignore = "needs Chromium"]
fn click_reaches_link_in_tab_and_outlasts_transient_states() {
    let page = "<div role=tab><a href=# style=display:block onclick=\"report('tab'); fade()\">One</a></div>
        <i id=icon onclick=\"report('icon')\" style='display: block; width: 20px; height: 20px'></i>
        <div id=overlay hidden style='position: fixed; inset: 0'></div><script>
        const fade = () => { overlay.hidden = false; setTimeout(() => overlay.hidden = true, 400) };
        icon.addEventListener('mouseover', () => {
            icon.style.width = 0;
            setTimeout(() => icon.style.width = '20px', 200);
        }, { once: true })</script>";
    let site = serve_pages(&[("/", page)]);
    browse(&site, &[build_click("tab \"One\""), build_click("i#icon")], &[]);
    assert_eq!(site.list_reports(), ["tab", "icon"]);
}

#[test]
#[ignore = "needs Chromium"]
fn sends_hover_double_right_and_modified_input() {
    let page = "<style>#tip { display: none } button:hover + #tip { display: block }</style>
        <button ondblclick=\"report('double')\" oncontextmenu=\"report('right'); return false\"
            onclick=\"if (event.shiftKey) report('shift')\"
            onkeydown=\"if (event.ctrlKey && event.key == 's') report('save')\">File</button><p id=tip>Tip</p>";
    let site = serve_pages(&[("/", page)]);
    let turns = [
        build_action("hover", "File", ""),
        build_action("double_click", "File", ""),
        build_action("right_click", "File", ""),
        build_action("click", "File", "Shift"),
        build_action("press", "File", "Ctrl+S"),
    ];
    let events = browse(&site, &turns, &[]);
    assert_eq!([0, 1].map(|call| events.get_state(call).contains("Tip")), [false, true]);
    assert_eq!(site.list_reports(), ["double", "right", "shift", "save"]);
}

#[test]
#[ignore = "needs Chromium"]
fn drags_with_mouse_events_and_native_drag_and_drop() {
    let page = "<p draggable=true ondragstart=\"event.dataTransfer.setData('text', 'card')\">Card</p>
        <p tabindex=0 ondragover=\"return false\" ondrop=\"report(event.dataTransfer.getData('text')); return false\">Done</p>
        <p style='user-select: none' onmousedown=\"document.onmouseup = (event) => report(event.x + 'x' + event.y)\">Knob</p>";
    let site = serve_pages(&[("/", page)]);
    browse(
        &site,
        &[build_action("drag", "Card", "Done"), build_action("drag", "Knob", "300, 200")],
        &[],
    );
    assert_eq!(site.list_reports(), ["card", "300x200"]);
}

#[test]
#[ignore = "needs Chromium"]
fn select_adds_to_or_replaces_multiple_selection() {
    let page =
        "<select multiple aria-label=Days><option selected>Mon<option>Tue<option>Wed</select>";
    let turns =
        ["Tue", r#"["Wed"]"#, r#"["Mon", "Sun"]"#].map(|text| build_action("select", "Days", text));
    let events = browse(&serve_pages(&[("/", page)]), &turns, &[]);
    assert_contains(events.get_state(1), r#"= ["Mon", "Tue"] of"#);
    assert_contains(events.get_output(3), "The list has no option");
    assert_contains(events.get_state(3), r#"= "Wed" of"#);
}

#[test]
#[ignore = "needs Chromium"]
fn traverses_history() {
    let site = serve_pages(&[("/", "<a href=/next>Next</a>")]);
    let [back, forward] =
        ["back", "forward"].map(|action| json!({"actions": [{"action": action}]}));
    let events = browse(&site, &[build_click("Next"), back.clone(), back, forward], &[]);
    assert_contains(events.get_state(2), "link \"Next\"");
    assert_contains(events.get_output(3), "no page in that direction");
    assert_contains(events.get_state(4), "Thanks");
}

#[test]
#[ignore = "needs Chromium"]
fn decision_model_can_hover_double_click_and_go_back() {
    let page = "<button onmouseover=\"edit.hidden = false\">Menu</button><a href=/help>Help</a>
        <button id=edit hidden ondblclick=\"report('edited'); this.remove()\">Edit</button>";
    let site = serve_pages(&[("/", page)]);
    let plan = [("HOVER", "Menu"), ("DOUBLE_CLICK", "Edit"), ("CLICK", "Help"), ("BACK", "")];
    assert_contains(run_goal(&site, &[], &plan).get_state(1), "Menu");
    assert_eq!(site.list_reports(), ["edited"]);
}

#[test]
#[ignore = "needs Chromium"]
fn empty_arguments_are_unset_and_accept_no_dialog() {
    let site =
        serve_pages(&[("/", "<button onclick=\"report(confirm('Delete?'))\">Delete</button>")]);
    let call = json!({
        "tab": 0, "url": "", "dialog": "", "goal": "", "values": [], "find": "", "read": 0,
        "extract": 0, "screenshot": false,
        "actions": [{"action": "click", "ref": "Delete", "text": "", "x": 0, "y": 0}],
    });
    let events = browse(&site, &[call], &[]);
    assert_eq!(events.collect_field("tool.result", "failed"), [false, false]);
    assert_eq!(site.list_reports(), ["false"]);
}

#[test]
#[ignore = "needs Chromium"]
fn waits_for_script_animation() {
    let page = "<button onclick=slide(0)>Open</button><p id=panel></p><script>
        function slide(step) {
            panel.style.marginLeft = step + 'px';
            if (step < 10) requestAnimationFrame(() => slide(step + 1)); else panel.append('Opened');
        }</script>";
    let events = browse(&serve_pages(&[("/", page)]), &[build_click("Open")], &[]);
    assert_contains(events.get_state(1), "text: Opened");
}

#[test]
#[ignore = "needs Chromium"]
fn resizes_viewport_and_emulates_media() {
    let page = "<style>p { display: none } @media (width: 390px) { #narrow { display: block } }
        @media print and (prefers-color-scheme: dark) { #dark { display: block } }</style>
        <p id=narrow>Narrow<p id=dark>Dark";
    let turns = [
        ("resize", "390x844"),
        ("emulate", "dark, print"),
        ("emulate", "light"),
        ("resize", "390x9000"),
        ("resize", "small"),
        ("emulate", "sepia"),
    ];
    let turns = turns.map(|(action, text)| json!({"actions": [{"action": action, "text": text}]}));
    let events = browse(&serve_pages(&[("/", page)]), &turns, &[]);
    let list_matches = |text| [0, 1, 2, 3].map(|call| events.get_state(call).contains(text));
    assert_eq!(list_matches("Narrow"), [false, true, true, true]);
    assert_eq!(list_matches("Dark"), [false, false, true, false]);
    assert_contains(events.get_output(4), "from 100 to 4096");
    assert_contains(events.get_output(5), "not a viewport size");
    assert_contains(events.get_output(6), "not a media keyword");
}

#[test]
#[ignore = "needs Chromium"]
fn click_follows_target_that_moves_on_hover() {
    let page = "<style>button { display: block }</style>
        <button id=wipe style=display:none onmousedown=\"report('wipe')\">Wipe</button>
        <button onmouseover=\"wipe.style.display = ''\" onclick=\"report('save')\">Save</button>
        <button onmouseover=\"style.marginLeft = offsetLeft + 99 + 'px'\" onclick=\"report('run')\">Run</button>";
    let site = serve_pages(&[("/", page)]);
    let events = browse(&site, &[build_click("Save"), build_click("Run")], &[]);
    assert_eq!(site.list_reports(), ["save"]);
    assert_contains(events.get_output(2), "Nothing was clicked");
}
