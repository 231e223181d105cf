//! Exposes the functions of a component without the `tools` interface as tools.

mod docs;
#[cfg(test)]
mod property_tests;
mod signature;
mod wit_type;

use wasmtime::Store;
use wasmtime::component::types::{ComponentExtern, ComponentFunc, ComponentItem, Type};
use wasmtime::component::{Component, Instance, Val};
use wasmtime::error::Context;

use self::docs::{Docs, DocsScope};
use self::wit_type::to_json_name;
use super::store_state::StoreState;
use super::wit;
use crate::json::ExactValue;

/// Separates the interface from the function in an export's name.
const SEPARATOR: char = '#';
/// Bounds the work on exports that cannot be tools, which the tool limit does not count.
const MAX_FUNCTION_COUNT: usize = 1000;

/// An exported function.
pub struct Function {
    /// The `export` argument of [`call_function`].
    pub export: String,
    /// The error is the reason why the function cannot be a tool.
    pub tool: Result<wit::Tool, String>,
}

#[derive(Debug, thiserror::Error)]
#[error("it exports more than the limit of {MAX_FUNCTION_COUNT} functions")]
pub struct TooManyFunctions;

pub fn list_functions(
    component: &Component,
    docs_section: &[u8],
) -> Result<Vec<Function>, TooManyFunctions> {
    let (engine, ty) = (component.engine(), component.component_type());
    let docs = Docs::parse(docs_section);
    let world_types = list_named_types(ty.imports(engine).chain(ty.exports(engine)));
    let mut functions = Vec::new();
    add_functions(&mut functions, None, ty.exports(engine), &docs.create_scope(None, world_types))?;
    for (name, export) in ty.exports(engine) {
        if let ComponentItem::ComponentInstance(interface) = export.ty {
            let types = list_named_types(interface.exports(engine));
            let scope = docs.create_scope(Some(get_short_name(name)), types);
            add_functions(&mut functions, Some(name), interface.exports(engine), &scope)?;
        }
    }
    functions.retain(|function| !is_toolchain_export(&function.export));
    // Equal names are qualified by the interface and, if they are still equal, by its package.
    qualify_duplicate_names(&mut functions, get_short_name);
    qualify_duplicate_names(&mut functions, |interface| interface);
    Ok(functions)
}

/// The outer error is a crash, and the inner one the function's own `err`.
pub(super) async fn call_function(
    store: &mut Store<StoreState>,
    instance: Instance,
    export: &str,
    arguments: &str,
) -> wasmtime::Result<Result<wit::Output, wit::Failure>> {
    let index = export.split(SEPARATOR).try_fold(None, |parent, name| {
        instance.get_export_index(&mut *store, parent.as_ref(), name).map(Some)
    });
    let function = index
        .flatten()
        .and_then(|index| instance.get_func(&mut *store, index))
        .context("no such export")?;
    let ty = function.ty(&*store);
    let Some(Val::Record(fields)) = signature::convert_parameters(&ty, &DocsScope::default())?
        .parse_value(&ExactValue::parse(arguments)?)
    else {
        wasmtime::bail!("the arguments do not match the function's signature");
    };
    let parameters = Vec::from_iter(fields.into_iter().map(|(_, value)| value));
    let mut results = vec![Val::Bool(false); ty.results().len()];
    function.call_async(store, &parameters, &mut results).await?;

    let to_text = |value: Option<Val>, default: &str| match value {
        Some(Val::String(text)) => text,
        Some(value) => wit_type::to_json(value).to_string(),
        None => default.into(),
    };
    let to_output =
        |value| wit::Output { text: to_text(value, "null"), images: Vec::new(), state: None };
    Ok(match results.pop() {
        Some(Val::Result(Err(error))) => {
            let error = error.map(|error| match *error {
                Val::Enum(name) | Val::Variant(name, None) => Val::String(to_json_name(&name)),
                error => error,
            });
            Err(wit::Failure {
                message: to_text(error, "The function returned an error."),
                state: None,
            })
        }
        Some(Val::Result(Ok(value))) => Ok(to_output(value.map(|value| *value))),
        value => Ok(to_output(value)),
    })
}

fn add_functions<'a>(
    functions: &mut Vec<Function>,
    interface: Option<&str>,
    exports: impl Iterator<Item = (&'a str, ComponentExtern<'a>)>,
    docs: &DocsScope<'_>,
) -> Result<(), TooManyFunctions> {
    for (name, export) in exports {
        let ComponentItem::ComponentFunc(function) = export.ty else { continue };
        if functions.len() == MAX_FUNCTION_COUNT {
            return Err(TooManyFunctions);
        }
        let export = interface
            .map_or_else(|| name.into(), |interface| format!("{interface}{SEPARATOR}{name}"));
        functions.push(Function { tool: build_tool(&export, name, &function, docs), export });
    }
    Ok(())
}

fn qualify_duplicate_names(functions: &mut [Function], get_prefix: fn(&str) -> &str) {
    let tools = functions.iter().flat_map(|function| &function.tool);
    let names = Vec::from_iter(tools.map(|tool| tool.name.clone()));
    for Function { export, tool } in functions {
        if let (Ok(tool), Some((interface, name))) = (tool, export.split_once(SEPARATOR))
            && names.iter().filter(|other| **other == tool.name).count() > 1
        {
            tool.name = to_json_name(&format!("{}_{name}", get_prefix(interface)));
        }
    }
}

fn build_tool(
    export: &str,
    name: &str,
    function: &ComponentFunc,
    docs: &DocsScope<'_>,
) -> Result<wit::Tool, String> {
    if export.starts_with("wasi:") {
        return Err(
            "it is the entry point of a command or server; export functions from a library instead"
                .into(),
        );
    }
    let parameters =
        signature::convert_parameters(function, docs).map_err(|reason| reason.to_string())?;
    Ok(wit::Tool {
        name: to_json_name(name),
        description: docs
            .find_function_docs(name)
            .map_or_else(|| format!("Calls the function {export}."), String::from),
        parameters: parameters.build_schema().to_string(),
    })
}

fn list_named_types<'a>(
    items: impl Iterator<Item = (&'a str, ComponentExtern<'a>)>,
) -> Vec<(String, Type)> {
    items
        .filter_map(|(name, item)| {
            if let ComponentItem::Type(ty) = item.ty { Some((name.into(), ty)) } else { None }
        })
        .collect()
}

/// Returns `add` for `docs:adder/add@0.1.0`.
fn get_short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or(interface);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}

/// componentize-py and Wizer export these functions for their own use.
fn is_toolchain_export(export: &str) -> bool {
    ["exports#init", "wizer-initialize"].contains(&export)
}
