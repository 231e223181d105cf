//! The JavaScript SDK. A build is slow, so one test covers all tools of `tests/guests/js`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::{assert_reports_results, assert_sends_requests};
use crate::support::{
    Invocation, Request, Response, Server, TestEnvironment, assert_contains, catalog,
};

/// 2^53 + 1, the smallest integer that a `number` rounds.
const LARGE_ID: u64 = 9_007_199_254_740_993;

fn create_project() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.llx(&["plugin", "new", "guest", "--lang", "js"]).run().assert_exit_code(0);
    environment
}

fn build_guest() -> TestEnvironment {
    let environment = create_project();
    fs::remove_file(environment.path("guest/plugin.js")).unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests/js");
    for name in ["package.json", "plugin.ts", "lib.ts", "packages.ts", "results.js"] {
        environment.write(&format!("guest/{name}"), fs::read(source.join(name)).unwrap());
    }
    symlink(source.join("node_modules"), environment.path("guest/node_modules")).unwrap();
    environment.build("guest").run().assert_exit_code(0);
    environment
}

fn serve_tickets(request: &Request) -> Response {
    let create_text_response = |status| Response::new(status, "text/plain");
    match request.target[1..].split_once('/').unwrap() {
        ("tickets", "404") => create_text_response(404),
        ("tickets", id) => create_text_response(302).header("location", &format!("/v2/{id}")),
        ("v2", id) => {
            let (id, title) = (id.parse::<u64>().unwrap(), format!("Bug {id}"));
            Response::json(200, &json!({"id": id, "title": title, "opened": "2024-02-29"}))
        }
        ("loop", _) => create_text_response(302).header("location", "/loop/"),
        ("latin1", _) => create_text_response(200).body(b"caf\xe9"),
        ("gzip", _) => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(b"decoded").unwrap();
            let response = create_text_response(200).header("content-encoding", "gzip");
            response.body(encoder.finish().unwrap())
        }
        (status, location) => {
            create_text_response(status.parse().unwrap()).header("location", location)
        }
    }
}

fn grant(environment: &TestEnvironment, flags: &[&str]) {
    environment.llx(&["plugin", "grant", "guest"]).args(flags).run().assert_exit_code(0);
}

#[test]
#[ignore = "needs jco and the packages of tests/guests/js"]
fn typescript_guest_works() {
    let environment = build_guest();
    let api = Server::new(serve_tickets);
    let error = environment.call("get_ticket", &json!({"id": 1})).run().assert_call_error();
    assert_contains(error, "llx plugin config guest base_url=");
    let assignment = format!("base_url={}", api.origin);
    environment.llx(&["plugin", "config", "guest", &assignment]).run().assert_exit_code(0);
    assert_decodes_bodies(&environment);
    grant(&environment, &["--yes"]);

    assert_sends_requests(&environment);
    assert_reports_results(&environment);
    assert_returns_exact_ticket(&environment, &api);
    assert_reports_source_lines(&environment);
    assert_writes_report(&environment);
    assert_keeps_only_storage(&environment);
    assert_calls_tools(&environment);
    assert_follows_redirects(&environment, &api);
    assert_names_request_error(&environment, &api);
    assert_packages_work(&environment, &api);
    let output = environment.call("format_time", &json!({"timeZone": "Asia/Tokyo"})).run();
    assert_contains(output.assert_call_error(), "toLocaleString needs Intl");
}

fn call(environment: &TestEnvironment, tool: &str, arguments: Value) -> Invocation {
    environment.call(tool, &arguments).env("TICKETS_TOKEN", "token-123").env("TEAM", "Core")
}

fn assert_returns_exact_ticket(environment: &TestEnvironment, api: &Server) {
    assert_eq!(
        call(environment, "get_ticket", json!({"id": LARGE_ID})).run().json(),
        json!({"id": LARGE_ID, "title": format!("Bug {LARGE_ID}"), "opened": "2024-02-29"})
    );
    assert_eq!(api.get_requests()[1].headers["authorization"], "Bearer token-123");

    let arguments = json!({"ids": [1, LARGE_ID], "owners_path": ""});
    let error = call(environment, "write_report", arguments).run().assert_call_error();
    assert_contains(error, &format!("ids[1] is {LARGE_ID}, beyond the limit"));

    let plugin = environment.llx(&["plugin", "inspect", "guest", "--json"]).run().json();
    assert_eq!(plugin["tools"][0]["output_schema"]["required"], json!(["id", "title", "opened"]));
}

