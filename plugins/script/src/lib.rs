//! The `run_script` tool: JavaScript that calls the other tools, on QuickJS.

mod engine;
mod error;
mod imports;
mod output;
mod search;
mod signature;

use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::Result;

/// Runs JavaScript (no Node.js or imports) and gives what it returns or logs.
/// Use it to compute over large or many files. Globals: readFile(path) gives
/// text, listFiles(glob) paths, await tools.NAME({...}) calls a tool.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    code: String,
}

fn run_script(Arguments { code }: Arguments) -> Result<String> {
    let output = output::Output::default();
    let error = engine::evaluate(&code, &output)?;
    output.into_result(error)
}

toolhost_sdk::plugin!(tools: [run_script]);
