//! `--public-key`, with signatures that cosign itself would never produce.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use serde_json::json;

use super::build_plugin;
use super::mock_registry::{MockRegistry, compute_digest};
use crate::support::{Response, TestEnvironment, assert_contains};

const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

impl MockRegistry {
    /// Makes a bundle about `signed_digest` the only referrer of `digest`.
    fn attach_bundle(&self, digest: &str, signed_digest: &str, predicate: &str, key: &KeyPair) {
        let subject = json!({"digest": {"sha256": signed_digest.trim_start_matches("sha256:")}});
        let payload = json!({"subject": [subject], "predicateType": predicate}).to_string();
        let message = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
        let signature = BASE64_STANDARD.encode(key.sign(message.as_bytes()).unwrap());
        let envelope =
            json!({"payload": BASE64_STANDARD.encode(payload), "signatures": [{"sig": signature}]});
        let bundle = json!({"dsseEnvelope": envelope}).to_string();
        let layer =
            self.add_layer("application/vnd.dev.sigstore.bundle.v0.3+json", bundle.as_bytes());
        let referrer_digest = self.add_manifest("bundle", &json!({"layers": [layer]}));
        let index = json!({"manifests": [{"mediaType": "", "digest": referrer_digest, "size": 0}]});
        self.set_response(&format!("referrers/{digest}"), Response::json(200, &index));
    }

    /// Stores a signature of `signed_digest` under the signature tag of `digest`.
    fn attach_simple_signature(&self, digest: &str, signed_digest: &str, key: &KeyPair) {
        let payload =
            json!({"critical": {"image": {"docker-manifest-digest": signed_digest}}}).to_string();
        let signature = BASE64_STANDARD.encode(key.sign(payload.as_bytes()).unwrap());
        let mut layer =
            self.add_layer("application/vnd.dev.cosign.simplesigning.v1+json", payload.as_bytes());
        layer["annotations"] = json!({"dev.cosignproject.cosign/signature": signature});
        self.add_manifest(
            &format!("{}.sig", digest.replace(':', "-")),
            &json!({"layers": [layer]}),
        );
    }
}

fn create_environment_with_key() -> (TestEnvironment, KeyPair) {
    let (environment, key) = (TestEnvironment::with_catalog(), KeyPair::generate().unwrap());
    environment.write("cosign.pub", key.public_key_pem());
    (environment, key)
}

#[test]
fn signature_must_match_key_digest_and_predicate() {
    let (registry, (environment, key)) = (MockRegistry::start(), create_environment_with_key());
    let (other_key, other_digest) = (KeyPair::generate().unwrap(), compute_digest(b"other"));
    let add = format!("llx plugin add {} --public-key cosign.pub", registry.reference);
    let assert_invalid = || {
        assert_contains(environment.assert_refused(&add), "is valid for the public key");
        assert!(!environment.path("~/.config/toolhost/plugins").exists());
    };
    let digest = registry.publish(&build_plugin("echo", &[]));
    assert_contains(environment.assert_refused(&add), "has no cosign signature");

    for (signed_digest, key) in [(&digest, &other_key), (&other_digest, &key)] {
        registry.attach_simple_signature(&digest, signed_digest, key);
        registry.attach_bundle(&digest, signed_digest, SIGNATURE_PREDICATE, key);
        assert_invalid();
    }
    registry.attach_bundle(&digest, &digest, "https://spdx.dev/Document", &key);
    assert_invalid();

    registry.attach_simple_signature(&digest, &digest, &key);
    environment.assert_succeeds(&add);
    registry.attach_simple_signature(&digest, &digest, &other_key);
    registry.attach_bundle(&digest, &digest, SIGNATURE_PREDICATE, &key);
    environment.assert_succeeds(&add);
}

#[test]
fn key_in_manifest_applies_to_add_sync_and_update() {
    let (registry, (environment, key)) = (MockRegistry::start(), create_environment_with_key());
    let add = format!("llx plugin add --project {}", registry.reference);
    let digest = registry.publish(&build_plugin("signed", &[]));
    registry.attach_bundle(&digest, &digest, SIGNATURE_PREDICATE, &key);
    environment.assert_succeeds(&format!("{add} --public-key cosign.pub && rm cosign.pub"));
    environment.clone_project().assert_succeeds("llx plugin sync && llx plugin call signed");

    let lock_file = environment.read_project_file("toolhost.lock");
    registry.publish(&build_plugin("unsigned", &[]));
    for command in [add.as_str(), "llx plugin update"] {
        assert_contains(environment.assert_refused(command), "has no cosign signature");
    }
    assert_eq!(environment.read_project_file("toolhost.lock"), lock_file);
    environment.assert_succeeds("llx plugin call signed");

    registry.set_response(
        &format!("referrers/{digest}"),
        Response::json(200, &json!({"manifests": null})),
    );
    assert_contains(
        environment.clone_project().assert_refused("llx plugin sync"),
        "has no cosign signature",
    );
}

#[test]
fn installed_plugin_is_verified_against_new_key() {
    let (registry, (environment, key)) = (MockRegistry::start(), create_environment_with_key());
    registry.publish(&build_plugin("echo", &[]));
    environment.assert_succeeds(&format!("llx plugin add --project {}", registry.reference));
    let key = String::from_iter(key.public_key_pem().lines().filter(|it| !it.starts_with('-')));
    environment.assert_succeeds(&format!("echo 'public_key = \"{key}\"' >> toolhost.toml"));
    assert_contains(
        environment.run_script("llx plugin call echo").assert_exit_code(1).stderr,
        "llx plugin sync",
    );
    assert_contains(environment.assert_refused("llx plugin sync"), "has no cosign signature");
}

#[test]
fn rejects_unusable_key_and_source_without_registry() {
    let (environment, key) = create_environment_with_key();
    environment
        .write("cosign.key", key.serialize_pem())
        .write("echo.wasm", build_plugin("echo", &[]));
    let add = |path: &str| {
        environment
            .assert_refused(&format!("llx plugin add --project echo.wasm --public-key {path}"))
    };
    assert_contains(add("cosign.key"), "cosign.key is not a public key");
    environment
        .write("ed25519.pub", KeyPair::generate_for(&PKCS_ED25519).unwrap().public_key_pem());
    assert_contains(add("ed25519.pub"), "ed25519.pub is not a public key of type ECDSA P-256");
    assert_contains(add("cosign.pub"), "requires an oci:// source");
    assert!(!environment.path("toolhost.toml").exists());
}