fn assert_reports_source_lines(environment: &TestEnvironment) {
    let source = fs::read_to_string(environment.path("guest/lib.ts")).unwrap();
    let line_number = source.lines().position(|line| line.contains("RangeError")).unwrap() + 1;
    let output = call(environment, "get_ticket", json!({"id": 404})).args(&["--verbose"]).run();
    assert_contains(&output.stderr, &format!("at lib.ts:{line_number}\n"));
    assert_eq!(output.assert_call_error(), "RangeError: Ticket 404 has status 404.");
}

fn assert_writes_report(environment: &TestEnvironment) {
    environment.write("~/owners/all.csv", "1,Zoë\n2,\"Doe, J\"\n");
    grant(environment, &["--read", environment.path("~/owners").to_str().unwrap()]);
    let arguments = json!({"ids": [1, 2], "owners_path": environment.path("~/owners/all.csv")});
    let output = call(environment, "write_report", arguments).args(&["--allow-write"]).run();
    assert_eq!(output.json(), json!(["report.txt"]));
    assert_eq!(
        fs::read_to_string(environment.path("report.txt")).unwrap(),
        "Tickets of Core\nBug 1, 29 February 2024, Zoë\nBug 2, 29 February 2024, Doe, J\n"
    );
}

fn assert_keeps_only_storage(environment: &TestEnvironment) {
    let add_note = |note| call(environment, "add_note", json!({"note": note})).run().json();
    assert_eq!(add_note("a"), json!(["a", "a"]));
    assert_eq!(add_note("b"), json!(["ab", "b"]));
}

fn assert_calls_tools(environment: &TestEnvironment) {
    let calculate =
        |expressions| call(environment, "calculate_all", json!({"expressions": expressions})).run();
    // More than the 64 calls that may be pending.
    let outputs = calculate(Vec::from_iter((0..70).map(|index| format!("{index} * 2")))).json();
    assert_contains(outputs[0].as_str().unwrap(), "0 * 2 = 0");
    assert_contains(outputs[69].as_str().unwrap(), "69 * 2 = 138");
    assert_contains(calculate(vec!["1 / 0".into()]).assert_call_error(), "zero");
}

fn assert_follows_redirects(environment: &TestEnvironment, api: &Server) {
    let mirror = Server::new(|_| Response::new(200, "text/plain").body("mirrored"));
    let mirror_url = format!("{}/file", mirror.origin);
    let download = |path: &str, redirect| {
        let arguments = json!({"url": format!("{}/{path}", api.origin), "redirect": redirect});
        call(environment, "download", arguments).run()
    };
    let (see_other, temporary) = (format!("303/{mirror_url}"), format!("307/{mirror_url}"));
    let error = download(&temporary, "follow").assert_call_error();
    assert_contains(error, &format!("llx plugin grant guest --http {}", mirror.origin));

    grant(environment, &["--http", &mirror.origin]);
    assert_eq!(download(&temporary, "manual").json()[1], "");
    assert_contains(download(&temporary, "error").assert_call_error(), "redirects to");
    assert!(mirror.get_requests().is_empty());

    assert_eq!(download(&temporary, "follow").json(), json!([mirror_url, "mirrored"]));
    assert_eq!(download(&see_other, "follow").json(), json!([mirror_url, "mirrored"]));
    for (request, expected) in mirror.get_requests().iter().zip([("POST", 4), ("GET", 0)]) {
        assert_eq!((&*request.method, request.body.len()), expected);
        assert!(
            !["authorization", "cookie"].iter().any(|name| request.headers.contains_key(*name))
        );
    }
    assert_contains(download("loop/", "follow").assert_call_error(), "limit of 20 redirects");
}

