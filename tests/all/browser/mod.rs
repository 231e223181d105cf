//! The `browser` tool. Tests that start Chromium run with `.ci/run browser`.

mod accessibility;
mod actions;
mod files;
mod goals;
mod lifecycle;
mod outline;
mod pages;
mod policy;
mod typing;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::browsing::{Plan, create_decision_handler, resolve_refs};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Invocation, Request, Response, Server, TestEnvironment};

/// Defines `report`, with which a page sends a value to its server.
const PRELUDE: &str = "<!doctype html><meta charset=utf-8><link rel=icon href=data:,>
    <script>const report = value => fetch('/report/' + value).then(response => response.text())</script>";

fn respond_with_html(body: &str) -> Response {
    Response::new(200, "text/html").body(format!("{PRELUDE}{body}"))
}

/// Serves each page at its path, and a default page at every other path.
fn serve_pages(pages: &[(&str, &str)]) -> Server {
    let pages = Vec::from_iter(
        pages.iter().map(|&(path, body)| (path.to_owned(), respond_with_html(body))),
    );
    Server::new(move |request| {
        let page = pages.iter().find(|(path, _)| request.target.split('?').next() == Some(path));
        page.map_or_else(|| respond_with_html("<h1>Thanks</h1>"), |(_, page)| page.clone())
    })
}

impl Server {
    fn list_request_targets(&self) -> Vec<String> {
        self.get_requests().into_iter().map(|request| request.target).collect()
    }

    /// Returns the values that the pages passed to `report`.
    fn list_reports(&self) -> Vec<String> {
        let targets = self.list_request_targets();
        targets.iter().filter_map(|target| Some(target.split_once("/report/")?.1.into())).collect()
    }
}

impl TestEnvironment {
    /// The chat model makes these calls of `browser`, one in each turn, and then answers.
    fn with_browser_calls(turns: &[Value], plan: Plan) -> Self {
        let turns = Vec::from_iter(turns.iter().map(|turn| Some(("browser", turn.clone()))));
        Self::with_turns(turns, plan, |_| Response::new(403, "text/plain"))
    }

    /// A turn of `None` is a final answer. `upstream_proxy` receives all requests for other hosts.
    fn with_turns(
        turns: Vec<Option<(&'static str, Value)>>,
        plan: Plan,
        upstream_proxy: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let (decide, turn) = (create_decision_handler(plan), AtomicUsize::new(0));
        Self::new(Server::raw(move |request| match request.target.as_str() {
            "/api/alpha/decisions" => decide(request),
            "/api/v1/chat/completions" => match turns.get(turn.fetch_add(1, Ordering::SeqCst)) {
                Some(Some((tool, arguments))) => {
                    call_tools(&[(tool, resolve_refs(arguments.clone(), request))])
                }
                _ => answer_with("RESULT: achieved"),
            },
            _ => upstream_proxy(request),
        }))
    }

    fn exec_task(&self, task: &str) -> Invocation {
        self.llx(&["exec", "--json", task]).with_browser()
    }

    /// Makes `~/browser` a shell script, for `LLX_BROWSER` to name.
    fn write_browser_script(&self, script: &str) {
        self.write("~/browser", format!("#!/bin/sh\n{script}"));
        fs::set_permissions(self.path("~/browser"), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Returns the targets of the requests that reached the upstream proxy.
    fn list_proxied_targets(&self) -> Vec<String> {
        self.server
            .list_request_targets()
            .into_iter()
            .filter(|target| !target.starts_with("/api/"))
            .collect()
    }
}

impl Invocation {
    fn with_browser(self) -> Self {
        self.env("PATH", std::env::var_os("PATH").unwrap())
    }

    fn run_for_events(self) -> RunEvents {
        RunEvents(self.run().assert_exit_code(0).parse_events())
    }
}

/// The events of a run.
struct RunEvents(Vec<Value>);

impl RunEvents {
    fn collect_field(&self, kind: &str, field: &str) -> Vec<Value> {
        let events = self.0.iter().filter(|event| event["type"] == kind);
        events.map(|event| event[field].clone()).collect()
    }

    fn get_output(&self, call: usize) -> String {
        self.collect_field("tool.result", "output")[call].as_str().unwrap().into()
    }

    #[track_caller]
    fn get_state(&self, call: usize) -> String {
        let state = &self.collect_field("tool.result", "state")[call];
        state.as_str().unwrap_or_else(|| panic!("no state: {}", self.get_output(call))).into()
    }
}

/// Opens the site, and then makes the calls.
fn browse(site: &Server, turns: &[Value], plan: Plan) -> RunEvents {
    let environment = TestEnvironment::with_browser_calls(
        &[&[json!({"url": site.origin})], turns].concat(),
        plan,
    );
    let localhost_origin = site.origin.replace("127.0.0.1", "localhost");
    let events = environment
        .exec_task(&format!("Use {} and {localhost_origin}", site.origin))
        .run_for_events();
    assert_eq!(environment.list_proxied_targets(), [""; 0], "the browser sent background requests");
    events.collect_field("tool.result", "output").iter().for_each(|output| eprintln!("{output}"));
    events
}

/// Returns the item lines of the outline of `page`.
fn read_outline(page: &str) -> Vec<String> {
    let state = browse(&serve_pages(&[("/", page)]), &[], &[]).get_state(0);
    state.lines().filter_map(|line| line.strip_prefix("- ")).map(String::from).collect()
}

fn run_goal(site: &Server, values: &[&str], plan: Plan) -> RunEvents {
    browse(site, &[json!({"goal": "Get it done", "values": values})], plan)
}

fn build_action(action: &str, label: &str, text: &str) -> Value {
    json!({"actions": [{"action": action, "ref": label, "text": text}]})
}

fn build_click(label: &str) -> Value {
    json!({"actions": [{"action": "click", "ref": label}]})
}
