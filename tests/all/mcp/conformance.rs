//! The official conformance suite. `docs/mcp.md` lists the scenarios that are left out.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use super::{get_plugin_path, start_http_server};
use crate::support::{MCP_TOKEN, TestEnvironment, assert_contains, component};

const TESTS_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const WITH_SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";
const ALL_MODES: &[&str] = &[WITH_SESSIONS, STATELESS];

const SERVER_SCENARIOS: &[(&str, &[&str])] = &[
    ("server-initialize", &[WITH_SESSIONS]),
    ("server-session-lifecycle", &[WITH_SESSIONS]),
    ("ping", &[WITH_SESSIONS]),
    ("logging-set-level", &[WITH_SESSIONS]),
    ("tools-call-with-logging", &[WITH_SESSIONS]),
    ("server-sse-polling", &[WITH_SESSIONS]),
    ("server-stateless", &[STATELESS]),
    ("caching", &[STATELESS]),
    ("http-header-validation", &[STATELESS]),
    ("http-custom-header-server-validation", &[STATELESS]),
    ("server-sse-multiple-streams", ALL_MODES),
    ("dns-rebinding-protection", ALL_MODES),
    ("tools-list", ALL_MODES),
    ("tools-call-simple-text", ALL_MODES),
    ("tools-call-image", ALL_MODES),
    ("tools-call-error", ALL_MODES),
    ("tools-call-with-progress", ALL_MODES),
];

const CLIENT_SCENARIOS: &[(&str, &[&str])] = &[
    ("initialize", &[WITH_SESSIONS]),
    ("sse-retry", &[WITH_SESSIONS]),
    ("request-metadata", &[STATELESS]),
    ("sep-2322-client-request-state", &[STATELESS]),
    ("http-standard-headers", &[STATELESS]),
    ("http-custom-headers", &[STATELESS]),
    ("http-invalid-tool-headers", &[STATELESS]),
    ("json-schema-ref-no-deref", &[STATELESS]),
    ("json-schema-2020-12-preservation", ALL_MODES),
    ("tools_call", ALL_MODES),
];

/// The suite cannot send a token, so this proxy inserts it after each request line. When the suite
/// requests a change of the tools, it adds or removes the plugin at `plugin_path`. Returns its URL.
fn start_token_proxy(server_url: &str, plugin_path: PathBuf) -> String {
    let address = server_url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&address).unwrap();
            let (mut source, mut target) =
                (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || {
                io::copy(&mut source, &mut target).and(target.shutdown(Shutdown::Both))
            });
            let plugin_path = plugin_path.clone();
            thread::spawn(move || forward_requests(client, server, &plugin_path));
        }
    });
    url
}

fn forward_requests(
    mut client: TcpStream,
    mut server: TcpStream,
    plugin_path: &Path,
) -> io::Result<()> {
    let replacement = format!(" HTTP/1.1\r\nAuthorization: Bearer {MCP_TOKEN}\r\n");
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer)? {
        // Latin-1 maps every byte to a character and back.
        let text = String::from_iter(buffer[..length].iter().copied().map(char::from));
        if text.contains(r#""test_trigger_tool_change""#) {
            fs::remove_file(plugin_path)
                .or_else(|_| fs::write(plugin_path, component::echo("echo", "{}")))?;
        }
        let text = text.replace(" HTTP/1.1\r\n", &replacement);
        server.write_all(&Vec::from_iter(text.chars().map(|character| character as u8)))?;
    }
    server.shutdown(Shutdown::Both)
}

fn assert_scenarios_pass(
    environment: &TestEnvironment,
    command: &str,
    scenarios: &[(&str, &[&str])],
) {
    let mut failures = String::new();
    for (scenario, revisions) in scenarios {
        for revision in *revisions {
            let script = format!(
                "conformance {command} --scenario {scenario} --spec-version {revision} \
                 --expected-failures '{TESTS_DIRECTORY}/all/mcp/expected_failures.yaml' 2>&1"
            );
            let output = environment.shell(&script).without_env("ALL_PROXY").run();
            assert_contains(&output.stdout, "Passed: ");
            if output.code != 0 {
                failures += &format!("{scenario} at {revision}:\n{}\n", output.stdout);
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
#[ignore = "needs the npm package @modelcontextprotocol/conformance"]
fn server_passes_scenarios() {
    let environment = TestEnvironment::with_catalog();
    environment.llx(&["plugin", "new", "conformance", "--lang", "rust"]).run().assert_exit_code(0);
    environment.write("conformance/src/lib.rs", include_str!("../../guests/conformance.rs"));
    environment.build("conformance").run().assert_exit_code(0);
    // Compiled in advance, because the suite waits only briefly for a reload.
    environment.write("echo.wasm", component::echo("echo", "{}"));
    environment.llx(&["plugin", "add", "echo.wasm"]).run().assert_exit_code(0);
    let plugin_path = environment.path(&get_plugin_path("echo"));
    let server = start_http_server(&environment, &[]);
    let command = format!("server --url {}", start_token_proxy(&server.url, plugin_path));
    assert_scenarios_pass(&environment, &command, SERVER_SCENARIOS);
}

#[test]
#[ignore = "needs the npm package @modelcontextprotocol/conformance"]
fn client_passes_scenarios() {
    let command = format!("client --command 'python3 {TESTS_DIRECTORY}/mcp_conformance_client.py'");
    assert_scenarios_pass(&TestEnvironment::with_catalog(), &command, CLIENT_SCENARIOS);
}
