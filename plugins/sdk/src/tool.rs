//! Adapts a typed function to `describe` and `call` of the WIT interface.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::bindings::exports::toolhost::plugin::tools;
use crate::{Failure, Output, Result, schema};

/// A function that [`plugin!`](crate::plugin) can export.
#[diagnostic::on_unimplemented(
    note = "a tool is `fn(Arguments) -> toolhost_sdk::Result<T>`, where `Arguments` derives \
            `Deserialize` and `JsonSchema`, and `T` is `String`, `Json<_>` or `Output`"
)]
pub trait Tool<Arguments> {
    /// Returns the tool's definition.
    fn describe(&self, name: &str) -> tools::Tool;
    /// Calls the tool with `arguments`, a JSON object.
    fn run(&self, arguments: &str) -> Result<Output>;
}

impl<Function, Arguments, Returned> Tool<Arguments> for Function
where
    Function: Fn(Arguments) -> Result<Returned>,
    Arguments: DeserializeOwned + JsonSchema,
    Returned: TryInto<Output, Error: std::error::Error>,
{
    fn describe(&self, name: &str) -> tools::Tool {
        let (description, parameters) = schema::derive_schema::<Arguments>();
        tools::Tool { name: name.into(), description, parameters: parameters.to_string() }
    }

    fn run(&self, arguments: &str) -> Result<Output> {
        let arguments = serde_json::from_str(arguments)
            .map_err(|error| Failure::new(format!("Invalid arguments: {error}")))?;
        Ok(self(arguments)?.try_into()?)
    }
}
