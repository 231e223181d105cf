//! The interface between callers and tools, independent of how a tool is implemented.

mod call;
mod clock_and_rng;
mod deferral;
mod definition;
mod dispatcher;
mod image;
mod nested;
mod provider;
mod result;
mod scheduler;
pub mod schema;

pub use self::call::{Call, CallEvent, CallInterceptor, CallScope, Step, ToolEvent};
pub use self::clock_and_rng::ClockAndRngState;
pub use self::definition::ToolDefinition;
pub use self::dispatcher::ToolDispatcher;
pub use self::image::ImageError;
pub use self::nested::NestedCaller;
pub use self::provider::{Effects, Tool, ToolProvider, ToolRequest};
pub use self::result::{Failure, Image, Severity, ToolResult};
