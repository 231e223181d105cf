//! Retries, proxies and certificates.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use super::{create_environment_with_answer, create_environment_with_responses};
use crate::support::chat::*;
use crate::support::{Response, Server, TestEnvironment, assert_contains};
use crate::trace::start_langfuse;

#[test]
fn retries_transient_errors_up_to_five_attempts() {
    let early_error = respond_with_stream([json!({"error": {"code": 503, "message": "Busy"}})]);
    let errors = [
        Response::default().disconnect(),
        early_error,
        respond_with_error(429, "Slow down"),
        respond_with_error(500, "Oops"),
    ];
    let environment =
        create_environment_with_responses(errors.into_iter().chain([answer_with("At last.")]));
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["answer"], "At last.");

    let environment = create_environment_with_responses([respond_with_error(429, "Slow down")]);
    assert_contains(
        environment.ask_json(&[]).run().assert_error_message("API_ERROR"),
        "API error 429: Slow down. Wait",
    );
    assert_eq!(environment.server.get_requests().len(), 5);
}

#[test]
fn retry_discards_calls_of_failed_attempt() {
    let environment = create_environment_with_responses([
        begin_stream([build_call_delta(0, "nope", "{")]).disconnect(),
        answer_with("Yes."),
    ]);
    assert_eq!(environment.ask_json(&[]).run().assert_json_success()["toolCalls"], json!([]));
}

#[test]
fn summarizes_html_error_page() {
    let page = format!(
        "<html>\n<head><title>Web server is down</title></head>{}</html>",
        "<p>x</p>\n".repeat(999)
    );
    let environment = create_environment_with_responses([Response::new(521, "text/html")
        .header("retry-after", "0")
        .body(page)]);
    let expected = "API error 521: Web server is down. Try again later, or with another model.";
    assert_eq!(environment.ask_json(&[]).run().assert_error_message("API_ERROR"), expected);
    assert_eq!(environment.server.get_requests().len(), 5);
}

#[test]
fn does_not_follow_redirect() {
    let redirect_target = Server::chat([answer_with("Moved.")]);
    let environment = create_environment_with_responses([
        Response::new(307, "text/plain").header("location", &redirect_target.origin)
    ]);
    assert_contains(
        environment.ask_json(&[]).run().assert_error_message("API_ERROR"),
        "OPENROUTER_BASE_URL",
    );
    assert!(redirect_target.get_requests().is_empty());
}

#[test]
fn turns_share_one_connection() {
    let responses = vec![call_tools(&[("nope", json!({}))]), answer_with("Yes.")];
    let environment = TestEnvironment::new(Server::raw(serve_in_order(responses)));
    environment.ask_json(&[]).run().assert_json_success();
    assert_eq!(environment.server.get_requests()[1].connection, Some(0));
}

#[test]
fn private_ca_requires_ssl_cert_file() {
    let (server, certificate) = Server::with_tls(serve_in_order(vec![answer_with("Safe.")]));
    let environment = TestEnvironment::new(server);
    environment
        .write("ca.pem", certificate)
        .write("other.pem", Server::with_tls(serve_in_order(vec![])).1);
    assert_contains(
        environment
            .ask_json(&[])
            .env("SSL_CERT_FILE", "other.pem")
            .run()
            .assert_error_message("API_ERROR"),
        "For a private certificate authority, set SSL_CERT_FILE.",
    );
    assert!(environment.server.get_requests().is_empty());
    environment.ask_json(&[]).env("SSL_CERT_FILE", "ca.pem").run().assert_json_success();
}

#[test]
fn reaches_default_server_through_https_proxy() {
    let (environment, proxy) =
        (create_environment_with_answer(), Server::raw(|_| Response::new(403, "text/plain")));
    let run = environment
        .ask_json(&[])
        .without_env("OPENROUTER_BASE_URL")
        .env("HTTPS_PROXY", &proxy.origin)
        .run();
    assert_contains(run.assert_error_message("API_ERROR"), "cannot reach https://openrouter.ai");
    let tunnel = &proxy.get_requests()[0];
    assert_eq!((tunnel.method.as_str(), tunnel.target.as_str()), ("CONNECT", "openrouter.ai:443"));
    assert!(!tunnel.headers.contains_key("authorization"));
}

#[test]
fn completes_run_through_proxy_with_private_ca() {
    let (server, certificate) = Server::with_tls(serve_in_order(vec![answer_with("Safe.")]));
    let (environment, proxy) =
        (TestEnvironment::new(server), TcpListener::bind("127.0.0.1:0").unwrap());
    environment.write("ca.pem", certificate);
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let create_invocation =
        || environment.ask_json(&[]).env("HTTPS_PROXY", &address).env("SSL_CERT_FILE", "ca.pem");
    // The proxy accepts no connection yet, and a loopback server does not need it.
    create_invocation().run().assert_json_success();

    let server = environment.server.origin.replace("https://", "");
    let tunnel = thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        assert_eq!(head[0], "CONNECT api.test:443 HTTP/1.1");
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut server = TcpStream::connect(server).unwrap();
        let mut reverse = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut reverse.0, &mut reverse.1));
        _ = io::copy(&mut client, &mut server);
    });
    assert_eq!(
        create_invocation()
            .env("OPENROUTER_BASE_URL", "https://api.test/api/v1")
            .run()
            .assert_json_success()["answer"],
        "Safe."
    );
    tunnel.join().unwrap();
}

#[test]
fn reaches_loopback_servers_without_proxy() {
    let (environment, langfuse) = (create_environment_with_answer(), start_langfuse());
    let proxy = Server::new(|_| Response::new(403, "text/plain"));
    for host in ["127.0.0.1", "localhost"] {
        let base_url = environment.get_base_url().replace("127.0.0.1", host);
        let ask =
            environment.ask_json(&[]).with_langfuse(&langfuse).env("OPENROUTER_BASE_URL", base_url);
        ask.env("HTTP_PROXY", &proxy.origin).without_env("NO_PROXY").run().assert_json_success();
    }
    let servers = [&environment.server, &langfuse, &proxy];
    assert_eq!(servers.map(|server| server.get_requests().len()), [2, 2, 0]);
}

#[test]
fn debug_log_shows_requests_and_retries_without_headers() {
    let environment =
        create_environment_with_responses([respond_with_error(503, "Busy"), answer_with("Yes.")]);
    let run = environment.ask(&["-q", "Why?"]).env("TOOLHOST_LOG", "toolhost=debug").run();
    let log = run.assert_exit_code(0).stderr;
    assert_eq!(log.matches("path=/api/v1/chat/completions").count(), 2, "{log}");
    assert_contains(&log, "retrying a request");
    assert!(!log.contains("Bearer"));
}
