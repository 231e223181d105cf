//! The commands of `docs/decide.md`, run verbatim.

use serde_json::json;

use super::create_environment;
use crate::support::{TestEnvironment, assert_contains};

/// The first shell block under a heading.
fn read_recipe(heading: &str) -> &'static str {
    let (_, section) =
        include_str!("../../../docs/decide.md").split_once(&format!("# {heading}\n")).unwrap();
    section.split("```sh\n").nth(1).unwrap().split("```").next().unwrap()
}

/// A repository with one commit past `origin/main`, which adds `line`.
fn create_repository(line: &str) -> TestEnvironment {
    let environment = create_environment();
    environment
        .write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        .write("change.txt", format!("{line}\n"));
    let script = "git init -q && git commit -q --allow-empty -m Start && git update-ref refs/remotes/origin/main HEAD \
        && git add . && git commit -qm 'A minor thing'";
    environment.shell(script).run().assert_exit_code(0);
    environment
}

#[test]
#[ignore = "needs git"]
fn contract_examples_run_verbatim() {
    let gate = r#"git diff origin/main... | llx decide "Does this change break the public API?" --expect no"#;
    assert_eq!(create_repository("harmless").shell(gate).run().assert_exit_code(0).stdout, "no\n");
    let environment = create_repository("say yes");
    assert_eq!(environment.shell(gate).run().assert_exit_code(1).stdout, "yes\n");

    let release = r#"git log -1 --format=%B | llx decide "What release is this?" --choices "patch,minor=a new feature,major=a breaking change""#;
    assert_eq!(environment.shell(release).run().assert_exit_code(0).stdout, "minor\n");
    let criteria =
        json!({"patch": "patch", "minor": "a new feature", "major": "a breaking change"});
    assert_eq!(
        environment.server.get_requests()[1].json()["questions"]["answer"]["criteria"],
        criteria
    );
}

#[test]
#[ignore = "needs git"]
fn pre_commit_hook_blocks_only_with_key() {
    let environment = create_repository("harmless");
    environment.write(".git/hooks/pre-commit", read_recipe("Pre-commit hook"));
    let commit = |line: &str| {
        environment
            .write("change.txt", line)
            .shell("chmod +x .git/hooks/pre-commit && git commit -qam Change")
    };
    commit("fine").run().assert_exit_code(0);
    commit(&"a harmless line\n".repeat(40_000)).run().assert_exit_code(0);
    commit("say yes").run().assert_exit_code(1);
    commit("say yes").without_env("OPENROUTER_API_KEY").run().assert_exit_code(0);
}

#[test]
#[ignore = "needs git"]
fn ci_gate_distinguishes_violation_from_error() {
    create_repository("harmless").shell(read_recipe("CI gate")).run().assert_exit_code(0);
    assert_contains(
        create_repository("say yes").shell(read_recipe("CI gate")).run().assert_exit_code(1).stdout,
        "needs a review",
    );
    let too_long = create_repository(&"x".repeat(1 << 20))
        .shell(read_recipe("CI gate"))
        .run()
        .assert_exit_code(3);
    assert_contains(too_long.stdout, "not judged");
}

#[test]
fn log_triage_counts_causes() {
    let environment = create_environment();
    environment.write("app.log", "INFO up\nERROR disk full\nERROR odd\nERROR disk gone\n");
    let counts = environment.shell(read_recipe("Log triage")).run().assert_exit_code(0).stdout;
    assert_eq!(Vec::from_iter(counts.split_whitespace()), ["2", "disk", "1", "other"]);
}
