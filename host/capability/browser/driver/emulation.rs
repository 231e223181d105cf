//! Overrides the viewport size and the CSS media of the current tab.

use serde_json::json;

use super::Driver;
use crate::capability::browser::error::{Error, VIEWPORT_SIDE_RANGE};

impl Driver {
    pub async fn resize_viewport(&self, width: u32, height: u32) -> Result<(), Error> {
        if ![width, height].iter().all(|side| VIEWPORT_SIDE_RANGE.contains(side)) {
            return Err(Error::InvalidViewport { width, height });
        }
        let tab = self.get_current_tab()?;
        // The page can observe its size, so a resize sends data to it.
        self.authorize_frame(&tab).await?;
        // A scale factor of 1 keeps a screenshot's pixels equal to CSS pixels.
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call(&tab, "Emulation.setDeviceMetricsOverride", metrics).await.map(drop)
    }

    /// Each of `features` is the name of a media feature and its value.
    pub async fn emulate_media(
        &self,
        media_type: Option<String>,
        features: &[(String, String)],
    ) -> Result<(), Error> {
        let tab = self.get_current_tab()?;
        self.authorize_frame(&tab).await?;
        let features = features.iter().map(|(name, value)| json!({"name": name, "value": value}));
        let params =
            json!({"media": media_type.unwrap_or_default(), "features": Vec::from_iter(features)});
        self.call(&tab, "Emulation.setEmulatedMedia", params).await.map(drop)
    }
}
