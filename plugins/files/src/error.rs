//! Converts the host's errors.

use toolhost_sdk::Failure;
use toolhost_sdk::workspace::{Error, ErrorKind};

pub fn to_failure(error: Error) -> Failure {
    Failure::new(error.message)
}

/// Names the tool's `flag` if it would permit the change.
pub fn to_failure_with_flag(error: Error, flag: &str) -> Failure {
    match error.kind {
        ErrorKind::Unread => {
            Failure::new(format!("{}; read all of it, or set {flag}", error.message))
        }
        _ => to_failure(error),
    }
}
