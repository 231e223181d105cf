//! Rust plugins with crates from the registry. `.ci/run toolchains` runs these.

use std::fs;

use serde_json::json;

use crate::support::{Response, Server, TestEnvironment, assert_contains};

fn create_project(environment: &TestEnvironment, name: &str, dependencies: &str) {
    environment.llx(&["plugin", "new", name]).run().assert_exit_code(0);
    let path = format!("{name}/Cargo.toml");
    let manifest = fs::read_to_string(environment.path(&path)).unwrap();
    environment.write(
        &path,
        manifest.replace("[dependencies]", &format!("[dependencies]\n{dependencies}")),
    );
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn inventory_plugin_imports_and_values_stock() {
    let csv = "name,count,price\n\"Bolt, M4\",30,0.1\nNut,5,0.05\n";
    let environment =
        TestEnvironment::new(Server::new(move |_| Response::new(200, "text/csv").body(csv)));
    create_project(&environment, "inventory", "csv = \"1.4\"\ntempfile = \"3.27\"");
    environment.write("inventory/src/lib.rs", include_str!("../guests/inventory.rs"));
    environment.build("inventory").args(&["-o", "plugin.wasm"]).run().assert_exit_code(0);
    let script = format!(
        "llx plugin add plugin.wasm && llx plugin config inventory base_url={}/v2",
        environment.server.origin
    );
    environment.shell(&script).run().assert_exit_code(0);

    let error = environment.call("import_stock", &json!({})).run().assert_call_error();
    assert!(error.ends_with("llx plugin grant inventory"), "{error}");
    let script = "llx plugin grant inventory --yes && mkdir reports && llx plugin grant inventory --write reports";
    environment.shell(script).run().assert_exit_code(0);

    let import = environment.call("import_stock", &json!({})).env("INVENTORY_TOKEN", "token-123");
    assert_eq!(
        import.env("INVENTORY_USER", "clerk").run().json(),
        json!({"item_count": 2, "user": "clerk"})
    );
    let request = &environment.server.get_requests()[0];
    assert_eq!(request.target, "/v2/main.csv");
    assert_eq!(request.headers["authorization"], "Bearer token-123");

    let arguments = json!({"name": "Bolt, M4", "report_directory": environment.path("reports")});
    let output = environment.call("value_item", &arguments).run().assert_exit_code(0);
    assert_contains(fs::read_to_string(output.stdout.trim_end()).unwrap(), r#""result":3"#);
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn build_error_names_native_dependency() {
    let environment = TestEnvironment::with_catalog();
    for (name, features, cause) in [
        ("linked", "", "libsqlite3-sys links the system library sqlite3"),
        ("bundled", "\"bundled\"", "libsqlite3-sys contains C code"),
    ] {
        create_project(
            &environment,
            name,
            &format!("rusqlite = {{ version = \"0.44\", features = [{features}] }}"),
        );
        let path = format!("{name}/src/lib.rs");
        let source = fs::read_to_string(environment.path(&path)).unwrap();
        environment.write(&path, source.replace("0 =>", "0 if rusqlite::version_number() > 0 =>"));
        let build = environment.build(name).env("CC_wasm32_wasip2", "missing-compiler");
        assert_contains(build.run().assert_exit_code(1).stderr, cause);
    }
}
