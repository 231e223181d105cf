//! The Python SDK, with the standard library and with packages from PyPI.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{assert_reports_results, assert_sends_requests, build_guest};
use crate::support::{
    CommandOutput, Invocation, Request, Response, Server, TestEnvironment, assert_contains, catalog,
};

const TOKEN: &str = "tickets-token-123";
/// Enough for a body of several chunks.
const LINE_COUNT: usize = 500_000;
const CLIENTS: [&str; 5] = ["urllib", "requests", "httpx", "async_httpx", "aiohttp"];

#[test]
#[ignore = "needs componentize-py and uv"]
fn sdk_supports_requests_results_and_type_hints() {
    let environment = build_guest("python", "plugin.py");
    assert_sends_requests(&environment);
    assert_reports_results(&environment);
    let output = environment.call("act", &json!({"how": "import"})).run().assert_exit_code(0);
    assert_eq!(output.stdout, ",\n");

    let valid = json!({"items": [{"name": "a"}, {"name": "b", "height": 1.5}], "tags": {"x": true, "y": null}});
    assert_eq!(
        environment.call("typed", &valid).run().json(),
        json!([valid["items"], valid["tags"], null])
    );
    for (field, invalid_value) in
        [("items", json!([{}])), ("tags", json!({"x": 1})), ("size", json!(3))]
    {
        let mut arguments = valid.clone();
        arguments[field] = invalid_value;
        assert_contains(environment.call("typed", &arguments).run().assert_call_error(), field);
    }

    environment
        .write("guest/plugin.py", "import toolhost\n@toolhost.Plugin('', '').tool\ndef f(x): ...");
    assert_contains(
        environment.build("guest").run().assert_exit_code(1).stderr,
        "x must be a keyword with a type hint",
    );
}

#[test]
#[ignore = "needs componentize-py"]
fn example_compiles_once_and_diffs_text() {
    let environment = TestEnvironment::with_catalog().with_example("text_diff");
    let list = || {
        environment
            .llx(&["plugin", "list"])
            .without_env("XDG_CACHE_HOME")
            .on_terminal()
            .assert_exit_code(0)
    };
    assert_contains(list(), "text_diff.wasm, once");
    assert!(!list().contains("Compiling"));

    let diff = |by: &str| {
        let arguments = json!({"before": "Pay\n10 now", "after": "Pay\n70 now", "by": by});
        environment
            .call("text_diff", &arguments)
            .without_env("XDG_CACHE_HOME")
            .run()
            .assert_exit_code(0)
            .stdout
    };
    assert_eq!(diff("line"), "--- before\n+++ after\n@@ -1,2 +1,2 @@\n Pay\n-10 now\n+70 now\n");
    assert_eq!(diff("word"), "Pay\n[-10-]{+70+} now\n");
}

/// One test, because building and compiling the plugin takes a minute.
#[test]
#[ignore = "needs componentize-py and uv"]
fn tickets_plugin_works_with_stock_packages() {
    let tickets = Tickets::build();
    tickets.assert_requires_configuration();
    tickets.assert_writes_report();
    tickets.assert_opens_databases();
    tickets.assert_serves_output_schema();
    tickets.assert_reads_pdf();
    tickets.assert_calls_tools();
    tickets.assert_clients_follow_granted_redirects();
    tickets.assert_streams_and_times_out();
    tickets.assert_packages_work();
    tickets.assert_build_names_errors();
}

/// The project in `tests/guests/python`, and its API.
struct Tickets {
    environment: TestEnvironment,
    api: Server,
}

