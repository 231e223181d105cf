//! Uploads and downloads. Files are exchanged with the guest as bytes, so the browser accesses no
//! path outside its temporary directory.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::{Driver, wait_for_state};
use crate::capability::browser::browser_state::Notice;
use crate::capability::browser::downloads::DownloadStatus;
use crate::capability::browser::error::Error;
use crate::limits;

/// How long after an input the page may take to open a file chooser.
const FILE_CHOOSER_TIMEOUT: Duration = Duration::from_secs(3);
/// How long after an input the server may take to start a download.
const DOWNLOAD_START_TIMEOUT: Duration = Duration::from_secs(10);

impl Driver {
    /// Selects `files`, each a name and its contents, in the file chooser that the last input opened.
    pub async fn upload_files(&self, files: Vec<(String, Vec<u8>)>) -> Result<(), Error> {
        let chooser =
            wait_for_state(&self.state, FILE_CHOOSER_TIMEOUT, |state| state.file_chooser.clone());
        let chooser = chooser.await.ok_or(Error::NoFileChooser)?;
        self.authorize_frame(&chooser.frame).await?;
        if files.len() > 1 && !chooser.is_multiple {
            return Err(Error::TooManyFiles { file_count: files.len() });
        }
        let mut paths = Vec::new();
        for (name, contents) in files {
            paths.push(self.write_upload(&name, &contents)?);
        }
        let params = json!({"files": paths, "backendNodeId": chooser.node_id});
        self.call(&chooser.frame, "DOM.setFileInputFiles", params).await?;
        self.update_state(|state| {
            state.file_chooser = None;
            state.notices.retain(|notice| *notice != Notice::FileChooser);
        });
        Ok(())
    }

    /// Returns the contents of the download that the last input or navigation started.
    pub async fn read_download(&self) -> Result<Vec<u8>, Error> {
        let start = wait_for_state(&self.state, DOWNLOAD_START_TIMEOUT, |state| {
            state.downloads.get_status()
        });
        start.await.ok_or(Error::NoDownload)?;
        let completion = wait_for_state(&self.state, limits::BROWSER_COMMAND_TIMEOUT, |state| {
            state.downloads.get_status().filter(|status| *status != DownloadStatus::InProgress)
        });
        let status = completion.await.unwrap_or(DownloadStatus::InProgress);
        self.update_state(|state| {
            state.notices.retain(|notice| !matches!(notice, Notice::Download(_)));
        });
        match status {
            DownloadStatus::Complete(path) => fs::read(path).map_err(Error::TemporaryFile),
            DownloadStatus::InProgress => Err(Error::DownloadInProgress),
            DownloadStatus::TooLarge => Err(Error::DownloadTooLarge),
            DownloadStatus::Failed => Err(Error::DownloadFailed),
        }
    }

    /// Prevents a later upload or download from using the result of an earlier input.
    pub(super) fn discard_file_requests(&self) {
        self.update_state(|state| {
            state.file_chooser = None;
            state.downloads.discard_current(&self.devtools, &state.context_id);
        });
    }

    /// Returns the path of the file, which must exist until the page has sent it.
    fn write_upload(&self, name: &str, contents: &[u8]) -> Result<String, Error> {
        if Path::new(name).file_name() != Some(name.as_ref()) {
            return Err(Error::InvalidFileName(name.into()));
        }
        let total_bytes = self.update_state(|state| {
            // An empty file also occupies a block.
            state.uploaded_bytes += contents.len().max(4096);
            state.uploaded_bytes
        });
        if total_bytes > limits::MAX_BROWSER_UPLOAD_BYTES.0 {
            return Err(Error::UploadLimit);
        }
        let directory = tempfile::tempdir_in(&self.options.temporary_directory);
        let path = directory.map_err(Error::TemporaryFile)?.keep().join(name);
        fs::write(&path, contents).map_err(Error::TemporaryFile)?;
        Ok(path.to_string_lossy().into())
    }
}
