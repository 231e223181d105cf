//! The library's public API, in a process of its own because it reads the environment.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::json;
use toolhost::{
    Config, PluginOptions, RunOptions, Runner, Tool, ToolProvider, ToolRequest, ToolResult,
};

use crate::support::chat::*;
use crate::support::{Server, TestEnvironment, assert_contains};

/// Each call of `meet` waits for a second one.
struct NativeTools(tokio::sync::Barrier);

impl ToolProvider for NativeTools {
    fn list_tools(&self) -> Vec<Tool> {
        let parameters = json!({"properties": {"count": {"type": "integer"}}});
        ["meet", "panic"].map(|name| Tool::new(name, "", &parameters).unwrap()).into()
    }

    fn call_tool(&self, request: ToolRequest) -> BoxFuture<'_, ToolResult> {
        Box::pin(async move {
            match request.get_name() {
                "meet" => _ = self.0.wait().await,
                _ => panic!("a bug in the embedder"),
            }
            ToolResult::from_text(request.get_arguments())
        })
    }
}

#[test]
fn embedder_runs_concurrent_tasks_and_direct_calls() {
    if std::env::var_os("IS_EMBEDDER").is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(run_embedder());
    }
    let environment =
        TestEnvironment::new(Server::raw(|request| {
            match &request.json()["messages"].as_array().unwrap()[..] {
                [_, _] => call_tools(&[
                    ("meet", json!({"count": "5"})),
                    ("probe", json!({"act": "echo", "target": "sandboxed"})),
                ]),
                [_, task, _, native, plugin] => {
                    let texts = [task, native, plugin].map(|it| it["content"].as_str().unwrap());
                    answer_with(&texts.join(" "))
                }
                messages => panic!("{messages:?}"),
            }
        }));
    let environment = environment.with_plugin("probe");
    let name = "embedding::embedder_runs_concurrent_tasks_and_direct_calls";
    let embedder = environment.command(std::env::current_exe().unwrap(), &["--exact", name]);
    assert_contains(embedder.env("IS_EMBEDDER", "1").run().assert_exit_code(0).stdout, "1 passed");
}

async fn run_embedder() {
    let (config, native) = (Config::load(), Arc::new(NativeTools(tokio::sync::Barrier::new(2))));
    let mut options = RunOptions::default();
    options.plugins.paths.push("plugins".into());
    let tasks = ["first", "second"].map(|prompt| {
        let mut runner = Runner::new(&config, options.clone()).unwrap();
        runner.add_provider(native.clone());
        (prompt, tokio::spawn(async move { runner.run_task(prompt, &mut ()).await.unwrap() }))
    });
    for (prompt, task) in tasks {
        let result = task.await.unwrap();
        assert_eq!(result.answer, format!(r#"{prompt} {{"count":5}} sandboxed"#));
        assert_eq!(result.usage.get_cost(), Some(0.5));
    }

    let tools = toolhost::load_plugins(&config, &PluginOptions::default()).await.unwrap();
    let tools = tools.with_provider(native);
    assert_contains(tools.call_tool("calculator", r#"{"expression": "6*7"}"#).await.text, "42");
    for (name, arguments, expected) in
        [("meet", r#"{"count": "x"}"#, "count must be"), ("panic", "{}", "panicked")]
    {
        let result = tools.call_tool(name, arguments).await;
        assert!(result.is_failure() && result.text.contains(expected), "{result:?}");
    }
}
