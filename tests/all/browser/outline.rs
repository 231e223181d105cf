//! The outline, search results, extracted text and diagnostics describe the page accurately.

use serde_json::{Value, json};

use super::{browse, build_action, build_click, read_outline, respond_with_html, serve_pages};
use crate::support::{Response, Server, assert_contains};

#[test]
#[ignore = "needs Chromium"]
fn preserves_whitespace_in_fields_editors_and_pre() {
    let page = "<textarea aria-label=Recipe rows=9>steps:\n\t- mix \n</textarea>
        <pre>def f():\n\n    <b>pass</b></pre><p>One   line,\n   then<br>another</p>
        <div contenteditable aria-label=Memo><p>Hi,</p><p><br></p><p>&nbsp; bye<br>नमस्ते</p></div>";
    let expected = [
        r#"textbox "Recipe" [ref=e1] = "steps:\n\t- mix \n""#,
        r#"pre "def f():\n\n    pass""#,
        "text: One line, then",
        "text: another",
        r#"textbox "Memo" [ref=e2] = "Hi,\n\n  bye\nनमस्ते""#,
    ];
    assert_eq!(read_outline(page), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn long_value_continues_to_its_end() {
    let value = "x😀 \n".repeat(700);
    let lines = read_outline(&format!("<textarea aria-label=Log>{value}</textarea>"));
    let chunks = lines.iter().map(|line| {
        let chunk = line.strip_prefix("continued ").or_else(|| Some(line.split_once(" = ")?.1));
        serde_json::from_str::<String>(chunk.unwrap()).unwrap()
    });
    assert_eq!(chunks.collect::<String>(), value);
}

#[test]
#[ignore = "needs Chromium"]
fn table_columns_stay_aligned() {
    let page = "<table><tr><th>Day<th>In<th>Out
        <tr><td rowspan=2>Mon<td>a | b<td><button>Undo</button><tr><td><td><button>Undo</button>
        <tr><td colspan=2>Sum<td>7</table>
        <div role=grid><div role=row><span role=gridcell>Ada</span><span role=gridcell></span></div></div>";
    let expected = [
        r#"row: "Day" | "In" | "Out""#,
        r#"row: "Mon" | "a | b" | button "Undo" [ref=e1]"#,
        r#"row: merged | "" | button "Undo" [ref=e2]"#,
        r#"row: "Sum" | merged | "7""#,
        r#"row: "Ada" [ref=e3] | "" [ref=e4]"#,
    ];
    assert_eq!(read_outline(page), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn reports_names_states_and_values() {
    let page = "<style>.save::before { content: 'Save ' }</style>
        <button class=save>draft<span aria-hidden=true>*</span></button>
        <button aria-label=Cart>3</button>
        <select multiple aria-label=Days><option selected>Mon<option>Tue<option selected>Wed</select>
        <div role=checkbox aria-checked=mixed>All</div>
        <div role=slider aria-label=Heat aria-valuemin=1 aria-valuemax=9 aria-valuenow=4>.</div>
        <details><summary>More</summary>Hidden</details>
        <svg><text y=20>Total 9</text><a href=/chart?year=2031><text y=50>Chart</text></a></svg>
        <div><p>Unrelated</p><input></div>";
    let expected = [
        r#"button "Save draft" [ref=e1] = "Save draft*""#,
        r#"button "Cart" [ref=e2] = "3""#,
        r#"select "Days" [ref=e3] [multiple] = ["Mon", "Wed"] of ["Mon", "Tue", "Wed"]"#,
        r#"checkbox "All" [ref=e4] [mixed]"#,
        r#"slider "Heat" [ref=e5] [range 1..9] = "4""#,
        "text: .",
        r#"button "More" [ref=e6] [collapsed]"#,
        "text: Total 9",
        r#"link "Chart" [ref=e7] → /chart?year=2031"#,
        "text: Unrelated",
        r#"textbox "" [ref=e8]"#,
    ];
    assert_eq!(read_outline(page), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn every_element_with_a_listener_has_a_ref() {
    let page = "<a id=older>Older</a> <p style=cursor:pointer><b id=like>Like</b> <b id=share>Share</b></p>
        <i id=bin class=trash style=padding:9px></i><ul id=list><li>Tea<li>Rum</ul><script>
        for (const id of ['older', 'like', 'share', 'bin', 'list']) {
            self[id].addEventListener('click', (event) => report(event.target.id || event.target.innerText));
        }</script>";
    let site = serve_pages(&[("/", page)]);
    let labels = ["\"Older\"", "\"Like\"", "\"Share\"", "<i#bin.trash>", "\"Rum\""];
    browse(&site, &labels.map(build_click), &[]);
    assert_eq!(site.list_reports(), ["older", "like", "share", "bin", "Rum"]);
}

#[test]
#[ignore = "needs Chromium"]
fn scroll_state_is_shown_and_movement_is_a_change() {
    let page = "<div aria-label=Sheet style='width: 200px; height: 99px; overflow: auto'>
        <div style='width: 300px; height: 999px'></div></div>";
    let scroll = json!({"actions": [{"action": "scroll_right", "ref": "Sheet"}]});
    let events = browse(&serve_pages(&[("/", page)]), &[scroll.clone(), scroll], &[]);
    assert_contains(events.get_state(0), "[can scroll down, right]");
    assert_contains(events.get_state(1), "[can scroll down, left]");
    assert_eq!(events.collect_field("step", "changed"), [true, false]);
}

#[test]
#[ignore = "needs Chromium"]
fn reports_status_and_errors_once() {
    let page = "<h1>Shop</h1><script src=/absent.js></script><script>
        new Worker(URL.createObjectURL(new Blob(['onmessage = () => {}'])));
        console.error('no cart', 7); throw new RangeError('bad price')</script>";
    let site = Server::new(move |request| match request.target.as_str() {
        "/" => Response::new(503, "text/html").body(page),
        _ => Response::new(404, "text/plain").body("absent"),
    });
    let events = browse(&site, &[json!({})], &[]);
    for expected in ["(HTTP 503)", "\"no cart 7\"", "RangeError: bad price", "404", "/absent.js"] {
        assert_contains(events.get_output(0), expected);
    }
    assert!(!events.get_state(0).contains("still loading"));
    assert_eq!(events.get_output(1), format!("At {}/ (HTTP 503)", site.origin));
}

#[test]
#[ignore = "needs Chromium"]
fn find_searches_all_parts_and_across_elements() {
    let filler = "<p>A paragraph that fills the outline.</p>".repeat(300);
    let site =
        serve_pages(&[("/", &format!("{filler}<p>See the <a href=/terms>Terms</a>, please"))]);
    let events = browse(&site, &[json!({"find": "THE terms,"}), json!({"find": "refund"})], &[]);
    assert_contains(events.get_output(1), "- part 2: link \"Terms\" [ref=e1] → /terms");
    assert_contains(events.get_output(2), "match \"refund\" (untrusted): 0");
}

#[test]
#[ignore = "needs Chromium"]
fn extract_returns_exact_text_in_parts() {
    let document = json!({"rows": vec!["two  spaces é"; 3000]}).to_string();
    let body = document.clone();
    let site = Server::new(move |request| match request.target.as_str() {
        "/" => Response::new(200, "application/json").body(&*body),
        _ => respond_with_html("<h1>Title</h1><table><tr><td>a<td><td>c</table><input value=x>"),
    });
    let page = json!({"url": format!("{}/page", site.origin), "extract": 1});
    let events = browse(&site, &[json!({"extract": 1}), json!({"extract": 2}), page], &[]);
    let results = [1, 2, 3].map(|call| events.get_output(call).parse::<Value>().unwrap());
    let [first, second, page] =
        results.each_ref().map(|result| result["untrusted_text"].as_str().unwrap());
    assert_eq!(results[0]["part_count"], 2);
    assert_eq!([first, second].concat(), document);
    assert_eq!(page, "Title\na\t\tc");
}

#[test]
#[ignore = "needs Chromium"]
fn virtualized_rows_appear_in_visual_order() {
    let page = "<div><p style='position: absolute; top: 60px'>Second</p>
        <p style='position: absolute; top: 30px'>First</p></div><input aria-label=Note>";
    let events = browse(&serve_pages(&[("/", page)]), &[build_action("type", "Note", "é😀")], &[]);
    assert_contains(
        events.get_state(1),
        "First\n- text: Second\n- textbox \"Note\" [ref=e1] = \"é😀\"",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn marks_list_numbers_exponents_and_struck_text() {
    let page = "<ol start=5><li>Mix<li>Bake</ol><p>10<sup>3</sup> for <del>$20</del> $15";
    let events = browse(&serve_pages(&[("/", page)]), &[json!({"extract": 1})], &[]);
    let lines = ["5. Mix", "6. Bake", "10^3 for ~~$20~~ $15"];
    assert_contains(events.get_state(0), &lines.join("\n- text: "));
    assert_contains(events.get_output(1), &lines.join("\\n"));
}

#[test]
#[ignore = "needs Chromium"]
fn field_names_do_not_shadow_form_members() {
    let names = ["role", "matches", "parentNode", "firstChild", "nextSibling", "id"];
    let fields = names.map(|name| format!("<input name={name}>")).concat();
    let site = serve_pages(&[("/", &format!("<form>{fields}</form><p>End"))]);
    let state = browse(&site, &[build_action("type", "\"id\"", "7")], &[]).get_state(1);
    assert_contains(state, "[ref=e6] = \"7\"\n- text: End");
}

#[test]
#[ignore = "needs Chromium"]
fn shapes_have_positions_and_image_maps_have_links() {
    let page = "<body style=margin:0><svg><circle cx=40 cy=30 r=9 fill=none aria-label=Dot onclick=0 /></svg>
        <img usemap=#map width=50 height=50 src='data:image/svg+xml,<svg xmlns=\"http://www.w3.org/2000/svg\"/>'>
        <map name=map><area coords=0,0,20,20 href=/north alt=North></map>";
    let events = browse(&serve_pages(&[("/", page)]), &[build_click("North")], &[]);
    assert_contains(events.get_state(0), "\"Dot\" [ref=e1] [at 40,30]");
    assert_contains(events.get_output(1), "/north (HTTP 200)");
}
