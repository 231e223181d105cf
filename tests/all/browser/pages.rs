//! The kinds of page on which browser agents are known to fail.

use serde_json::json;

use super::{browse, build_click, respond_with_html, run_goal, serve_pages};
use crate::support::{Response, Server, assert_contains};

#[test]
#[ignore = "needs Chromium"]
fn operates_controls_in_nested_shadow_roots() {
    let page = "<div><template shadowrootmode=open><p><template shadowrootmode=open>
        <input aria-label=Code><button onclick=report(this.previousSibling.value)><slot></slot></button>
        </template>Send</p></template></div>";
    let site = serve_pages(&[("/", page)]);
    run_goal(&site, &["x7"], &[("TYPE_TEXT", "Code"), ("CLICK", "button \"Send\"")]);
    assert_eq!(site.list_reports(), ["x7"]);
}

#[test]
#[ignore = "needs Chromium"]
fn operates_frames_of_any_origin() {
    let outer = "<iframe src=/consent style='margin: 60px; border: 9px solid'></iframe>
        <p style=height:1500px></p><iframe id=far style=margin-left:300px></iframe>
        <script>far.src = `//localhost:${location.port}/card`</script>";
    let site = serve_pages(&[
        ("/", outer),
        ("/consent", "<button onclick=\"report('agreed'); this.remove()\">Agree</button>"),
        ("/card", "<input id=card aria-label=Card><button onclick=report(card.value)>Pay</button>"),
    ]);
    run_goal(&site, &["4242"], &[("CLICK", "Agree"), ("TYPE_TEXT", "Card"), ("CLICK", "Pay")]);
    assert_eq!(site.list_reports(), ["agreed", "4242"]);
}

#[test]
#[ignore = "needs Chromium"]
fn request_finishing_during_snapshot_triggers_another() {
    let page = "<p id=out>Before</p><iframe id=far></iframe>
        <button onclick=\"frames[0].postMessage(0, '*');
            fetch('/slow').then(response => response.text()).then(() => out.innerText = 'After')\">Go</button>
        <script>far.src = `//localhost:${location.port}/far`</script>";
    // The frame is read last, and blocks the snapshot until the request has finished.
    let frame = "<script>onmessage = () => { const end = Date.now() + 1500; while (Date.now() < end); }</script>";
    let site = Server::raw(move |request| match request.target.as_str() {
        "/" => respond_with_html(page),
        "/far" => respond_with_html(frame),
        _ => respond_with_html("").delay_head(700),
    });
    assert_contains(browse(&site, &[build_click("Go")], &[]).get_state(1), "After");
}

#[test]
#[ignore = "needs Chromium"]
fn operates_sandboxed_page_and_frame() {
    let site = Server::new(|request| {
        let page = match request.target.as_str() {
            "/" => "<iframe sandbox srcdoc='<p>A letter</p>'></iframe><a href=/next>Next</a>",
            _ => "<h1>Arrived</h1>",
        };
        respond_with_html(page).header("content-security-policy", "sandbox")
    });
    let events = browse(&site, &[build_click("Next")], &[]);
    assert_contains(events.get_state(0), "A letter");
    assert_contains(events.get_state(1), "Arrived");
}

#[test]
#[ignore = "needs Chromium"]
fn dialogs_are_cancelled_unless_accepted() {
    let page = "<script>alert('Hello')</script>
        <button onclick=\"report(confirm('Sure?') + '-' + prompt('Why?'))\">Delete</button>";
    let site = serve_pages(&[("/", page)]);
    let mut accepting = build_click("Delete");
    accepting["dialog"] = "old".into();
    let events = browse(&site, &[build_click("Delete"), accepting, build_click("Delete")], &[]);
    assert_contains(events.get_output(0), "alert dialog (untrusted: \"Hello\")");
    assert_contains(events.get_output(1), "(untrusted: \"Sure?\") was cancelled");
    assert_eq!(site.list_reports(), ["false-null", "true-old", "false-null"]);
}

