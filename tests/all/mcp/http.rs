//! `llx mcp --http`.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{get_plugin_path, get_text, start_http_server};
use crate::support::{
    MCP_TOKEN, McpHttpClient, Server, TestEnvironment, assert_contains, catalog, component,
    read_fixture,
};

/// Installs the probe plugin. `Server::new` cannot be called inside a Tokio runtime.
fn create_environment() -> TestEnvironment {
    let environment = TestEnvironment::new(Server::raw(catalog::serve));
    environment.write(&get_plugin_path("probe"), read_fixture("probe"));
    environment
}

async fn fetch_status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

fn build_sum_call(client: &McpHttpClient) -> RequestBuilder {
    client.build_call(1, "calculator", json!({"expression": "40 + 2"}))
}

/// Replaces the request's bearer token, or removes it.
fn replace_token(request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
    let (client, request) = request.build_split();
    let mut request = request.unwrap();
    request.headers_mut().remove("authorization");
    token.into_iter().fold(RequestBuilder::from_parts(client, request), RequestBuilder::bearer_auth)
}

async fn count_calls(client: &McpHttpClient, client_id: Option<&str>) -> Value {
    let request = client.build_call(1, "count", "{}");
    let request = client_id.into_iter().fold(request, |it, id| it.header("llx-client-id", id));
    McpHttpClient::fetch_response(request).await["result"].take()
}

#[tokio::test]
async fn generates_and_requires_token() {
    let environment = create_environment();
    let mut server = environment.llx(&["mcp", "--http", "0"]).serve_mcp_http();
    let line = server.stderr.next().unwrap().unwrap();
    let token = line.strip_prefix("Bearer token: ").unwrap();
    let client = McpHttpClient::new(&server.url, None);
    for (token, status) in
        [(None, 401), (Some(MCP_TOKEN), 401), (Some(&token[1..]), 401), (Some(token), 200)]
    {
        assert_eq!(fetch_status(replace_token(build_sum_call(&client), token)).await, status);
    }
    for method in [Method::GET, Method::DELETE] {
        assert_eq!(fetch_status(client.build_request(method)).await, 401);
    }
}

#[tokio::test]
async fn rejects_foreign_host_and_origin() {
    let environment = create_environment();
    let server = start_http_server(&environment, &["--behind-proxy", "tools.example"]);
    let client = McpHttpClient::new(&server.url, None);
    for (header, value, status) in [
        ("host", "other.example", 403),
        ("host", "localhost.other.example", 403),
        ("origin", "https://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("origin", server.url.trim_end_matches("/mcp"), 200),
        ("origin", "https://tools.example", 200),
        ("host", "Tools.example:443", 200),
        ("host", "[::1]:80", 200),
    ] {
        let request = build_sum_call(&client).header(header, value);
        assert_eq!(fetch_status(request).await, status, "{header}: {value}");
    }
}

#[test]
fn public_address_requires_tls_or_proxy() {
    let output = create_environment().llx(&["mcp", "--http", "0.0.0.0:0"]).run();
    assert_contains(output.assert_exit_code(3).stderr, "--tls-cert");
}

#[tokio::test]
async fn serves_tls_for_certificate_names() {
    let environment = create_environment();
    let names = ["127.0.0.1".into(), "tools.example".into()];
    let identity = rcgen::generate_simple_self_signed(names).unwrap();
    environment.write("cert.pem", identity.cert.pem());
    environment.write("key.pem", identity.signing_key.serialize_pem());
    let server =
        start_http_server(&environment, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let client = McpHttpClient::new(&server.url, Some(&identity.cert.pem()));
    assert!(server.url.starts_with("https://"));
    for (host, status) in [("tools.example", 200), ("other.example", 403)] {
        assert_eq!(fetch_status(build_sum_call(&client).header("host", host)).await, status);
    }
    let output = environment
        .llx(&["mcp", "--http", "0", "--tls-cert", "key.pem", "--tls-key", "key.pem"])
        .run();
    assert_contains(output.assert_exit_code(3).stderr, "Cannot read the PEM file key.pem");
}

#[tokio::test]
async fn clients_have_separate_state_that_survives_reload() {
    let environment = create_environment();
    environment.write(&get_plugin_path("swap"), read_fixture("swap"));
    let server = start_http_server(&environment, &[]);
    let first = McpHttpClient::open_session(&server.url).await;
    let second = McpHttpClient::open_session(&server.url).await;
    let stateless = McpHttpClient::new(&server.url, None);
    let clients =
        [(&first, None), (&second, None), (&stateless, Some("a")), (&stateless, Some("b"))];
    for (client, client_id) in clients {
        assert_contains(get_text(&count_calls(client, client_id).await), "at 1");
    }
    assert_contains(get_text(&count_calls(&stateless, None).await), "Llx-Client-Id");

    let mut events = first.build_request(Method::GET).send().await.unwrap();
    environment.write(&get_plugin_path("echo"), component::echo("echo", "{}"));
    while !String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap()).contains("list_changed")
    {
    }
    for (client, client_id) in clients {
        assert_contains(get_text(&count_calls(client, client_id).await), "at 2");
        assert_eq!(get_text(&client.call_tool(2, "echo", r#"{"n":1}"#).await), r#"{"n":1}"#);
    }
}

#[tokio::test]
async fn invalid_arguments_and_oversized_body_get_errors() {
    let environment = create_environment();
    let server = start_http_server(&environment, &[]);
    let stateless = McpHttpClient::new(&server.url, None);
    for client in [&stateless, &McpHttpClient::open_session(&server.url).await] {
        let result = client.call_tool(7, "probe", r#"{"act":"echo","target":"\ud83d"}"#).await;
        assert_eq!(result["isError"], true);
    }
    let request = stateless.build_request(Method::POST).header("content-length", (16 << 20) + 1);
    let body = futures_util::stream::pending::<std::io::Result<Vec<u8>>>();
    assert_eq!(fetch_status(request.body(reqwest::Body::wrap_stream(body))).await, 413);
}

#[tokio::test]
async fn full_queue_rejects_calls_and_accepts_cancellation() {
    let environment = create_environment();
    let server = start_http_server(&environment, &["--tool-timeout", "86400"]);
    let client = McpHttpClient::open_session(&server.url).await;
    // Eight of these exceed 128 MiB.
    let arguments =
        r#"{"act":"sleep","amount":86400000}"#.to_owned() + &" ".repeat((16 << 20) - 1024);
    for id in 1..=8 {
        assert_eq!(fetch_status(client.build_call(id + 10, "probe", &arguments)).await, 200);
    }
    assert_eq!(fetch_status(build_sum_call(&client)).await, 503);
    client.send_notification("notifications/cancelled", json!({"requestId": 11})).await;
    while fetch_status(build_sum_call(&client)).await == 503 {}
}

#[tokio::test]
async fn concurrent_clients_get_their_own_responses() {
    let environment = create_environment();
    let server = start_http_server(&environment, &[]);
    let url = &server.url;
    let run_client = async |index: u64| {
        let client = match index % 2 {
            0 => McpHttpClient::open_session(url).await,
            _ => McpHttpClient::new(url, None),
        };
        for (id, act) in [(1, "panic"), (2, "echo")] {
            let target = format!("client {index}.");
            let result = client.call_tool(id, "probe", json!({"act": act, "target": target})).await;
            assert_eq!(result["isError"], act == "panic");
            assert_contains(get_text(&result), &target);
        }
    };
    futures_util::future::join_all((0..64).map(run_client)).await;
}
