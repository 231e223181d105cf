//! `llx decide`.

mod batch;
mod diffs;
mod questions;
mod recipes;
mod records;
mod reuse;
mod single;

use crate::support::{Invocation, Server, TestEnvironment, decisions};

/// Returns the lines from `0` to `count - 1`.
fn format_numbers(count: usize) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

fn create_environment() -> TestEnvironment {
    TestEnvironment::new(Server::new(decisions::serve_decision))
}

impl TestEnvironment {
    fn decide(&self, arguments: &[&str]) -> Invocation {
        self.llx(&["decide", "Is it?"]).args(arguments)
    }
}
