//! Answers questions about OpenRouter's models and prices.

fn main() -> std::process::ExitCode {
    toolhost::init_compiler();
    toolhost::cli::ask::main()
}
