//! The temporary directory that contains every file that a browser process writes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use crate::capability::temporary_directory::TemporaryDirectory;

const PREFIX: &str = "toolhost-browser-";
const LOG_FILE_NAME: &str = "stderr";

/// Disables the captive portal probe, which Chromium sends to Google through the tabs' proxy after
/// a failed connection. No command-line flag disables it.
const PREFERENCES: &str = r#"{"alternate_error_pages": {"enabled": false}}"#;

/// Removed when dropped.
pub struct UserDataDirectory {
    directory: TemporaryDirectory,
}

impl UserDataDirectory {
    pub fn get_path(&self) -> &Path {
        self.directory.get_path()
    }

    /// Returns the path of the file that receives the browser's stderr.
    pub fn get_log_path(&self) -> PathBuf {
        self.get_path().join(LOG_FILE_NAME)
    }

    /// Also removes the directories in `parent` that killed runs have left.
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        let directory = TemporaryDirectory::create_in(parent, PREFIX, LOG_FILE_NAME)?;
        fs::create_dir(directory.get_path().join("Default"))?;
        fs::write(directory.get_path().join("Default/Preferences"), PREFERENCES)?;
        Ok(Self { directory })
    }
}

impl Drop for UserDataDirectory {
    /// A child process that was just killed may still finish creating a file, which fails the
    /// removal. [`TemporaryDirectory`] then retries it after the delay.
    fn drop(&mut self) {
        if fs::remove_dir_all(self.get_path()).is_err() {
            thread::sleep(Duration::from_millis(50));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use tempfile::TempDir;

    use super::*;

    #[test]
    fn create_removes_only_unlocked_directories() {
        let parent = TempDir::new().unwrap();
        let in_use = UserDataDirectory::create_in(parent.path()).unwrap();
        let orphan = parent.path().join(format!("{PREFIX}orphan"));
        fs::create_dir(&orphan).unwrap();
        File::create(orphan.join(LOG_FILE_NAME)).unwrap();

        UserDataDirectory::create_in(parent.path()).unwrap();
        assert!(in_use.get_log_path().exists() && !orphan.exists());
    }
}
