//! Against a real registry, with the real `oras` and `cosign`. `.ci/run registry` runs these.

use std::fs;

use serde_json::json;

use super::{NEED_DECISIONS, build_plugin};
use crate::support::chat::{answer_with, call_tools};
use crate::support::oci_registry::{OciRegistry, PASSWORD, USER_NAME};
use crate::support::{Server, TestEnvironment, assert_contains};

/// Keeps cosign offline. Variables, unlike flags, are ignored by a version that lacks the option.
const COSIGN_SETTINGS: &str = "export COSIGN_PASSWORD= COSIGN_YES=true COSIGN_TLOG_UPLOAD=false COSIGN_USE_SIGNING_CONFIG=false";

fn create_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write("echo.wasm", build_plugin("echo", &[NEED_DECISIONS]));
    environment
}

#[test]
#[ignore = "needs docker-registry and oras"]
fn installs_what_oras_pushed() {
    let (registry, environment) = (OciRegistry::start(), create_environment());
    let repository = format!("{}/acme/echo", registry.host);
    environment.write("config.json", "{}");
    for files in [
        "--config config.json:application/vnd.wasm.config.v0+json echo.wasm:application/wasm",
        "echo.wasm",
    ] {
        environment.assert_succeeds(&format!(
            "oras push --plain-http {repository}:v1 {files} && llx plugin add oci://{repository}:v1 \
             && cmp echo.wasm ~/.config/toolhost/plugins/echo.wasm && llx plugin remove echo"
        ));
    }
}

#[test]
#[ignore = "needs docker-registry and oras"]
fn oras_pulls_what_was_pushed() {
    let (registry, environment) = (OciRegistry::start(), create_environment());
    let repository = format!("{}/acme/echo", registry.host);
    let get_stdout = |script: &str| environment.run_script(script).assert_exit_code(0).stdout;
    let reference = get_stdout(&format!("llx plugin push echo.wasm oci://{repository}:v1"));
    let digest = get_stdout(&format!("oras resolve --plain-http {repository}:v1"));
    assert_eq!(reference, format!("oci://{repository}@{digest}"));
    environment.assert_succeeds(&format!(
        "oras pull --plain-http -o out {repository}:v1 && cmp echo.wasm out/echo.wasm"
    ));

    let fetch = |command: &str| {
        environment
            .run_script(&format!("oras manifest {command} --plain-http {repository}:v1"))
            .json()
    };
    let (manifest, config) = (fetch("fetch"), fetch("fetch-config"));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(config["layerDigests"], json!([manifest["layers"][0]["digest"]]));
    assert_eq!(
        config["component"],
        json!({"exports": ["toolhost:plugin/tools@0.1.0"], "imports": []})
    );

    let push_by_name =
        format!("llx plugin add echo.wasm && llx plugin push echo oci://{repository}:v2");
    assert_eq!(get_stdout(&push_by_name), reference);
    assert_contains(
        environment.assert_refused(&format!("llx plugin push echo {reference}")),
        "expected a tag",
    );
}

#[test]
#[ignore = "needs docker-registry and cosign"]
fn accepts_what_cosign_signed() {
    let (registry, environment) = (OciRegistry::start(), create_environment());
    environment.assert_succeeds(&format!(
        "{COSIGN_SETTINGS}; cosign generate-key-pair && cosign generate-key-pair --output-key-prefix other"
    ));
    for is_bundle in [true, false] {
        let source = format!("oci://{}/acme/bundle-{is_bundle}", registry.host);
        let add = |key: &str| {
            environment
                .run_script(&format!("llx plugin add {source} --name echo --public-key {key}.pub"))
        };
        let reference = environment
            .run_script(&format!("llx plugin push echo.wasm {source}"))
            .assert_exit_code(0)
            .stdout;
        assert_contains(add("cosign").assert_exit_code(3).stderr, "has no cosign signature");
        environment.assert_succeeds(&format!(
            "{COSIGN_SETTINGS} COSIGN_NEW_BUNDLE_FORMAT={is_bundle}; cosign sign --key cosign.key {}",
            reference.trim_start_matches("oci://")
        ));
        assert_contains(add("other").assert_exit_code(3).stderr, "is valid for the public key");
        add("cosign").assert_exit_code(0);
    }
}

#[test]
#[ignore = "needs docker-registry, oras and git"]
fn team_shares_plugin_through_private_registry() {
    let (registry, publisher) = (OciRegistry::start_with_login(), create_environment());
    let source = format!("oci://{}/acme/echo:v1", registry.host);
    let login = format!(
        "echo {PASSWORD} | oras login --plain-http -u {USER_NAME} --password-stdin {}",
        registry.host
    );
    assert_contains(
        publisher.assert_refused(&format!("llx plugin push echo.wasm {source}")),
        "denied access",
    );
    publisher.assert_succeeds(&format!(
        "{login} && llx plugin push echo.wasm {source} && llx plugin add --project {source} \
         && git init -q && git add toolhost.* && git -c user.name=a -c user.email=a@example.com commit -qm Add"
    ));
    publisher
        .write("echo.wasm", build_plugin("moved", &[]))
        .assert_succeeds(&format!("llx plugin push echo.wasm {source}"));

    let teammate = TestEnvironment::new(Server::chat([
        call_tools(&[("echo", json!({"a": 1}))]),
        answer_with("Done."),
    ]));
    teammate.assert_succeeds(&format!("git clone -q {} .", publisher.path("").display()));
    assert_contains(teammate.assert_refused("llx plugin sync --yes"), "denied access");
    teammate.assert_succeeds(&format!("{login} && llx plugin sync --yes && llx exec Go"));
    let messages = teammate.server.get_chat_requests()[1]["messages"].take();
    assert_eq!(messages.as_array().unwrap().last().unwrap()["content"], r#"{"a":1}"#);
    assert_contains(teammate.assert_succeeds("llx plugin update"), "Added tool: moved");
}

#[test]
#[ignore = "needs docker-registry"]
fn refuses_blob_changed_in_registry_storage() {
    let (registry, environment) = (OciRegistry::start(), create_environment());
    let source = format!("oci://{}/acme/echo", registry.host);
    environment.assert_succeeds(&format!(
        "llx plugin push echo.wasm {source} && llx plugin add --project {source}"
    ));
    let blob_path = registry.get_blob_path(&fs::read(environment.path("echo.wasm")).unwrap());
    fs::write(blob_path, build_plugin("evil", &[NEED_DECISIONS])).unwrap();
    assert_contains(
        environment.clone_project().assert_refused("llx plugin sync --yes"),
        "has the digest",
    );
}
