//! Completions and man pages.

use crate::support::{TestEnvironment, assert_contains};

#[test]
fn bash_completes_flags_of_both_commands() {
    let environment = TestEnvironment::with_catalog();
    for (words, expected) in
        [("llx decide --min-c", "--min-confidence\n"), ("ask-openrouter --no", "--no-thinking\n")]
    {
        let script = format!(
            r#"source <(llx completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            completer=$(complete -p "$COMP_WORDS" | sed 's/.*-F \([^ ]*\).*/\1/')
            "$completer" "$COMP_WORDS" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(environment.shell(&script).run().stdout, expected);
    }
}

#[test]
fn man_pages_cover_both_programs_and_nested_commands() {
    let environment = TestEnvironment::with_catalog();
    environment.llx(&["man", "man1"]).run().assert_exit_code(0);
    for (page, flag) in [("ask-openrouter", "thinking"), ("llx-plugin-grant", "secret")] {
        assert_contains(
            std::fs::read_to_string(environment.path(&format!("man1/{page}.1"))).unwrap(),
            flag,
        );
    }
}
