//! Evaluates a guest's scripts in an isolated world, which the page's scripts cannot access.

use futures_util::future::{join_all, try_join};
use indexmap::IndexSet;
use serde_json::{Value, json};
use url::Url;

use super::{Driver, parse_document_url};
use crate::capability::browser::browser_state::Frame;
use crate::capability::browser::devtools::get_string;
use crate::capability::browser::error::Error;
use crate::capability::browser::hosts::Endpoint;
use crate::limits;

/// Thrown by a script that starts in a document whose origin was not the one checked.
const ORIGIN_MISMATCH: &str = "toolhost: origin mismatch";

/// A document's isolated world, and the document URL that the policy checked.
pub(super) struct World {
    frame: Frame,
    id: Value,
    pub url: Option<Url>,
    child_frame_ids: Vec<Value>,
}

impl Driver {
    /// Returns the value of `script` as JSON. Each of `frames` evaluates to a frame element of the
    /// document before it.
    pub async fn evaluate(&self, frames: &[String], script: &str) -> Result<String, Error> {
        // The script observes the effects of all loads that completed before it started.
        if frames.is_empty() {
            self.take_load_completion();
        }
        self.evaluate_in(&self.resolve_world(frames).await?, script).await
    }

    /// Calls `function` with the document's nodes that listen for one of `event_types`.
    pub async fn evaluate_with_listeners(
        &self,
        frames: &[String],
        event_types: &[String],
        function: &str,
    ) -> Result<String, Error> {
        let world = self.resolve_world(frames).await?;
        let document = self.run_script(&world, "document", false).await?["objectId"].take();
        // The group's name is unique, because several guests may share the world.
        let object_group = &document;
        let node_ids = self.find_listener_nodes(&world, &document, event_types).await?;
        let nodes = join_all(node_ids.into_iter().take(limits::MAX_BROWSER_LISTENER_COUNT).map(|id| {
            let node = json!({
                "backendNodeId": id, "executionContextId": world.id, "objectGroup": object_group,
            });
            self.devtools.call(&world.frame.session, "DOM.resolveNode", node)
        }))
        .await;
        // A node fails to resolve if it was removed in the meantime.
        let arguments = Vec::from_iter(
            nodes
                .iter()
                .flatten()
                .filter_map(|node| Some(json!({"objectId": node["object"].get("objectId")?}))),
        );
        let body = serialize_result(&format!("({function}\n)(nodes)"));
        let call = json!({
            "functionDeclaration": format!("(...nodes) => {body}"), "objectId": document,
            "arguments": arguments, "awaitPromise": true, "returnByValue": true,
        });
        let response = self.call(&world.frame, "Runtime.callFunctionOn", call).await;
        let session = &world.frame.session;
        self.devtools.send(session, "Runtime.releaseObject", json!({"objectId": document}));
        self.devtools.send(
            session,
            "Runtime.releaseObjectGroup",
            json!({"objectGroup": object_group}),
        );
        Ok(get_string(&check_exception(response?)?["value"]))
    }

    pub(super) async fn evaluate_in(&self, world: &World, script: &str) -> Result<String, Error> {
        Ok(get_string(&self.run_script(world, &serialize_result(script), true).await?["value"]))
    }

    /// Does not check the document's URL against the policy.
    pub(super) async fn create_world(&self, frame: Frame) -> Result<World, Error> {
        // Chromium returns the existing world if the document has one with this name.
        let params = json!({"frameId": frame.id, "worldName": "toolhost"});
        let creation = self.call(&frame, "Page.createIsolatedWorld", params);
        // The commands are pipelined, and Chromium runs them in order.
        let (mut response, tree) = try_join(creation, self.get_frame_tree(&frame)).await?;
        let children = tree["childFrames"].as_array().into_iter().flatten();
        Ok(World {
            id: response["executionContextId"].take(),
            url: parse_document_url(&tree["frame"])?,
            child_frame_ids: children.map(|child| child["frame"]["id"].clone()).collect(),
            frame,
        })
    }

