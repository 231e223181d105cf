//! Token authentication with the credentials in Docker's configuration.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::build_plugin;
use super::mock_registry::{
    MockRegistry, compute_digest, respond_with_bytes, respond_with_redirect,
};
use crate::support::{Request, Response, Server, TestEnvironment, assert_contains};

const PASSWORD: &str = "registry-password-1";
const IDENTITY_TOKEN: &str = "identity-token-1";
const ACCESS_TOKEN: &str = "access-token-1";
const PULL_PARAMETERS: &str = "service=registry&scope=repository%3Aacme%2Ftools%3Apull";

fn encode_credentials(password: &str) -> String {
    BASE64_STANDARD.encode(format!("ada:{password}"))
}

fn respond_with_challenge(realm: &str) -> Response {
    let challenge = format!(r#"Bearer realm="{realm}",service="registry""#);
    Response::new(401, "text/plain").header("www-authenticate", &challenge)
}

/// Requires a token, which it issues for the password, for the identity token, or if `is_public`.
fn start_registry(is_public: bool) -> MockRegistry {
    let registry = MockRegistry::with_interceptor(move |request: &Request| {
        let authorization = request.headers.get("authorization").cloned().unwrap_or_default();
        if !request.target.starts_with("/token") {
            let realm = format!("http://{}/token", request.headers["host"]);
            return (authorization != format!("Bearer {ACCESS_TOKEN}"))
                .then(|| respond_with_challenge(&realm));
        }
        let parameters = format!("{}{}", request.target, String::from_utf8_lossy(&request.body));
        let is_authenticated = authorization == format!("Basic {}", encode_credentials(PASSWORD))
            || parameters.contains(&format!("refresh_token={IDENTITY_TOKEN}"));
        Some(match (is_public || is_authenticated) && parameters.contains(PULL_PARAMETERS) {
            true => Response::json(200, &json!({"access_token": ACCESS_TOKEN})),
            false => Response::new(401, "text/plain"),
        })
    });
    registry.publish(&build_plugin("echo", &[]));
    registry
}

fn get_host(registry: &MockRegistry) -> &str {
    registry.server.origin.trim_start_matches("http://")
}

/// The credential helper `mock` has the password, and `empty` has no entry.
fn create_environment(docker_config: &Value) -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    let entry = json!({"Username": "ada", "Secret": PASSWORD});
    environment
        .write("~/.docker/config.json", docker_config.to_string())
        .write("~/bin/docker-credential-mock", format!("#!/bin/sh\ncat >/dev/null; echo '{entry}'"))
        .write("~/bin/docker-credential-empty", "#!/bin/sh\ncat >/dev/null; echo not found; exit 1")
        .assert_succeeds("chmod +x ~/bin/*");
    environment
}

fn create_environment_with_password(registry: &MockRegistry, password: &str) -> TestEnvironment {
    create_environment(
        &json!({"auths": {get_host(registry): {"auth": encode_credentials(password)}}}),
    )
}

fn format_add_command(registry: &MockRegistry) -> String {
    format!("PATH=~/bin:$PATH llx plugin add {}", registry.reference)
}

#[test]
fn uses_each_kind_of_stored_credential() {
    let registry = start_registry(false);
    let host = get_host(&registry);
    for docker_config in [
        json!({"auths": {host: {"auth": encode_credentials(PASSWORD)}}}),
        json!({"auths": {host: {"identitytoken": IDENTITY_TOKEN}}}),
        json!({"credHelpers": {host: "mock"}}),
        json!({"auths": {host: {}}, "credsStore": "mock"}),
    ] {
        create_environment(&docker_config).assert_succeeds(&format_add_command(&registry));
    }
    let environment = create_environment_with_password(&registry, PASSWORD);
    environment.assert_succeeds(&format!(
        "mv ~/.docker ~/moved; DOCKER_CONFIG=~/moved {}",
        format_add_command(&registry)
    ));
}

#[test]
fn public_repository_needs_no_credential() {
    let registry = start_registry(true);
    for docker_config in
        [json!({}), json!({"credsStore": "empty"}), json!({"credsStore": "missing"})]
    {
        create_environment(&docker_config).assert_succeeds(&format_add_command(&registry));
    }
}

