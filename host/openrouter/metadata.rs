//! Looks up a model and the API key.

use http::StatusCode;
use serde_json::Value;

use super::{Client, Error};
use crate::limits::ByteSize;

const MAX_RESPONSE_BYTES: ByteSize = ByteSize::mib(4);

pub struct ModelInfo {
    /// In tokens.
    pub context_length: Option<u64>,
    pub supports_tools: bool,
}

/// The state of an API key that the server did not reject.
#[derive(PartialEq)]
pub enum KeyStatus {
    Valid,
    CreditLimitReached,
    /// The server has no endpoint for keys.
    Unchecked,
}

impl Client {
    pub async fn get_model_info(&self, slug: &str) -> Result<ModelInfo, Error> {
        let model = self.get_data(&format!("/model/{slug}")).await?;
        let lengths = [&model["context_length"], &model["top_provider"]["context_length"]];
        let parameters = model["supported_parameters"].as_array();
        Ok(ModelInfo {
            context_length: lengths
                .into_iter()
                .filter_map(Value::as_u64)
                .filter(|it| *it > 0)
                .min(),
            supports_tools: parameters.is_some_and(|names| names.contains(&"tools".into())),
        })
    }

    pub async fn check_api_key(&self) -> Result<KeyStatus, Error> {
        let reject = |reason: &str| Err(Error::InvalidResponse(reason.into()));
        match self.get_data("/key").await {
            Err(error) if error.get_status() == Some(StatusCode::NOT_FOUND) => {
                Ok(KeyStatus::Unchecked)
            }
            Err(error) => Err(error),
            // A captive portal also responds with 200.
            Ok(key) if !key.is_object() => reject("it does not describe a key"),
            Ok(key) if key["is_management_key"] == true => {
                reject("it describes a management key, which cannot call models")
            }
            Ok(key) if key["limit_remaining"].as_f64().is_some_and(|credit| credit <= 0.0) => {
                Ok(KeyStatus::CreditLimitReached)
            }
            Ok(_) => Ok(KeyStatus::Valid),
        }
    }

    /// Returns the response's `data` field, or null if it has none.
    async fn get_data(&self, path: &str) -> Result<Value, Error> {
        let body = self.get(path, MAX_RESPONSE_BYTES).await?;
        let mut response = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        Ok(response.get_mut("data").map(Value::take).unwrap_or_default())
    }
}
