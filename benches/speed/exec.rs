//! `llx exec`, and the `files` built-in.

use serde_json::json;

use crate::create_peer_invocation;
use crate::measure::{measure_medians, print_row};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Server, TestEnvironment, catalog};

/// Each turn adds 4 KB, so four times the turns send sixteen times the bytes.
pub fn measure_turns() {
    let environment = TestEnvironment::new(Server::raw(|request| {
        if request.method == "GET" {
            return catalog::serve(request);
        }
        let is_last =
            request.body[request.body.len() - 200..].windows(11).any(|word| word == b"tool_choice");
        if is_last {
            answer_with("Done.")
        } else {
            call_tools(&[("read_file", json!({"path": "page.txt"}))])
        }
    }));
    environment.write("page.txt", "A line of some forty characters of text.\n".repeat(100));
    let run =
        |turns: &'static str| environment.llx(&["exec", "Read on", "--json", "--max-turns", turns]);
    let [long, short] = measure_medians(5, [&|| run("200"), &|| run("50")]);
    print_row("200 turns, which send 16 times the bytes", long, "50 turns", short);
}

pub fn measure_search() {
    let environment = TestEnvironment::with_catalog();
    for number in 0..10_000 {
        let body: String = (0..100)
            .map(|line| {
                format!("fn item_{number}_{line}(value: u32) -> u32 {{ value + {line} }}\n")
            })
            .collect();
        environment.write(&format!("src/{}/{}/{number}.rs", number % 20, number % 500), body);
    }
    environment
        .write(".gitignore", "*.log\n/target\n")
        .shell("git init -q")
        .run()
        .assert_exit_code(0);
    for pattern in ["item_4242_7", r"item_\d+999_99\("] {
        let ours = || environment.call("search_files", &json!({"pattern": pattern}));
        let theirs = || {
            create_peer_invocation(&environment, "rg", &["-j1", "-n", "--no-heading", pattern, "."])
        };
        assert_eq!(ours().run().stdout.lines().count(), theirs().run().stdout.lines().count());
        let [ours, theirs] = measure_medians(11, [&ours, &theirs]);
        print_row(
            &format!("`search_files` for `{pattern}` in 10,000 files, 50 MB"),
            ours,
            "`rg -j1`",
            theirs,
        );
    }
}
