//! Text reaches fields and editors unaltered, and replaces nothing that the model has not seen.

use super::{browse, build_action, build_click, serve_pages};
use crate::support::assert_contains;

#[test]
#[ignore = "needs Chromium"]
fn type_sends_key_events_and_insert_keeps_content() {
    let page = "<input aria-label=Query value=old onkeyup=\"keys.append(event.code + ' ')\"><p id=keys></p>
        <textarea aria-label=Notes onkeydown=\"if (event.key == 'Enter') report('sent')\">one</textarea>";
    let site = serve_pages(&[("/", page)]);
    let turns = [
        build_action("type", "Query", "a-1"),
        build_action("insert", "Notes", "\ntwo"),
        build_action("select", "Notes", "one"),
        build_action("insert", "Notes", "1"),
        build_action("type", "Query", ""),
    ];
    let events = browse(&site, &turns, &[]);
    assert_contains(events.get_state(1), "= \"a-1\"\n- text: KeyA Minus Digit1\n");
    assert_contains(events.get_state(4), r#"= "1\ntwo""#);
    assert_contains(events.get_state(5), "\"Query\" [ref=e1]\n");
    assert!(site.list_reports().is_empty());
}

#[test]
#[ignore = "needs Chromium"]
fn editing_rich_text_preserves_paragraphs_and_markup() {
    let page =
        "<div contenteditable aria-label=Memo id=memo><p>Due <b>Monday</b></p><p>Bye</p></div>
        <button onclick=report(encodeURIComponent(memo.innerHTML))>Save</button>";
    let site = serve_pages(&[("/", page)]);
    let turns = [
        build_action("insert", "Memo", "!"),
        build_action("select", "Memo", "Mon"),
        build_action("insert", "Memo", "Fri"),
        build_action("select", "Memo", "y"),
        build_click("Save"),
        build_action("type", "Memo", "a\n\n  b"),
    ];
    let events = browse(&site, &turns, &[]);
    let expected = "%3Cp%3EDue%20%3Cb%3EFriday%3C%2Fb%3E%3C%2Fp%3E%3Cp%3EBye!%3C%2Fp%3E";
    assert_eq!(site.list_reports(), [expected]);
    assert_contains(events.get_output(4), "it occurs 2 times");
    assert_contains(events.get_state(6), r#"= "a\n\n  b""#);
}

#[test]
#[ignore = "needs Chromium"]
fn type_reaches_hidden_input_and_bypasses_auto_indent() {
    let page = "<div><div style='height: 0; overflow: hidden'>
        <textarea aria-label=Shell oninput=\"echo.innerText = 'got ' + value\"></textarea></div><p id=echo>$</p></div>
        <div class=CodeMirror><textarea aria-label=Code style='height: 1px; opacity: 0'
            onpaste=\"event.preventDefault(); line.textContent = event.clipboardData.getData('text')\"></textarea>
        <div class=CodeMirror-code style=height:99px><pre class=CodeMirror-line id=line>old</pre></div></div>";
    let turns = [build_action("type", "Shell", "ls -l"), build_action("type", "Code", "f(x) {")];
    let state = browse(&serve_pages(&[("/", page)]), &turns, &[]).get_state(2);
    assert_contains(&state, "text: got ls -l");
    assert_contains(&state, "\"Code\" [ref=e2] = \"f(x) {\"");
}

#[test]
#[ignore = "needs Chromium"]
fn type_does_not_replace_unrendered_lines() {
    let page = "<div contenteditable aria-label=Code><p>first</p><div class=cm-gap></div></div>";
    let events = browse(&serve_pages(&[("/", page)]), &[build_action("type", "Code", "new")], &[]);
    assert_contains(events.get_output(1), "lines that are not shown");
    assert_contains(events.get_state(1), "[only some lines shown] = \"first\"");
}

#[test]
#[ignore = "needs Chromium"]
fn type_fails_if_field_would_alter_text() {
    let page = "<input aria-label=Price type=number value=3><input aria-label=Title value=old>
        <input aria-label=Zip maxlength=4>
        <div contenteditable aria-label=Memo>See <a href=/terms>terms</a></div>
        <input aria-label=Code maxlength=1 oninput=nextSibling.focus()><input aria-label=Rest>";
    let turns =
        [("Price", "1,5"), ("Title", "a\nb"), ("Zip", "12345"), ("Memo", "x"), ("Code", "42")];
    let turns = turns.map(|(label, text)| build_action("type", label, text));
    let events = browse(&serve_pages(&[("/", page)]), &turns, &[]);
    let errors = ["only a number", "line break", "maximum length is 4", "links or images"];
    for (call, error) in (1..).zip(errors) {
        assert_contains(events.get_output(call), error);
    }
    assert_contains(events.get_output(5), "new view");
    for value in ["3", "old", "1234", "See terms", "4", "2"] {
        assert_contains(events.get_state(5), &format!("= \"{value}\""));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn type_reports_exact_code_before_replacing_it() {
    let page = r#"<div contenteditable class=cm-content aria-label=Code
        oncopy="event.clipboardData.setData('text', 'all:\n\tcc')">all:<br>cc</div>"#;
    let turn = build_action("type", "Code", "new");
    let events = browse(&serve_pages(&[("/", page)]), &[turn.clone(), turn], &[]);
    assert_contains(events.get_output(1), r#"(untrusted): \"all:\\n\\tcc\""#);
    assert_contains(events.get_state(1), r#"= "all:\ncc""#);
    assert_contains(events.get_state(2), r#"= "new""#);
}

#[test]
#[ignore = "needs Chromium"]
fn revealed_password_stays_masked() {
    let page = "<input type=password aria-label=Secret id=field value=hunter2>
        <button onclick=\"field.type = 'text'\">Show</button>";
    let events = browse(&serve_pages(&[("/", page)]), &[build_click("Show")], &[]);
    assert_contains(events.get_state(1), "[ref=e1] = \"•••\"");
}

#[test]
#[ignore = "needs Chromium"]
fn options_with_one_label_are_distinguished() {
    let page = "<select aria-label=City onchange=report(value)>
        <optgroup label=Texas><option value=us>Paris</optgroup>
        <optgroup label=France><option value=fr>Paris</optgroup></select>";
    let site = serve_pages(&[("/", page)]);
    let events = browse(&site, &[build_action("select", "City", "Paris (France)")], &[]);
    assert_contains(events.get_state(0), r#"["Paris (Texas)", "Paris (France)"]"#);
    assert_eq!(site.list_reports(), ["fr"]);
}
