//! `llx decide`.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::create_peer_invocation;
use crate::measure::{measure_medians, print_row, time_invocation};
use crate::support::decisions::serve_decision;
use crate::support::{KEY, Server, TestEnvironment};

const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";
const TABLE_ARGUMENTS: &[&str] = &["--format", "csv", "--field", "text", "table.csv"];

pub fn measure_single_decision() {
    let (https_server, certificate) = Server::with_tls(serve_decision);
    for (label, server) in
        [("One decision, HTTP", Server::raw(serve_decision)), ("One decision, HTTPS", https_server)]
    {
        let environment = TestEnvironment::new(server);
        environment.write("roots.pem", fs::read_to_string(SYSTEM_ROOTS).unwrap() + &certificate);
        let decide = || {
            environment
                .llx(&["decide", "Is it?"])
                .env("SSL_CERT_FILE", "roots.pem")
                .stdin("a line\n".repeat(300))
        };
        decide().run().assert_exit_code(0);

        let request = environment.server.get_requests().remove(0);
        let (url, key) = (
            format!("{}{}", environment.server.origin, request.target),
            format!("Authorization: Bearer {KEY}"),
        );
        let curl = || {
            create_peer_invocation(
                &environment,
                "curl",
                &["-sf", "--cacert", "roots.pem", "-H", &key, "--json", "@-", &url],
            )
            .stdin(request.body.clone())
        };
        let [ours, theirs] = measure_medians(101, [&decide, &curl]);
        print_row(label, ours, "curl", theirs);
    }
}

pub fn measure_lines() {
    let environment =
        TestEnvironment::new(Server::raw(|request| serve_decision(request).delay_head(20)));
    let lines: String =
        (0..10_000).map(|number| format!("ERROR request {number} failed\n")).collect();
    let ours = time_invocation(
        environment.llx(&["decide", "Is it?", "--lines", "--jobs", "32"]).stdin(lines),
    );
    assert_eq!(environment.server.get_requests().len(), 10_000);
    print_row(
        "10,000 lines, 20 ms each, 32 jobs",
        ours,
        "the ideal",
        Duration::from_millis(20) * 10_000 / 32,
    );
}

/// With repeated values, the time is that of reading and writing. With unique ones, each row also
/// costs a request.
pub fn measure_table() {
    for (row_count, distinct_count) in
        [(100_000, 1000), (1_000_000, 1000), (30_000, 30_000), (100_000, 100_000)]
    {
        let environment = TestEnvironment::new(Server::raw(serve_decision));
        environment.write("table.csv", create_table(row_count, distinct_count));
        let command = ["-f", "%U %S %M", env!("CARGO_BIN_EXE_llx"), "decide", "Is it?"];
        let run = create_peer_invocation(&environment, "time", &command)
            .args(TABLE_ARGUMENTS)
            .run()
            .assert_exit_code(0);
        assert_eq!(run.stdout.lines().count(), 1 + row_count as usize);
        let numbers: Vec<f64> =
            run.stderr.split_whitespace().map(|it| it.parse().unwrap()).collect();
        let [user_seconds, system_seconds, peak_kib]: [f64; 3] = numbers.try_into().unwrap();
        let work = format!(
            "CPU for each of {row_count} CSV rows, {distinct_count} distinct; peak {:.0} MiB",
            peak_kib / 1024.0
        );
        let row_time = Duration::from_secs_f64(user_seconds + system_seconds) / row_count;
        println!("| {work} | {} µs | | | |", row_time.as_micros());
    }
}

pub fn measure_questions() {
    let server = Server::raw(|request| serve_decision(request).delay_head(20));
    let environment = TestEnvironment::new(server);
    let questions =
        (0..5).map(|it| (format!("q{it}"), json!({"question": format!("Is it {it}?")})));
    environment.write("questions.json", Value::from_iter(questions).to_string());
    environment.write("table.csv", create_table(400, 400));
    let decide = |flags: &[&str]| environment.llx(&["decide"]).args(flags).args(TABLE_ARGUMENTS);
    let five_questions = ["--questions", "questions.json"];

    let [five, one] = measure_medians(3, [&|| decide(&five_questions), &|| decide(&["Is it?"])]);
    assert_eq!(environment.server.get_requests().len(), 2 * 4 * 400);
    print_row("Five questions on 400 rows, in 400 requests", five, "one question", one);

    let time_with_cache = || time_invocation(decide(&five_questions).args(&["--cache", "cache"]));
    let (first_run, rerun) = (time_with_cache(), time_with_cache());
    assert_eq!(environment.server.get_requests().len(), 2 * 4 * 400 + 400);
    print_row("A cached rerun, with no request", rerun, "the first run", first_run);
}

fn create_table(row_count: u32, distinct_count: u32) -> String {
    let format_row =
        |id: u32| format!("{id},2024-01-31,\"Order {} is late, again\"\n", id % distinct_count);
    format!("id,date,text\n{}", String::from_iter((0..row_count).map(format_row)))
}
