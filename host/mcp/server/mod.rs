//! Serves the sandboxed tools to MCP clients.

mod buffer_budget;
mod handler;
mod http;
mod message;
mod notifications;
mod output_schema;
mod reload;
mod state;
mod stdio;
mod tool_set;

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use self::http::{HttpListener, HttpOptions, ListenError};
pub use self::state::ServerEvent;
use self::state::ServerState;
use crate::config::Config;
use crate::plugin::{self, FileSnapshot, RegistryBuilder};

/// A client starts by listing the tools, which precompilation would delay.
const PRECOMPILE_DELAY: Duration = Duration::from_millis(50);

/// Loaded tools, ready to be served over one transport.
pub struct Server {
    state: Arc<ServerState>,
    /// The plugin files as they were before the tools were loaded.
    snapshot: FileSnapshot,
}

impl Server {
    /// Loads the tools of `builder`. `on_compile` is called with each file that must be compiled.
    /// `listener` is called from any thread.
    pub async fn load(
        config: &Config,
        builder: RegistryBuilder,
        on_compile: impl FnMut(&Path) + Send,
        listener: impl Fn(ServerEvent) + Send + Sync + 'static,
    ) -> Result<Self, plugin::Error> {
        let snapshot = builder.take_snapshot();
        let registry = builder.load(on_compile).await?;
        listener(ServerEvent::Loaded(&registry));
        let state = ServerState::new(builder, registry, config.redactor.clone(), listener).into();
        Ok(Self { state, snapshot })
    }

    /// Serves one client on stdin and stdout, until the end of stdin.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let transport = stdio::serve(self.state.clone());
        self.run_with_reloading(transport).await
    }

    /// Serves any number of isolated clients, until the future is dropped.
    pub async fn serve_http(self, listener: HttpListener) -> Infallible {
        let transport = http::serve(self.state.clone(), listener);
        self.run_with_reloading(transport).await
    }

    async fn run_with_reloading<T>(self, transport: impl Future<Output = T>) -> T {
        let reloading = async {
            tokio::time::sleep(PRECOMPILE_DELAY).await;
            self.state.get_tools().registry.precompile_builtins(|_| true);
            reload::watch_files(&self.state, self.snapshot).await
        };
        tokio::select! {
            result = transport => result,
            never = reloading => match never {},
        }
    }
}