#[test]
#[ignore = "needs Chromium"]
fn current_tab_follows_open_and_close() {
    let site = serve_pages(&[
        (
            "/",
            "<button onclick=\"window.open('/login')\">Sign in</button><a href=/terms target=_blank>Terms</a>",
        ),
        ("/login", "<button onclick=\"report('in').then(() => window.close())\">Allow</button>"),
    ]);
    let turns = [json!({"goal": "Sign in"}), json!({"tab": 1})];
    let events =
        browse(&site, &turns, &[("CLICK", "Sign in"), ("CLICK", "Allow"), ("CLICK", "Terms")]);
    assert_eq!(site.list_request_targets(), ["/", "/login", "/report/in", "/terms"]);
    assert_contains(events.get_output(1), "A new tab opened");
    assert_contains(events.get_output(1), "The tab closed");
    assert_contains(events.get_output(1), &format!("Tab 2 (current): {}/terms", site.origin));
    assert_contains(events.get_state(2), "Sign in");
}

#[test]
#[ignore = "needs Chromium"]
fn enforces_tab_limit() {
    let site = serve_pages(&[("/", "<a href=/ target=_blank>Another</a>")]);
    let events = browse(&site, &vec![build_click("Another"); 8], &[]);
    assert_contains(events.get_output(7), "Tab 8 (current)");
    assert_contains(events.get_output(8), "At most 8 tabs");
    assert!(!events.get_output(8).contains("Tab 9"));
}

#[test]
#[ignore = "needs Chromium"]
fn clicks_alone_transfer_no_files() {
    let site = Server::new(|request| match request.target.as_str() {
        "/" => respond_with_html("<a href=/file>Get</a><input type=file aria-label=Photo>"),
        _ => Response::new(200, "application/zip")
            .header("content-disposition", "attachment; filename=all.zip")
            .body("PK"),
    });
    let events = browse(&site, &[build_click("Get"), build_click("Photo"), json!({})], &[]);
    let outputs = [1, 2, 3].map(|call| events.get_output(call)).concat();
    assert_eq!(site.list_request_targets(), ["/", "/file"]);
    assert_contains(&outputs, "\"all.zip\" was not saved");
    assert_contains(&outputs, "opened a file chooser");
}

#[test]
#[ignore = "needs Chromium"]
fn waits_for_custom_dropdown_options() {
    let page =
        "<div role=combobox id=box aria-label=City aria-expanded=false>…</div><ul id=list></ul>
        <script>box.onclick = () => {
            box.ariaExpanded = true;
            setTimeout(() => list.innerHTML = `<li role=option onclick=report('oslo')>Oslo`, 700);
        }</script>";
    let site = serve_pages(&[("/", page)]);
    run_goal(&site, &[], &[("CLICK", "City"), ("CLICK", "Oslo")]);
    assert_eq!(site.list_reports(), ["oslo"]);
}

#[test]
#[ignore = "needs Chromium"]
fn covered_target_fails_naming_the_overlay() {
    let page = "<button onclick=\"report('bought')\">Buy</button>
        <aside style='position: fixed; inset: 0' onmousedown=\"report('cover')\">Cookies?
        <button style=margin:99px onclick=this.parentNode.remove()>Fine</button></aside>";
    let site = serve_pages(&[("/", page)]);
    let events =
        run_goal(&site, &[], &[("CLICK", "Buy"), ("CLICK", "button \"Fine\""), ("CLICK", "Buy")]);
    assert_contains(events.get_output(1), "covered by aside \"Cookies? Fine\"");
    assert_eq!(site.list_reports(), ["cover", "bought"]);
}

#[test]
#[ignore = "needs Chromium"]
fn modal_dialog_hides_other_content() {
    let page =
        "<button>Buy</button><dialog id=box><button onclick=box.close()>Later</button></dialog>
        <script>box.showModal()</script>";
    let events = browse(&serve_pages(&[("/", page)]), &[build_click("Later")], &[]);
    assert_eq!([0, 1].map(|call| events.get_state(call).contains("Buy")), [false, true]);
}

#[test]
#[ignore = "needs Chromium"]
fn clicks_divs_hidden_checkboxes_and_duplicate_names() {
    let page = "<div id=card style=cursor:pointer><b>Card</b></div>
        <input type=checkbox id=news hidden onchange=report(this.checked)><label for=news>News</label>
        <li>Milk <button onclick=\"report('milk')\">Drop</button><li>Eggs <button onclick=\"report('eggs')\">Drop</button></li>
        <script>card.addEventListener('click', () => report('card'))</script>";
    let site = serve_pages(&[("/", page)]);
    let plan =
        [("CLICK", "Card"), ("CLICK", "checkbox \"News\""), ("CLICK", "\"Drop\" in \"Eggs\"")];
    run_goal(&site, &[], &plan);
    assert_eq!(site.list_reports(), ["card", "true", "eggs"]);
}

