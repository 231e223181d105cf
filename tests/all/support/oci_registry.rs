//! Debian's `docker-registry`, on a loopback port.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::wait_until;

pub const USER_NAME: &str = "user";
pub const PASSWORD: &str = "registry-password-1";
const PASSWORD_BCRYPT_HASH: &str = "$2b$04$hkCU3QVGeGGe61ahj/EW1.I0lI9bE07belNhPVY98J189WtVynQJG";

/// Dropping it stops the process.
pub struct OciRegistry {
    /// Such as `127.0.0.1:5000`.
    pub host: String,
    process: Child,
    directory: TempDir,
}

impl OciRegistry {
    pub fn start() -> Self {
        Self::spawn(TempDir::new().unwrap(), json!({}))
    }

    /// Requires [`USER_NAME`] and [`PASSWORD`].
    pub fn start_with_login() -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("htpasswd");
        fs::write(&path, format!("{USER_NAME}:{PASSWORD_BCRYPT_HASH}\n")).unwrap();
        Self::spawn(directory, json!({"htpasswd": {"realm": "registry", "path": path}}))
    }

    /// Returns the file in which the registry stores `blob`.
    pub fn get_blob_path(&self, blob: &[u8]) -> PathBuf {
        let hex = hex::encode(Sha256::digest(blob));
        self.directory
            .path()
            .join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    fn spawn(directory: TempDir, auth: Value) -> Self {
        let [config_path, log_path] = ["config.yml", "log"].map(|it| directory.path().join(it));
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": directory.path()}},
            "http": {"addr": "127.0.0.1:0"},
            "auth": auth,
        });
        fs::write(&config_path, config.to_string()).unwrap();
        let log = File::create(&log_path).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(config_path).stdout(log.try_clone().unwrap()).stderr(log);
        let process = command.spawn().expect("docker-registry is installed");
        let mut registry = Self { host: String::new(), process, directory };
        wait_until(|| {
            let log = fs::read_to_string(&log_path).unwrap();
            assert_eq!(registry.process.try_wait().unwrap(), None, "{log}");
            let address = log.split_once("listening on ").and_then(|(_, it)| it.split_once('"'));
            address.inspect(|(host, _)| registry.host = host.to_string()).is_some()
        });
        registry
    }
}

impl Drop for OciRegistry {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
