//! Turns a JavaScript exception into a message from which a model can correct its script.

use rquickjs::Value;
use rquickjs::convert::Coerced;
use toolhost_sdk::dispatcher;

use crate::search::find_similar_name;

/// The file name of the model's code in stack traces.
pub const SCRIPT_FILE_NAME: &str = "<script>";

const GLOBALS: [&str; 5] = ["tools", "readFile", "listFiles", "searchTools", "describeTool"];
const RUNTIME_HINT: &str = "There are no modules and no Node.js or web APIs. \
    Use readFile(path), listFiles(glob) and await tools.NAME({...}).";

pub fn describe_exception(exception: &Value, code: &str, is_timed_out: bool) -> String {
    // QuickJS does not track the current line within a loop, so a timeout has none.
    if is_timed_out {
        return "The script was stopped at the time limit.".into();
    }
    let (error, message) = (exception.as_exception(), format_value(exception));
    let line_number = error.and_then(|error| find_line_number(&error.stack()?));
    let line = line_number.and_then(|number| code.lines().nth(number.checked_sub(1)?));
    let location = line_number.map(|number| format!(" (line {number})")).unwrap_or_default();
    let hint = error.and_then(|error| build_hint(&error.message()?, line.unwrap_or_default()));
    match hint {
        Some(hint) => format!("{message}{location}. {hint}"),
        None => format!("{message}{location}"),
    }
}

/// A script can throw any value, and QuickJS throws `null` if it cannot allocate an error.
fn format_value(exception: &Value) -> String {
    if exception.is_error() {
        return exception.get::<Coerced<String>>().map_or_else(|_| "Error".into(), |text| text.0);
    }
    let json = exception.ctx().json_stringify(exception.clone()).ok().flatten();
    let json = json.and_then(|json| json.to_string().ok());
    format!("Uncaught {}", json.as_deref().unwrap_or("undefined"))
}

/// Returns the line of the innermost stack frame that is in the script.
fn find_line_number(stack: &str) -> Option<usize> {
    stack.lines().find_map(|frame| {
        let (_, position) = frame.rsplit_once(&format!("{SCRIPT_FILE_NAME}:"))?;
        position.split([':', ')']).next()?.parse().ok()
    })
}

fn build_hint(message: &str, line: &str) -> Option<String> {
    let Some(name) = message.strip_suffix(" is not defined") else {
        let is_import = line.trim_start().starts_with("import ")
            || message.starts_with("could not load module");
        return is_import.then(|| RUNTIME_HINT.into());
    };
    if ["require", "process", "fs", "path", "Buffer", "fetch", "setTimeout"].contains(&name) {
        return Some(RUNTIME_HINT.into());
    }
    let tools = dispatcher::list_tools();
    let tool_names = tools.iter().map(|tool| tool.name.as_str());
    Some(match find_similar_name(name, GLOBALS.into_iter().chain(tool_names))? {
        global if GLOBALS.contains(&global) => format!("Did you mean {global}?"),
        tool => format!("Did you mean tools.{tool}?"),
    })
}