/// The plugin must have no secret, or the host would refuse the compressed response.
fn assert_decodes_bodies(environment: &TestEnvironment) {
    let api = Server::new(serve_tickets);
    grant(environment, &["--http", &api.origin]);
    for (path, expected_text) in [("gzip/", "decoded"), ("latin1/", "caf\u{fffd}")] {
        let url = format!("{}/{path}", api.origin);
        let output = call(environment, "download", json!({"url": url, "redirect": "follow"})).run();
        assert_eq!(output.json(), json!([url, expected_text]));
    }
}

fn assert_names_request_error(environment: &TestEnvironment, api: &Server) {
    let arguments = json!({"url": format!("{}/gzip/", api.origin), "redirect": "follow"});
    let error = call(environment, "download", arguments).run().assert_call_error();
    assert_contains(error, "The server compressed its response");
}

fn assert_packages_work(environment: &TestEnvironment, api: &Server) {
    let arguments = json!({"url": format!("{}/tickets/7", api.origin)});
    let expected_results = json!({
        "ajv": false,
        "axios": "Bug 7",
        "cheerio": "x & y",
        "csv-parse": [["a", "é,2"]],
        "date-fns": "2024-02-29",
        "dayjs": "2024-02-29",
        "ejs": "&lt;",
        "fast-xml-parser": {"a": 1},
        "handlebars": "&lt;",
        "iconv-lite": "表",
        "joi": "\"value\" must be a valid email",
        "js-yaml": {"a": 1},
        "json5": {"a": 1},
        "jszip": "text",
        "ky": "Bug 7",
        "lodash": [[1, 2], [3]],
        "luxon": "2024-02-29",
        "markdown-it": "<em>a</em>",
        "marked": "<em>a</em>",
        "moment": "2024-02-29",
        "mustache": "&lt;",
        "node-fetch": 200,
        "papaparse": [["a", "é,2"]],
        "qs": {"a": {"b": "1"}},
        "semver": "1.3.0",
        "uuid": 4,
        "validator": true,
        "xml2js": {"a": "1"},
        "yaml": {"a": 1},
        "zod": "Invalid email address",
    });
    assert_eq!(call(environment, "call_packages", arguments).run().json(), expected_results);
}

#[test]
#[ignore = "needs jco"]
fn build_error_names_cause() {
    let environment = create_project();
    let template = fs::read_to_string(environment.path("guest/plugin.js")).unwrap();
    environment.write("guest/node_modules/database/index.js", "require('net');");
    let source_with_variable = template
        .replace("{ Failure,", "{ Failure, need,")
        .replace("tools: {", "needs: [need.env('TEAM')], description: process.env.TEAM, tools: {");
    for (source, expected_error) in [
        (
            format!("import 'database';\n{template}"),
            "The package database imports net, but a plugin has no sockets",
        ),
        (source_with_variable, "process.env.TEAM is not available to top-level code"),
    ] {
        let output = environment.write("guest/plugin.js", source).build("guest").run();
        assert_contains(output.assert_exit_code(1).stderr, expected_error);
    }
}

#[test]
#[ignore = "needs jco"]
fn example_searches_api() {
    let github = Server::new(|request| match catalog::parse_query(request)["q"].as_str() {
        "a & b" => {
            let issue =
                json!({"title": "T", "state": "open", "comments": 2, "html_url": "u", "id": 1});
            Response::json(200, &json!({"total_count": 7, "items": [issue]}))
        }
        _ => Response::json(422, &json!({"message": "Validation Failed"})),
    });
    let environment = TestEnvironment::new(github).with_example("github_issues");
    let api = &environment.server.origin;
    for arguments in [
        &["config", "github_issues", &format!("base_url={api}")][..],
        &["grant", "github_issues", "--secret", &format!("GITHUB_TOKEN@{api}")],
    ] {
        environment.llx(&["plugin"]).args(arguments).run().assert_exit_code(0);
    }
    let search = |query| {
        let invocation = environment.call("search_issues", &json!({"query": query}));
        invocation.env("GITHUB_TOKEN", "token-123").run()
    };
    let issue = json!({"title": "T", "state": "open", "comments": 2, "url": "u"});
    assert_eq!(search("a & b").json(), json!({"total": 7, "issues": [issue]}));
    assert_contains(search("").assert_call_error(), "GitHub returned status 422");
    assert_eq!(environment.server.get_requests()[0].headers["authorization"], "Bearer token-123");
}
