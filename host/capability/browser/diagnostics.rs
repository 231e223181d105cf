//! Collects the errors that pages report: exceptions, console errors and failed requests.

use serde_json::Value;

use super::devtools::get_string;

const MAX_DIAGNOSTIC_COUNT: usize = 10;
const MAX_MESSAGE_LENGTH: usize = 300;

#[derive(Debug, PartialEq)]
pub enum Diagnostic {
    Exception(String),
    ConsoleError(String),
    FailedRequest(String),
    /// The number of further errors beyond [`MAX_DIAGNOSTIC_COUNT`].
    Omitted(u32),
}

#[derive(Default)]
pub struct Diagnostics {
    entries: Vec<Diagnostic>,
    omitted_count: u32,
}

impl Diagnostics {
    /// Ignores events that report no error, and repeated errors.
    pub fn handle_event(&mut self, method: &str, params: &Value) {
        match parse_event(method, params).filter(|entry| !self.entries.contains(entry)) {
            Some(entry) if self.entries.len() < MAX_DIAGNOSTIC_COUNT => self.entries.push(entry),
            Some(_) => self.omitted_count = self.omitted_count.saturating_add(1),
            None => {}
        }
    }

    pub fn take_all(&mut self) -> Vec<Diagnostic> {
        let Self { mut entries, omitted_count } = std::mem::take(self);
        entries.extend((omitted_count > 0).then_some(Diagnostic::Omitted(omitted_count)));
        entries
    }
}

fn parse_event(method: &str, params: &Value) -> Option<Diagnostic> {
    match method {
        "Runtime.exceptionThrown" => {
            let details = &params["exceptionDetails"];
            let message = details
                .get("exception")
                .map_or_else(|| get_string(&details["text"]), format_object);
            Some(Diagnostic::Exception(truncate_message(&message)))
        }
        "Runtime.consoleAPICalled" if params["type"] == "error" || params["type"] == "assert" => {
            let message =
                Vec::from_iter(params["args"].as_array()?.iter().map(format_object)).join(" ");
            Some(Diagnostic::ConsoleError(truncate_message(&message)))
        }
        "Log.entryAdded" if params["entry"]["level"] == "error" => {
            let [source, text, url] =
                ["source", "text", "url"].map(|key| get_string(&params["entry"][key]));
            if source != "network" {
                return Some(Diagnostic::ConsoleError(truncate_message(&text)));
            }
            let cause = text.trim_start_matches("Failed to load resource: ");
            // The browser requests the icon by itself.
            (!url.ends_with("/favicon.ico"))
                .then(|| Diagnostic::FailedRequest(truncate_message(&format!("{cause}: {url}"))))
        }
        _ => None,
    }
}

/// Formats a `Runtime.RemoteObject`. Of an error's stack trace, only the first frame is kept.
fn format_object(object: &Value) -> String {
    match (&object["value"], object["description"].as_str()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(description)) => {
            Vec::from_iter(description.lines().take(2).map(str::trim)).join(" ")
        }
        (value, None) => value.to_string(),
    }
}

fn truncate_message(message: &str) -> String {
    message.chars().take(MAX_MESSAGE_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn drops_duplicates_and_counts_overflow() {
        let mut diagnostics = Diagnostics::default();
        for number in [0, 0].into_iter().chain(1..13) {
            let params = json!({"type": "error", "args": [{"value": "code"}, {"value": number}]});
            diagnostics.handle_event("Runtime.consoleAPICalled", &params);
        }
        let entries = diagnostics.take_all();
        assert_eq!(entries[1], Diagnostic::ConsoleError("code 1".into()));
        assert_eq!(entries[MAX_DIAGNOSTIC_COUNT..], [Diagnostic::Omitted(3)]);
        assert_eq!(diagnostics.take_all(), []);
    }
}
