//! Locates and spawns Chromium, and ties its lifetime to the host's.

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command};
use std::{env, fs, io};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};

use super::user_data::UserDataDirectory;
use crate::config::{Config, Environment};

const EXECUTABLE_VARIABLE: &str = "LLX_BROWSER";
const EXECUTABLE_NAMES: [&str; 5] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const DEFAULT_PATHS: [&str; 6] = [
    "/usr/bin/chromium",
    "/usr/bin/chromium-browser",
    "/snap/bin/chromium",
    "/opt/google/chrome/chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// An allowlist, so that the browser inherits no API key.
const INHERITED_VARIABLE_PREFIXES: [&str; 11] = [
    "PATH",
    "HOME",
    "LANG",
    "LC_",
    "TZ",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "FONTCONFIG_",
    "LD_LIBRARY_PATH",
];

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    // No flag disables all background requests, so the default context gets an unreachable proxy
    // and no DNS. Only the tabs' context is configured with the real proxy.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // UDP would bypass the proxy.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-smooth-scrolling",
    "--disable-sync",
    "--disable-features=AutofillServerCommunication,BackForwardCache,HttpsUpgrades,MediaRouter,\
     OptimizationHints,PaintHolding,Translate",
    "--deny-permission-prompts",
    "--password-store=basic",
    "--use-mock-keychain",
    // A page must keep rendering while its window is occluded.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--window-size=1280,900",
];

/// Chromium expects its pipe on descriptors 3 and 4, and `Command` sets only 0 to 2.
const LAUNCH_SCRIPT: &str = r#"exec "$0" "$@" 3<&0 4>&0 </dev/null >&2"#;

#[derive(Debug, thiserror::Error)]
pub enum ExecutableNotFound {
    #[error(
        "No browser was found. Install Chromium or Chrome (on Debian: apt install chromium; \
         on macOS: brew install --cask google-chrome), or set {EXECUTABLE_VARIABLE} to its path."
    )]
    NotInstalled,
    #[error("{EXECUTABLE_VARIABLE} is {0:?}, which is not an executable file.")]
    InvalidOverride(PathBuf),
}

/// Killed when dropped. If the host is killed first, Chromium exits because its pipe closes.
pub struct Process {
    child: Child,
    user_data: UserDataDirectory,
}

pub fn find_executable(environment: &Environment) -> Result<PathBuf, ExecutableNotFound> {
    let directories: Vec<_> =
        env::split_paths(environment.get_raw("PATH").unwrap_or_default()).collect();
    // A relative entry would let the working directory supply the browser.
    let search_path = |name: &Path| {
        let absolute = directories.iter().filter(|directory| directory.is_absolute());
        absolute.map(|directory| directory.join(name)).find(|path| is_executable(path))
    };
    match environment
        .get_raw(EXECUTABLE_VARIABLE)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
    {
        Some(name) if name.components().count() == 1 => {
            search_path(&name).ok_or(ExecutableNotFound::InvalidOverride(name))
        }
        Some(path) if is_executable(&path) => Ok(path),
        Some(path) => Err(ExecutableNotFound::InvalidOverride(path)),
        None => (EXECUTABLE_NAMES.iter().find_map(|name| search_path(name.as_ref())))
            .or_else(|| DEFAULT_PATHS.iter().map(PathBuf::from).find(|path| is_executable(path)))
            .ok_or(ExecutableNotFound::NotInstalled),
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

impl Process {
    /// Also returns the host's end of the DevTools pipe.
    pub fn spawn(
        config: &Config,
        executable: &Path,
        shows_window: bool,
    ) -> io::Result<(Self, UnixStream)> {
        let user_data =
            UserDataDirectory::create_in(&path::absolute(&config.directories.temporary)?)?;
        let (host_end, browser_end) = UnixStream::pair()?;
        let inherited = config.environment.iter().filter(|(name, _)| {
            INHERITED_VARIABLE_PREFIXES
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
        });
        let child = Command::new("/bin/sh")
            .args(["-c", LAUNCH_SCRIPT])
            .arg(path::absolute(executable)?)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", user_data.get_path().display()))
            .args((!shows_window).then_some("--headless"))
            // As root, Chromium refuses to start with its own sandbox.
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .env_clear()
            .envs(inherited)
            .envs(["XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, user_data.get_path())))
            // Chromium binds a Unix socket below `TMPDIR`. A relative path always fits `sun_path`.
            .current_dir(user_data.get_path())
            .env("TMPDIR", ".")
            .stdin(OwnedFd::from(browser_end))
            .stderr(fs::File::create(user_data.get_log_path())?)
            // A separate process group does not receive Ctrl-C, and can be killed as a whole.
            .process_group(0)
            .spawn()?;
        Ok((Self { child, user_data }, host_end))
    }

    pub fn get_directory(&self) -> &Path {
        self.user_data.get_path()
    }

    pub fn read_stderr_tail(&self) -> String {
        let log = fs::read_to_string(self.user_data.get_log_path()).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(3)..].join(" ")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = self.child.wait();
    }
}
