//! The errors that end the agent loop.

use std::io;

use crate::openrouter;

/// The reason why the agent loop ended without an answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// A request to the model failed.
    #[error(transparent)]
    Api(#[from] openrouter::Error),
    /// The answer is incomplete, for the given cause.
    #[error("The model's answer was truncated by {0}. Ask for less, or try another model.")]
    Truncated(&'static str),
    /// The response has neither text nor a tool call.
    #[error("The model's answer is empty. Try again, or with another model.")]
    Empty,
    /// The limit on a response's tokens leaves too little of the context window for the request.
    #[error(
        "The request does not fit, because {max_tokens} of the model's {window} tokens are reserved for the response."
    )]
    MaxTokensTooLarge {
        /// The limit on a response's tokens.
        max_tokens: u32,
        /// The context window, in tokens.
        window: u64,
    },
    /// The model kept writing tool calls as text.
    #[error(
        "The model keeps writing tool calls as text, which its server does not parse. Try another model."
    )]
    ToolCallAsText,
    /// The model kept repeating a call that fails.
    #[error(
        "The same call of {tool} failed {count} times with the same error, so the run was stopped."
    )]
    RepeatedFailure {
        /// The tool's name.
        tool: String,
        /// The number of identical failures.
        count: u32,
    },
    /// The model still called tools in the last of this many turns.
    #[error("The task reached its limit of {0} turns.")]
    TurnLimit(u32),
    /// The reported cost exceeds the budget.
    #[error("The run has cost ${cost:.6}, which exceeds the budget of ${budget}.")]
    BudgetExceeded {
        /// The cost so far, in USD.
        cost: f64,
        /// The budget, in USD.
        budget: f64,
    },
    /// The server reported no cost, so this budget in USD cannot be enforced.
    #[error("The server reported no cost, so the budget of ${0} cannot be enforced.")]
    BudgetUnenforceable(f64),
    /// A tool call failed fatally.
    #[error("The tool {tool} failed. {message}")]
    Tool {
        /// The tool's name.
        tool: String,
        /// The failure's message.
        message: String,
    },
    /// A replayed tool result differs from the recorded one.
    #[error("The result of {tool} in turn {turn} differs from the recording:\n{diff}")]
    Diverged {
        /// The tool's name.
        tool: String,
        /// The turn that made the call, from 1.
        turn: u32,
        /// A unified diff from the recorded result to the replayed one.
        diff: String,
    },
    /// A sink could not write its output.
    #[error("Cannot write the output: {0}.")]
    Output(#[from] io::Error),
}
