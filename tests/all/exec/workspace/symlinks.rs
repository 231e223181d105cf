//! Absolute symlinks in the workspace.

use std::fs;
use std::os::unix::fs::symlink;

use super::{overwrite_file, read_file};
use crate::support::{TestEnvironment, assert_contains};

fn create_environment_with_symlinks(symlinks: &[(&str, &str)]) -> TestEnvironment {
    let environment = TestEnvironment::with_catalog();
    environment.write("src/deep/a.txt", "inside");
    let root = environment.path("").canonicalize().unwrap();
    symlinks
        .iter()
        .for_each(|(name, target)| symlink(root.join(target), environment.path(name)).unwrap());
    environment
}

#[test]
fn follows_absolute_symlink_inside_workspace() {
    let environment = create_environment_with_symlinks(&[
        ("src/file", "src/deep/a.txt"),
        ("directory", "src/deep"),
        ("src/top", ""),
    ]);
    symlink("src/file", environment.path("relative")).unwrap();
    for path in ["src/file", "directory/a.txt", "directory/../deep/a.txt", "src/top/relative"] {
        assert_eq!(
            read_file(&environment, path).assert_exit_code(0).stdout,
            "1\tinside\n",
            "{path}"
        );
    }
    for (path, resolved_path) in
        [("src/file", "src/deep/a.txt"), ("directory/b/c.txt", "src/deep/b/c.txt")]
    {
        overwrite_file(&environment, path).assert_exit_code(0);
        assert_eq!(fs::read(environment.path(resolved_path)).unwrap(), b"new");
    }
    assert!(environment.path("src/file").is_symlink());
}

#[test]
fn absolute_symlink_bypasses_no_rule() {
    let environment = create_environment_with_symlinks(&[
        ("climbing", "../b.txt"),
        ("top", ""),
        ("innocent.txt", ".env"),
        ("hooks", ".git/hooks"),
        ("cycle", "cycle"),
    ]);
    environment.write("~/b.txt", "outside").write(".env", "secret").write(".git/hooks/a", "");
    symlink(environment.path("~/b.txt"), environment.path("outward")).unwrap();
    for (path, cause) in [
        ("outward", "outside the workspace"),
        ("climbing", "outside the workspace"),
        ("top/../b.txt", "outside the workspace"),
        ("innocent.txt", "secrets"),
        ("cycle", "symbolic links"),
    ] {
        assert_contains(read_file(&environment, path).assert_call_error(), cause);
        assert_contains(overwrite_file(&environment, path).assert_call_error(), cause);
    }
    assert_contains(
        overwrite_file(&environment, "hooks/pre-commit").assert_call_error(),
        "under .git",
    );
}
