//! Verifies that `cosign sign --key` signed an artifact.
//!
//! cosign 3 attaches a Sigstore bundle as a referrer, and cosign 2 stores a "simple signing" payload
//! under a tag. Both sign the manifest's digest. No transparency log is consulted.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use serde_json::Value;
use webpki::RawPublicKeyEntity;

use super::error::Error;
use super::manifest::Descriptor;
use super::reference::Digest;
use super::repository::{Repository, ignore_not_found};
use crate::limits::MAX_SIGNATURE_COUNT;

const BUNDLE_MEDIA_TYPE_PREFIX: &str = "application/vnd.dev.sigstore.bundle";
const STATEMENT_PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Distinguishes a signature from an attestation, such as a vulnerability report.
const SIGNATURE_PREDICATE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";

const SIMPLE_SIGNING_MEDIA_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";

/// An algorithm applies only to keys of its own type. cosign signs with the prehashed variant of
/// Ed25519, which ring lacks.
const ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 4] = [
    webpki::ring::ECDSA_P256_SHA256,
    webpki::ring::ECDSA_P384_SHA256,
    webpki::ring::ECDSA_P384_SHA384,
    webpki::ring::RSA_PKCS1_2048_8192_SHA256,
];

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is not a public key of type ECDSA P-256, ECDSA P-384 or RSA, such as the cosign.pub that \
     `cosign generate-key-pair` writes"
)]
pub struct InvalidPublicKey(String);

/// Parses from and displays as the base64 of its DER encoding, which is the body of its PEM file.
pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

impl PublicKey {
    /// `path` is where `pem` was read from.
    pub fn from_pem(path: &Path, pem: &[u8]) -> Result<Self, InvalidPublicKey> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok();
        der.and_then(Self::from_der).ok_or_else(|| InvalidPublicKey(path.display().to_string()))
    }

    fn from_der(der: SubjectPublicKeyInfoDer<'static>) -> Option<Self> {
        let key = RawPublicKeyEntity::try_from(&der).ok()?;
        // Verification reaches the signature only if the algorithm supports the key's type.
        let is_supported = ALGORITHMS.iter().any(|algorithm| {
            let result = key.verify_signature(*algorithm, &[], &[]);
            matches!(result, Err(webpki::Error::InvalidSignatureForPublicKey))
        });
        is_supported.then_some(Self(der))
    }

    fn has_signed(&self, message: &[u8], base64_signature: &str) -> bool {
        let key = RawPublicKeyEntity::try_from(&self.0).expect("the key was validated");
        BASE64_STANDARD.decode(base64_signature).is_ok_and(|signature| {
            ALGORITHMS.iter().any(|it| key.verify_signature(*it, message, &signature).is_ok())
        })
    }
}

impl FromStr for PublicKey {
    type Err = InvalidPublicKey;

    fn from_str(text: &str) -> Result<Self, InvalidPublicKey> {
        let key = BASE64_STANDARD.decode(text).ok().and_then(|der| Self::from_der(der.into()));
        key.ok_or_else(|| InvalidPublicKey("its public_key".into()))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(&self.0))
    }
}

/// Fails unless the repository has a signature by `key` of the manifest with `digest`.
pub async fn verify_signature(
    repository: &mut Repository<'_>,
    digest: &Digest,
    key: &PublicKey,
) -> Result<(), Error> {
    // A referrer's artifact type is not a usable filter: cosign omits it from the fallback index.
    let referrers = repository.list_referrers(digest).await?;
    let referrers = referrers.iter().take(MAX_SIGNATURE_COUNT).map(|it| it.digest.to_string());
    let manifest_names = Vec::from_iter(referrers.chain([format!("{}.sig", digest.to_tag())]));
    let mut signature_count = 0;
    for name in manifest_names {
        let Some((manifest, _)) = ignore_not_found(repository.get_manifest(&name).await)? else {
            continue;
        };
        for layer in manifest.layers {
            let is_bundle = layer.media_type.starts_with(BUNDLE_MEDIA_TYPE_PREFIX);
            let is_signature = is_bundle || layer.media_type == SIMPLE_SIGNING_MEDIA_TYPE;
            if !is_signature || signature_count == MAX_SIGNATURE_COUNT {
                continue;
            }
            signature_count += 1;
            let blob = repository.get_blob(&layer).await?;
            let is_valid = match is_bundle {
                true => is_valid_bundle(&blob, digest, key),
                false => is_valid_simple_signature(&layer, &blob, digest, key),
            };
            if is_valid {
                return Ok(());
            }
        }
    }
    match signature_count {
        0 => Err(Error::MissingSignature(digest.clone())),
        _ => Err(Error::InvalidSignature(digest.clone())),
    }
}

fn is_valid_bundle(bundle: &[u8], digest: &Digest, key: &PublicKey) -> bool {
    let envelope = &parse_json(bundle)["dsseEnvelope"];
    let payload = envelope["payload"].as_str().and_then(|it| BASE64_STANDARD.decode(it).ok());
    let payload = payload.unwrap_or_default();
    // DSSE signs this "pre-authentication encoding" of the type and the payload.
    let type_length = STATEMENT_PAYLOAD_TYPE.len();
    let header = format!("DSSEv1 {type_length} {STATEMENT_PAYLOAD_TYPE} {} ", payload.len());
    let message = [header.as_bytes(), &payload].concat();
    let statement = parse_json(&payload);
    // A bundle has exactly one signature.
    envelope["signatures"][0]["sig"].as_str().is_some_and(|it| key.has_signed(&message, it))
        && statement["predicateType"] == SIGNATURE_PREDICATE_TYPE
        && statement["subject"][0]["digest"]["sha256"] == digest.as_hex()
}

fn is_valid_simple_signature(
    layer: &Descriptor,
    payload: &[u8],
    digest: &Digest,
    key: &PublicKey,
) -> bool {
    layer.annotations.get(SIGNATURE_ANNOTATION).is_some_and(|it| key.has_signed(payload, it))
        && parse_json(payload)["critical"]["image"]["docker-manifest-digest"] == digest.as_str()
}

/// Invalid JSON gives `null`, which matches no expected field.
fn parse_json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}
