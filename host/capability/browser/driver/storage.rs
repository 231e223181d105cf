//! Copies cookies and local storage between the browser and a saved profile.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Driver, wait_for_state};
use crate::capability::browser::browser_state::Frame;
use crate::capability::browser::devtools::BROWSER_SESSION;
use crate::capability::browser::error::Error;
use crate::capability::browser::profile::LocalStorage;
use crate::limits;

/// Longer values are cached data rather than credentials, and would fill the profile.
const MAX_VALUE_LENGTH: usize = 16 << 10;

impl Driver {
    pub(super) async fn restore_profile(&self) -> Result<(), Error> {
        let Some(profile) = &self.options.profile else { return Ok(()) };
        let storage = profile.get_storage();
        let cookies = Vec::from_iter(storage.cookies.into_values());
        self.call_for_context("Storage.setCookies", json!({"cookies": cookies})).await?;

        // Only a document of an origin can write its local storage. While `Fetch` is enabled,
        // every request receives an empty document and no server is contacted.
        let tab = self.get_current_tab()?;
        self.call(&tab, "Fetch.enable", json!({})).await?;
        for (origin, entries) in storage.origins {
            self.load_page(&tab, &origin).await?;
            let entries = json!(Vec::from_iter(entries));
            let script = format!("{entries}.forEach((entry) => localStorage.setItem(...entry))");
            self.evaluate_in(&self.create_world(tab.clone()).await?, &script).await?;
        }
        self.load_page(&tab, "about:blank").await?;
        self.call(&tab, "Fetch.disable", json!({})).await?;
        self.call(&tab, "Page.resetNavigationHistory", json!({})).await?;
        self.take_notices();
        self.take_diagnostics();
        Ok(())
    }

    /// Saves all cookies, and the local storage of the current tab's origin.
    pub(super) async fn save_profile(&self) -> Result<(), Error> {
        let Some(profile) = &self.options.profile else { return Ok(()) };
        let mut response = self.call_for_context("Storage.getCookies", json!({})).await?;
        let cookies = response["cookies"].as_array_mut().map(std::mem::take).unwrap_or_default();
        Ok(profile.save_changes(cookies, self.read_local_storage().await)?)
    }

    /// `Page.navigate` responds before the new document is active, so this also waits for the load.
    async fn load_page(&self, tab: &Frame, url: &str) -> Result<(), Error> {
        self.call(tab, "Page.navigate", json!({"url": url})).await?;
        let load = wait_for_state(&self.state, limits::BROWSER_COMMAND_TIMEOUT, |state| {
            state.get_load_deadline(Duration::ZERO).is_none().then_some(())
        });
        load.await.ok_or(Error::Timeout)
    }

    /// Returns `None` if the document has no local storage, or is being replaced.
    async fn read_local_storage(&self) -> Option<(String, LocalStorage)> {
        let world = self.create_world(self.get_current_tab().ok()?).await.ok()?;
        let origin = world.url.as_ref()?.origin().ascii_serialization();
        let script = format!(
            "Object.entries(localStorage).filter((entry) =>
                entry[1].length <= {MAX_VALUE_LENGTH} && entry.join().isWellFormed())"
        );
        let entries: Vec<(String, String)> =
            serde_json::from_str(&self.evaluate_in(&world, &script).await.ok()?).ok()?;
        Some((origin, BTreeMap::from_iter(entries)))
    }

    async fn call_for_context(
        &self,
        method: &'static str,
        mut params: Value,
    ) -> Result<Value, Error> {
        params["browserContextId"] = self.state.borrow().context_id.clone().into();
        self.devtools.call(BROWSER_SESSION, method, params).await
    }
}
