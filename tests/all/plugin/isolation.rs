//! A plugin without grants can access only the catalog.

use std::net::TcpListener;

use serde_json::json;

use super::create_probe_environment;
use crate::support::{KEY, Response, Server, TestEnvironment, assert_contains};

#[test]
fn files_environment_and_stdin_are_inaccessible() {
    let environment = create_probe_environment();
    environment.write("secret.txt", "confidential");
    for (path, reason) in [
        ("secret.txt", "no working directory"),
        (environment.path("secret.txt").to_str().unwrap(), "may not read"),
    ] {
        assert_contains(
            environment.call_probe("read_file", 0, path).run().assert_call_error(),
            reason,
        );
    }
    assert_eq!(
        environment.call_probe("read_environment", 0, "").run().assert_exit_code(0).stdout,
        "[] []\n"
    );
    assert_eq!(
        environment
            .call_probe("read_stdin", 0, "")
            .stdin("confidential")
            .run()
            .assert_exit_code(0)
            .stdout,
        "\n"
    );
}

#[test]
fn loopback_port_is_inaccessible_by_socket_and_http() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let environment = create_probe_environment();
    assert_contains(
        environment.call_probe("connect", 0, &address).run().stdout,
        "Permission denied",
    );
    let error =
        environment.call_probe("get", 0, &format!("http://{address}/")).run().assert_call_error();
    assert_contains(error, &format!("may not connect to http://{address}"));
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn catalog_origin_allows_only_catalog_reads() {
    let environment = create_probe_environment();
    for (act, url) in [
        ("post", "https://catalog.invalid/chat/completions"),
        ("post", "https://catalog.invalid/models"),
        ("get", "https://catalog.invalid/key"),
        ("get", "https://catalog.invalid/model/../key"),
        ("get", &format!("{}/models", environment.get_base_url())),
    ] {
        assert_contains(environment.call_probe(act, 0, url).run().assert_call_error(), "denied");
    }
    assert!(environment.server.get_requests().is_empty());
}

#[test]
fn host_adds_key_and_redacts_echo() {
    for status in [200, 401] {
        let echo = Server::new(move |request| {
            Response::json(status, &json!(request.headers["authorization"]))
        });
        let environment = TestEnvironment::new(echo).with_plugin("probe");
        let output = environment
            .call_probe("get", 0, "https://catalog.invalid/models")
            .run()
            .assert_exit_code(0)
            .stdout;
        assert_eq!(output, format!("{status} 19 \"Bearer [redacted]\"\n"));
        assert_eq!(
            environment.server.get_requests()[0].headers["authorization"],
            format!("Bearer {KEY}")
        );
    }
}
