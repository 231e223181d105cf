//! The native functions on which `prelude.js` builds the script's globals.

use fast_glob::glob_match;
use rquickjs::{Ctx, Exception, Function, Object, Result};
use toolhost_sdk::dispatcher;
use toolhost_sdk::workspace::{self, Walk, WalkEntry, WalkKind};

use crate::output::Output;
use crate::{search, signature};

pub fn create_imports<'js>(ctx: &Ctx<'js>, output: &Output) -> Result<Object<'js>> {
    let [log, notes] = [output.clone(), output.clone()];
    let write_line = move |line: String| log.write_line(&line);
    let list_files = move |ctx: Ctx<'js>, glob: String| list_files(ctx, &glob, &notes);
    let imports = Object::new(ctx.clone())?;
    for (name, function) in [
        ("writeLine", Function::new(ctx.clone(), write_line)),
        ("startCall", Function::new(ctx.clone(), start_call)),
        ("listToolNames", Function::new(ctx.clone(), list_tool_names)),
        ("searchTools", Function::new(ctx.clone(), search_tools)),
        ("describeTool", Function::new(ctx.clone(), describe_tool)),
        ("readFile", Function::new(ctx.clone(), read_file)),
        ("listFiles", Function::new(ctx.clone(), list_files)),
    ] {
        imports.set(name, function?)?;
    }
    Ok(imports)
}

fn start_call(ctx: Ctx, name: String, arguments: String) -> Result<u32> {
    dispatcher::start_call(&name, &arguments).map_err(|error| throw_error(&ctx, &error))
}

fn list_tool_names() -> Vec<String> {
    dispatcher::list_tools().into_iter().map(|tool| tool.name).collect()
}

fn search_tools(query: String) -> Vec<String> {
    let tools = dispatcher::list_tools();
    search::search_tools(&tools, &query).into_iter().map(signature::format_summary).collect()
}

fn describe_tool(ctx: Ctx, name: String) -> Result<String> {
    let tools = dispatcher::list_tools();
    let tool = tools.iter().find(|tool| tool.name == name);
    let output_schema = dispatcher::get_output_schema(&name);
    tool.map(|tool| signature::format_details(tool, output_schema.as_deref())).ok_or_else(|| {
        let similar = search::find_similar_name(&name, tools.iter().map(|tool| &*tool.name));
        let hint =
            similar.map_or("Use searchTools(query).".into(), |it| format!("Did you mean {it}?"));
        throw_error(&ctx, &format!("There is no tool named {name:?}. {hint}"))
    })
}

/// Reading a whole file allows `write_file` to replace it.
fn read_file(ctx: Ctx, path: String, encoding: Option<String>) -> Result<String> {
    let convert_error = |error: workspace::Error| throw_error(&ctx, &error.message);
    let text = workspace::read_text(&path, encoding.as_deref()).map_err(convert_error)?;
    if text.is_malformed {
        let hint = "name its encoding, as in readFile(path, 'windows-1252')";
        return Err(throw_error(&ctx, &format!("{path} is not valid {}; {hint}", text.encoding)));
    }
    workspace::mark_read(&path, text.version, true).map_err(convert_error)?;
    Ok(text.contents)
}

/// Logs each path that cannot be listed, because a result computed without it may be wrong.
fn list_files(ctx: Ctx, glob: &str, output: &Output) -> Result<Vec<String>> {
    fast_glob::validate(glob)
        .map_err(|error| throw_error(&ctx, &format!("Invalid glob {glob:?}: {error}")))?;
    let walk = Walk::start("").map_err(|error| throw_error(&ctx, &error.message))?;
    let mut paths = Vec::new();
    for WalkEntry { path, kind } in std::iter::from_fn(|| walk.next_batch()).flatten() {
        match kind {
            WalkKind::File if matches_glob(glob, &path) => paths.push(path),
            WalkKind::Unreadable | WalkKind::InvalidName => {
                output.write_line(&format!("[listFiles cannot list {path:?}]"));
            }
            _ => {}
        }
    }
    Ok(paths)
}

/// As in `list_files`: a glob without a slash matches a name at any depth, a directory's match
/// includes its contents, and a leading `!` inverts the result.
fn matches_glob(glob: &str, path: &str) -> bool {
    let (is_inverted, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
    let glob = glob.trim_end_matches('/');
    let pattern = match glob.contains('/') {
        true => glob.trim_start_matches("./").trim_start_matches('/').into(),
        false => format!("**/{glob}"),
    };
    let mut prefixes = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
    let is_match = ["", "."].contains(&glob) || prefixes.any(|it| glob_match(&pattern, it));
    is_match != is_inverted
}

fn throw_error(ctx: &Ctx, message: &str) -> rquickjs::Error {
    Exception::throw_message(ctx, message)
}
