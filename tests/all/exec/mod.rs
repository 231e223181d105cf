//! `llx exec`, and its related commands.

mod compaction;
mod context;
mod doctor;
mod events;
mod exit_status;
mod inputs;
mod recovery;
mod repl;
mod schema;
mod sessions;
mod workspace;

use serde_json::Value;

use crate::support::{CommandOutput, Invocation, TestEnvironment, load_schema};

impl TestEnvironment {
    pub fn exec(&self, arguments: &[&str]) -> Invocation {
        self.llx(&["exec", "Do", "it"]).args(arguments)
    }
}

impl CommandOutput {
    /// Returns the events of a run under `--json`, each checked against the published schema.
    #[track_caller]
    pub fn parse_events(self) -> Vec<Value> {
        let validator = load_schema("exec-event");
        let events = Vec::from_iter(
            self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
        );
        events.iter().for_each(|event| validator.validate(event).unwrap());
        assert!(events.iter().map(|event| event["ms"].as_u64().unwrap()).is_sorted());
        let boundaries = events
            .first()
            .zip(events.last())
            .map(|(first, last)| (&first["type"], &last["type"], &last["exit_code"]));
        assert_eq!(
            boundaries,
            Some((&"run.started".into(), &"run.completed".into(), &self.code.into())),
            "{self:?}"
        );
        events
    }

    /// Asserts the run's `status` and exit `code`, and returns its `run.completed` event.
    #[track_caller]
    pub fn assert_completed(self, status: &str, code: i32) -> Value {
        let completed = self.assert_exit_code(code).parse_events().pop().unwrap();
        assert_eq!(completed["status"], status, "{completed}");
        completed
    }
}
