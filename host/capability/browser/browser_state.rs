//! Tracks open tabs and pending loads from DevTools events.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::devtools::{BROWSER_SESSION, DevTools, Event, get_string};
use super::diagnostics::Diagnostics;
use super::downloads::Downloads;
use crate::limits;

/// The resource types whose responses are likely to change a page's content.
const TRACKED_RESOURCE_TYPES: [&str; 5] = ["Document", "Fetch", "Script", "Stylesheet", "XHR"];
/// The key in `pending_loads` for a tab that a page has requested but that is not attached yet.
const PENDING_TAB_ID: &str = "tab";
/// A page can cause any number of notices, and each is sent to the model.
const MAX_NOTICE_COUNT: usize = 16;
const MAX_PAGE_TEXT_LENGTH: usize = 500;

#[derive(Default)]
pub struct BrowserState {
    /// The browser context whose traffic goes through the host's proxy.
    pub context_id: String,
    /// Oldest first.
    pub tabs: Vec<Frame>,
    pub current_tab_index: usize,
    /// Whether the last tab has closed.
    pub is_closed: bool,
    /// The response to `confirm` and `prompt`. `None` cancels them.
    pub dialog_response: Option<String>,
    pub notices: Vec<Notice>,
    pub diagnostics: Diagnostics,
    pub downloads: Downloads,
    /// The file chooser that the last input opened.
    pub file_chooser: Option<FileChooser>,
    pub uploaded_bytes: usize,
    /// The sessions whose renderer has crashed. They respond only to a navigation.
    pub crashed_sessions: HashSet<String>,
    /// The session of each out-of-process frame, by frame ID.
    frame_sessions: HashMap<String, String>,
    /// The start time of each unfinished request or navigation.
    pending_loads: HashMap<String, Instant>,
    /// Whether a pending load has finished since this flag was last cleared.
    pub has_completed_load: bool,
}

#[derive(Clone)]
pub struct Frame {
    pub id: String,
    pub session: String,
}

#[derive(Clone)]
pub struct FileChooser {
    pub frame: Frame,
    /// The backend ID of the file input.
    pub node_id: Value,
    pub is_multiple: bool,
}

#[derive(Debug, PartialEq)]
pub enum Notice {
    Dialog { kind: String, message: String, is_accepted: bool },
    TabOpened,
    TabClosed,
    Download(String),
    FileChooser,
    Denied(String),
}

/// With these parameters, new targets are paused until they have been configured.
pub fn build_auto_attach_params() -> Value {
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
}

impl BrowserState {
    pub fn new(download_directory: PathBuf) -> Self {
        Self { downloads: Downloads::new(download_directory), ..Self::default() }
    }

    pub fn get_child_frame(&self, parent: &Frame, id: String) -> Frame {
        Frame { session: self.frame_sessions.get(&id).unwrap_or(&parent.session).clone(), id }
    }

    /// Returns the time at which the newest pending load will have exceeded `timeout`.
    pub fn get_load_deadline(&self, timeout: Duration) -> Option<Instant> {
        self.pending_loads.values().max().map(|start| *start + timeout)
    }

    pub fn add_notice(&mut self, notice: Notice) {
        let is_duplicate = matches!(notice, Notice::Denied(_)) && self.notices.contains(&notice);
        if !is_duplicate && self.notices.len() < MAX_NOTICE_COUNT {
            self.notices.push(notice);
        }
    }

    pub fn handle_event(&mut self, devtools: &DevTools, Event { session, method, params }: Event) {
        let get_field = |name| get_string(&params[name]);
        match method.as_str() {
            "Target.attachedToTarget" => {
                self.attach_target(devtools, get_field("sessionId"), &params["targetInfo"]);
            }
            "Target.detachedFromTarget" => self.detach_target(devtools, &get_field("sessionId")),
            "Inspector.targetCrashed" => {
                devtools.fail_session(&session);
                self.crashed_sessions.insert(session);
            }
            "Inspector.targetReloadedAfterCrash" => _ = self.crashed_sessions.remove(&session),
            "Page.windowOpen" => self.start_load(PENDING_TAB_ID.into()),
            "Page.frameRequestedNavigation" if params["disposition"] == "currentTab" => {
                self.start_load(get_field("frameId"));
            }
            "Page.frameStartedLoading" => self.start_load(get_field("frameId")),
            "Page.frameNavigated" => self.commit_navigation(get_string(&params["frame"]["id"])),
            "Page.frameStoppedLoading" | "Page.navigatedWithinDocument" => {
                self.finish_load(&get_field("frameId"));
            }
            "Page.frameDetached" if params["reason"] == "remove" => {
                self.finish_load(&get_field("frameId"));
            }
            // The request for a worker's script has no loader, and finishes in the worker's session.
            "Network.requestWillBeSent"
                if TRACKED_RESOURCE_TYPES.contains(&get_field("type").as_str())
                    && params["loaderId"] != "" =>
            {
                self.start_load(get_field("requestId"));
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.finish_load(&get_field("requestId"));
            }
            "Page.javascriptDialogOpening" => self.handle_dialog(devtools, &session, &params),
            "Page.fileChooserOpened" => {
                self.file_chooser = Some(FileChooser {
                    frame: Frame { id: get_field("frameId"), session },
                    node_id: params["backendNodeId"].clone(),
                    is_multiple: params["mode"] == "selectMultiple",
                });
                self.add_notice(Notice::FileChooser);
            }
            "Browser.downloadWillBegin" => {
                self.downloads.handle_start(devtools, &self.context_id, get_field("guid"));
                self.add_notice(Notice::Download(truncate_page_text(&params["suggestedFilename"])));
            }
            "Browser.downloadProgress" => {
                self.downloads.handle_progress(devtools, &self.context_id, &params);
            }
            // Requests are intercepted only while a profile is restored.
            "Fetch.requestPaused" => {
                let response = json!({
                    "requestId": params["requestId"], "responseCode": 200, "body": "",
                    "responseHeaders": [{"name": "content-type", "value": "text/html"}],
                });
                devtools.send(&session, "Fetch.fulfillRequest", response);
            }
            _ => self.diagnostics.handle_event(&method, &params),
        }
    }

