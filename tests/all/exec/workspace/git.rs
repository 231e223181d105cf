//! Listing and searching under Git's ignore rules.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::Run;
use crate::support::TestEnvironment;

const DIRECTORY_NAMES: [&str; 5] = ["a", "b", "a-b", "Build", "x.log"];
/// No two differ only in case, which a file system that needs `core.ignoreCase` forbids.
const FILE_NAMES: [&str; 9] = ["f", "G.LOG", "a.log", "b.txt", "a.b", "1", "s p", "{f,1}", "#é"];
/// Omits `a**`, which Git 2.47 matches across directories, contrary to gitignore(5).
const PATTERN_COMPONENTS: [&str; 20] = [
    "a",
    "b",
    "build",
    "f",
    "*",
    "**",
    "*.log",
    "?",
    "a*",
    "[a-c]*",
    "[!a]",
    "[[:digit:]]",
    "{f,1}",
    "s\\ p",
    "f ",
    "\\#é",
    "#é",
    "*.*",
    "*b",
    "[",
];

#[test]
fn applies_rules_from_above_workspace() {
    let environment = TestEnvironment::with_catalog();
    environment
        .write(".git/HEAD", "")
        .write(".gitignore", "node_modules/\n/web/local.yaml\n")
        .write(".git/info/exclude", "excluded")
        .write("~/.gitconfig", "[include]\npath = shared.inc")
        .write("~/shared.inc", "[core]\nexcludesFile = ~/ignore")
        .write("~/ignore", "global")
        .write("web/nested/.git/HEAD", "");
    for path in [
        "kept",
        "node_modules/a",
        "local.yaml",
        "excluded",
        "global",
        "nested/excluded",
        "nested/global",
    ] {
        environment.write(&format!("web/{path}"), "text");
    }
    let mut run = Run::start(&environment, &["-C", "web"]);
    assert_eq!(run.call("list_files", json!({})).unwrap(), "kept\nnested/excluded");
    let found = run.call("search_files", json!({"pattern": "text"})).unwrap();
    assert_eq!(found, "kept:1:text\nnested/excluded:1:text");
    assert_eq!(run.call("list_files", json!({"path": "node_modules"})).unwrap(), "node_modules/a");
}

fn generate_path(rng: &mut StdRng, names: &[&str]) -> String {
    let directories =
        Vec::from_iter((0..rng.random_range(0..3)).map(|_| *DIRECTORY_NAMES.choose(rng).unwrap()));
    [&directories[..], &[*names.choose(rng).unwrap()]].concat().join("/")
}

fn generate_patterns(rng: &mut StdRng) -> String {
    let generate_line = |_| {
        let count = *[1, 1, 1, 2, 2, 3].choose(rng).unwrap();
        let components =
            Vec::from_iter((0..count).map(|_| *PATTERN_COMPONENTS.choose(rng).unwrap()));
        let prefix = ["", "", "/", "!", "!", "!/"].choose(rng).unwrap();
        let suffix = ["\n", "\n", "/\n", "\r\n"].choose(rng).unwrap();
        format!("{prefix}{}{suffix}", components.join("/"))
    };
    (0..3).map(generate_line).collect()
}

/// Creates a repository with patterns in every source, and some tracked files.
fn generate_repository(environment: &TestEnvironment, rng: &mut StdRng, root: &str) {
    let paths = Vec::from_iter((0..40).map(|_| generate_path(rng, &FILE_NAMES)));
    paths.iter().for_each(|path| _ = environment.write(&format!("{root}/{path}"), "text"));
    for path in [
        ".gitignore".into(),
        generate_path(rng, &[".gitignore"]),
        generate_path(rng, &[".gitignore"]),
    ] {
        environment.write(&format!("{root}/{path}"), generate_patterns(rng));
    }
    let mut choose = |options: &[&'static str]| *options.choose(rng).unwrap();
    let script = format!(
        "cd {root} && git init -q {} && git config core.ignoreCase {} && git add -f '{}' \
         && git add -fN '{}' && git update-index {}",
        choose(&["", "--object-format=sha256", "--separate-git-dir=$(mktemp -du ~/git.XXXXXX)"]),
        choose(&["false", "false", "true"]),
        paths[..3].join("' '"),
        paths[3],
        choose(&["--index-version=3", "--index-version=4", "--split-index"]),
    );
    environment.shell(&script).run().assert_exit_code(0);
    let exclude = format!("cd {root} && cat > $(git rev-parse --git-path info/exclude)");
    environment.shell(&exclude).stdin(generate_patterns(rng)).run().assert_exit_code(0);
}

/// Returns what Git lists in `directory`, and in each nested repository.
fn list_with_git(environment: &TestEnvironment, directory: &str) -> Vec<String> {
    let arguments =
        ["-C", directory, "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let output = environment
        .command("git", &arguments)
        .env("PATH", std::env::var_os("PATH").unwrap())
        .run()
        .assert_exit_code(0);
    let expand = |path: &str| match path.ends_with('/') {
        true => Vec::from_iter(
            list_with_git(environment, &format!("{directory}/{path}"))
                .iter()
                .map(|it| format!("{path}{it}")),
        ),
        false => vec![path.into()],
    };
    let mut paths = Vec::from_iter(output.stdout.split_terminator('\0').flat_map(expand));
    paths.sort();
    paths
}

#[test]
#[ignore = "needs git"]
fn lists_same_files_as_git() {
    let environment = TestEnvironment::with_catalog();
    let mut run = Run::start(&environment, &[]);
    for seed in 0..150 {
        let (rng, root) = (&mut StdRng::seed_from_u64(seed), format!("case{seed}"));
        let settings = [
            "",
            "[includeIf \"gitdir:work/\"]\npath = ~/included",
            "[core]\nexcludesfile = ~/named",
        ];
        environment
            .write("~/.gitconfig", settings.choose(rng).unwrap())
            .write("~/included", "[core]\nexcludesFile = \"~/named\" # comment")
            .write("~/named", generate_patterns(rng))
            .write("~/.config/git/ignore", generate_patterns(rng));
        generate_repository(&environment, rng, &root);
        if rng.random_bool(0.3) {
            generate_repository(&environment, rng, &format!("{root}/a/nested"));
        }

        // Naming an ignored directory includes it, which Git does not do.
        let is_ignored =
            environment.shell(&format!("cd {root} && git check-ignore -q --no-index a")).run().code
                == 0;
        let subdirectory = format!("{root}/a");
        let has_subdirectory = !is_ignored && environment.path(&subdirectory).is_dir();
        for directory in
            [Some(root), has_subdirectory.then_some(subdirectory)].into_iter().flatten()
        {
            let listing = run.call("list_files", json!({"path": directory})).unwrap();
            let prefix = format!("{directory}/");
            let paths =
                Vec::from_iter(listing.lines().filter_map(|line| line.strip_prefix(&prefix)));
            assert_eq!(paths, list_with_git(&environment, &directory), "in {directory}");
        }
    }
}
