//! Every bound that the host enforces. `docs/limits.md` lists them for users.

use std::fmt;
use std::time::Duration;

/// The default time limit for one tool call.
pub const DEFAULT_TOOL_TIMEOUT: Duration = Duration::from_secs(60);
/// The default idle timeout for a model's response.
pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The default limit on one task's turns.
pub const DEFAULT_TURN_COUNT: u32 = 50;
/// The number of turns in which one call may fail identically before the task ends.
pub const MAX_REPEATED_FAILURE_COUNT: u32 = 9;
/// The images in one request. Above it, the oldest are removed.
pub const MAX_HISTORY_IMAGE_COUNT: usize = 20;
/// The total size of those images in base64.
pub const MAX_HISTORY_IMAGE_BYTES: ByteSize = ByteSize::mib(24);
/// The total size of a workspace's `AGENTS.md` files.
pub const MAX_INSTRUCTIONS_BYTES: ByteSize = ByteSize::kib(32);
/// One instance's memories and tables, summed.
pub const MAX_INSTANCE_MEMORY_BYTES: ByteSize = ByteSize::mib(256);
/// One call's text and state, which are billed in every later request.
pub const MAX_RESULT_TEXT_BYTES: ByteSize = ByteSize::kib(256);
/// One call's images.
pub const MAX_RESULT_IMAGE_BYTES: ByteSize = ByteSize::mib(16);
/// One call's stdout, stderr and progress reports.
pub const MAX_STDIO_BYTES: ByteSize = ByteSize::mib(1);
/// HTTP requests made by one call.
pub const MAX_CALL_REQUEST_COUNT: usize = 256;
/// The bodies of those requests and their responses.
pub const MAX_CALL_TRAFFIC_BYTES: ByteSize = ByteSize::mib(256);
/// Streams, files and other host objects that one instance holds open.
pub const MAX_HANDLE_COUNT: usize = 1000;
/// An instance's `/tmp`, and separately a plugin's `/data`.
pub const MAX_VOLUME_BYTES: ByteSize = ByteSize::mib(256);
/// The configuration keys of one plugin.
pub const MAX_CONFIG_KEY_COUNT: usize = 64;
/// One configuration value, or the description of its key.
pub const MAX_CONFIG_VALUE_BYTES: ByteSize = ByteSize::kib(4);
/// Concurrent calls. Further calls are queued, and their timeouts start when they run.
pub const MAX_CONCURRENT_CALL_COUNT: usize = 16;
/// The levels of nested calls below a top-level call.
pub const MAX_NESTED_CALL_DEPTH: usize = 3;
/// The nested calls below one top-level call, at all levels.
pub const MAX_NESTED_CALL_COUNT: usize = 10_000;
/// The nested calls that one call has started and not yet waited for. `wit/dispatcher.wit` states it.
pub const MAX_PENDING_NESTED_CALL_COUNT: usize = 64;
/// One HTTP response to a guest, or the body of its request.
pub const MAX_GUEST_BODY_BYTES: ByteSize = ByteSize::mib(32);

/// One file of the workspace.
pub const MAX_WORKSPACE_FILE_BYTES: ByteSize = ByteSize::mib(16);
/// The undo data of one task, and that of all earlier tasks together.
pub const MAX_UNDO_BYTES: ByteSize = ByteSize::mib(256);
/// The tasks whose undo data is kept.
pub const MAX_UNDO_TASK_COUNT: usize = 500;
/// A repository's index, and the paths in it.
pub const MAX_GIT_INDEX_BYTES: ByteSize = ByteSize::mib(256);

/// The actions of one browser goal, unless the user sets another limit.
pub const DEFAULT_BROWSER_STEP_COUNT: u32 = 40;
/// One call of a plugin that drives the browser, unless the limit for other calls is longer.
pub const BROWSER_CALL_TIMEOUT: Duration = Duration::from_secs(1800);
/// The browser's response to one command, such as loading a page.
pub const BROWSER_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// One message from the browser.
pub const MAX_BROWSER_MESSAGE_BYTES: ByteSize = ByteSize::mib(64);
/// Tabs open at once.
pub const MAX_BROWSER_TAB_COUNT: usize = 8;
/// All files that one browser uploads. They stay on disk until it exits.
pub const MAX_BROWSER_UPLOAD_BYTES: ByteSize = ByteSize::mib(256);
/// The nodes with event listeners that one script receives.
pub const MAX_BROWSER_LISTENER_COUNT: usize = 5000;

