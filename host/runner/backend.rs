//! The source of a run's model responses: a server or a recording.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::config::{self, BaseUrl, Config, Langfuse};
use crate::openrouter::Client;
use crate::recording::{Recording, RunMetadata};
use crate::redactor::Secret;
use crate::{net, store};

pub struct Backend {
    pub(super) model: String,
    pub(super) api_key: Option<Secret>,
    pub(super) langfuse: Option<Langfuse>,
    pub(super) replay: Option<Arc<Recording>>,
    base_url: BaseUrl,
}

impl Backend {
    /// Uses the configured server. The settings are checked in the order that the contract of
    /// `ask-openrouter` gives.
    pub fn connect(config: &Config, model: Option<&str>) -> Result<Self, config::Error> {
        Ok(Self {
            api_key: Some(config.require_api_key()?),
            model: config.select_model(model)?,
            base_url: config.base_url.clone()?,
            langfuse: config.langfuse.clone()?,
            replay: None,
        })
    }

    /// Uses the recording at `path`, and no setting. Also returns the recorded prompt.
    pub fn replay(path: &Path) -> Result<(Self, String), store::Error> {
        let recording = Recording::open(path)?;
        let RunMetadata { prompt, model, base_url, .. } = recording.get_metadata().clone();
        let replay = Some(recording.into());
        Ok((Self { model, base_url, api_key: None, langfuse: None, replay }, prompt))
    }

    /// Returns the recording to replay, or else a new one that will be saved to `path`.
    pub(super) fn open_recording(
        &self,
        path: Option<&Path>,
    ) -> Result<Option<Arc<Recording>>, store::Error> {
        let Some(path) = path else { return Ok(self.replay.clone()) };
        Ok(Some(Recording::start(path, self.model.clone(), self.base_url.clone())?.into()))
    }

    pub(super) fn create_client(
        &self,
        recording: Option<&Recording>,
        idle_timeout: Duration,
    ) -> Client {
        let http = net::Client::new(recording.map(Recording::get_http_mode).unwrap_or_default());
        Client::new(http, self.base_url.clone(), self.api_key.clone(), idle_timeout)
    }
}
