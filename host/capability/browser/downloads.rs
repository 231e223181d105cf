//! Keeps the latest download in a temporary directory until a guest reads it. Earlier downloads are
//! cancelled and removed, so a page cannot fill the disk.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::devtools::{BROWSER_SESSION, DevTools, get_string};
use crate::limits;

#[derive(Default)]
pub struct Downloads {
    /// Chromium names each file in it by the download's GUID.
    pub directory: PathBuf,
    current: Option<(String, DownloadStatus)>,
}

#[derive(Clone, PartialEq)]
pub enum DownloadStatus {
    InProgress,
    Complete(PathBuf),
    TooLarge,
    Failed,
}

impl Downloads {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, current: None }
    }

    pub fn get_status(&self) -> Option<DownloadStatus> {
        self.current.as_ref().map(|(_, status)| status.clone())
    }

    pub fn handle_start(&mut self, devtools: &DevTools, context_id: &str, guid: String) {
        self.discard_current(devtools, context_id);
        self.current = Some((guid, DownloadStatus::InProgress));
    }

    pub fn handle_progress(&mut self, devtools: &DevTools, context_id: &str, progress: &Value) {
        let guid = get_string(&progress["guid"]);
        let path = self.directory.join(&guid);
        let Some((_, status @ DownloadStatus::InProgress)) =
            self.current.as_mut().filter(|(current_guid, _)| *current_guid == guid)
        else {
            // A discarded download may have completed before it could be cancelled.
            if self.get_status() != Some(DownloadStatus::Complete(path.clone())) {
                _ = fs::remove_file(path);
            }
            return;
        };
        let max_bytes = limits::MAX_WORKSPACE_FILE_BYTES.0 as f64;
        let exceeds_limit =
            |key: &str| progress[key].as_f64().is_some_and(|bytes| bytes > max_bytes);
        if exceeds_limit("receivedBytes") || exceeds_limit("totalBytes") {
            *status = DownloadStatus::TooLarge;
            self.remove_download(devtools, context_id, &guid);
        } else if progress["state"] == "completed" {
            *status = DownloadStatus::Complete(path);
        } else if progress["state"] == "canceled" {
            *status = DownloadStatus::Failed;
        }
    }

    pub fn discard_current(&mut self, devtools: &DevTools, context_id: &str) {
        if let Some((guid, _)) = self.current.take() {
            self.remove_download(devtools, context_id, &guid);
        }
    }

    fn remove_download(&self, devtools: &DevTools, context_id: &str, guid: &str) {
        let params = json!({"guid": guid, "browserContextId": context_id});
        devtools.send(BROWSER_SESSION, "Browser.cancelDownload", params);
        _ = fs::remove_file(self.directory.join(guid));
    }
}
