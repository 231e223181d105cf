//! The responses to requests that do not reach the protocol handler.

use std::convert::Infallible;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};

use crate::limits::{
    MAX_MCP_BUFFER_BYTES, MAX_MCP_CLIENT_COUNT, MAX_MCP_MESSAGE_BYTES, MCP_HTTP_READ_TIMEOUT,
};

pub type HttpResponse = Response<BoxBody<Bytes, Infallible>>;

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("The Host header is not a name of this server.")]
    Host,
    #[error("The Origin header is not this server's origin.")]
    Origin,
    #[error("The Authorization header lacks the server's bearer token.")]
    Token,
    #[error("The only endpoint is {0}.")]
    Path(&'static str),
    #[error("The message exceeds the size limit of {MAX_MCP_MESSAGE_BYTES}.")]
    TooLarge,
    #[error("The request body was incomplete after {} s.", MCP_HTTP_READ_TIMEOUT.as_secs())]
    IncompleteBody,
    #[error("The queued requests have reached the limit of {MAX_MCP_BUFFER_BYTES}.")]
    QueueFull,
    #[error("The number of clients has reached the limit of {MAX_MCP_CLIENT_COUNT}.")]
    TooManyClients,
}

impl From<Rejection> for HttpResponse {
    fn from(rejection: Rejection) -> Self {
        // Closing keeps an unauthenticated client from holding a connection slot.
        let builder = Response::builder()
            .header(CONNECTION, "close")
            .header(CONTENT_TYPE, "text/plain; charset=utf-8");
        let builder = match rejection {
            Rejection::Host | Rejection::Origin => builder.status(StatusCode::FORBIDDEN),
            Rejection::Token => {
                builder.status(StatusCode::UNAUTHORIZED).header(WWW_AUTHENTICATE, "Bearer")
            }
            Rejection::Path(_) => builder.status(StatusCode::NOT_FOUND),
            Rejection::TooLarge => builder.status(StatusCode::PAYLOAD_TOO_LARGE),
            Rejection::IncompleteBody => builder.status(StatusCode::REQUEST_TIMEOUT),
            Rejection::QueueFull | Rejection::TooManyClients => {
                builder.status(StatusCode::SERVICE_UNAVAILABLE).header(RETRY_AFTER, "1")
            }
        };
        builder.body(Full::from(format!("{rejection}\n")).boxed()).expect("the headers are valid")
    }
}
