//! Write a toolhost plugin in Rust: a tool is an argument struct and a function.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//!
//! /// Counts the words in a text.
//! #[derive(Deserialize, JsonSchema)]
//! struct CountWords {
//!     /// The text to count.
//!     text: String,
//! }
//!
//! fn count_words(arguments: CountWords) -> toolhost_sdk::Result<String> {
//!     Ok(arguments.text.split_whitespace().count().to_string())
//! }
//!
//! toolhost_sdk::plugin!(tools: [count_words]);
//! # fn main() {}
//! ```
//!
//! The function's name is the tool's name. The struct's doc comment is its
//! description, and the struct's fields are its schema. A tool that returns
//! [`Json<T>`] also has an output schema, if `T` derives `JsonSchema`.

pub mod config;
pub mod http;
mod need;
#[doc(hidden)]
pub mod output_schema;
mod result;
mod schema;
mod tool;

pub use bindings::exports::toolhost::plugin::tools::{Image, Output, Secret};
pub use bindings::toolhost::plugin::progress::{Step, report_step};
pub use bindings::toolhost::plugin::{browser, decisions, dispatcher, workspace};
pub use need::Need;
pub use result::{Failure, Json, Result};
#[doc(hidden)]
pub use tool::Tool;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "
            package toolhost:rust;

            world plugin {
                include toolhost:plugin/plugin@0.1.1;
                import wasi:config/store@0.2.0-rc.1;
                export toolhost:plugin/metadata@0.1.1;
            }
        ",
        generate_all,
        pub_export_macro: true,
        default_bindings_module: "toolhost_sdk::bindings",
    });
}

/// Reports the progress of a slow call to the user. The model does not see it.
pub fn progress(message: &str) {
    bindings::toolhost::plugin::progress::report(message);
}

/// Calls another tool of the run, and returns its output's text. It requires [`Need::Tools`].
///
/// [`dispatcher`] runs calls concurrently. This function must not be used while one is pending.
pub fn call_tool(name: &str, arguments: &impl serde::Serialize) -> Result<String> {
    let id =
        dispatcher::start_call(name, &serde_json::to_string(arguments)?).map_err(Failure::new)?;
    let completion = dispatcher::wait_for_call().filter(|completion| completion.id == id);
    completion.expect("no other call is pending").outcome.map_err(Failure::new)
}

/// Exports functions as the tools of this crate's plugin.
///
/// After `tools`, and in this order, it optionally takes `needs: [...]`, a
/// list of [`Need`]; `config: [...]`, a list of [`config::Key`]; and
/// `stateful: true`, which makes the plugin's statics persist between calls.
#[macro_export]
macro_rules! plugin {
    (
        tools: [$($tool:ident),+ $(,)?]
        $(, needs: [$($need:expr),* $(,)?])?
        $(, config: [$($key:expr),* $(,)?])?
        $(, stateful: $stateful:literal)?
        $(,)?
    ) => {
        const _: () = {
            use $crate::bindings::exports::toolhost::plugin::metadata::{
                Declarations, Guest as MetadataGuest, OutputSchema,
            };
            use $crate::bindings::exports::toolhost::plugin::tools::{Description, Failure, Guest};

            struct Plugin;

            impl Plugin {
                fn list_needs() -> Vec<$crate::Need> {
                    vec![$($($need),*)?]
                }
            }

            // A native build, such as a unit test, exports nothing, so the tools would be dead code.
            #[allow(dead_code)]
            fn mark_as_used() -> impl Sized {
                (Plugin, Plugin::describe, Plugin::call, Plugin::get_declarations)
            }

            impl Guest for Plugin {
                fn describe() -> Description {
                    Description {
                        name: env!("CARGO_PKG_NAME").into(),
                        version: env!("CARGO_PKG_VERSION").into(),
                        tools: vec![$($crate::Tool::describe(&self::$tool, stringify!($tool))),+],
                        needs: Self::list_needs().into_iter().filter_map($crate::Need::into_wit).collect(),
                        stateful: false $(|| $stateful)?,
                    }
                }

                fn call(name: String, arguments: String) -> $crate::Result<$crate::Output, Failure> {
                    match name.as_str() {
                        $(stringify!($tool) => $crate::Tool::run(&self::$tool, &arguments),)+
                        _ => Err($crate::Failure::new(format!("There is no tool named {name}"))),
                    }
                    .map_err(Failure::from)
                }
            }

            impl MetadataGuest for Plugin {
                fn get_declarations() -> Declarations {
                    #[allow(unused_imports)]
                    use $crate::output_schema::{ReturnType, WithSchema, WithoutSchema};

                    let needs = Self::list_needs();
                    let schemas = [$(
                        (stringify!($tool), (&ReturnType::from_tool(&self::$tool)).derive_output_schema())
                    ),+];
                    let output_schemas = schemas.into_iter().filter_map(|(tool, schema)| {
                        Some(OutputSchema { tool: tool.into(), schema: schema? })
                    });
                    Declarations {
                        config_keys: vec![$($($key.into()),*)?],
                        needs_storage: needs.iter().any(|it| matches!(it, $crate::Need::Storage)),
                        needs_tools: needs.iter().any(|it| matches!(it, $crate::Need::Tools)),
                        output_schemas: output_schemas.collect(),
                    }
                }
            }

            #[cfg(target_family = "wasm")]
            $crate::bindings::export!(Plugin with_types_in $crate::bindings);
        };
    };
}
