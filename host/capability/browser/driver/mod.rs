//! The operations that a guest can perform on a running browser.

mod emulation;
mod files;
mod input;
mod script;
mod storage;

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use self::input::{Click, Point};
use super::browser_state::{self, BrowserState, Frame, Notice};
use super::devtools::{BROWSER_SESSION, DevTools, get_string};
use super::diagnostics::Diagnostic;
use super::error::Error;
use super::host_filter::HostFilter;
use super::hosts::Endpoint;
use super::policy::PolicyError;
use super::profile::Profile;
use super::proxy::Proxy;
use crate::config::Environment;
use crate::limits;

pub struct Driver {
    options: DriverOptions,
    devtools: DevTools,
    state: watch::Sender<BrowserState>,
    proxy: Proxy,
    _io_task: AbortOnDropHandle<()>,
}

pub(super) struct DriverOptions {
    pub filter: Arc<HostFilter>,
    pub profile: Option<Profile>,
    /// A private directory for uploads and downloads, which is removed with the browser.
    pub temporary_directory: PathBuf,
    /// A headless browser has a clipboard of its own. A visible one shares the user's.
    pub shares_clipboard: bool,
}

/// The network activity since the last script in the top document.
pub enum Activity {
    Idle,
    Settled,
    Busy,
}