impl Tickets {
    fn build() -> Self {
        let environment = TestEnvironment::with_catalog();
        let (api, certificate) = Server::with_tls(serve_api);
        environment
            .write("ca.pem", certificate)
            .shell("llx plugin new tickets --lang python && cp -R \"$GUEST\"/. tickets")
            .env("GUEST", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guests/python"))
            .run()
            .assert_exit_code(0);
        environment.write("tickets/credentials.py", "").write("tickets/.env", "");
        environment.build("tickets").run().assert_exit_code(0);
        Self { environment, api }
    }

    fn call(&self, tool: &str, arguments: Value) -> CommandOutput {
        self.add_variables(self.environment.call(tool, &arguments)).args(&["--allow-write"]).run()
    }

    fn add_variables(&self, invocation: Invocation) -> Invocation {
        invocation.env("SSL_CERT_FILE", "ca.pem").env("TICKETS_TOKEN", TOKEN).env("TEAM", "Core")
    }

    fn grant(&self, flags: &[&str]) {
        self.environment.llx(&["plugin", "grant", "tickets"]).args(flags).run().assert_exit_code(0);
    }

    fn assert_requires_configuration(&self) {
        let get_error = || self.call("get_ticket", json!({"id": 1})).assert_call_error();
        assert_contains(get_error(), "llx plugin config tickets base_url=");
        let setting = format!("base_url={}", self.api.origin);
        self.environment.llx(&["plugin", "config", "tickets", &setting]).run().assert_exit_code(0);
        assert_contains(get_error(), "llx plugin grant tickets");
        assert!(self.api.get_requests().is_empty());

        self.grant(&["--yes"]);
        assert_eq!(self.call("get_ticket", json!({"id": 1})).json(), build_ticket(1));
        assert_eq!(self.api.get_requests()[0].headers["authorization"], format!("Bearer {TOKEN}"));
    }

    /// Uses `requests`, `sqlite3`, `strptime`, `zoneinfo`, `tempfile`, openpyxl and Jinja.
    fn assert_writes_report(&self) {
        let directory = self.environment.path("~/databases");
        fs::create_dir(&directory).unwrap();
        self.grant(&["--write", directory.to_str().unwrap()]);
        for database_path in [json!("/data/owners.db"), json!(directory.join("owners.db"))] {
            for (id, owner) in [(1, "frontend"), (2, "backend")] {
                let arguments = json!({"id": id, "owner": owner, "database_path": database_path});
                assert_eq!(self.call("assign_owner", arguments).json(), id);
            }
            let arguments = json!({"ids": [2], "database_path": database_path});
            let expected = json!({
                "html": "<li>Größe &lt;2&gt;</li>",
                "rows": [["Core", "Größe <2>", "2024-03-01T08:30:00+09:00"]],
                "owners": ["backend"],
            });
            assert_eq!(self.call("write_report", arguments).json(), expected);
            let report_path = self.environment.path("report.xlsx");
            assert!(fs::read(&report_path).unwrap().starts_with(b"PK"));
            fs::remove_file(report_path).unwrap();
        }
        assert!(fs::read(directory.join("owners.db")).unwrap().starts_with(b"SQLite format 3"));
    }

    fn assert_opens_databases(&self) {
        let query = |path: &Path, query: &str| {
            self.call("query_database", json!({"path": path, "query": query}))
        };
        // The transaction is rolled back, its lock is released and the log is flushed.
        let storage_path = Path::new("/data/owners.db");
        assert_eq!(query(storage_path, "delete from owners").json(), json!([[], 0]));
        assert_eq!(query(storage_path, "select id from owners").json(), json!([[[1], [2]], 1]));

        let mut database = fs::read(self.environment.path("~/databases/owners.db")).unwrap();
        self.environment.write("~/archive/journal #1.db", &database);
        // These bytes of the header select the write-ahead log.
        database[18..20].fill(2);
        self.environment.write("~/archive/wal.db", database);
        let directory = self.environment.path("~/archive");
        self.grant(&["--read", directory.to_str().unwrap()]);
        for path in ["journal #1.db", "wal.db"].map(|name| directory.join(name)) {
            assert_eq!(query(&path, "select id from owners").json()[0], json!([[1], [2]]));
            assert_contains(query(&path, "delete from owners").assert_call_error(), "readonly");
        }
        self.environment.write("~/archive/wal.db-wal", "changes");
        let error = query(&directory.join("wal.db"), "select 1").assert_call_error();
        assert_contains(error, "wal.db-wal contains changes");
    }

    fn assert_serves_output_schema(&self) {
        let mut client = self.add_variables(self.environment.llx(&["mcp"])).connect_mcp();
        let result = client.get_result("tools/list", json!({}));
        let mut tools = result["tools"].as_array().unwrap().iter();
        let expected = json!({
            "type": "object",
            "properties": {
                "id": {"type": "integer"},
                "title": {"type": "string"},
                "opened": {"type": "string"},
            },
            "required": ["id", "title", "opened"],
        });
        assert_eq!(tools.find(|it| it["name"] == "get_ticket").unwrap()["outputSchema"], expected);
        let result = client.call("get_ticket", json!({"id": 3}));
        assert_eq!(result["structuredContent"], build_ticket(3));
        client.close();
    }

    fn assert_reads_pdf(&self) {
        self.environment.write("~/documents/invoice.pdf", build_pdf("Total: 42"));
        let directory = self.environment.path("~/documents");
        self.grant(&["--read", directory.to_str().unwrap()]);
        let output = self.call("read_pdf", json!({"path": directory.join("invoice.pdf")}));
        assert_eq!(output.assert_exit_code(0).stdout, "Total: 42\n");
    }

    fn assert_calls_tools(&self) {
        self.environment.write("log.txt", "Sum: ");
        let arguments =
            json!({"name": "calculator", "arguments": {"expression": "6 * 7"}, "path": "log.txt"});
        assert_contains(self.call("append_tool_output", arguments).json(), "\"log.txt\"");
        let log = fs::read_to_string(self.environment.path("log.txt")).unwrap();
        assert!(log.starts_with("Sum: ") && log.contains("42"), "{log}");
        let schemas = self.call("list_output_schemas", json!({})).json();
        assert_eq!(schemas.get("read_file"), Some(&Value::Null));
    }

    fn assert_clients_follow_granted_redirects(&self) {
        let ungranted_server = Server::new(serve_api);
        let post = |client: &str, location: &str| {
            let url = format!("{}/redirect?to={location}", self.api.origin);
            self.call("post_text", json!({"client": client, "url": url, "text": "né"}))
        };
        for client in CLIENTS {
            let expected =
                json!({"method": "GET", "body": "", "authorization": "Bearer [redacted]"});
            assert_eq!(post(client, "/echo").json(), expected, "{client}");

            let text = "é".repeat(20_000);
            let url = format!("{}/echo", self.api.origin);
            let output =
                self.call("post_text", json!({"client": client, "url": url, "text": text}));
            assert_eq!(output.json()["body"], text, "{client}");

            let error = post(client, &ungranted_server.origin).assert_call_error();
            assert_contains(error, &format!("--http {}", ungranted_server.origin));
        }
        assert!(ungranted_server.get_requests().is_empty());

        let echo_url = format!("{}/echo", self.api.origin);
        self.call("post_text", json!({"client": "httpx", "url": echo_url})).assert_exit_code(0);
        assert_eq!(self.api.get_requests().last().unwrap().headers["content-length"], "0");

        let urls = ["/echo", "/missing"].map(|path| format!("{}{path}", self.api.origin));
        assert_eq!(self.call("get_concurrently", json!({"urls": urls})).json(), json!([200, 404]));
    }

    fn assert_streams_and_times_out(&self) {
        let url = format!("{}/lines", self.api.origin);
        assert_eq!(self.call("count_lines", json!({"url": url})).json(), LINE_COUNT);

        let url = format!("{}/stalled", self.api.origin);
        let output = self.call("count_lines", json!({"url": url, "timeout": 0.1}));
        assert_eq!(output.assert_call_error(), "ReadTimeout: timed out");
        for client in CLIENTS {
            let output =
                self.call("post_text", json!({"client": client, "url": url, "timeout": 0.1}));
            assert_contains(output.assert_call_error().to_lowercase(), "time");
        }
    }

    fn assert_packages_work(&self) {
        let expected = json!({
            "attrs": {"x": 1},
            "beautifulsoup4": "a & b",
            "charset-normalizer": "Съешь",
            "codecs": "ò\\",
            "embedded_files": ["build", "packages.py", "plugin.py", "templates"],
            "idna": "xn--knigsgchen-b4a3dun.example",
            "importlib.metadata": "6.0.5",
            "jmespath": [2],
            "markdown-it-py": "<p><em>a</em></p>\n",
            "packaging": true,
            "pygments": "<span class=\"k\">fn</span>\n",
            "pyjwt": {"sub": "a"},
            "pyparsing": [1, 2],
            "python-dateutil": "2024-03-03T17:00:00",
            "pytz": "2024-07-01T00:00:00+02:00",
            "pyyaml": {"a": [1, true]},
            "rich": "Done 🚀\n",
            "tomlkit": "a = 1 # kept",
            "urllib3": 200,
        });
        assert_eq!(self.call("use_packages", json!({})).json(), expected);
    }

    fn assert_build_names_errors(&self) {
        self.environment
            .write("tickets/models/ticket.py", "from . import base")
            .write("tickets/models/base.py", "from pydantic import BaseModel");
        for (source, expected) in [
            (
                "def parse():\n    import models.ticket",
                "models/base.py:1: The package pydantic cannot run in a plugin: it imports \
                 pydantic_core._pydantic_core, which is native code.",
            ),
            ("import numpy", "No module named 'numpy'. Declare its package in pyproject.toml"),
            ("toolhost.config.get('a')", "config.get('a') runs on import"),
        ] {
            let source = format!("import toolhost\nplugin = toolhost.Plugin('a', '1')\n{source}");
            let build = self.environment.write("tickets/plugin.py", source).build("tickets");
            assert_contains(build.run().assert_exit_code(1).stderr, expected);
        }
    }
}

fn serve_api(request: &Request) -> Response {
    if let Some(id) = request.target.strip_prefix("/tickets/") {
        return Response::json(200, &build_ticket(id.parse().unwrap()));
    }
    match request.target.split('?').next().unwrap() {
        "/redirect" => Response::new(302, "text/plain")
            .header("location", &catalog::parse_query(request)["to"]),
        "/echo" => {
            let echo = json!({
                "method": request.method,
                "body": String::from_utf8_lossy(&request.body),
                "authorization": request.headers.get("authorization"),
            });
            Response::json(200, &echo)
        }
        "/lines" => Response::new(200, "text/plain").body("line\n".repeat(LINE_COUNT)),
        "/stalled" => Response::new(200, "application/json").stall(),
        _ => Response::new(404, "text/plain"),
    }
}

fn build_ticket(id: u32) -> Value {
    json!({"id": id, "title": format!("Größe <{id}>"), "opened": "29 Feb 2024 23:30"})
}

/// Returns a PDF file with one page, which shows `text`.
fn build_pdf(text: &str) -> String {
    let content = format!("BT /F 12 Tf ({text}) Tj ET");
    let font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>";
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1/MediaBox[0 0 99 99]>>",
        &format!("<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F{font}>>>>>>"),
        &format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
    ];
    let mut body = String::from("%PDF-1.4\n");
    let mut table = String::from("xref\n0 5\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{body}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", body.len())
}
