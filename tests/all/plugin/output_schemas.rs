//! Output schemas, as scripts and MCP clients see them.

use serde_json::json;

use super::create_notes_environment;
use crate::support::assert_contains;

#[test]
fn describe_tool_shows_return_type() {
    let call = json!({"code": "describeTool('fetch_notes')"});
    assert_contains(
        create_notes_environment().call("run_script", &call).run().assert_exit_code(0).stdout,
        ": Promise<{status: integer /* The HTTP status code. */, language: string | null}>",
    );
}

#[test]
fn mcp_serves_schema_and_structured_content() {
    let environment = create_notes_environment();
    let origin = &environment.server.origin;
    let script =
        format!("llx plugin config notes base_url={origin} && llx plugin grant notes --yes");
    environment.shell(&script).run().assert_exit_code(0);
    let mut client = environment.llx(&["mcp"]).connect_mcp();
    let tools = client.get_result("tools/list", json!({}))["tools"].clone();
    for (name, arguments, expected) in [
        ("fetch_notes", json!({}), json!({"status": 404, "language": "en"})),
        (
            "run_operations",
            json!({"operations": [{"is_directory": "/tmp"}]}),
            json!({"result": ["true"]}),
        ),
    ] {
        assert_eq!(client.call(name, arguments)["structuredContent"], expected);
        let tool = tools.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert_eq!(tool["outputSchema"]["type"], "object");
        assert!(jsonschema::is_valid(&tool["outputSchema"], &expected));
        assert!(!jsonschema::is_valid(&tool["outputSchema"], &json!({})));
    }
    let failure = client.call("run_operations", json!({"operations": [{"read": "/tmp/missing"}]}));
    assert_eq!((&failure["isError"], failure.get("structuredContent")), (&json!(true), None));
}
