//! `llx plugin add oci://…`, with registries that are faulty or use other layouts.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::build_plugin;
use super::mock_registry::{
    MockRegistry, compute_digest, respond_with_bytes, respond_with_redirect,
};
use crate::support::{
    CommandOutput, Response, Server, TestEnvironment, assert_contains, send_signal, wait_until,
};

const INSTALL_DIRECTORY: &str = "~/.config/toolhost/plugins";

#[test]
fn installs_from_each_layout() {
    let (registry, wasm) = (MockRegistry::start(), build_plugin("echo", &[]));
    let mut untyped_layer = registry.add_layer("application/vnd.oci.image.layer.v1.tar", &wasm);
    untyped_layer["annotations"] = json!({"org.opencontainers.image.title": "echo.wasm"});
    let policy_layer = registry.add_layer("application/vnd.wassette.policy.v1+yaml", b"policy");
    for layers in [
        json!([policy_layer, registry.add_layer("application/wasm", &wasm)]),
        json!([registry.add_layer("application/vnd.wasm.content.layer.v1+wasm", &wasm)]),
        json!([untyped_layer]),
    ] {
        let digest = registry.add_manifest("v1", &json!({"layers": layers}));
        for suffix in [":v1".into(), format!("@{digest}")] {
            let environment = TestEnvironment::with_catalog();
            environment.assert_succeeds(&format!("llx plugin add {}{suffix}", registry.reference));
            assert_eq!(
                fs::read(environment.path(INSTALL_DIRECTORY).join("tools.wasm")).unwrap(),
                wasm
            );
        }
    }
}

#[test]
fn faulty_download_keeps_installed_plugin() {
    let (registry, environment) = (MockRegistry::start(), TestEnvironment::with_catalog());
    let add = format!("llx plugin add {}", registry.reference);
    let (installed, wasm) = (build_plugin("old", &[]), build_plugin("new", &[]));
    registry.publish(&installed);
    environment.assert_succeeds(&add);

    registry.publish(&wasm);
    for (response, expected_message) in [
        (respond_with_bytes(&build_plugin("bad", &[])), "has the digest sha256:"),
        (respond_with_bytes(&wasm[..100]), "was truncated after 100 bytes"),
        (respond_with_bytes(&wasm[..100]).disconnect(), "was truncated"),
        (respond_with_bytes(&wasm).repeat([0_u8; 4096], 0), "exceeds the size limit"),
        (
            respond_with_redirect("http://cdn.example/blob"),
            "plain HTTP for http://cdn.example/blob",
        ),
        (respond_with_redirect(""), "limit of 10 redirects"),
        (Response::new(503, "text/plain"), "status 503"),
    ] {
        registry.set_response(&format!("blobs/{}", compute_digest(&wasm)), response);
        let stderr = environment.assert_refused(&add);
        assert_contains(&stderr, "tools was not installed: ");
        assert_contains(&stderr, expected_message);
        let entries = fs::read_dir(environment.path(INSTALL_DIRECTORY)).unwrap();
        let contents = Vec::from_iter(entries.map(|it| fs::read(it.unwrap().path()).unwrap()));
        assert_eq!(contents, [installed.as_slice()]);
    }
}

#[test]
fn rejects_invalid_manifest() {
    let (registry, environment) = (MockRegistry::start(), TestEnvironment::with_catalog());
    let layer = registry.add_layer("application/wasm", &build_plugin("echo", &[]));
    let with_field = |name: &str, value| {
        let mut layer = layer.clone();
        layer[name] = value;
        Response::json(200, &json!({"layers": [layer]}))
    };
    let other_digest = compute_digest(b"other");
    for (response, expected_message) in [
        (Response::json(200, &json!({"layers": []})), "0 WebAssembly layers"),
        (Response::json(200, &json!({"layers": [layer, layer]})), "2 WebAssembly layers"),
        (with_field("size", json!((256 << 20) + 1)), "size limit of 256 MiB"),
        (with_field("digest", json!("../../other")), "is not a digest"),
        (
            with_field("x", json!(1)).header("docker-content-digest", &other_digest),
            "has the digest",
        ),
        (respond_with_bytes(b"{").repeat(vec![b' '; 1 << 16], 0), "size limit of 4 MiB"),
        (respond_with_bytes(b"<html>"), "is invalid"),
    ] {
        registry.set_response("manifests/latest", response);
        let stderr = environment.assert_refused(&format!("llx plugin add {}", registry.reference));
        assert_contains(stderr, expected_message);
    }

    registry.set_response(&format!("manifests/{other_digest}"), with_field("x", json!(1)));
    let add = |suffix: &str| {
        environment.assert_refused(&format!("llx plugin add {}{suffix}", registry.reference))
    };
    assert_contains(add(&format!("@{other_digest}")), &format!("expected {other_digest}"));
    assert_contains(add(":missing"), "404 Not Found: manifest unknown");
}

#[test]
fn uses_https_except_on_loopback() {
    let (registry, certificate) = MockRegistry::with_tls();
    let environment = TestEnvironment::new(Server::raw(|_| Response::new(502, "text/plain")));
    registry.publish(&build_plugin("echo", &[]));
    let add = format!("llx plugin add {}", registry.reference);
    assert_contains(environment.assert_refused(&add), "https://127.0.0.1");
    environment
        .write("ca.pem", certificate)
        .assert_succeeds(&format!("SSL_CERT_FILE=ca.pem {add}"));

    // The test's server is the proxy for every other host.
    environment.assert_refused("llx plugin add oci://registry.example/tools");
    environment.assert_refused("llx plugin add oci://docker.io/acme/tools");
    let targets = environment.server.get_requests().into_iter().map(|request| request.target);
    assert_eq!(Vec::from_iter(targets), ["registry.example:443", "registry-1.docker.io:443"]);
}

#[test]
fn download_shows_progress() {
    let (registry, environment) = (MockRegistry::start(), TestEnvironment::with_catalog());
    let wasm = build_plugin("echo", &[]);
    registry.publish(&wasm);
    let response = respond_with_bytes(&wasm[..100]).stall();
    registry.set_response(&format!("blobs/{}", compute_digest(&wasm)), response);
    let mut terminal = environment.llx(&["plugin", "add", &registry.reference]).on_terminal();
    terminal.answer_prompt("Downloading tools: 100 B of ", "\x03");
    terminal.assert_exit_code(130);
}

#[test]
fn interrupted_download_leaves_no_files() {
    let (registry, environment) = (MockRegistry::start(), TestEnvironment::with_catalog());
    let wasm = build_plugin("echo", &[]);
    registry.publish(&wasm);
    let response = respond_with_bytes(&wasm[..100]).stall();
    registry.set_response(&format!("blobs/{}", compute_digest(&wasm)), response);
    let add = environment.llx(&["plugin", "add", "--project", &registry.reference]);
    let child = add.without_env("XDG_CACHE_HOME").env("TMPDIR", environment.path("")).spawn();
    wait_until(|| registry.server.get_requests().iter().any(|it| it.target.contains("blobs")));
    send_signal(&child, Signal::INT);
    CommandOutput::from(child).assert_exit_code(130);
    assert_eq!(environment.run_script("find ~ -type f").assert_exit_code(0).stdout, "");
}

#[test]
fn reference_without_scheme_is_explained() {
    let stderr = TestEnvironment::with_catalog().assert_refused("llx plugin add localhost:1/a:v1");
    assert_contains(stderr, "write oci://localhost:1/a:v1");
}