impl Driver {
    /// Opens the first tab. `on_close` is called when the last tab or the browser closes.
    pub(super) async fn connect(
        pipe: UnixStream,
        options: DriverOptions,
        environment: &Environment,
        on_close: impl FnOnce() + Send + 'static,
    ) -> Result<Self, Error> {
        let download_directory = options.temporary_directory.join("downloads");
        let state = watch::Sender::new(BrowserState::new(download_directory));
        let (proxy_state, event_state, mut state_changes) =
            (state.clone(), state.clone(), state.subscribe());
        let proxy = Proxy::start(options.filter.clone(), environment, move |denial| {
            proxy_state.send_modify(|state| state.add_notice(Notice::Denied(denial.to_string())));
        });
        let proxy = proxy.await?;
        let (devtools, io_task) = DevTools::connect(pipe, move |devtools, event| {
            event_state.send_modify(|state| state.handle_event(devtools, event));
        })?;
        let mut io_task = Box::pin(io_task);
        tokio::select! {
            result = open_first_tab(&devtools, &state, &proxy) => result?,
            () = &mut io_task => return Err(Error::Closed),
        }
        let io_task = AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::select! {
                () = io_task => {}
                _ = state_changes.wait_for(|state| state.is_closed) => {}
            }
            on_close();
        }));
        let driver = Self { options, devtools, state, proxy, _io_task: io_task };
        driver.restore_profile().await?;
        Ok(driver)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.devtools.is_closed() || self.state.borrow().is_closed
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        self.update_state(|state| std::mem::take(&mut state.notices))
    }

    pub fn take_diagnostics(&self) -> Vec<Diagnostic> {
        self.update_state(|state| state.diagnostics.take_all())
    }

    /// The caller must have authorized `url`.
    pub(super) async fn navigate(&self, url: &Url) -> Result<(), Error> {
        self.proxy.take_last_error();
        self.discard_file_requests();
        let tab = self.get_current_tab()?;
        let response = self.call(&tab, "Page.navigate", json!({"url": url})).await?;
        match response["errorText"].as_str() {
            Some(browser_error) if response["isDownload"] != true => {
                let cause = self.proxy.take_last_error().unwrap_or_else(|| browser_error.into());
                Err(Error::Navigation(cause.trim_end_matches('.').into()))
            }
            _ => Ok(()),
        }
    }

    /// Loads the history entry at `offset` from the current one.
    pub async fn traverse_history(&self, offset: isize) -> Result<(), Error> {
        let tab = self.get_current_tab()?;
        let history = self.call(&tab, "Page.getNavigationHistory", json!({})).await?;
        let index = history["currentIndex"].as_u64().unwrap_or_default() as usize;
        let entry =
            index.checked_add_signed(offset).and_then(|index| history["entries"].get(index));
        let entry = entry.ok_or(Error::NoHistoryEntry)?;
        let url = Url::parse(&get_string(&entry["url"])).ok();
        // The first entry is the blank page that the tab started with.
        let endpoint = url.as_ref().and_then(Endpoint::from_url).ok_or(Error::NoHistoryEntry)?;
        self.options.filter.authorize_page(&endpoint).await?;
        self.call(&tab, "Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await?;
        Ok(())
    }

    pub async fn capture_screenshot(&self) -> Result<Vec<u8>, Error> {
        let tab = self.get_current_tab()?;
        self.get_document_url(&tab).await?;
        let method = "Page.captureScreenshot";
        let response = self.call(&tab, method, json!({"format": "jpeg"})).await?;
        BASE64_STANDARD
            .decode(get_string(&response["data"]))
            .map_err(|error| Error::Protocol { method, message: error.to_string() })
    }

    /// Waits for the pending loads, and then saves the profile, which they may have changed.
    pub async fn wait_for_load(&self, timeout: Duration) -> Result<Activity, Error> {
        let timeout = timeout.min(limits::BROWSER_COMMAND_TIMEOUT);
        let (mut state, deadline) = (self.state.subscribe(), Instant::now() + timeout);
        let mut has_waited = false;
        let activity = loop {
            let load_deadline = state.borrow_and_update().get_load_deadline(timeout);
            match load_deadline.map(|load_deadline| load_deadline.min(deadline)) {
                None if self.take_load_completion() || has_waited => break Activity::Settled,
                None => break Activity::Idle,
                Some(deadline) if deadline <= Instant::now() => break Activity::Busy,
                Some(deadline) => _ = timeout_at(deadline, state.changed()).await,
            }
            has_waited = true;
        };
        self.save_profile().await?;
        Ok(activity)
    }

    /// Returns each tab's URL, and whether it is the current one.
    pub async fn list_tabs(&self) -> Result<Vec<(String, bool)>, Error> {
        let current_tab = self.get_current_tab()?;
        let response = self.devtools.call(BROWSER_SESSION, "Target.getTargets", json!({})).await?;
        let targets = response["targetInfos"].as_array().into_iter().flatten();
        let describe_tab = |tab: &Frame| {
            let target = targets.clone().find(|target| target["targetId"] == tab.id);
            let url = target.map(|target| get_string(&target["url"])).unwrap_or_default();
            (url, tab.id == current_tab.id)
        };
        Ok(self.state.borrow().tabs.iter().map(describe_tab).collect())
    }

    pub async fn switch_tab(&self, index: usize) -> Result<(), Error> {
        self.update_state(|state| match state.tabs.len() {
            tab_count if index >= tab_count => Err(Error::NoSuchTab { tab_count }),
            _ => {
                state.current_tab_index = index;
                Ok(())
            }
        })?;
        self.call(&self.get_current_tab()?, "Page.bringToFront", json!({})).await.map(drop)
    }

    pub(super) fn set_dialog_response(&self, text: Option<String>) {
        self.update_state(|state| state.dialog_response = text);
    }

    fn take_load_completion(&self) -> bool {
        self.update_state(|state| std::mem::take(&mut state.has_completed_load))
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut BrowserState) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(update(state)));
        result.expect("`send_modify` calls the closure")
    }

    async fn call(
        &self,
        frame: &Frame,
        method: &'static str,
        params: Value,
    ) -> Result<Value, Error> {
        let has_crashed = self.state.borrow().crashed_sessions.contains(&frame.session);
        if has_crashed && method != "Page.navigate" {
            return Err(Error::Crashed);
        }
        let response = self.devtools.call(&frame.session, method, params).await;
        if matches!(response, Err(Error::Timeout)) {
            // Unblocks the tab, whether it waits for a server or runs an infinite loop.
            self.devtools.send(&frame.session, "Page.stopLoading", json!({}));
            self.devtools.send(&frame.session, "Runtime.terminateExecution", json!({}));
            // If no script was running, the next one is terminated. It must not be the page's.
            self.devtools.send(&frame.session, "Runtime.evaluate", json!({"expression": "0"}));
        }
        response
    }

    fn get_current_tab(&self) -> Result<Frame, Error> {
        let state = self.state.borrow();
        state.tabs.get(state.current_tab_index).cloned().ok_or(Error::Closed)
    }

    /// Fails unless a guest may send data to the document in `frame`. Returns that document's URL.
    async fn authorize_frame(&self, frame: &Frame) -> Result<Option<Url>, Error> {
        let url = self.get_document_url(frame).await?;
        if let Some(endpoint) = url.as_ref().and_then(Endpoint::from_url) {
            self.options.filter.authorize_page(&endpoint).await?;
        }
        Ok(url)
    }

    async fn get_document_url(&self, frame: &Frame) -> Result<Option<Url>, Error> {
        parse_document_url(&self.get_frame_tree(frame).await?["frame"])
    }

    /// Returns the `Page.FrameTree` whose root is `frame`.
    async fn get_frame_tree(&self, frame: &Frame) -> Result<Value, Error> {
        let response = self.call(frame, "Page.getFrameTree", json!({})).await?;
        find_frame_tree(&response["frameTree"], &frame.id).cloned().ok_or(Error::ContextDestroyed)
    }
}

