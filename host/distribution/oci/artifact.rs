//! The CNCF layout for a WebAssembly component in an OCI registry.

use bytes::Bytes;
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

use super::error::Error;
use super::manifest::{Descriptor, IMAGE_MANIFEST_MEDIA_TYPE, Manifest};
use super::reference::Digest;
use super::repository::Repository;

const CONFIG_MEDIA_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_MEDIA_TYPE: &str = "application/wasm";
/// The annotation that contains a layer's file name.
const TITLE_ANNOTATION: &str = "org.opencontainers.image.title";
/// Constant, so that pushing a file again gives the same digest and its signatures stay valid.
const CREATION_TIME: &str = "1970-01-01T00:00:00Z";

/// Accepts any config and other layers. Spin uses a `+wasm` media type, and `oras push` without a
/// media type identifies a layer only by its file name.
pub fn find_component_layer(manifest: &Manifest) -> Result<&Descriptor, Error> {
    let layers = Vec::from_iter(manifest.layers.iter().filter(|layer| {
        layer.media_type == LAYER_MEDIA_TYPE
            || layer.media_type.ends_with("+wasm")
            || layer.annotations.get(TITLE_ANNOTATION).is_some_and(|it| it.ends_with(".wasm"))
    }));
    if let [layer] = layers[..] { Ok(layer) } else { Err(Error::LayerCount(layers.len())) }
}

/// Uploads the valid component `wasm` under `tag`. Returns the digest of the manifest.
pub async fn push_component(
    repository: &mut Repository<'_>,
    tag: &str,
    name: &str,
    wasm: Bytes,
) -> Result<Digest, Error> {
    let mut layer = Descriptor::new(LAYER_MEDIA_TYPE, &wasm);
    layer.annotations.insert(TITLE_ANNOTATION.into(), format!("{name}.wasm"));
    let config = json!({
        "created": CREATION_TIME,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer.digest],
        "component": describe_component(&wasm),
    });
    let config = Bytes::from(config.to_string());
    let config_descriptor = Descriptor::new(CONFIG_MEDIA_TYPE, &config);
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": IMAGE_MANIFEST_MEDIA_TYPE,
        "config": config_descriptor,
        "layers": [layer],
    });
    let manifest = Bytes::from(manifest.to_string());

    repository.put_blob(&config_descriptor.digest, config).await?;
    repository.put_blob(&layer.digest, wasm).await?;
    repository.put_manifest(tag, manifest.clone()).await?;
    Ok(Digest::compute(&manifest))
}

/// Lists the imports and exports of the outermost component.
fn describe_component(wasm: &[u8]) -> Value {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|import| import.name.name));
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|export| export.name.name));
            }
            _ => {}
        }
    }
    json!({"exports": exports, "imports": imports})
}