/// One plugin file.
pub const MAX_PLUGIN_FILE_BYTES: ByteSize = ByteSize::mib(256);
/// One tool's description and schema, which are sent with every request.
pub const MAX_TOOL_DEFINITION_BYTES: ByteSize = ByteSize::kib(64);
/// The CPU time of a compiler process, for each started MiB of the plugin file.
pub const COMPILE_CPU_TIME_PER_MIB: Duration = Duration::from_secs(20);
/// The CPU time of a compiler process, whatever the file's size.
pub const MAX_COMPILE_CPU_TIME: Duration = Duration::from_secs(300);
/// The wall-clock time of one compilation, which bounds a CPU-starved compiler process.
pub const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
/// The memory of a compiler process, before the allowance for the file's size.
pub const BASE_COMPILE_MEMORY_BYTES: ByteSize = ByteSize::mib(384);
/// The additional memory of a compiler process, for each started MiB of the plugin file.
pub const COMPILE_MEMORY_BYTES_PER_MIB: ByteSize = ByteSize::mib(64);
/// The memory of one compiler process, and of all that load files concurrently.
pub const MAX_COMPILE_MEMORY_BYTES: ByteSize = ByteSize::mib(4096);
/// Uncached plugin files that load concurrently.
pub const MAX_CONCURRENT_LOAD_COUNT: usize = 4;
/// A plugin's `describe`, unless the tool timeout is shorter.
pub const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a plugin that exceeded a load limit is skipped without a retry.
pub const LOAD_FAILURE_TTL: Duration = Duration::from_secs(3600);
/// Loading all files of an untrusted plugin directory.
pub const UNTRUSTED_LOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// The `describe` of a plugin in an untrusted directory, unless the tool timeout is shorter.
pub const UNTRUSTED_DESCRIBE_TIMEOUT: Duration = Duration::from_secs(2);
/// The files of an untrusted plugin directory.
pub const MAX_UNTRUSTED_FILE_COUNT: usize = 100;
/// The tools of an untrusted plugin directory. With the built-ins, they fit in one request.
pub const MAX_UNTRUSTED_TOOL_COUNT: usize = 100;
/// The manifests of an untrusted plugin directory, whose tool definitions are in every request.
pub const MAX_UNTRUSTED_MANIFEST_BYTES: ByteSize = ByteSize::kib(128);
/// Compiled code and descriptions on disk.
pub const MAX_CACHE_BYTES: ByteSize = ByteSize::mib(1024);