    /// Returns the backend IDs of the nodes in `document` that listen for one of `event_types`.
    ///
    /// The nodes of nested frames are excluded. Resolving one in this document's world would give
    /// its wrapper this document's prototypes, which breaks `instanceof` in the frame's scripts.
    async fn find_listener_nodes(
        &self,
        World { frame, child_frame_ids, .. }: &World,
        document: &Value,
        event_types: &[String],
    ) -> Result<IndexSet<u64>, Error> {
        let node = self.call(frame, "DOM.describeNode", json!({"objectId": document})).await?;
        let mut node_ids = self.list_subtree_listeners(frame, &node["node"], event_types).await?;
        for id in child_frame_ids {
            let child_id = json!({"frameId": id});
            // The frame may have been removed in the meantime.
            if let Ok(owner) = self.call(frame, "DOM.getFrameOwner", child_id).await {
                let nested_ids = self.list_subtree_listeners(frame, &owner, event_types).await?;
                node_ids.retain(|id| !nested_ids.contains(id));
            }
        }
        Ok(node_ids)
    }

    /// `root` has a `backendNodeId`. Its subtree includes shadow roots and same-process frames.
    async fn list_subtree_listeners(
        &self,
        frame: &Frame,
        root: &Value,
        event_types: &[String],
    ) -> Result<IndexSet<u64>, Error> {
        // Given an object of the isolated world, `getEventListeners` can leak the page's own DOM
        // wrappers into that world. So `root` is resolved in the main world.
        let node = json!({"backendNodeId": root["backendNodeId"]});
        let object_id =
            self.call(frame, "DOM.resolveNode", node).await?["object"]["objectId"].take();
        let query = json!({"objectId": object_id, "depth": -1, "pierce": true});
        let response = self.call(frame, "DOMDebugger.getEventListeners", query).await;
        self.devtools.send(&frame.session, "Runtime.releaseObject", json!({"objectId": object_id}));
        Ok((response?["listeners"].as_array().into_iter().flatten())
            .filter(|listener| event_types.iter().any(|name| listener["type"] == *name))
            .filter_map(|listener| listener["backendNodeId"].as_u64())
            .collect())
    }

    /// Follows `frames` from the current tab, and checks each document against the policy.
    async fn resolve_world(&self, frames: &[String]) -> Result<World, Error> {
        let get_endpoint = |world: &World| world.url.as_ref().and_then(Endpoint::from_url);
        let mut world = self.create_world(self.get_current_tab()?).await?;
        if let Some(endpoint) = get_endpoint(&world) {
            self.options.filter.authorize_page(&endpoint).await?;
        }
        for expression in frames {
            let element = self.run_script(&world, expression, false).await?;
            let element = json!({"objectId": element["objectId"]});
            let node = self.call(&world.frame, "DOM.describeNode", element.clone()).await;
            self.devtools.send(&world.frame.session, "Runtime.releaseObject", element);
            let id = node?["node"]["frameId"].as_str().ok_or(Error::ContextDestroyed)?.into();
            let frame = self.state.borrow().get_child_frame(&world.frame, id);
            world = self.create_world(frame).await?;
            // A page may have many frames, so the user is not prompted for them.
            if let Some(endpoint) = get_endpoint(&world) {
                self.options.filter.check_page(&endpoint)?;
            }
        }
        Ok(world)
    }

    async fn run_script(
        &self,
        world: &World,
        script: &str,
        by_value: bool,
    ) -> Result<Value, Error> {
        // After a navigation to another process, the ID may refer to an unchecked document.
        let origin = json!(world.url.as_ref().map(|url| url.origin().ascii_serialization()));
        let is_http = "location.protocol === 'http:' || location.protocol === 'https:'";
        let guard =
            format!("if (({is_http}) && location.origin !== {origin}) throw '{ORIGIN_MISMATCH}';");
        let evaluation = json!({
            "expression": format!("{guard}\n{script}"), "contextId": world.id,
            "awaitPromise": true, "returnByValue": by_value,
        });
        check_exception(self.call(&world.frame, "Runtime.evaluate", evaluation).await?)
    }
}

/// A large value is transferred several times faster as one string.
fn serialize_result(expression: &str) -> String {
    format!("(async () => JSON.stringify(await ({expression}\n)) ?? 'null')()")
}

fn check_exception(mut response: Value) -> Result<Value, Error> {
    match response.get("exceptionDetails").map(|details| &details["exception"]) {
        Some(exception) if exception["value"] == ORIGIN_MISMATCH => Err(Error::ContextDestroyed),
        Some(exception) => Err(Error::Script(match exception["description"].as_str() {
            Some(description) => description.into(),
            None => exception["value"].to_string(),
        })),
        None => Ok(response["result"].take()),
    }
}
