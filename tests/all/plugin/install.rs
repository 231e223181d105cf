//! `llx plugin add`, `remove` and `inspect`.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::grants::read_modified_fixture;
use crate::support::{Response, Server, TestEnvironment, assert_contains, component, read_fixture};

fn compute_digest(wasm: &[u8]) -> String {
    hex::encode(Sha256::digest(wasm))
}

#[test]
fn add_and_remove_update_grants() {
    let environment = TestEnvironment::with_catalog();
    let add = |wasm| {
        environment
            .write("dist/swap.wasm", wasm)
            .llx(&["plugin", "add", "dist/swap.wasm"])
            .run()
            .assert_exit_code(0)
            .stderr
    };
    let grant = || environment.llx(&["plugin", "grant", "swap", "--yes"]).run().assert_exit_code(0);
    assert_contains(add(read_fixture("swap")), "llx plugin grant swap");
    environment.call("count", &json!({})).run().assert_exit_code(0);
    grant();
    assert!(!add(read_fixture("swap")).contains("grant"));
    assert_contains(
        add(read_modified_fixture("swap")),
        "grants of the previous version were revoked",
    );

    grant();
    environment.llx(&["plugin", "remove", "swap"]).run().assert_exit_code(0);
    assert_contains(
        environment.call("count", &json!({})).run().assert_call_error(),
        "no tool named",
    );
    environment.llx(&["plugin", "remove", "swap"]).run().assert_exit_code(3);
    assert_contains(add(read_modified_fixture("swap")), "llx plugin grant swap");
}

#[test]
fn add_refuses_invalid_or_conflicting_file() {
    let environment = TestEnvironment::with_catalog();
    environment.write("good.wasm", component::echo("echo", "{}")).write("bad.wasm", "text");
    environment.llx(&["plugin", "add", "good.wasm"]).run().assert_exit_code(0);
    for (arguments, reason) in [
        (["bad.wasm", "--name", "good"], "not WebAssembly"),
        (["good.wasm", "--name", "duplicate"], "already offers the tool echo"),
        (["good.wasm", "--name", "../out"], "Invalid plugin name"),
        (["good.wasm", "--sha256", "00"], "its SHA-256 is"),
    ] {
        assert_contains(
            environment.llx(&["plugin", "add"]).args(&arguments).run().assert_exit_code(3).stderr,
            reason,
        );
        environment.call("echo", &json!({})).run().assert_exit_code(0);
    }
}

#[test]
fn add_url_requires_tls_or_digest() {
    let wasm = component::echo("echo", "{}");
    let body = wasm.clone();
    let serve = move |request: &crate::support::Request| match request.target.as_str() {
        "/echo.wasm?v=1" => Response::new(302, "text/plain").header("location", "/blob"),
        "/blob" => Response::new(200, "application/wasm").body(body.clone()),
        _ => Response::new(404, "text/plain"),
    };
    let (http_server, (https_server, certificate)) =
        (Server::new(serve.clone()), Server::with_tls(serve));
    let environment = TestEnvironment::with_catalog();
    environment.write("ca.pem", certificate);
    let add = |server: &Server, path: &str| {
        environment
            .llx(&["plugin", "add", &format!("{}{path}", server.origin)])
            .env("SSL_CERT_FILE", "ca.pem")
    };

    assert_contains(
        add(&http_server, "/echo.wasm?v=1").run().assert_exit_code(3).stderr,
        "--sha256",
    );
    assert_contains(add(&https_server, "/other.wasm").run().assert_exit_code(3).stderr, "404");
    add(&http_server, "/echo.wasm?v=1")
        .args(&["--sha256", &compute_digest(&wasm)])
        .run()
        .assert_exit_code(0);
    add(&https_server, "/echo.wasm?v=1").run().assert_exit_code(0);
    assert!(environment.path("~/.config/toolhost/plugins/echo.wasm").exists());
    assert!(
        https_server
            .get_requests()
            .iter()
            .all(|request| !request.headers.contains_key("authorization"))
    );
}

#[test]
fn inspect_accepts_file_path() {
    let environment = TestEnvironment::with_catalog();
    environment.write("dist/swap.wasm", read_fixture("swap"));
    let report = environment.llx(&["plugin", "inspect", "dist/swap.wasm", "--json"]).run().json();
    let fields = json!([
        report["sha256"],
        report["stateful"],
        report["needs"],
        report["tools"][0]["parameters"]["required"]
    ]);
    assert_eq!(
        fields,
        json!([
            compute_digest(&read_fixture("swap")),
            true,
            ["--http https://api.example.com"],
            ["slug"]
        ])
    );
    assert_contains(&report["imports"], "wasi:http/outgoing-handler");
    assert_contains(
        environment.llx(&["plugin", "inspect", "dist/swap.wasm"]).run().stdout,
        "Needs:\n  --http https://api.example.com\nGrants: none\n",
    );
}
