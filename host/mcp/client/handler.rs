//! Answers the requests that a server sends to the client.

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, ElicitResult, ElicitationAction,
    Implementation, ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};

/// Declares no capability, so a server gets no sampling, roots or user input.
pub struct Handler;

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            // Some servers ask regardless. Unlike an error, declining lets them finish the call.
            ServerRequest::ElicitRequest(_) => {
                Ok(ClientResult::ElicitResult(ElicitResult::new(ElicitationAction::Decline)))
            }
            request => self.get_info().handle_request(request, context).await,
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let implementation = Implementation::new("toolhost", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), implementation)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