/// One event of the model's stream.
pub const MAX_STREAM_EVENT_BYTES: ByteSize = ByteSize::mib(16);
/// The model's whole response to one request.
pub const MAX_MODEL_RESPONSE_BYTES: ByteSize = ByteSize::mib(256);
/// The JSON values in one event of the model's stream.
pub const MAX_EVENT_VALUE_COUNT: usize = 2_000_000;
/// The tool calls in one response.
pub const MAX_RESPONSE_CALL_COUNT: usize = 1024;
/// The items of `reasoning_details` in one response.
pub const MAX_REASONING_BLOCK_COUNT: usize = 65_536;
/// The tools in one request. This is OpenAI's limit.
pub const MAX_REQUEST_TOOL_COUNT: usize = 128;
/// The tool definitions in one request. Further tools are deferred.
pub const MAX_OFFERED_DEFINITION_BYTES: ByteSize = ByteSize::kib(32);
/// The messages that a recording or a trace repeats from earlier requests.
pub const MAX_REPEATED_MESSAGE_BYTES: ByteSize = ByteSize::mib(4);
/// One message from an MCP client or server.
pub const MAX_MCP_MESSAGE_BYTES: ByteSize = ByteSize::mib(16);
/// The unanswered requests and unwritten responses of `llx mcp`, summed.
pub const MAX_MCP_BUFFER_BYTES: ByteSize = ByteSize::mib(128);
/// Open connections to `llx mcp --http`. Further ones wait.
pub const MAX_MCP_CONNECTION_COUNT: usize = 512;
/// The sessions of `llx mcp --http`, and separately its clients with an id.
pub const MAX_MCP_CLIENT_COUNT: usize = 1024;
/// How long such a client's state is kept after its last request.
pub const MCP_CLIENT_IDLE_TIMEOUT: Duration = Duration::from_secs(1800);
/// Each of the TLS handshake, the headers and the body of a request to `llx mcp --http`.
pub const MCP_HTTP_READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Starting an MCP server and listing its tools.
pub const MCP_START_TIMEOUT: Duration = Duration::from_secs(60);
/// One MCP server's tool list.
pub const MAX_MCP_TOOL_LIST_BYTES: ByteSize = ByteSize::mib(4);
/// The unwritten responses at which `llx mcp` starts no further call.
pub const MAX_MCP_UNWRITTEN_BYTES: ByteSize = ByteSize::mib(16);
/// A question on stdin.
pub const MAX_STDIN_BYTES: ByteSize = ByteSize::mib(8);
/// One input of `llx`: stdin, a file or a line.
pub const MAX_INPUT_BYTES: ByteSize = ByteSize::kib(256);
/// One record of `llx decide --format`, including the fields that the model does not receive.
pub const MAX_RECORD_BYTES: ByteSize = ByteSize::mib(4);
/// One part of a diff, by default. It fits 32,000 tokens at just over two bytes each.
pub const DEFAULT_DIFF_PART_BYTES: ByteSize = ByteSize::kib(64);
/// A recording to replay.
pub const MAX_RECORDING_BYTES: ByteSize = ByteSize::mib(1024);
/// Exporting a trace.
pub const TRACE_FLUSH_TIMEOUT: Duration = Duration::from_secs(10);
/// A `.env` file, or a file in the configuration directory.
pub const MAX_SETTINGS_FILE_BYTES: ByteSize = ByteSize::mib(4);

/// Nested subschemas and references in a schema that is sent to the model.
pub const MAX_SCHEMA_DEPTH: usize = 32;
/// The subschemas of such a schema, after its references are inlined.
pub const MAX_SUBSCHEMA_COUNT: usize = 5000;
/// The text that inlining adds to it.
pub const MAX_INLINED_SCHEMA_BYTES: ByteSize = ByteSize::kib(256);
/// The JSON objects in any schema.
pub const MAX_SCHEMA_OBJECT_COUNT: usize = 20_000;
/// The JSON Pointers of all its values, summed.
pub const MAX_SCHEMA_PATH_BYTES: ByteSize = ByteSize::mib(8);
/// Its references from one subschema with an `$id` to another.
pub const MAX_RESOURCE_REFERENCE_COUNT: usize = 24;
/// The NFA states of all `pattern` keywords in one schema.
pub const MAX_PATTERN_STATE_COUNT: usize = 250_000;
/// The distinct keys of `patternProperties` in one schema.
pub const MAX_NAME_PATTERN_COUNT: usize = 200;
/// Their compiled size, divided equally among them.
pub const MAX_NAME_PATTERN_BYTES: ByteSize = ByteSize::mib(1);
/// Validating one call's arguments: about a second, and a few hundred megabytes.
pub const MAX_VALIDATION_STEP_COUNT: usize = 100_000_000;

/// `toolhost.toml` or `toolhost.lock`, which every run in the project parses.
pub const MAX_PROJECT_FILE_BYTES: ByteSize = ByteSize::kib(256);
/// How long an installed component is kept after the last project stopped locking it.
pub const UNUSED_COMPONENT_TTL: Duration = Duration::from_secs(30 * 24 * 3600);
/// A registry's manifest, token, signature or error.
pub const MAX_REGISTRY_METADATA_BYTES: ByteSize = ByteSize::mib(4);
/// The referrers, and the signatures, that are examined for one artifact.
pub const MAX_SIGNATURE_COUNT: usize = 100;
/// Downloading or uploading one file.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a download may receive nothing.
pub const TRANSFER_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// A number of bytes, shown in the largest unit that divides it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct ByteSize(pub usize);

impl ByteSize {
    pub const fn kib(count: usize) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: usize) -> Self {
        Self(count << 20)
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.trailing_zeros() {
            30.. => write!(f, "{} GiB", self.0 >> 30),
            20.. => write!(f, "{} MiB", self.0 >> 20),
            10.. => write!(f, "{} KiB", self.0 >> 10),
            _ => write!(f, "{} bytes", self.0),
        }
    }
}
