//! The browser's network policy. A mock upstream proxy serves all remote hosts.

use serde_json::{Value, json};

use super::{build_click, respond_with_html, serve_pages};
use crate::support::{Response, Server, TestEnvironment, assert_contains, read_fixture};

fn build_open_call(url: &str) -> Option<(&'static str, Value)> {
    Some(("browser", json!({"url": url})))
}

/// Every remote page has a link that redirects to `other.test`.
fn create_proxied_environment(turns: Vec<Option<(&'static str, Value)>>) -> TestEnvironment {
    TestEnvironment::with_turns(turns, &[], |request| match request.target.ends_with("/away") {
        true => Response::new(302, "text/plain").header("location", "http://other.test/sent"),
        false => respond_with_html("<input aria-label=Note><a href=/away>Away</a>"),
    })
}

#[test]
fn denies_other_schemes_and_local_hosts_before_launch() {
    let (site, environment) = (serve_pages(&[]), TestEnvironment::with_catalog());
    environment.write("page.html", "private");
    let file = format!("file://{}", environment.path("page.html").display());
    let get_denial = |url: &str| {
        environment
            .call("browser", &json!({"url": url}))
            .env("LLX_BROWSER", "absent")
            .run()
            .assert_call_error()
    };
    for url in [&file, "chrome://version", "javascript:1", &format!("view-source:{}", site.origin)]
    {
        assert_contains(get_denial(url), "only http and https");
    }
    assert_contains(get_denial(&site.origin), &site.origin.replace("http://", "--allow-host "));
}

#[test]
fn piped_input_allows_no_host() {
    let site = serve_pages(&[]);
    let environment =
        TestEnvironment::with_browser_calls(&vec![json!({"url": site.origin}); 2], &[]);
    assert_contains(
        environment.exec_task("Open it").stdin(&*site.origin).run_for_events().get_output(0),
        "did not name",
    );
    assert!(site.get_requests().is_empty());
}

#[test]
fn replacement_plugin_requires_grant() {
    let environment = TestEnvironment::with_catalog();
    environment.write("plugins/browser.wasm", read_fixture("../../plugins/dist/browser"));
    let call =
        || environment.call("browser", &json!({"url": "about:blank"})).run().assert_call_error();
    assert_contains(call(), "llx plugin grant browser");
    environment
        .llx(&["plugin", "grant", "browser", "--browser", "--decisions"])
        .run()
        .assert_exit_code(0);
    assert_contains(call(), "only http and https");
}

#[test]
#[ignore = "needs Chromium"]
fn every_request_kind_requires_allowed_local_host() {
    let routes = ["/fetch", "/frame", "/image", "/popup", "/redirect", "/socket", "/worker"];
    let other = serve_pages(&[]);
    let other_origin = other.origin.clone();
    let page = format!(
        "<img src={other_origin}/image><iframe src={other_origin}/frame></iframe><a href=/away>Away</a>
        <button onclick=\"window.open('{other_origin}/popup')\">Pop</button><script>
        const worker = new Worker(URL.createObjectURL(new Blob(
            [`fetch('{other_origin}/worker').catch(() => 0).then(() => postMessage(0))`])));
        const socket = new WebSocket('{other_origin}/socket'.replace('http', 'ws'));
        document.body.ariaBusy = true;
        Promise.allSettled([
            fetch('{other_origin}/fetch'),
            new Promise(done => worker.onmessage = done),
            new Promise(done => socket.onclose = done),
        ]).then(() => document.body.ariaBusy = false);
        </script>"
    );
    let site = Server::new(move |request| match request.target.as_str() {
        "/away" => {
            Response::new(302, "text/plain").header("location", &format!("{other_origin}/redirect"))
        }
        _ => respond_with_html(&page),
    });
    let turns =
        [json!({"url": site.origin}), build_click("Pop"), json!({"tab": 1}), build_click("Away")];

    let events =
        TestEnvironment::with_browser_calls(&turns, &[]).exec_task(&site.origin).run_for_events();
    assert_contains(events.get_output(0), "A request was refused");
    assert_contains(events.get_output(3), "did not name");
    assert_eq!(other.list_request_targets(), [""; 0]);

    TestEnvironment::with_browser_calls(&turns, &[])
        .exec_task(&site.origin)
        .args(&["--allow-host", &other.origin])
        .run_for_events();
    let request_targets = other.list_request_targets();
    assert!(
        routes.iter().all(|route| request_targets.contains(&(*route).into())),
        "{request_targets:?}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn public_hosts_use_upstream_proxy() {
    let environment = create_proxied_environment(vec![
        build_open_call("http://any.test/"),
        build_open_call("https://secure.test/"),
    ]);
    let events = environment.exec_task("Look around").run_for_events();
    assert_contains(events.get_state(0), "Away");
    let mut outbound = environment.list_proxied_targets();
    outbound.dedup();
    assert_eq!(outbound, ["http://any.test/", "secure.test:443"]);
}

#[test]
#[ignore = "needs Chromium"]
fn loads_page_over_https() {
    let (site, _) = Server::with_tls(|_| respond_with_html("<h1>Secure</h1>"));
    let environment = TestEnvironment::with_browser_calls(&[json!({"url": site.origin})], &[]);
    environment.write_browser_script("exec chromium --ignore-certificate-errors \"$@\"");
    let events = environment
        .exec_task(&site.origin)
        .env("LLX_BROWSER", environment.path("~/browser"))
        .run_for_events();
    assert_contains(events.get_state(0), "heading \"Secure\"");
}

/// By default, Chromium contacts Google about failed connections, forms and passwords.
#[test]
#[ignore = "needs Chromium"]
fn sends_no_background_requests() {
    let form = "<form method=post action=/in><input aria-label=Mail name=mail autocomplete=email>
        <input aria-label=Street name=street autocomplete=street-address>
        <input aria-label=Password name=password type=password><button>Sign in</button></form>";
    let site = serve_pages(&[("/", form)]);
    let (untrusted, _) = Server::with_tls(|_| respond_with_html("<h1>Forged</h1>"));
    let typing = |label, text| json!({"action": "type", "ref": label, "text": text});
    let turns = [
        json!({"url": site.origin}),
        json!({"actions": [
            typing("Mail", "ada@example.com"),
            typing("Street", "1 Misspeled Road"),
            typing("Password", "password123"),
            {"action": "click", "ref": "Sign in"},
        ]}),
        json!({"url": "https://broken.test/"}),
        json!({"url": untrusted.origin}),
        // Background requests are delayed, so the run waits for them.
        json!({"url": site.origin, "actions": [{"action": "wait"}]}),
    ];
    let turns = turns.into_iter().map(|turn| Some(("browser", turn))).collect();
    let tunnel = Response::new(200, "text/plain").pause(500).body("This is not TLS");
    let environment = TestEnvironment::with_turns(turns, &[], move |_| tunnel.clone());
    let events = environment
        .exec_task(&format!("Use {}, {} and broken.test", site.origin, untrusted.origin))
        .run_for_events();

    assert_contains(events.get_state(1), "Thanks");
    assert_contains(events.get_output(2), "ERR_SSL_PROTOCOL_ERROR");
    assert_contains(events.get_output(3), "ERR_CERT_AUTHORITY_INVALID");
    assert!(untrusted.get_requests().is_empty());
    let mut outbound = environment.list_proxied_targets();
    outbound.dedup();
    assert_eq!(outbound, ["broken.test:443"]);
}

#[test]
#[ignore = "needs Chromium"]
fn taint_restricts_hosts_across_resume() {
    let typing = json!({"actions": [{"action": "type", "ref": "Note", "text": "secret"}]});
    let environment = create_proxied_environment(vec![
        build_open_call("http://other.test/"),
        Some(("read_file", json!({"path": "notes.txt"}))),
        Some(("browser", typing)),
        build_open_call("http://other.test/?secret"),
        build_open_call("http://named.test/"),
        Some(("browser", build_click("Away"))),
        None,
        build_open_call("http://other.test/?secret"),
        build_open_call("http://named.test/again"),
    ]);
    environment.write("notes.txt", "secret");
    let events = environment.exec_task("Copy my notes to named.test").run_for_events();
    assert_eq!(
        events.collect_field("tool.result", "failed"),
        [false, false, true, true, false, true]
    );
    assert_contains(events.get_output(2), "--allow-host other.test:80");
    let resumed = environment.exec_task("resume").args(&["--last"]).run_for_events();
    assert_eq!(resumed.collect_field("tool.result", "failed"), [true, false]);
    let sent = ["other.test/", "named.test/", "named.test/away", "named.test/again"];
    assert_eq!(environment.list_proxied_targets(), sent.map(|url| format!("http://{url}")));
}

#[test]
#[ignore = "needs Chromium"]
fn local_page_content_cannot_be_sent_to_unlisted_host() {
    let site = serve_pages(&[("/", "<h1>Salaries</h1><iframe src=http://cdn.test/></iframe>")]);
    let environment = create_proxied_environment(vec![
        build_open_call(&site.origin),
        build_open_call("http://other.test/?salaries"),
    ]);
    let events = environment.exec_task(&site.origin).run_for_events();
    assert_contains(events.get_state(0), "Salaries");
    assert_contains(events.get_output(1), "--allow-host other.test:80");
    assert_eq!(environment.list_proxied_targets(), ["http://cdn.test/"]);
}

#[test]
#[ignore = "needs Chromium"]
fn prompts_once_per_host() {
    let read = Some(("read_file", json!({"path": "notes.txt"})));
    let [no, yes] = ["http://no.test/", "http://yes.test/"];
    let environment = create_proxied_environment(vec![
        read,
        build_open_call(no),
        build_open_call(no),
        build_open_call(yes),
    ]);
    environment.write("notes.txt", "secret");
    let mut terminal = environment.exec(&[]).with_browser().on_terminal();
    terminal.answer_prompt("no.test:80. Allow", "n\n").answer_prompt("yes.test:80. Allow", "y\n");
    terminal.assert_exit_code(0);
    assert_eq!(environment.list_proxied_targets(), [yes]);
}

#[test]
#[ignore = "needs Chromium"]
fn mcp_restricts_browser_to_allowed_hosts() {
    let (environment, site) = (
        crate::support::TestEnvironment::with_catalog(),
        super::serve_pages(&[("/", "<h1>Welcome</h1>")]),
    );
    let mut client = environment
        .llx(&["mcp", "--browser", "--allow-host", "127.0.0.1"])
        .with_browser()
        .connect_mcp();
    assert_contains(client.call("browser", json!({"url": site.origin})), "Welcome");
    assert_contains(
        client.call("browser", json!({"url": "http://shop.example"})),
        "--allow-host shop.example",
    );
    client.close().assert_exit_code(0);
    assert!(environment.server.get_requests().is_empty());
}
