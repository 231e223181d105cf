//! An isolated home and working directory, and the commands that run in them.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{CommandOutput, Server};

pub const KEY: &str = "sk-or-v1-0123456789abcdef";

/// Shared by all tests, so that each component is compiled once. Compiled code depends only on the
/// engine, whose fingerprint is in its file name; every other entry is removed after a rebuild.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let get_modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    let stamp = cache.join("stamp");
    if get_modified(&stamp) < get_modified(env!("CARGO_BIN_EXE_llx").as_ref()) {
        let entries = fs::read_dir(cache.join("toolhost")).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.path().extension() != Some("cwasm".as_ref())) {
            _ = fs::remove_file(entry.path());
        }
        fs::create_dir_all(&cache).unwrap();
        fs::write(stamp, "").unwrap();
    }
    cache
});

pub struct TestEnvironment {
    root: TempDir,
    pub server: Server,
}

impl TestEnvironment {
    /// The commands use `server` as their base URL, and have a key and a model.
    pub fn new(server: Server) -> Self {
        let environment = Self { root: TempDir::new().unwrap(), server };
        fs::create_dir(environment.path("")).unwrap();
        environment
    }

    /// For tests that send no chat request.
    pub fn with_catalog() -> Self {
        Self::new(Server::new(super::catalog::serve))
    }

    /// Resolves `path` against the working directory, whose parent is the home directory.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(path) => self.root.path().join(path),
            None => self.root.path().join("work").join(path),
        }
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Copies a fixture into `./plugins`.
    pub fn with_plugin(self, name: &str) -> Self {
        self.write(&format!("plugins/{name}.wasm"), read_fixture(name));
        self
    }

    pub fn get_base_url(&self) -> String {
        format!("{}/api/v1", self.server.origin)
    }

    pub fn ask(&self, arguments: &[&str]) -> Invocation {
        self.command(env!("CARGO_BIN_EXE_ask-openrouter"), arguments)
    }

    /// Asks "Why?" under `--json`.
    pub fn ask_json(&self, arguments: &[&str]) -> Invocation {
        self.ask(&[&["--json", "-q", "Why?"], arguments].concat())
    }

    /// As [`Self::ask_json`], with at most 500 MB of writable memory.
    pub fn ask_json_with_memory_limit(&self, flags: &str) -> Invocation {
        self.shell(&format!("ulimit -d 500000; exec ask-openrouter --json -q Why {flags}"))
    }

    pub fn llx(&self, arguments: &[&str]) -> Invocation {
        self.command(env!("CARGO_BIN_EXE_llx"), arguments)
    }

    pub fn call(&self, tool: &str, arguments: &Value) -> Invocation {
        self.llx(&["plugin", "call", tool, &arguments.to_string()])
    }

    /// Runs a script with `pipefail`, and with both commands on its `PATH`.
    pub fn shell(&self, script: &str) -> Invocation {
        let commands = Path::new(env!("CARGO_BIN_EXE_llx")).parent().unwrap().display();
        let path = format!("{commands}:{}", std::env::var("PATH").unwrap());
        self.command("bash", &["--norc", "-o", "pipefail", "-c", script]).env("PATH", path)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Invocation {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path("")).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Invocation { command, stdin: Vec::new() }
            .env("HOME", self.root.path())
            .env("XDG_CACHE_HOME", &*CACHE)
            .env("OPENROUTER_API_KEY", KEY)
            .env("OPENROUTER_MODEL", "acme/asked")
            .env("OPENROUTER_BASE_URL", self.get_base_url())
            // Any non-loopback request is proxied to the test's server.
            .env("ALL_PROXY", &self.server.origin)
            .env("NO_PROXY", "127.0.0.1")
    }
}

pub struct Invocation {
    pub command: Command,
    stdin: Vec<u8>,
}

impl Invocation {
    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    pub fn stdout(mut self, target: impl Into<Stdio>) -> Self {
        self.command.stdout(target);
        self
    }

    /// Sets stdout to a pipe whose read end is closed.
    pub fn close_stdout(self) -> Self {
        self.stdout(std::io::pipe().unwrap().1)
    }

    /// Stdin is left open.
    pub fn spawn(mut self) -> Child {
        self.command.spawn().unwrap()
    }

    pub fn run(mut self) -> CommandOutput {
        let bytes = std::mem::take(&mut self.stdin);
        let mut child = self.spawn();
        let stdin = child.stdin.take().filter(|_| !bytes.is_empty());
        // The command may exit without reading all of stdin.
        if let Some(mut stdin) = stdin {
            thread::spawn(move || stdin.write_all(&bytes));
        }
        child.into()
    }
}

pub fn read_fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/fixtures/{name}.wasm", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn send_signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// The deadline only keeps a broken build from hanging the tests.
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting for the condition");
        thread::sleep(Duration::from_millis(5));
    }
}