    fn start_load(&mut self, id: String) {
        self.pending_loads.insert(id, Instant::now());
    }

    fn finish_load(&mut self, id: &str) {
        self.has_completed_load |= self.pending_loads.remove(id).is_some();
    }

    fn commit_navigation(&mut self, id: String) {
        // Chromium emits no completion event for the previous document's pending requests.
        if self.tabs.get(self.current_tab_index).is_some_and(|tab| tab.id == id) {
            self.pending_loads.clear();
        }
        self.start_load(id);
    }

    fn attach_target(&mut self, devtools: &DevTools, session: String, target: &Value) {
        let (id, is_tab) = (get_string(&target["targetId"]), target["type"] == "page");
        if !is_tab && target["type"] != "iframe" {
            // Workers start paused too, even if a target filter excludes them.
            devtools.send(&session, "Target.setAutoAttach", build_auto_attach_params());
            return devtools.send(&session, "Runtime.runIfWaitingForDebugger", json!({}));
        }
        if is_tab {
            self.pending_loads.remove(PENDING_TAB_ID);
            let is_in_context = target["browserContextId"] == self.context_id;
            if !is_in_context || self.tabs.len() >= limits::MAX_BROWSER_TAB_COUNT {
                devtools.send(&session, "Runtime.runIfWaitingForDebugger", json!({}));
                devtools.send(BROWSER_SESSION, "Target.closeTarget", json!({"targetId": id}));
                if is_in_context {
                    let limit = limits::MAX_BROWSER_TAB_COUNT;
                    self.add_notice(Notice::Denied(format!("At most {limit} tabs may be open.")));
                }
                return;
            }
        }
        for (method, params) in [
            ("Page.enable", json!({})),
            ("Log.enable", json!({})),
            ("Runtime.enable", json!({})),
            // Only the events are needed, so no bodies are buffered.
            ("Network.enable", json!({"maxTotalBufferSize": 0, "maxPostDataSize": 0})),
            ("Page.setInterceptFileChooserDialog", json!({"enabled": true})),
            // A page behaves as if focused, even while the user works in another window.
            ("Emulation.setFocusEmulationEnabled", json!({"enabled": true})),
            ("Target.setAutoAttach", build_auto_attach_params()),
            ("Runtime.runIfWaitingForDebugger", json!({})),
        ] {
            devtools.send(&session, method, params);
        }
        if !is_tab {
            self.frame_sessions.insert(id, session);
            return;
        }
        if !self.tabs.is_empty() {
            self.add_notice(Notice::TabOpened);
            self.start_load(id.clone());
        }
        self.current_tab_index = self.tabs.len();
        self.tabs.push(Frame { id, session });
    }

    fn detach_target(&mut self, devtools: &DevTools, session: &str) {
        devtools.fail_session(session);
        self.frame_sessions.retain(|_, owner| owner != session);
        let Some(index) = self.tabs.iter().position(|tab| tab.session == session) else { return };
        let tab = self.tabs.remove(index);
        self.finish_load(&tab.id);
        self.is_closed = self.tabs.is_empty();
        if index == self.current_tab_index {
            self.current_tab_index = self.tabs.len().saturating_sub(1);
            self.add_notice(Notice::TabClosed);
        } else if index < self.current_tab_index {
            self.current_tab_index -= 1;
        }
    }

    /// Responds immediately, because an open dialog blocks its page.
    fn handle_dialog(&mut self, devtools: &DevTools, session: &str, dialog: &Value) {
        let kind = get_string(&dialog["type"]);
        let requires_response = kind == "confirm" || kind == "prompt";
        let is_accepted = !requires_response || self.dialog_response.is_some();
        let prompt_text = self.dialog_response.as_deref().unwrap_or_default();
        let response = json!({"accept": is_accepted, "promptText": prompt_text});
        devtools.send(session, "Page.handleJavaScriptDialog", response);
        self.add_notice(Notice::Dialog {
            kind,
            message: truncate_page_text(&dialog["message"]),
            is_accepted,
        });
    }
}

fn truncate_page_text(value: &Value) -> String {
    get_string(value).chars().take(MAX_PAGE_TEXT_LENGTH).collect()
}
