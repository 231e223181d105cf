//! Several writers of one file.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Run, create_edit, read_from_disk};
use crate::support::TestEnvironment;

const EDIT_COUNT: usize = 100;

/// Changes each of the run's own lines, by an edit or by rewriting the file. Returns the new lines
/// whose change succeeded.
fn change_lines(environment: &TestEnvironment, seed: u64) -> Vec<String> {
    let (mut run, mut rng) = (Run::start(environment, &[]), StdRng::seed_from_u64(seed));
    let change_line = |index| {
        let [old, new] =
            ["todo", "done"].map(|status| format!("run {seed} line {index} {status}\n"));
        let result = if rng.random_bool(0.8) {
            run.call("edit_file", create_edit("f", &old, &new))
        } else {
            let page = run.call("read_file", json!({"path": "f", "limit": 100_000})).unwrap();
            let lines =
                page.lines().filter_map(|line| Some(format!("{}\n", line.split_once('\t')?.1)));
            let content = String::from_iter(lines).replace(&old, &new);
            run.call("write_file", json!({"path": "f", "content": content}))
        };
        result.ok().map(|_| new)
    };
    (0..EDIT_COUNT).filter_map(change_line).collect()
}

/// Appends as a shell does, without any lock.
fn append_lines(environment: &TestEnvironment, is_finished: &AtomicBool) -> Vec<String> {
    let mut rng = StdRng::seed_from_u64(0);
    let append_line = |index| {
        thread::sleep(Duration::from_millis(rng.random_range(0..60)));
        let line = format!("user line {index}\n");
        let mut file = File::options().append(true).open(environment.path("f")).unwrap();
        thread::sleep(Duration::from_micros(rng.random_range(0..2000)));
        file.write_all(line.as_bytes()).unwrap();
        line
    };
    (0..1000).take_while(|_| !is_finished.load(Ordering::SeqCst)).map(append_line).collect()
}

#[test]
fn two_runs_and_user_lose_no_acknowledged_change() {
    let (environment, seeds) = (&TestEnvironment::with_catalog(), [1, 2]);
    let lines =
        (0..EDIT_COUNT).flat_map(|i| seeds.map(|seed| format!("run {seed} line {i} todo\n")));
    // Compiles the plugin, so that both runs start together.
    super::read_file(environment.write("f", String::from_iter(lines)), "f").assert_exit_code(0);
    let is_finished = AtomicBool::new(false);
    let (run_lines, user_lines) = thread::scope(|scope| {
        let user = scope.spawn(|| append_lines(environment, &is_finished));
        let runs = seeds.map(|seed| scope.spawn(move || change_lines(environment, seed)));
        let run_lines = runs.map(|run| run.join().unwrap()).concat();
        is_finished.store(true, Ordering::SeqCst);
        (run_lines, user.join().unwrap())
    });
    let contents = read_from_disk(environment, "f");
    for line in run_lines.iter().chain(&user_lines) {
        assert!(contents.contains(line), "{line:?} was lost");
    }
    assert_eq!(contents.matches("done").count(), run_lines.len());
    assert!(run_lines.len() >= EDIT_COUNT && !user_lines.is_empty(), "{}", run_lines.len());
}
