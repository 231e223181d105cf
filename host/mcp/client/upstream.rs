//! One configured server: started on first use, and restarted after a failure.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use rmcp::model::{CallToolResult, JsonObject, Tool};
use tokio::sync::OnceCell;

use super::ServerError;
use super::connection::Connection;
use super::conversion::ToolList;
use super::endpoint::Endpoint;
use super::server_config::{ServerEntry, ToolFilter};
use super::tool_cache::{CacheEntry, ToolCache};
use crate::config::Config;
use crate::limits::MCP_START_TIMEOUT;
use crate::redactor::Redactor;
use crate::timeout::PausableTimeout;

/// One attempt to start the server, whose result concurrent calls share. The process runs until
/// the last reference is dropped.
type Instance = Arc<OnceCell<Result<RunningServer, ServerError>>>;

pub struct Upstream {
    pub name: String,
    endpoint: Result<Endpoint, ServerError>,
    cache: ToolCache,
    pub(super) redactor: Redactor,
    tool_filter: ToolFilter,
    instance: Mutex<Instance>,
}

struct RunningServer {
    connection: Connection,
    /// As the server listed them.
    remote_tools: Vec<Tool>,
    tool_list: Arc<ToolList>,
}

/// Makes the next call start a new instance, unless it is disarmed.
struct RestartGuard<'a> {
    upstream: &'a Upstream,
    instance: &'a Instance,
    is_armed: bool,
}

impl Upstream {
    /// Adds the entry's secrets to the redactor. An invalid entry is reported on first use.
    pub fn new(config: &Config, name: String, entry: &ServerEntry) -> Self {
        let endpoint = Endpoint::resolve(config, entry);
        let tool_filter = entry.tool_filter.clone();
        let cache = endpoint.as_ref().map(|endpoint| {
            let identity = format!("{name:?} {tool_filter:?} {}", endpoint.get_identity());
            ToolCache::new(config.directories.cache.as_ref(), &identity)
        });
        let (cache, redactor) = (cache.unwrap_or_default(), config.redactor.clone());
        Self { name, endpoint, cache, redactor, tool_filter, instance: Mutex::default() }
    }

    pub fn get_entry_error(&self) -> Option<&ServerError> {
        self.endpoint.as_ref().err()
    }

    /// Starts the server, which refreshes the cache. Returns its tools in the protocol's format and
    /// as they are offered to the model.
    pub async fn fetch_tools(&self) -> Result<(Vec<Tool>, Arc<ToolList>), ServerError> {
        let instance = self.select_instance();
        let server = self.start_once(&instance).await?;
        Ok((server.remote_tools.clone(), server.tool_list.clone()))
    }

    /// Returns the cached list if there is one. Otherwise starts the server if `may_start`.
    pub(super) async fn load_tool_list(
        &self,
        may_start: bool,
    ) -> Result<Arc<ToolList>, ServerError> {
        match self.cache.read_entry() {
            CacheEntry { tool_list: Some(list), .. } => Ok(list),
            _ if !may_start => Ok(Arc::default()),
            entry if entry.has_recent_timeout() => Err(ServerError::RecentTimeout),
            _ => Ok(self.start_once(&self.select_instance()).await?.tool_list.clone()),
        }
    }

    /// [`Self::call_tool`] reports any failure.
    pub(super) async fn ensure_started(&self) {
        _ = self.start_once(&self.select_instance()).await;
    }

    /// Dropping the future, as a timeout does, restarts the server for later calls. Calls that are
    /// already running finish on the old instance.
    pub(super) async fn call_tool(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult, ServerError> {
        let instance = self.lock_instance().clone();
        let mut guard = RestartGuard { upstream: self, instance: &instance, is_armed: true };
        let result = self.start_once(&instance).await?.connection.call_tool(name, arguments).await;
        guard.is_armed = !matches!(result, Ok(_) | Err(ServerError::Response { .. }));
        result
    }

    /// Returns the current instance, or a new one if that has failed or exited.
    fn select_instance(&self) -> Instance {
        let mut instance = self.lock_instance();
        let is_usable = |result: &Result<RunningServer, _>| {
            result.as_ref().is_ok_and(|server| !server.connection.is_closed())
        };
        if !instance.get().is_none_or(is_usable) {
            *instance = Instance::default();
        }
        instance.clone()
    }

    async fn start_once<'a>(
        &self,
        instance: &'a Instance,
    ) -> Result<&'a RunningServer, ServerError> {
        instance.get_or_init(|| Box::pin(self.start_server())).await.as_ref().map_err(Clone::clone)
    }

    async fn start_server(&self) -> Result<RunningServer, ServerError> {
        let endpoint = self.endpoint.as_ref().map_err(Clone::clone)?;
        let start = async {
            let connection = Connection::open(endpoint).await?;
            connection.list_tools().await.map(|tools| (connection, tools))
        };
        let cached = self.cache.read_entry();
        let Some(result) = PausableTimeout::new(MCP_START_TIMEOUT).wait(start).await else {
            self.cache.write_entry(&CacheEntry { timeout_time: Some(SystemTime::now()), ..cached });
            return Err(ServerError::StartTimeout);
        };
        let (connection, mut remote_tools) = result?;
        remote_tools.retain(|tool| self.tool_filter.allows_tool(&tool.name));
        let digest = ToolList::compute_source_digest(&remote_tools);
        let tool_list = match cached.tool_list {
            Some(list) if list.source_digest == digest => list,
            _ => {
                let list = Arc::new(self.convert_tools(remote_tools.clone()).await);
                let tool_list = Some(list.clone());
                self.cache.write_entry(&CacheEntry { tool_list, timeout_time: None });
                list
            }
        };
        Ok(RunningServer { connection, remote_tools, tool_list })
    }

    /// Compiles every schema, so it runs off the event loop.
    async fn convert_tools(&self, tools: Vec<Tool>) -> ToolList {
        let (name, redactor) = (self.name.clone(), self.redactor.clone());
        let conversion =
            tokio::task::spawn_blocking(move || ToolList::new(&name, &tools, &redactor));
        conversion.await.expect("the conversion does not panic")
    }

    fn lock_instance(&self) -> MutexGuard<'_, Instance> {
        self.instance.lock().expect("nothing panics under this lock")
    }
}

impl Drop for RestartGuard<'_> {
    fn drop(&mut self) {
        let mut current = self.upstream.lock_instance();
        if self.is_armed && Arc::ptr_eq(&current, self.instance) {
            *current = Instance::default();
        }
    }
}
