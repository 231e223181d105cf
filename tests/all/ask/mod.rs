//! `ask-openrouter`.

mod arguments;
mod failures;
mod json;
mod network;
mod settings;
mod streams;
mod text_output;
mod turns;

use crate::support::{Response, Server, TestEnvironment, chat};

pub fn create_environment_with_responses(
    responses: impl IntoIterator<Item = Response>,
) -> TestEnvironment {
    TestEnvironment::new(Server::chat(responses))
}

pub fn create_environment_with_answer() -> TestEnvironment {
    create_environment_with_responses([chat::answer_with("Because.")])
}
