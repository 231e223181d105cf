//! The exit code and output of a command, with assertions on them.

use std::process::Child;

use jsonschema::Validator;
use serde_json::Value;

#[derive(Debug)]
pub struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Child> for CommandOutput {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code().expect("the command exits, and is not killed"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    /// Asserts that the run succeeded, and returns its `--json` object.
    #[track_caller]
    pub fn assert_json_success(self) -> Value {
        assert_eq!((self.code, self.stderr.as_str()), (0, ""), "{self:?}");
        let report = Self::parse_report(&self.stdout);
        assert_eq!(report["success"], true);
        report
    }

    /// Asserts the error `code` and its exit code, and returns the `--json` object.
    #[track_caller]
    pub fn assert_json_failure(self, code: &str) -> Value {
        let exit_code = match code {
            "USAGE_ERROR" | "CONFIG_ERROR" => 1,
            "LIMIT_EXCEEDED" => 3,
            _ => 2,
        };
        assert_eq!((self.code, self.stdout.as_str()), (exit_code, ""), "{self:?}");
        let report = Self::parse_report(&self.stderr);
        assert_eq!(report["error"]["code"], code, "{report}");
        report
    }

    /// As [`Self::assert_json_failure`], but returns the error message.
    #[track_caller]
    pub fn assert_error_message(self, code: &str) -> String {
        self.assert_json_failure(code)["error"]["message"].as_str().unwrap().into()
    }

    /// Parses one line of JSON, and validates it against the published schema.
    #[track_caller]
    pub fn parse_report(text: &str) -> Value {
        assert_eq!(text.find('\n'), Some(text.len() - 1), "not one line: {text}");
        let report = serde_json::from_str(text).unwrap();
        load_schema("json-output").validate(&report).unwrap();
        report
    }

    /// Asserts exit code 0, and parses stdout as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.assert_exit_code(0).stdout).unwrap()
    }

    /// Asserts that `llx plugin call` failed, and returns its error message.
    #[track_caller]
    pub fn assert_call_error(self) -> String {
        let output: Value = serde_json::from_str(&self.assert_exit_code(1).stdout).unwrap();
        output["error"].as_str().unwrap().into()
    }
}

pub fn load_schema(name: &str) -> Validator {
    let text = std::fs::read(format!("{}/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR")))
        .unwrap();
    jsonschema::validator_for(&serde_json::from_slice(&text).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "{expected:?} is not in {text:?}");
}
