//! Embeds toolhost: a plugin directory, a native tool, and two concurrent tasks.
//!
//! With `OPENROUTER_API_KEY` and `OPENROUTER_MODEL` set: `cargo run --example embed -- DIRECTORY`

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::json;
use toolhost::{Config, RunOptions, Runner, Tool, ToolProvider, ToolRequest, ToolResult};

struct CpuCount;

impl ToolProvider for CpuCount {
    fn list_tools(&self) -> Vec<Tool> {
        let tool =
            Tool::new("count_cpus", "Counts this machine's CPUs.", &json!({"type": "object"}));
        vec![tool.expect("the schema is valid")]
    }

    fn call_tool(&self, _: ToolRequest) -> BoxFuture<'_, ToolResult> {
        Box::pin(async {
            match std::thread::available_parallelism() {
                Ok(count) => ToolResult::from_text(count.to_string()),
                Err(error) => ToolResult::from_error(error),
            }
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    toolhost::init_compiler();
    tokio::runtime::Runtime::new()?.block_on(run_tasks())
}

async fn run_tasks() -> Result<(), Box<dyn std::error::Error>> {
    let (config, mut options) = (Config::load(), RunOptions::default());
    options.plugins.paths.extend(std::env::args_os().skip(1).map(Into::into));

    let mut tasks = tokio::task::JoinSet::new();
    for prompt in ["How many CPUs does this machine have?", "What is 17 * 23?"] {
        let mut runner = Runner::new(&config, options.clone())?;
        runner.add_provider(Arc::new(CpuCount));
        tasks.spawn(async move { runner.run_task(prompt, &mut ()).await });
    }
    for result in tasks.join_all().await {
        let result = result?;
        println!("{}", result.error.map_or(Ok(result.answer), Err)?);
    }
    Ok(())
}
