//! Answers a registry's authentication challenge with the credentials that Docker has stored.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::super::transfer::create_request;
use super::error::Error;
use crate::config::Config;
use crate::redactor::Secret;
use crate::{net, store};

/// What a 401 response asks for.
pub enum Challenge {
    Basic,
    /// A token from the server at `realm`.
    Bearer {
        realm: Url,
        service: Option<String>,
    },
}

pub enum Credential {
    /// Contains the reason that there is none.
    Anonymous(String),
    /// A user name and password, as the value of an `Authorization` header.
    Basic(HeaderValue),
    /// An OAuth 2 refresh token.
    IdentityToken(Secret),
}

#[derive(Deserialize)]
pub struct TokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

impl Challenge {
    /// Parses a `WWW-Authenticate` header.
    pub fn parse(header: &str) -> Option<Self> {
        http_auth::parse_challenges(header).ok()?.into_iter().find_map(|challenge| {
            let get_parameter = |name| {
                let parameter = challenge.params.iter().find(|it| it.0.eq_ignore_ascii_case(name));
                parameter.map(|(_, value)| value.to_unescaped())
            };
            match challenge.scheme.to_lowercase().as_str() {
                "basic" => Some(Self::Basic),
                "bearer" => Some(Self::Bearer {
                    realm: get_parameter("realm")?.parse().ok()?,
                    service: get_parameter("service"),
                }),
                _ => None,
            }
        })
    }
}

impl Credential {
    /// Runs a credential helper if Docker's configuration names one for `server`. Adds the secrets
    /// to the redactor, because a registry's error message may echo them.
    pub fn load(config: &Config, server: &str) -> Result<Self, Error> {
        let no_credential = || Self::Anonymous("no credentials are stored for it".into());
        let directory = config.environment.get("DOCKER_CONFIG").map(PathBuf::from);
        let directory =
            directory.or_else(|| Some(config.directories.home.as_ref()?.join(".docker")));
        let Some(path) = directory.map(|it| it.join("config.json")) else {
            return Ok(no_credential());
        };
        let to_error = |cause: &dyn ToString| Error::DockerConfig(path.clone(), cause.to_string());
        let Some(text) = store::read_text(&path).map_err(|error| to_error(&error))? else {
            return Ok(no_credential());
        };
        match docker_credential::get_credential_from_reader(text.as_bytes(), server) {
            Ok(DockerCredential::UsernamePassword(user_name, password)) => {
                let encoded =
                    Secret::new(BASE64_STANDARD.encode(format!("{user_name}:{password}")));
                let header = net::create_credential_header("Basic ", &encoded);
                config.redactor.add_secrets([encoded, Secret::new(password)]);
                Ok(Self::Basic(header))
            }
            Ok(DockerCredential::IdentityToken(token)) => {
                config.redactor.add_secrets([Secret::new(&token)]);
                Ok(Self::IdentityToken(Secret::new(token)))
            }
            Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(no_credential()),
            // A helper also fails if it has no entry, and a public repository needs none.
            Err(
                error @ (CredentialRetrievalError::HelperFailure { .. }
                | CredentialRetrievalError::HelperCommunicationError),
            ) => Ok(Self::Anonymous(error.to_string().trim_end().into())),
            Err(error) => Err(to_error(&error)),
        }
    }

    pub fn create_token_request(
        &self,
        mut realm: Url,
        service: Option<&str>,
        scope: &str,
    ) -> net::Request {
        let parameters = service.map(|it| ("service", it)).into_iter().chain([("scope", scope)]);
        if let Self::IdentityToken(token) = self {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(parameters)
                .extend_pairs([("grant_type", "refresh_token"), ("client_id", "toolhost")])
                .append_pair("refresh_token", token.expose())
                .finish();
            let content_type = HeaderValue::from_static("application/x-www-form-urlencoded");
            let headers = FromIterator::from_iter([(CONTENT_TYPE, content_type)]);
            return net::Request { method: Method::POST, url: realm, headers, body: form.into() };
        }
        realm.query_pairs_mut().extend_pairs(parameters);
        let mut request = create_request(Method::GET, realm);
        if let Self::Basic(header) = self {
            request.headers.insert(AUTHORIZATION, header.clone());
        }
        request
    }

    /// Explains why a request with this credential was denied.
    pub fn into_denial_reason(self) -> String {
        match self {
            Self::Anonymous(reason) => reason,
            _ => "it rejected the stored credentials".into(),
        }
    }
}

impl TokenResponse {
    /// Returns `None` unless it contains a token that is valid in a header.
    pub fn into_token(self) -> Option<Secret> {
        let is_valid = |it: &String| !it.is_empty() && it.bytes().all(|it| it.is_ascii_graphic());
        [self.token, self.access_token].into_iter().flatten().find(is_valid).map(Secret::new)
    }
}
