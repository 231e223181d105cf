//! The tools that the MCP conformance suite calls, as far as a plugin can implement them.

use schemars::JsonSchema;
use serde::Deserialize;
use toolhost_sdk::{Failure, Image, Output, Result};

/// One red pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB`\x82";

/// Takes no arguments.
#[derive(Deserialize, JsonSchema)]
struct NoArguments {}

/// Returns its argument, which a client also sends as a header.
#[derive(Deserialize, JsonSchema)]
struct HeaderArguments {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

fn test_simple_text(_: NoArguments) -> Result<String> {
    Ok("This is a simple text response for testing.".into())
}

fn test_image_content(_: NoArguments) -> Result<Output> {
    let images = vec![Image { media_type: "image/png".into(), data: PNG.into() }];
    Ok(Output { images, ..String::from("One pixel.").into() })
}

fn test_error_handling(_: NoArguments) -> Result<String> {
    Err(Failure::new("This tool always fails."))
}

fn test_tool_with_progress(_: NoArguments) -> Result<String> {
    ["0%", "50%", "100%"].into_iter().for_each(toolhost_sdk::progress);
    Ok("Finished.".into())
}

fn test_header_parameter(HeaderArguments { region }: HeaderArguments) -> Result<String> {
    Ok(region)
}

/// What a plugin prints must not reach a client that has set no log level.
fn test_logging_tool(_: NoArguments) -> Result<String> {
    println!("A log line.");
    Ok("Logged.".into())
}

fn test_tool_with_logging(_: NoArguments) -> Result<String> {
    println!("Started.\nWorking.\nFinished.");
    Ok("Logged.".into())
}

/// The response stream must start with an event id and a retry interval.
fn test_reconnection(arguments: NoArguments) -> Result<String> {
    test_simple_text(arguments)
}

/// The response stream must hold only notifications and the result.
fn test_streaming_elicitation(arguments: NoArguments) -> Result<String> {
    test_tool_with_progress(arguments)
}

toolhost_sdk::plugin! {
    tools: [
        test_simple_text,
        test_image_content,
        test_error_handling,
        test_tool_with_progress,
        test_header_parameter,
        test_logging_tool,
        test_tool_with_logging,
        test_reconnection,
        test_streaming_elicitation,
    ],
}