/// Returns `None` for a document that no server sent. The proxy still checks its requests.
fn parse_document_url(frame: &Value) -> Result<Option<Url>, Error> {
    let url = get_string(frame.get("unreachableUrl").unwrap_or(&frame["url"]));
    // Chromium reports either value for a frame that has not loaded a document.
    let is_blank = url.is_empty() || url == ":";
    if is_blank || ["about:", "blob:", "data:"].iter().any(|scheme| url.starts_with(scheme)) {
        return Ok(None);
    }
    let url = Url::parse(&url).ok().filter(|url| Endpoint::from_url(url).is_some());
    Ok(Some(url.ok_or(PolicyError::UnsupportedScheme)?))
}

fn find_frame_tree<'a>(tree: &'a Value, id: &str) -> Option<&'a Value> {
    if tree["frame"]["id"] == id {
        return Some(tree);
    }
    tree["childFrames"].as_array()?.iter().find_map(|child| find_frame_tree(child, id))
}

/// Creates the browser context that uses `proxy`, with one blank tab.
async fn open_first_tab(
    devtools: &DevTools,
    state: &watch::Sender<BrowserState>,
    proxy: &Proxy,
) -> Result<(), Error> {
    let call = |method, params| devtools.call(BROWSER_SESSION, method, params);
    // By default, Chromium bypasses the proxy for loopback and link-local addresses.
    let context = json!({"proxyServer": proxy.address, "proxyBypassList": "<-loopback>"});
    let context = call("Target.createBrowserContext", context).await?;
    let context_id = get_string(&context["browserContextId"]);
    state.send_modify(|state| state.context_id.clone_from(&context_id));
    let download_behavior = json!({
        "behavior": "allowAndName", "browserContextId": context_id, "eventsEnabled": true,
        "downloadPath": state.borrow().downloads.directory.to_string_lossy(),
    });
    try_join_all([
        call("Browser.setDownloadBehavior", download_behavior),
        call("Target.setAutoAttach", browser_state::build_auto_attach_params()),
        call("Target.createTarget", json!({"url": "about:blank", "browserContextId": context_id})),
    ])
    .await?;
    let first_tab =
        wait_for_state(state, limits::BROWSER_COMMAND_TIMEOUT, |state| state.tabs.first().cloned());
    let tab = first_tab.await.ok_or(Error::Timeout)?;
    // Waits for the tab's setup commands. Otherwise the first page's events could be lost.
    devtools.call(&tab.session, "Page.getFrameTree", json!({})).await.map(drop)
}

/// Waits until `select` returns a value, or returns `None` after `timeout`.
async fn wait_for_state<T>(
    state: &watch::Sender<BrowserState>,
    timeout: Duration,
    select: impl Fn(&BrowserState) -> Option<T>,
) -> Option<T> {
    let mut receiver = state.subscribe();
    let change = receiver.wait_for(|state| select(state).is_some());
    let state = tokio::time::timeout(timeout, change).await.ok()?.ok()?;
    select(&state)
}
