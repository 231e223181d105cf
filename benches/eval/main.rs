//! Runs small tasks with checkable results against a real model: `just eval [FILTER]...`.
//!
//! `OPENROUTER_BASE_URL`, `OPENROUTER_API_KEY` and `OPENROUTER_MODEL` name the server and the model.
//! `EVAL_BIN_DIRECTORY` selects another build of the two commands.

mod proxy;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/all/support/mod.rs"]
mod support;
mod tasks;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use self::proxy::Proxy;
use self::support::TestEnvironment;
use self::tasks::{Check, Command, TASKS, Task};

const DEFAULT_BASE_URL: &str = "https://openrouter.ai/api/v1";
/// The proxy buffers each response, and a model on a CPU may need minutes for one.
const COMMON_FLAGS: [&str; 2] = ["--idle-timeout", "600"];

fn main() -> ExitCode {
    let [Ok(key), Ok(model)] = ["OPENROUTER_API_KEY", "OPENROUTER_MODEL"].map(env::var) else {
        eprintln!("Set OPENROUTER_API_KEY and OPENROUTER_MODEL.");
        return ExitCode::FAILURE;
    };
    let base_url = env::var("OPENROUTER_BASE_URL").unwrap_or(DEFAULT_BASE_URL.into());
    let filters = Vec::from_iter(env::args().skip(1).filter(|it| !it.starts_with('-')));
    let is_selected =
        |task: &&Task| filters.is_empty() || filters.iter().any(|it| task.name.contains(it));

    println!(
        "| Task | Result | Requests | Prompt tokens | Completion tokens |\n|---|---|---|---|---|"
    );
    let (mut task_count, mut pass_count, mut totals) = (0, 0, [0; 3]);
    for task in TASKS.iter().filter(is_selected) {
        let (proxy, server) = Proxy::start(&base_url, &key);
        let passed = run_task(task, &TestEnvironment::new(server), &model);
        let counts @ [requests, prompt, completion] = proxy.get_counts();
        let result = if passed { "pass" } else { "FAIL" };
        println!("| {} | {result} | {requests} | {prompt} | {completion} |", task.name);
        (task_count, pass_count) = (task_count + 1, pass_count + u32::from(passed));
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    let [requests, prompt, completion] = totals;
    println!("| {model} | {pass_count} of {task_count} | {requests} | {prompt} | {completion} |");
    ExitCode::SUCCESS
}

/// Returns whether the task passed. The output of a task that failed goes to stderr.
fn run_task(task: &Task, environment: &TestEnvironment, model: &str) -> bool {
    tasks::create_workspace(environment);
    if let Some(name) = task.plugin {
        environment.write(&format!("plugins/{name}.wasm"), support::read_fixture(name));
    }
    let invocation = match task.command {
        Command::Ask => {
            environment.command(find_binary("ask-openrouter"), &["--verbose", "-q", task.prompt])
        }
        Command::Exec(flags) => environment
            .command(find_binary("llx"), &["exec", task.prompt, "--max-turns", "8"])
            .args(flags),
    };
    let output =
        invocation.args(&COMMON_FLAGS).env("OPENROUTER_MODEL", model).stdin(task.stdin).run();
    let answer = output.stdout.replace(',', "").to_lowercase();
    let passed = match task.check {
        Check::AnswerContains(expected) => output.code == 0 && answer.contains(expected),
        Check::AnswerEquals(expected) => output.code == 0 && answer.trim() == expected,
        Check::FileEquals(path, expected) => {
            fs::read_to_string(environment.path(path)).is_ok_and(|text| text.trim() == expected)
        }
    };
    if !passed {
        eprintln!("--- {}: exit {}\n{}{}", task.name, output.code, output.stderr, output.stdout);
    }
    passed
}

fn find_binary(name: &str) -> PathBuf {
    let default_directory = Path::new(env!("CARGO_BIN_EXE_llx")).with_file_name("");
    env::var_os("EVAL_BIN_DIRECTORY").map_or(default_directory, PathBuf::from).join(name)
}
