//! The JSON documents of the OCI image specification, with only the fields that are used here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::reference::Digest;

pub const IMAGE_MANIFEST_MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// An image manifest, which has `layers`, or an image index, which has `manifests`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub layers: Vec<Descriptor>,
    /// Some registries write an empty list as `null`.
    pub manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: usize,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Descriptor {
    pub fn new(media_type: &str, blob: &[u8]) -> Self {
        Self {
            media_type: media_type.into(),
            digest: Digest::compute(blob),
            size: blob.len(),
            annotations: BTreeMap::new(),
        }
    }
}
