//! One call in a fresh instance, in this process, compared with plain Wasmtime.

use std::env;

use tokio::runtime::{Builder, Runtime};
use toolhost::{Config as HostConfig, PluginOptions};
use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Config, Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::measure::{measure_mean, measure_medians_with, print_row};
use crate::support::{TestEnvironment, read_fixture};

/// The argument that runs [`measure_in_process`].
pub const IN_PROCESS_FLAG: &str = "--in-process";

struct BaselineState(WasiCtx, ResourceTable);

impl WasiView for BaselineState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

/// Re-executes this program with a temporary home directory.
pub fn measure_call() {
    let environment = TestEnvironment::with_catalog().with_plugin("plain");
    print!(
        "{}",
        environment
            .command(env::current_exe().unwrap(), &[IN_PROCESS_FLAG])
            .run()
            .assert_exit_code(0)
            .stdout
    );
}

pub fn measure_in_process() {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let mut options = PluginOptions::default();
    options.paths.push("plugins".into());
    let tools = runtime.block_on(toolhost::load_plugins(&HostConfig::load(), &options)).unwrap();
    let ours = || {
        let call = tools.call_tool("words_add", r#"{"a":"x","b":"y"}"#);
        runtime.block_on(call).text
    };
    let sides: [&dyn Fn() -> String; 2] = [&ours, &create_baseline(&runtime)];
    let [ours, theirs] =
        measure_medians_with(51, |side| measure_mean(100, || assert_eq!(sides[side](), "xy")));
    print_row("One call in a fresh instance, in process", ours, "bare Wasmtime", theirs);
}

/// The baseline has no limits, no argument validation and no second thread.
fn create_baseline(runtime: &Runtime) -> impl Fn() -> String {
    let engine = Engine::new(&Config::new()).unwrap();
    let component = Component::new(&engine, read_fixture("plain")).unwrap();
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker).unwrap();
    let linked = linker.instantiate_pre(&component).unwrap();
    let words = component.get_export_index(None, "test:plain/words");
    let add = component.get_export_index(words.as_ref(), "add").unwrap();
    move || {
        let mut store =
            Store::new(&engine, BaselineState(WasiCtx::builder().build(), ResourceTable::new()));
        runtime.block_on(async {
            let instance = linked.instantiate_async(&mut store).await.unwrap();
            let add = instance.get_typed_func::<_, (String,)>(&mut store, add).unwrap();
            add.call_async(&mut store, ("x", "y")).await.unwrap().0
        })
    }
}
