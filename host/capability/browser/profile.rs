//! A named file of cookies and local storage, which keeps logins between runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{self, Directories};
use crate::{limits, store};

const MAX_NAME_LENGTH: usize = 64;

pub type LocalStorage = BTreeMap<String, String>;

#[derive(Clone)]
pub struct ProfileName(String);

pub struct Profile {
    path: PathBuf,
    /// The browser's storage as of the last load or save.
    storage: Mutex<Storage>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Storage {
    /// DevTools cookie objects, by the attributes that identify a cookie.
    pub cookies: BTreeMap<String, Value>,
    pub origins: BTreeMap<String, LocalStorage>,
}

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("{0:?} is not a profile name: use 1 to {MAX_NAME_LENGTH} letters, digits, - or _")]
    InvalidName(String),
    #[error("The browser profile {0} would exceed the limit of {limit}.", limit = limits::MAX_SETTINGS_FILE_BYTES)]
    TooLarge(PathBuf),
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}

impl store::Document for Storage {
    const VERSION: u32 = 1;
}

impl FromStr for ProfileName {
    type Err = ProfileError;

    fn from_str(name: &str) -> Result<Self, ProfileError> {
        let is_valid = (1..=MAX_NAME_LENGTH).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if is_valid { Ok(Self(name.into())) } else { Err(ProfileError::InvalidName(name.into())) }
    }
}

impl Profile {
    /// A profile that does not exist yet is empty.
    pub fn load(directories: &Directories, name: &ProfileName) -> Result<Self, ProfileError> {
        let path = directories.get_config_path(&format!("browser-profiles/{}.json", name.0))?;
        Ok(Self { storage: Mutex::new(store::load(&path)?), path })
    }

    pub fn get_storage(&self) -> Storage {
        self.lock_storage().clone()
    }

    /// Writes only what changed in this browser, so that concurrent runs keep each other's logins.
    pub fn save_changes(
        &self,
        cookies: Vec<Value>,
        local_storage: Option<(String, LocalStorage)>,
    ) -> Result<(), ProfileError> {
        let mut previous = self.lock_storage();
        let mut current = Storage {
            cookies: cookies.into_iter().map(|cookie| (get_cookie_key(&cookie), cookie)).collect(),
            origins: previous.origins.clone(),
        };
        current.origins.extend(local_storage);
        current.origins.retain(|_, entries| !entries.is_empty());
        if current == *previous {
            return Ok(());
        }
        let is_saved = store::update(&self.path, |saved: &mut Storage| {
            let mut merged = saved.clone();
            apply_changes(&mut merged.cookies, &previous.cookies, &current.cookies);
            apply_changes(&mut merged.origins, &previous.origins, &current.origins);
            // The margin is for the version field. A larger file could not be loaded again.
            let length = serde_json::to_vec_pretty(&merged).map_or(0, |json| json.len()) + 64;
            (length <= limits::MAX_SETTINGS_FILE_BYTES.0).then(|| *saved = merged).is_some()
        })?;
        *previous = current;
        if is_saved { Ok(()) } else { Err(ProfileError::TooLarge(self.path.clone())) }
    }

    fn lock_storage(&self) -> MutexGuard<'_, Storage> {
        self.storage.lock().expect("nothing panics under this lock")
    }
}

fn get_cookie_key(cookie: &Value) -> String {
    Value::from_iter(["domain", "path", "name", "partitionKey"].map(|key| cookie[key].clone()))
        .to_string()
}

/// Applies the difference between `previous` and `current` to `target`.
fn apply_changes<T: Clone + PartialEq>(
    target: &mut BTreeMap<String, T>,
    previous: &BTreeMap<String, T>,
    current: &BTreeMap<String, T>,
) {
    target.retain(|key, _| current.contains_key(key) || !previous.contains_key(key));
    let changes = current.iter().filter(|(key, value)| previous.get(*key) != Some(value));
    target.extend(changes.map(|(key, value)| (key.clone(), value.clone())));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn concurrent_runs_keep_each_others_cookies() {
        let config = tempfile::tempdir().unwrap();
        let directories = Directories { config: Some(config.path().into()), ..Default::default() };
        let load = || Profile::load(&directories, &"work".parse().unwrap()).unwrap();
        let (first, second) = (load(), load());
        first.save_changes(vec![json!({"name": "a"}), json!({"name": "b"})], None).unwrap();
        second.save_changes(vec![json!({"name": "c"})], None).unwrap();
        first.save_changes(vec![json!({"name": "a"})], None).unwrap();

        let cookies = Vec::from_iter(load().get_storage().cookies.into_values());
        assert_eq!(cookies, [json!({"name": "a"}), json!({"name": "c"})]);
    }

    #[test]
    fn rejects_paths_as_names() {
        for name in ["", "../trusted", "a/b", "."] {
            assert!(name.parse::<ProfileName>().is_err(), "{name}");
        }
    }
}
