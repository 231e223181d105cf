use std::iter;

use proptest::prelude::*;

use super::*;

fn read_parts(diff: &str, max_part_size: usize) -> Vec<Part> {
    let mut reader = DiffReader::new(diff.as_bytes(), ByteSize(max_part_size));
    iter::from_fn(|| reader.read_part().unwrap()).collect()
}

fn split_recursively(mut part: Part) -> Vec<Part> {
    match part.split_off_half() {
        Some(half) => [part, half].into_iter().flat_map(split_recursively).collect(),
        None => vec![part],
    }
}

#[test]
fn continuation_repeats_file_and_hunk_headers() {
    let headers = "--- a/q.sql\n+++ b/q.sql\n@@ -7,2 +7,2 @@\n";
    let diff = format!("{headers}--- a comment\n+++ an addition\n the context\n");
    let parts = read_parts(&diff, headers.len() + 16);
    assert_eq!(
        Vec::from_iter(parts.iter().map(|part| String::from_utf8(part.render()).unwrap())),
        ["--- a comment\n", "+++ an addition\n", " the context\n"]
            .map(|line| format!("{headers}{line}"))
    );
    assert_eq!(parts[2].to_string(), "q.sql:8");
}

#[test]
fn packs_whole_files() {
    let diff =
        ["a", "b", "c"].map(|name| format!("--- {name}\n+++ {name}\n@@ -0,0 +1,2 @@\n+x\n+y\n"));
    let parts = read_parts(&diff.concat(), diff[0].len() * 3 - 1);
    assert_eq!(Vec::from_iter(parts.iter().map(Part::to_string)), ["a:1-2, b:1-2", "c:1-2"]);
}

#[test]
fn decodes_quoted_paths() {
    for (diff, expected) in [
        (r#"diff --git "a/caf\303\251.png" "b/caf\303\251.png""#, "café.png"),
        ("--- /dev/null\n+++ \"b/\\\\303 \\n\\\"\"\t\n", r#"\303 \n""#),
        (r"--- b\303", r"b\303"),
    ] {
        assert_eq!(read_parts(diff, 1000)[0].to_string(), expected);
    }
}

#[test]
fn numbers_lines_of_combined_diff() {
    let diff =
        "diff --cc f\n--- a/f\n+++ b/f\n@@@ -70,3 -80,3 +90,3 @@@\n  a\n- b\n -c\n++d\n  e\n";
    assert_eq!(read_parts(diff, 1000)[0].to_string(), "f:90-92");
}

proptest! {
    #[test]
    fn every_line_is_in_exactly_one_part(
        lines in prop::collection::vec(
            r"(diff --git a/f b/f|--- a/f|\+\+\+ b/f|@@ -[0-9],[0-9] \+[0-9],[0-9] @@|@@@ |[-+ \\]|)[a-zé\r]{0,40}\n?",
            0..120,
        ),
        max_part_size in 1..3000_usize,
    ) {
        let diff = lines.concat();
        let parts = read_parts(&diff, max_part_size);
        for part in &parts {
            prop_assert!(part.0.len() == 1 || part.render().len() <= max_part_size);
        }
        let mut actual = Vec::<String>::new();
        for part in parts.into_iter().flat_map(split_recursively) {
            let body = String::from_utf8(part.render().split_off(part.0[0].headers.len())).unwrap();
            actual.extend(body.split_inclusive('\n').map(String::from));
        }
        prop_assert_eq!(actual, Vec::from_iter(diff.split_inclusive('\n')));
    }
}
