//! Granted origins and secrets: what is allowed and what is denied.

use serde_json::json;

use super::create_probe_environment;
use crate::ask::create_environment_with_responses;
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Response, Server, TestEnvironment, assert_contains};

const TOKEN: &str = "token-0123456789";

fn start_text_server() -> Server {
    Server::new(|_| Response::new(200, "text/plain").body("hello"))
}

/// The server returns the value of `header` in two chunks.
fn start_header_echo_server(header: &'static str) -> Server {
    Server::raw(move |request| {
        let value = request.headers.get(header).map_or("no such header", String::as_str);
        Response::new(200, "text/plain").body(&value[..10]).pause(20).body(&value[10..])
    })
}

fn create_granted_environment(server: &Server) -> TestEnvironment {
    let environment = create_probe_environment();
    environment.grant_probe(&["--http", &server.origin]).run().assert_exit_code(0);
    environment
}

#[test]
fn origin_grant_covers_only_its_port() {
    let (granted, other) = (start_text_server(), start_text_server());
    let environment = create_granted_environment(&granted);
    let run =
        environment.call_probe("post", 0, &granted.origin).args(&["-v"]).run().assert_exit_code(0);
    assert_eq!(
        (run.stdout, run.stderr),
        ("200 5 hello\n".into(), format!("[probe] allowed: POST {}/\n", granted.origin))
    );
    assert!(!granted.get_requests()[0].headers.contains_key("authorization"));

    let error = environment.call_probe("ignore_error", 0, &other.origin).run().assert_call_error();
    assert_contains(&error, &format!("llx plugin grant probe --http {}", other.origin));
    assert!(other.get_requests().is_empty());
    environment.run_suggested_command(&error);
    environment.call_probe("get", 0, &other.origin).run().assert_exit_code(0);
}

#[test]
fn redirect_is_not_followed() {
    let other = start_text_server();
    let location = other.origin.clone();
    let granted =
        Server::new(move |_| Response::new(302, "text/plain").header("location", &location));
    assert_eq!(
        create_granted_environment(&granted)
            .call_probe("get", 0, &granted.origin)
            .run()
            .assert_exit_code(0)
            .stdout,
        "302 0 \n"
    );
    assert!(other.get_requests().is_empty());
}

#[test]
fn host_header_and_userinfo_do_not_change_destination() {
    let (granted, other) = (start_text_server(), start_text_server());
    let environment = create_granted_environment(&granted);
    let [authority, other_authority] =
        [&granted, &other].map(|server| server.origin.trim_start_matches("http://"));
    environment.call_probe("forge_host", 0, authority).run().assert_exit_code(0);
    assert_eq!(granted.get_requests()[0].headers["host"], authority);
    environment
        .call_probe("get", 0, &format!("http://{authority}@{other_authority}/"))
        .run()
        .assert_call_error();
    assert!(other.get_requests().is_empty());
}

#[test]
fn localhost_is_grantable_and_proxy_resolves_other_names() {
    let (local, proxy) = (start_text_server(), start_text_server());
    let [local_url, proxy_url] =
        [&local, &proxy].map(|server| server.origin.replace("127.0.0.1", "localhost"));
    let environment = create_probe_environment();
    environment
        .grant_probe(&["--http", &local_url, "--http", "http://api.example"])
        .run()
        .assert_exit_code(0);
    let get = |url: &str| {
        environment
            .call_probe("get", 0, url)
            .env("NO_PROXY", "localhost")
            .env("HTTP_PROXY", &proxy_url)
            .run()
    };
    get(&local_url).assert_exit_code(0);
    get("http://api.example/a").assert_exit_code(0);
    get("http://other.example/a").assert_call_error();
    assert_eq!(
        (
            local.get_requests().len(),
            Vec::from_iter(proxy.get_requests().into_iter().map(|it| it.target))
        ),
        (1, vec!["http://api.example/a".into()])
    );
}

#[test]
fn secret_is_sent_only_to_its_origin_and_redacted() {
    for (header_prefix, header, sent) in [
        ("", "authorization", format!("Bearer {TOKEN}")),
        ("X-Api-Key=", "x-api-key", TOKEN.into()),
    ] {
        let (granted, other) = (start_header_echo_server(header), start_header_echo_server(header));
        let environment = create_granted_environment(&other);
        environment
            .grant_probe(&["--secret", &format!("{header_prefix}TOKEN@{}", granted.origin)])
            .run()
            .assert_exit_code(0);
        let probe = |act, url| {
            environment.call_probe(act, 0, url).env("TOKEN", TOKEN).run().assert_exit_code(0).stdout
        };

        assert!(
            probe("get", &granted.origin)
                .ends_with(&format!(" {}\n", sent.replace(TOKEN, "[redacted]")))
        );
        assert_eq!(
            (
                &granted.get_requests()[0].headers[header],
                &*granted.get_requests()[0].headers["accept-encoding"]
            ),
            (&sent, "identity")
        );
        assert_contains(probe("get", &other.origin), "no such header");
        assert_eq!(probe("read_environment", ""), "[] []\n");
        assert_contains(
            environment.call_probe("get", 0, &granted.origin).run().assert_call_error(),
            "set TOKEN",
        );
    }
}

#[test]
fn compressed_response_is_denied_with_secret() {
    let server = Server::new(|_| {
        Response::new(200, "text/plain").header("content-encoding", "gzip").body("opaque")
    });
    let environment = create_granted_environment(&server);
    let get = || environment.call_probe("get", 0, &server.origin).env("TOKEN", TOKEN).run();
    get().assert_exit_code(0);
    environment
        .grant_probe(&["--secret", &format!("TOKEN@{}", server.origin)])
        .run()
        .assert_exit_code(0);
    assert_contains(get().assert_call_error(), "compressed");
}

#[test]
fn recording_omits_secret_and_replays_without_it() {
    let api = start_header_echo_server("authorization");
    let environment = create_environment_with_responses([
        call_tools(&[("probe", json!({"act": "get", "target": api.origin}))]),
        answer_with("Done."),
    ])
    .with_plugin("probe");
    environment
        .grant_probe(&["--secret", &format!("TOKEN@{}", api.origin)])
        .run()
        .assert_exit_code(0);
    let recorded = environment
        .ask_json(&["--record", "run.json"])
        .env("TOKEN", TOKEN)
        .run()
        .assert_json_success();
    assert!(!std::fs::read_to_string(environment.path("run.json")).unwrap().contains(TOKEN));
    assert_eq!(
        environment.ask_json(&["--replay", "run.json"]).run().assert_json_success(),
        recorded
    );
    assert_eq!((api.get_requests().len(), &recorded["toolCalls"][0]["failed"]), (1, &json!(false)));
}

#[test]
fn call_traffic_is_limited() {
    let environment = TestEnvironment::new(Server::new(|_| {
        Response::new(200, "text/plain").body(vec![b' '; 16 << 20])
    }))
    .with_plugin("probe");
    let fetch = |request_count| {
        environment.call_probe("get_many", request_count, "https://catalog.invalid/models").run()
    };
    fetch(16).assert_exit_code(0);
    assert_contains(fetch(17).assert_call_error(), "256 MiB in total");
}
