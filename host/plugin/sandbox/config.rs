//! `wasi:config/store`, through which a plugin reads its own configuration values.

use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime::{Result, StoreContextMut};

use super::store_state::StoreState;

/// Components are published against both. Their types are identical, but the linker does not match
/// one prerelease version with another.
const INTERFACE_NAMES: [&str; 2] =
    ["wasi:config/store@0.2.0-draft", "wasi:config/store@0.2.0-rc.1"];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the values are in memory, so a lookup cannot fail")]
enum StoreError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

type Store<'a> = StoreContextMut<'a, StoreState>;

pub fn add_to_linker(linker: &mut Linker<StoreState>) -> Result<()> {
    for name in INTERFACE_NAMES {
        let mut interface = linker.instance(name)?;
        interface.func_wrap("get", |store: Store, (key,): (String,)| {
            Ok(
                (Ok::<_, StoreError>(
                    store.data().access.settings.config_values.get(&key).cloned(),
                ),),
            )
        })?;
        interface.func_wrap("get-all", |store: Store, (): ()| {
            Ok((Ok::<_, StoreError>(Vec::from_iter(
                store.data().access.settings.config_values.clone(),
            )),))
        })?;
    }
    Ok(())
}