#[test]
fn denial_names_cause_and_login_command() {
    let registry = start_registry(false);
    let other_host_config =
        json!({"auths": {"other.example": {"auth": encode_credentials(PASSWORD)}}});
    for (environment, expected_cause) in [
        (create_environment(&other_host_config), "no credentials are stored"),
        (create_environment_with_password(&registry, "wrong"), "rejected the stored credentials"),
        (create_environment(&json!({"credsStore": "empty"})), "docker-credential-empty"),
    ] {
        let stderr = environment.assert_refused(&format_add_command(&registry));
        assert_contains(&stderr, expected_cause);
        assert_contains(&stderr, &format!("docker login {}", get_host(&registry)));
    }
}

#[test]
fn credentials_stay_with_registry() {
    let (registry, wasm) = (start_registry(false), build_plugin("echo", &[]));
    let environment = create_environment_with_password(&registry, PASSWORD);
    let blob_path = format!("blobs/{}", compute_digest(&wasm));
    let storage = Server::new(move |request| match request.target.as_str() {
        "/blob" => respond_with_bytes(&wasm),
        _ => respond_with_challenge(&format!("http://{}/token", request.headers["host"])),
    });
    for (path, exit_code) in [("blob", 0), ("challenge", 3)] {
        registry
            .set_response(&blob_path, respond_with_redirect(&format!("{}/{path}", storage.origin)));
        environment.run_script(&format_add_command(&registry)).assert_exit_code(exit_code);
    }
    let requests = storage.get_requests();
    assert_eq!(requests.len(), 2);
    assert!(requests.iter().all(|request| !request.headers.contains_key("authorization")));

    let echo = json!({"errors": [{"message": format!("bad {PASSWORD} {ACCESS_TOKEN}")}]});
    registry.set_response(&blob_path, Response::json(500, &echo));
    assert_contains(
        environment.assert_refused(&format_add_command(&registry)),
        "bad [redacted] [redacted]",
    );
}

#[test]
fn refuses_token_server_without_tls() {
    let registry = MockRegistry::with_interceptor(|_| {
        Some(respond_with_challenge("http://auth.example/token"))
    });
    let environment = create_environment_with_password(&registry, PASSWORD);
    let stderr = environment.assert_refused(&format_add_command(&registry));
    assert_contains(stderr, "plain HTTP for http://auth.example/token");
    assert!(environment.server.get_requests().is_empty());
}

#[test]
fn push_requests_push_scope_and_sends_token_only_to_registry() {
    let storage = Server::new(|_| Response::new(201, "text/plain"));
    let upload_url = format!("{}/upload?id=1", storage.origin);
    let registry = MockRegistry::with_interceptor(move |request| {
        Some(match (request.method.as_str(), request.headers.contains_key("authorization")) {
            _ if request.target == format!("/token?{PULL_PARAMETERS}%2Cpush") => {
                Response::json(200, &json!({"token": ACCESS_TOKEN}))
            }
            (_, false) => {
                respond_with_challenge(&format!("http://{}/token", request.headers["host"]))
            }
            ("POST", true) => Response::new(202, "text/plain").header("location", &upload_url),
            (_, true) => Response::new(201, "text/plain"),
        })
    });
    let (environment, wasm) =
        (create_environment_with_password(&registry, PASSWORD), build_plugin("echo", &[]));
    let push = format!("llx plugin push echo.wasm {}", registry.reference);
    let output = environment.write("echo.wasm", &wasm).run_script(&push).assert_exit_code(0);

    let manifest_request = registry.server.get_requests().pop().unwrap();
    assert_eq!(manifest_request.headers["authorization"], format!("Bearer {ACCESS_TOKEN}"));
    assert_eq!(
        output.stdout,
        format!("{}@{}\n", registry.reference, compute_digest(&manifest_request.body))
    );
    let layer_request = storage.get_requests().pop().unwrap();
    assert_eq!(
        layer_request.target,
        format!("/upload?id=1&digest={}", compute_digest(&wasm).replace(':', "%3A"))
    );
    assert_eq!(layer_request.body, wasm);
    assert!(!layer_request.headers.contains_key("authorization"));
}
