//! The plugins embedded in the executable, as `just plugins` builds them.
//!
//! `dist` is a symlink to `plugins/dist`, which `cargo package` would leave out.

use super::manifest::Manifest;

#[derive(Debug, PartialEq)]
pub struct Builtin {
    pub name: &'static str,
    pub wasm: &'static [u8],
    /// Whether every command offers it.
    pub is_standard: bool,
    /// Stored, so that the first request does not wait for a compiler.
    manifest: &'static str,
}

macro_rules! builtin {
    ($name:literal, standard: $is_standard:literal) => {
        Builtin {
            name: $name,
            is_standard: $is_standard,
            wasm: include_bytes!(concat!("dist/", $name, ".wasm")),
            manifest: include_str!(concat!("dist/", $name, ".json")),
        }
    };
}

pub static ALL: &[Builtin] = &[
    builtin!("search_models", standard: true),
    builtin!("get_model", standard: true),
    builtin!("calculator", standard: true),
    builtin!("files", standard: false),
    builtin!("script", standard: false),
    builtin!("browser", standard: false),
];

/// The order of compilation on a first run. Two cores compile about two built-ins during the
/// model's first response, and `get_model` usually follows a search.
pub const COMPILE_ORDER: [&str; ALL.len()] =
    ["calculator", "search_models", "get_model", "files", "script", "browser"];

impl Builtin {
    pub fn parse_manifest(&self) -> Manifest {
        serde_json::from_str(self.manifest).expect("a test keeps the stored manifests current")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::generated::assert_current;
    use crate::plugin::cache::Cache;
    use crate::plugin::loader::Loader;

    #[tokio::test]
    async fn stored_manifests_match_components() {
        let loader = Loader::new(Cache::open(None), Duration::from_secs(60));
        for Builtin { name, wasm, .. } in ALL {
            let manifest = loader.load_manifest_from_bytes(wasm.to_vec()).await.unwrap();
            let json = serde_json::to_string_pretty(&manifest).unwrap();
            assert_current(&format!("plugins/dist/{name}.json"), &json);
        }
    }
}
