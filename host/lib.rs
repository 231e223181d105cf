//! Runs an LLM's tool loop over OpenRouter, with every tool a sandboxed WASI component.
//!
//! - [`Runner`] runs tasks with a model and tools.
//! - [`load_plugins`] returns a [`ToolDispatcher`], which calls sandboxed tools without a model.
//! - [`ToolProvider`] adds native tools to either.
//! - [`init_compiler`], called first in `main`, limits the resources of compiling a plugin.
//!
//! Every future is `Send`, and needs a Tokio runtime with I/O and time enabled. `examples/embed.rs`
//! is a complete program.

#![cfg(unix)]

pub use self::agent::{AgentError, Event, RunLimits, RunUsage, Sink};
pub use self::config::Config;
pub use self::plugin::{PluginOptions, init_compiler};
pub use self::runner::{
    RunOptions, Runner, SetupError, Status, TaskError, TaskResult, load_plugins,
};
pub use self::tool::{Call, Tool, ToolDispatcher, ToolProvider, ToolRequest, ToolResult};

// Each module imports only from those declared after it, which a test checks.

#[doc(hidden)]
pub mod cli;

mod runner;

mod mcp;

mod session;

mod recording;

mod trace;

mod authoring;

mod distribution;

mod agent;

mod plugin;

mod decide;

mod capability;

mod tool;

mod openrouter;

mod config;

mod net;

mod store;

mod input_text;

mod input;

mod json;

mod timeout;

mod redactor;

mod limits;

#[cfg(test)]
mod generated;
