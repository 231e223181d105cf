//! Times the commands and their peers, against the tests' loopback server.
//!
//! Arguments choose rows by name; with none, all run.

mod ask;
mod browser;
mod catalog;
mod decide;
mod exec;
mod growth;
mod instance;
mod mcp;
mod mcp_http;
mod measure;
mod python;
mod script;
mod sharing;
mod stream;
#[path = "../../tests/all/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::env;

/// Where `benches/peers.sh` puts what it builds.
const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/peers");

const ROWS: &[(&str, fn())] = &[
    ("ask", ask::measure_warm_run),
    ("memory", ask::measure_memory),
    ("first-run", ask::measure_first_run),
    ("many-plugins", ask::measure_many_plugins),
    ("start", measure_startup),
    ("decide", decide::measure_single_decision),
    ("call", mcp::measure_call),
    ("instance", instance::measure_call),
    ("mcp", mcp::measure_server),
    ("mcp-http", mcp_http::measure_throughput),
    ("catalog", catalog::measure_price_sort),
    ("answer", stream::measure_chunked_answer),
    ("arguments", stream::measure_chunked_arguments),
    ("browser", browser::measure_clicks),
    ("lines", decide::measure_lines),
    ("table", decide::measure_table),
    ("questions", decide::measure_questions),
    ("search", exec::measure_search),
    ("python", python::measure_call),
    ("turns", exec::measure_turns),
    ("script", script::measure_time),
    ("bytes", script::measure_bytes),
    ("pull", sharing::measure_pull),
    ("locked", sharing::measure_locked_start),
    ("growth", growth::measure_scaling),
    ("soak", mcp::run_soak_test),
    ("http-soak", mcp_http::run_soak),
];

fn main() {
    if env::args().any(|argument| argument == instance::IN_PROCESS_FLAG) {
        return instance::measure_in_process();
    }
    let selected_names: Vec<_> =
        env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for name in &selected_names {
        assert!(ROWS.iter().any(|(known, _)| known == name), "there is no row {name}");
    }
    compile_builtins();
    println!("| Work | Ours | Beside | Theirs | Ours ÷ theirs |\n|---|--:|---|--:|--:|");
    for (_, run_benchmark) in ROWS.iter().filter(|(name, _)| {
        selected_names.is_empty() || selected_names.iter().any(|selected| selected == name)
    }) {
        run_benchmark();
    }
}

/// Measures the fixed startup cost of every command.
fn measure_startup() {
    let environment = support::TestEnvironment::with_catalog();
    let [ours, theirs] = measure::measure_medians(
        101,
        [&|| environment.llx(&["-V"]), &|| create_peer_invocation(&environment, "true", &[])],
    );
    measure::print_row("Starting, as in `llx -V`", ours, "`true`", theirs);
}

/// Fills the cache: a short run exits before background compilation ends, so each would restart it.
fn compile_builtins() {
    let environment = support::TestEnvironment::with_catalog();
    for plugin in ["browser", "calculator", "files", "get_model", "script", "search_models"] {
        environment.llx(&["plugin", "inspect", plugin]).run().assert_exit_code(0);
    }
}

/// Creates an invocation of a third-party program, from the caller's `PATH`.
fn create_peer_invocation(
    environment: &support::TestEnvironment,
    program: &str,
    arguments: &[&str],
) -> support::Invocation {
    let path = env::var_os("PATH").unwrap();
    // A bare name would be started by forking this process, which takes longer than ours does.
    let executable =
        env::split_paths(&path).map(|directory| directory.join(program)).find(|it| it.is_file());
    let executable = executable.unwrap_or_else(|| panic!("{program} is not on the PATH"));
    environment.command(executable, arguments).env("PATH", path)
}
