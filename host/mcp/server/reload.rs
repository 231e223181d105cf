//! Reloads the tools when the plugin directories or the grants file change.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::state::{ServerEvent, ServerState};
use super::tool_set::ToolSet;
use crate::plugin::FileSnapshot;

/// Polling works where file events do not: on directories that do not exist yet, behind symlinks,
/// and on network file systems. It costs one `stat` per plugin.
const POLL_INTERVAL: Duration = Duration::from_millis(150);

/// `loaded` is the state of the files before the current tools were loaded.
pub async fn watch_files(state: &Arc<ServerState>, mut loaded: FileSnapshot) -> Infallible {
    let mut current = loaded.clone();
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let previous = std::mem::replace(&mut current, state.builder.take_snapshot());
        // A file that differs between two polls is still being written.
        if current != loaded && current == previous {
            loaded = previous;
            // Reading and hashing a large file would delay the calls on this thread.
            let state = state.clone();
            let reload = move || Handle::current().block_on(reload_tools(&state));
            // The panic hook reports a panic, and the previous tools are still served.
            _ = tokio::task::spawn_blocking(reload).await;
        }
    }
}

async fn reload_tools(state: &ServerState) {
    let previous = state.get_tools();
    match state.builder.reload(&previous.registry).await {
        Err(error) => state.emit_event(ServerEvent::ReloadFailed(&error)),
        Ok(registry) => {
            state.emit_event(ServerEvent::Loaded(&registry));
            if !registry.has_same_tools(&previous.registry) {
                state.tools.send_replace(ToolSet::new(registry, &state.budget).into());
            }
        }
    }
}
