//! The lifecycle of the browser's process and temporary profile.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{respond_with_html, serve_pages};
use crate::support::chat::{answer_with, begin_stream, call_tools};
use crate::support::{
    CommandOutput, Invocation, Response, Server, TestEnvironment, assert_contains, send_signal,
    wait_until,
};

/// A run whose page never responds, in a browser that records its process ID.
struct StalledRun {
    environment: TestEnvironment,
    site: Server,
    temporary: tempfile::TempDir,
}

impl StalledRun {
    /// `next_response` is the model's response after the call.
    fn new(next_response: Response) -> Self {
        let site = Server::raw(|_| respond_with_html("").delay_head(3_600_000));
        let environment = TestEnvironment::new(Server::chat([
            call_tools(&[("browser", json!({"url": site.origin}))]),
            next_response,
        ]));
        // Headless even under `--show-browser`, since tests have no display.
        environment
            .write_browser_script("echo $$ >~/pid; env >~/env; exec chromium --headless \"$@\"");
        Self { environment, site, temporary: tempfile::tempdir().unwrap() }
    }

    fn configure(&self, invocation: Invocation) -> Invocation {
        invocation
            .env("LLX_BROWSER", self.environment.path("~/browser"))
            .env("TMPDIR", self.temporary.path())
    }

    fn start(&self, flags: &[&str]) -> Child {
        let mut llx =
            self.configure(self.environment.exec_task(&self.site.origin)).args(flags).spawn();
        drop(llx.stdin.take());
        wait_until(|| !self.site.get_requests().is_empty() || llx.try_wait().unwrap().is_some());
        assert_eq!(self.count_profiles(), 1);
        llx
    }

    fn read_browser_pid(&self) -> Pid {
        let pid = fs::read_to_string(self.environment.path("~/pid")).unwrap();
        Pid::from_raw(pid.trim().parse().unwrap()).unwrap()
    }

    /// A zombie process counts as exited.
    fn has_browser_exited(&self) -> bool {
        let status =
            fs::read_to_string(format!("/proc/{}/stat", self.read_browser_pid().as_raw_pid()));
        status.map_or(true, |status| status.contains(") Z "))
    }

    fn count_profiles(&self) -> usize {
        fs::read_dir(self.temporary.path()).unwrap().count()
    }
}

#[test]
fn launch_failure_fails_call_with_cause() {
    let environment = TestEnvironment::with_catalog();
    let get_launch_error = |browser| {
        let call = environment.call("browser", &json!({"url": "http://any.test"}));
        call.env("LLX_BROWSER", browser).run().assert_call_error()
    };
    assert_contains(get_launch_error("/absent"), "LLX_BROWSER is \"/absent\"");
    assert_contains(
        get_launch_error("/bin/sh"),
        "could not be started: it exited with this error output: /bin/sh",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn interrupt_removes_process_and_profile() {
    let run = StalledRun::new(begin_stream([]).stall());
    let llx = run.start(&[]);
    send_signal(&llx, Signal::INT);
    CommandOutput::from(llx).assert_completed("interrupted", 130);
    assert!(run.has_browser_exited());
    assert_eq!(run.count_profiles(), 0);
    assert!(!fs::read_to_string(run.environment.path("~/env")).unwrap().contains("OPENROUTER"));
}

#[test]
#[ignore = "needs Chromium"]
fn kill_stops_browser_and_next_run_removes_profile() {
    let run = StalledRun::new(begin_stream([]).stall());
    let mut llx = run.start(&[]);
    llx.kill().and_then(|()| llx.wait()).unwrap();
    wait_until(|| run.has_browser_exited());
    assert_eq!(run.count_profiles(), 1);

    let next = run.environment.call("browser", &json!({"url": "http://any.test"})).with_browser();
    run.configure(next).run();
    assert_eq!(run.count_profiles(), 0);
}

#[test]
#[ignore = "needs Chromium"]
fn closing_window_interrupts_run() {
    let run = StalledRun::new(begin_stream([]).stall());
    let llx = run.start(&["--show-browser"]);
    kill_process(run.read_browser_pid(), Signal::TERM).unwrap();
    CommandOutput::from(llx).assert_completed("interrupted", 130);
}

#[test]
#[ignore = "needs Chromium"]
fn headless_browser_exit_fails_only_the_call() {
    let run = StalledRun::new(answer_with("RESULT: not achieved"));
    let llx = run.start(&[]);
    kill_process(run.read_browser_pid(), Signal::KILL).unwrap();
    CommandOutput::from(llx).assert_completed("not_achieved", 1);
    assert_contains(&run.environment.server.get_chat_requests()[1], "The browser has closed");
}

#[test]
#[ignore = "needs Chromium"]
fn unresponsive_page_times_out() {
    let run = StalledRun::new(answer_with("RESULT: not achieved"));
    CommandOutput::from(run.start(&[])).assert_completed("not_achieved", 1);
    assert_contains(
        &run.environment.server.get_chat_requests()[1],
        "did not respond within 30 seconds",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn launches_with_long_temporary_directory() {
    let site = serve_pages(&[("/", "<h1>Ready</h1>")]);
    let environment = TestEnvironment::with_browser_calls(&[json!({"url": site.origin})], &[]);
    let temporary = environment.path(&"x".repeat(120));
    fs::create_dir(&temporary).unwrap();
    let events = environment.exec_task(&site.origin).env("TMPDIR", temporary).run_for_events();
    assert_contains(events.get_state(0), "Ready");
}
