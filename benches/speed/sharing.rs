//! Pulling from a registry, and starting in a project with locked plugins.

use crate::create_peer_invocation;
use crate::measure::{measure_medians, print_row};
use crate::support::chat::answer_with;
use crate::support::oci_registry::OciRegistry;
use crate::support::{Server, TestEnvironment, component};

const LOCKED_PLUGIN_COUNT: usize = 20;

/// Needs `docker-registry` and `oras`. The plugin's compiled code is cached by the warm-up run.
pub fn measure_pull() {
    let (registry, environment) = (OciRegistry::start(), TestEnvironment::with_catalog());
    // A custom section of 20 MiB, the size of a Python plugin: id 0, its LEB128 length, and zeros.
    let padding = [&[0, 0x80, 0x80, 0x80, 0x0a][..], &vec![0; 20 << 20]].concat();
    let reference = format!("{}/acme/echo:v1", registry.host);
    let source = format!("oci://{reference}");
    environment.write("echo.wasm", [component::echo("echo", "{}"), padding].concat());
    environment.llx(&["plugin", "push", "echo.wasm", &source]).run().assert_exit_code(0);
    let add = || environment.llx(&["plugin", "add", &source]);
    let pull = || {
        create_peer_invocation(
            &environment,
            "oras",
            &["pull", "--plain-http", "-o", "out", &reference],
        )
    };
    let [ours, theirs] = measure_medians(21, [&add, &pull]);
    print_row(
        "`plugin add` of 20 MiB from a registry, compiled before",
        ours,
        "`oras pull`",
        theirs,
    );
}

pub fn measure_locked_start() {
    let [project, empty] =
        [(); 2].map(|()| TestEnvironment::new(Server::chat([answer_with("Done.")])));
    for index in 0..LOCKED_PLUGIN_COUNT {
        let path = format!("vendor/plugin{index}.wasm");
        project.write(&path, component::echo(&format!("tool{index}"), "{}"));
        project.llx(&["plugin", "add", "--project", &path]).run().assert_exit_code(0);
    }
    let [ours, theirs] = measure_medians(101, [&|| project.ask_json(&[]), &|| empty.ask_json(&[])]);
    print_row(&format!("A run with {LOCKED_PLUGIN_COUNT} locked plugins"), ours, "none", theirs);
}
