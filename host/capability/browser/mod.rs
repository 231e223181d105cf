//! A Chromium instance that a guest drives, under a network policy that the guest cannot change.

mod browser_state;
mod devtools;
mod diagnostics;
mod downloads;
mod driver;
mod error;
mod host_filter;
mod hosts;
mod keys;
mod launch;
mod policy;
mod profile;
mod proxy;
mod user_data;

use std::io;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::Notify;
use url::Url;

pub use self::browser_state::Notice;
pub use self::diagnostics::Diagnostic;
use self::driver::DriverOptions;
pub use self::driver::{Activity, Click, Driver, Point};
pub use self::error::Error;
use self::host_filter::HostFilter;
pub use self::hosts::AllowedHost;
use self::hosts::Endpoint;
use self::launch::Process;
pub use self::launch::find_executable;
use self::policy::PolicyError;
use self::profile::Profile;
pub use self::profile::ProfileName;
use super::{ApprovalPrompt, TaintFlag};
use crate::config::Config;
use crate::limits;

/// The user's browser options.
#[derive(Clone)]
pub struct Options {
    pub shows_window: bool,
    pub allowed_hosts: Vec<AllowedHost>,
    pub max_steps: u32,
    pub profile_name: Option<ProfileName>,
    /// If `None`, a host that requires approval is denied.
    pub approval: Option<ApprovalPrompt>,
}

/// The browser of one run. Its process starts at the first navigation.
pub struct Browser {
    pub max_steps: u32,
    config: Arc<Config>,
    shows_window: bool,
    profile_name: Option<ProfileName>,
    filter: Arc<HostFilter>,
    state: Mutex<State>,
    /// Held during a launch, so that two plugins cannot start two processes.
    launch_lock: tokio::sync::Mutex<()>,
    window_close: Arc<Notify>,
}

#[derive(Default)]
struct State {
    process: Option<Process>,
    driver: Option<Arc<Driver>>,
    dialog_response: Option<String>,
}

/// Kills the browser process when dropped. [`Browser`] cannot do that itself, because a guest that
/// is being cancelled may still hold a reference to it when the command exits.
pub struct BrowserGuard(pub Arc<Browser>);

impl Default for Options {
    fn default() -> Self {
        Self {
            shows_window: false,
            allowed_hosts: Vec::new(),
            max_steps: limits::DEFAULT_BROWSER_STEP_COUNT,
            profile_name: None,
            approval: None,
        }
    }
}

impl Browser {
    pub fn new(config: Arc<Config>, options: Options, taint: TaintFlag) -> Self {
        let Options { shows_window, allowed_hosts, max_steps, profile_name, approval } = options;
        // A profile's logins give access to private data.
        if profile_name.is_some() {
            taint.set();
        }
        Self {
            max_steps,
            config,
            shows_window,
            profile_name,
            filter: HostFilter::new(allowed_hosts, taint, approval).into(),
            state: Mutex::default(),
            launch_lock: Default::default(),
            window_close: Arc::default(),
        }
    }

    /// Allows the hosts that `task` names. `task` must contain only text that the user typed.
    pub fn allow_hosts_in(&self, task: &str) {
        self.filter.allow_hosts(AllowedHost::parse_all(task));
    }

    /// Loads `url` in the current tab. Launches the browser if `url` is allowed and none is running.
    pub async fn navigate(&self, url: &str) -> Result<(), Error> {
        let url = Url::parse(url).map_err(|_| PolicyError::UnsupportedScheme)?;
        let endpoint = Endpoint::from_url(&url).ok_or(PolicyError::UnsupportedScheme)?;
        self.filter.authorize_page(&endpoint).await?;
        let launch_guard = self.launch_lock.lock().await;
        let driver = match self.get_driver() {
            Ok(driver) => driver,
            Err(_) => self.launch().await?,
        };
        drop(launch_guard);
        driver.navigate(&url).await
    }

    pub fn get_driver(&self) -> Result<Arc<Driver>, Error> {
        let driver = self.lock_state().driver.clone().ok_or(Error::NotOpen)?;
        if driver.is_closed() { Err(Error::Closed) } else { Ok(driver) }
    }

    /// Sets the response to `confirm` and `prompt`, also for a browser that is launched later.
    /// `None` cancels them.
    pub fn set_dialog_response(&self, text: Option<String>) {
        let mut state = self.lock_state();
        if let Some(driver) = &state.driver {
            driver.set_dialog_response(text.clone());
        }
        state.dialog_response = text;
    }

    /// Completes when the user closes the window, which interrupts the run.
    pub async fn wait_for_window_close(&self) {
        self.window_close.notified().await;
    }

    async fn launch(&self) -> Result<Arc<Driver>, Error> {
        let Config { environment, directories, .. } = &*self.config;
        let profile = self.profile_name.as_ref().map(|name| Profile::load(directories, name));
        let profile = profile.transpose()?;
        let executable = find_executable(environment)?;
        let (process, pipe) = Process::spawn(&self.config, &executable, self.shows_window)?;
        let options = DriverOptions {
            filter: self.filter.clone(),
            profile,
            temporary_directory: process.get_directory().into(),
            shares_clipboard: self.shows_window,
        };
        self.lock_state().process = Some(process);
        let window_close = self.shows_window.then(|| self.window_close.clone());
        let on_close = move || window_close.iter().for_each(|notify| notify.notify_waiters());
        let connection = Driver::connect(pipe, options, environment, on_close).await;

        let mut state = self.lock_state();
        let driver = connection.map_err(|error| match (error, state.process.take()) {
            (Error::Closed, Some(process)) => {
                let stderr = process.read_stderr_tail();
                io::Error::other(format!("it exited with this error output: {stderr}")).into()
            }
            (error, _) => error,
        })?;
        driver.set_dialog_response(state.dialog_response.clone());
        Ok(state.driver.insert(driver.into()).clone())
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl Deref for BrowserGuard {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.0
    }
}

impl Drop for BrowserGuard {
    fn drop(&mut self) {
        self.lock_state().process = None;
    }
}
