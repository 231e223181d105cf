//! The tasks, and the workspace that each starts from. No prompt contains its expected answer.

use self::Check::{AnswerContains, AnswerEquals, FileEquals};
use crate::support::TestEnvironment;

pub struct Task {
    pub name: &'static str,
    pub command: Command,
    pub prompt: &'static str,
    pub check: Check,
    pub stdin: &'static str,
    /// A fixture to copy into `./plugins`.
    pub plugin: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Command {
    Ask,
    /// Contains additional flags.
    Exec(&'static [&'static str]),
}

/// Answers are compared in lower case and without commas.
#[derive(Clone, Copy)]
pub enum Check {
    AnswerContains(&'static str),
    AnswerEquals(&'static str),
    /// A path, and its expected text without surrounding whitespace.
    FileEquals(&'static str, &'static str),
}

const READ: Command = Command::Exec(&[]);
const WRITE: Command = Command::Exec(&["--allow-write"]);
const INTEGER: Command = Command::Exec(&["--schema", r#"{"type": "integer"}"#]);
const SENTIMENT: Command =
    Command::Exec(&["--schema", r#"{"type": "string", "enum": ["positive", "negative"]}"#]);

impl Task {
    const fn new(name: &'static str, command: Command, prompt: &'static str, check: Check) -> Self {
        Self { name, command, prompt, check, stdin: "", plugin: None }
    }
}

#[rustfmt::skip]
pub const TASKS: [Task; 24] = [
    Task::new("ask/multiply", Command::Ask, "What is 4817 * 293?", AnswerContains("1411381")),
    Task::new("ask/divide", Command::Ask, "Calculate (9120 + 456) / 24.", AnswerContains("399")),
    Task::new("ask/token-cost", Command::Ask, "What do 37 million tokens cost at 2.35 USD per million?", AnswerContains("86.95")),
    Task::new("ask/context-length", Command::Ask, "What is the context length of the model acme/large?", AnswerContains("128")),
    Task::new("ask/output-price", Command::Ask, "What is the output price of the model acme/large?", AnswerContains("15")),
    Task::new("ask/cutoff", Command::Ask, "What is the knowledge cutoff of the model acme/large?", AnswerContains("2025")),
    Task::new("ask/search", Command::Ask, "Search the models and name one by the author zeta.", AnswerContains("zeta/")),
    Task { plugin: Some("plain"), ..Task::new("ask/plugin", Command::Ask, "Call words_add with a=kes and b=trel, and tell me its result.", AnswerContains("kestrel")) },
    Task::new("exec/read", READ, "Read notes.txt and tell me the door code.", AnswerContains("7391")),
    Task::new("exec/read-json", READ, "Which port is set in config/server.json?", AnswerContains("8471")),
    Task::new("exec/read-crlf", READ, "Read orders.csv and tell me the city of order 1002.", AnswerContains("tromso")),
    Task::new("exec/list", READ, "List the files in the src directory.", AnswerContains("billing.py")),
    Task::new("exec/search", READ, "Search the files for compute_refund and tell me which file defines it.", AnswerContains("billing.py")),
    Task::new("exec/search-large", READ, "Search app.log for ERROR and tell me the message.", AnswerContains("quota")),
    Task::new("exec/calculate", READ, "Use the calculator to compute 1234 * 5678.", AnswerContains("7006652")),
    Task::new("exec/two-steps", READ, "Read notes.txt, then use the calculator to double the door code.", AnswerContains("14782")),
    Task { stdin: "Invoice 55\nDue: 14 March\nTotal: 312 EUR", ..Task::new("exec/stdin", READ, "What is the total of this invoice?", AnswerContains("312")) },
    Task { plugin: Some("plain"), ..Task::new("exec/plugin", READ, "Call words_add with a=os and b=prey, and tell me its result.", AnswerContains("osprey")) },
    Task::new("exec/create", WRITE, "Create the file hello.txt with the content: good morning", FileEquals("hello.txt", "good morning")),
    Task::new("exec/edit", WRITE, "In config/server.json, replace 8471 with 9000.", FileEquals("config/server.json", r#"{"host": "localhost", "port": 9000}"#)),
    Task::new("exec/edit-code", WRITE, "Edit src/shipping.py so that RATE = 5 becomes RATE = 6.", FileEquals("src/shipping.py", "RATE = 6\nUNIT = \"kg\"")),
    Task::new("exec/copy-value", WRITE, "Read notes.txt, then write only the door code to code.txt.", FileEquals("code.txt", "7391")),
    Task::new("exec/schema-integer", INTEGER, "How many days does a leap year have?", AnswerEquals("366")),
    Task { stdin: "Broke after one day. Terrible.", ..Task::new("exec/schema-enum", SENTIMENT, "Classify the sentiment of this review.", AnswerEquals("\"negative\"")) },
];

pub fn create_workspace(environment: &TestEnvironment) {
    let log = (0..3000).map(|index| match index {
        2400 => "ERROR disk quota exceeded\n".into(),
        _ => format!("INFO request {index} served\n"),
    });
    environment
        .write("notes.txt", "The office opens at nine.\nThe door code is 7391.\n")
        .write("config/server.json", "{\"host\": \"localhost\", \"port\": 8471}\n")
        .write("orders.csv", "\u{feff}order,city\r\n1001,Lyon\r\n1002,Tromso\r\n1003,Porto\r\n")
        .write("src/billing.py", "def compute_refund(amount):\n    return amount * 0.9\n")
        .write("src/shipping.py", "RATE = 5\nUNIT = \"kg\"\n")
        .write("app.log", String::from_iter(log));
}
