//! Forwards a guest's `wasi:http` requests to the capability layer.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::call_context::{CallContext, CurrentCall};
use crate::capability::{Access, HttpError};
use crate::limits;

/// Each request holds its bodies in the host's memory.
const MAX_CONCURRENT_REQUEST_COUNT: usize = 8;

type BoxedResultFuture<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub struct OutboundHttp {
    access: Arc<Access>,
    context: CurrentCall,
    permits: Arc<Semaphore>,
}

impl OutboundHttp {
    pub fn new(access: Arc<Access>, context: CurrentCall) -> Self {
        Self { access, context, permits: Semaphore::new(MAX_CONCURRENT_REQUEST_COUNT).into() }
    }
}

impl WasiHttpHooks for OutboundHttp {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: BoxedResultFuture<()>,
    ) -> BoxedResultFuture<(Response<WasiBody>, BoxedResultFuture<()>)> {
        let (access, context, permits) =
            (self.access.clone(), self.context.get(), self.permits.clone());
        Box::new(async move {
            let _permit = permits.acquire().await;
            let description = format!("{} {}", request.method(), request.uri());
            let result = fetch_response(&access, &context, request).await;
            context.record_access(description, !matches!(result, Err(HttpError::Denied(_))));
            let response = result.map_err(|error| match error {
                HttpError::Denied(denial) => {
                    context.record_denial(denial);
                    Error::HttpRequestDenied
                }
                error => {
                    context.record_request_error(&error);
                    Error::InternalError(Some(error.to_string()))
                }
            })?;
            let response =
                response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as BoxedResultFuture<()>))
        })
    }
}

async fn fetch_response(
    access: &Access,
    context: &CallContext,
    request: Request<WasiBody>,
) -> Result<Response<Bytes>, HttpError> {
    context.count_traffic(1, 0)?;
    let (head, body) = request.into_parts();
    let body = Limited::new(body, limits::MAX_GUEST_BODY_BYTES.0)
        .collect()
        .await
        .map_err(|_| HttpError::Body)?
        .to_bytes();
    context.count_traffic(0, body.len())?;
    let response = access.fetch(Request::from_parts(head, body)).await?;
    context.count_traffic(0, response.body().len())?;
    Ok(response)
}
