//! Decisions, tasks and plugin management.

fn main() -> std::process::ExitCode {
    toolhost::init_compiler();
    toolhost::cli::llx::main()
}
