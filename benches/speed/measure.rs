//! Times commands in interleaved runs.

use std::time::{Duration, Instant};

use crate::support::Invocation;

/// Runs the commands interleaved, `sample_count` times after one warm-up run, and returns their medians.
pub fn measure_medians<const N: usize>(
    sample_count: usize,
    commands: [&dyn Fn() -> Invocation; N],
) -> [Duration; N] {
    measure_medians_with(sample_count, |side| time_invocation(commands[side]()))
}

/// As [`measure_medians`], for a workload that returns its own duration.
pub fn measure_medians_with<const N: usize>(
    sample_count: usize,
    mut workload: impl FnMut(usize) -> Duration,
) -> [Duration; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..=sample_count {
        samples.iter_mut().enumerate().for_each(|(side, samples)| samples.push(workload(side)));
    }
    samples.map(|mut samples| {
        samples[1..].sort();
        samples[1 + sample_count / 2]
    })
}

pub fn time_invocation(invocation: Invocation) -> Duration {
    let start_time = Instant::now();
    invocation.run().assert_exit_code(0);
    start_time.elapsed()
}

/// Returns the mean of `count` consecutive runs, for a workload too short to time individually.
pub fn measure_mean(count: u32, mut workload: impl FnMut()) -> Duration {
    let start_time = Instant::now();
    (0..count).for_each(|_| workload());
    start_time.elapsed() / count
}

/// Prints one row of a Markdown table.
pub fn print_row(workload: &str, ours: Duration, peer: &str, theirs: Duration) {
    let ratio = ours.div_duration_f64(theirs);
    let precision = if ratio < 0.1 { 3 } else { 2 };
    println!(
        "| {workload} | {} | {peer} | {} | {ratio:.precision$} |",
        format_duration(ours),
        format_duration(theirs)
    );
}

fn format_duration(time: Duration) -> String {
    match time.as_micros() {
        micros @ ..1000 => format!("{micros} µs"),
        micros => format!("{:.1} ms", micros as f64 / 1000.0),
    }
}