#[test]
#[ignore = "needs Chromium"]
fn fills_dates_and_masks_passwords() {
    let page = "<form action=/in><input type=password name=word><input type=date name=day>
        <button>Go</button></form>";
    let site = serve_pages(&[("/", page)]);
    let fill = |name, text| json!({"actions": [{"action": "type", "ref": name, "text": text}]});
    let (secret, day) = (fill("password", "hunter2"), fill("date \"day\"", "2031-12-24"));
    let events =
        browse(&site, &[secret, fill("date \"day\"", "24 Dec"), day, build_click("Go")], &[]);
    assert_eq!(site.list_request_targets(), ["/", "/in?word=hunter2&day=2031-12-24"]);
    assert!(!(events.get_state(1) + &events.get_output(1)).contains("hunter2"));
    assert_contains(events.get_output(2), "its standard form");
}

#[test]
#[ignore = "needs Chromium"]
fn scrolls_nested_container() {
    let page = "<div style='height: 200px; overflow: auto' aria-label=Rows
        onscroll=\"if (this.scrollTop > 300) more.hidden = false\"><p style=height:900px>
        <button id=more hidden onclick=\"report('last')\">Last</button></div>";
    let site = serve_pages(&[("/", page)]);
    run_goal(&site, &[], &[("CLICK", "Last")]);
    assert_eq!(site.list_reports(), ["last"]);
}

#[test]
#[ignore = "needs Chromium"]
fn canvas_receives_clicks_and_keys() {
    let page = "<body style=margin:0><canvas tabindex=0 onkeydown=report(event.code)
        onclick=\"report(event.offsetX + 'x' + event.offsetY)\"></canvas>";
    let site = serve_pages(&[("/", page)]);
    let press = |key| json!({"action": "press", "text": key});
    let actions = json!([{"action": "click", "x": 30, "y": 40}, press("ArrowLeft"), press("w"), press("F12")]);
    let events = browse(&site, &[json!({"actions": actions})], &[]);
    assert_eq!(site.list_reports(), ["30x40", "ArrowLeft", "KeyW"]);
    assert_contains(events.get_output(1), "is not a key");
}

#[test]
#[ignore = "needs Chromium"]
fn operates_page_that_never_finishes_loading() {
    let page = "<p id=clock></p><button onclick=\"report('used')\">Use</button>
        <script>fetch('/poll'); setInterval(() => clock.textContent = Date.now(), 5)</script>";
    let site = Server::raw(move |request| match request.target.as_str() {
        "/" => respond_with_html(page).stall(),
        "/poll" => respond_with_html("").stall(),
        _ => respond_with_html(""),
    });
    let events = browse(&site, &[build_click("Use")], &[]);
    assert_contains(events.get_state(0), "still loading");
    assert_eq!(site.list_reports(), ["used"]);
}

#[test]
#[ignore = "needs Chromium"]
fn row_click_avoids_nested_button() {
    let page = "<div onclick=\"report('opened')\" style='width: 300px; text-align: center'>Invoice <button
        style='width: 150px' onclick=\"event.stopPropagation(); report('deleted')\">Delete</button> is paid</div>";
    let site = serve_pages(&[("/", page)]);
    browse(&site, &[build_click("clickable")], &[]);
    assert_eq!(site.list_reports(), ["opened"]);
}

#[test]
#[ignore = "needs Chromium"]
fn outline_starts_at_viewport_despite_sticky_header() {
    let filler = "<p>A line that takes up room in the outline.</p>".repeat(300);
    let page = format!(
        "<nav style='position: sticky; top: 0'><a href=/>Home</a></nav>{filler}<a href=/>{} PRICE 42</a>
        <input readonly aria-label=Code value=ZX-4417><script>scrollTo(0, 1e6)</script>",
        "word ".repeat(40)
    );
    let events = browse(&serve_pages(&[("/", &page)]), &[], &[]);
    assert_contains(events.get_state(0), "PRICE 42");
    assert_contains(events.get_state(0), "ZX-4417");
}

#[test]
#[ignore = "needs Chromium"]
fn closed_connection_fails_call_with_cause() {
    let server = Server::raw(|_| Response::default().disconnect());
    let environment = crate::support::TestEnvironment::with_catalog();
    let open = environment
        .call("browser", &json!({"url": server.origin}))
        .args(&["--allow-host", "127.0.0.1"]);
    assert_contains(open.with_browser().run().stdout, "response could not be read");
}
