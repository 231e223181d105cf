//! A plugin that knows only `toolhost:plugin@0.1.0` gets the same guarantees.

use serde_json::json;

use super::secrets::create_token;
use super::{Run, create_edit, read_from_disk};
use crate::support::{TestEnvironment, assert_contains};

/// Exports the workspace's `read` and `write` as the tools `load` and `store`, with text for bytes.
const COMPONENT: &str = r#"(component
  (import "toolhost:plugin/workspace@0.1.0" (instance $workspace
    (export "read" (func (param "path" string) (result (result (option (list u8)) (error string)))))
    (export "write" (func (param "path" string) (param "contents" (list u8)) (result (result (error string)))))))
  (core module $allocator
    (memory (export "memory") 1)
    (global $next (mut i32) (i32.const 64))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $next)
      (global.set $next (i32.add (global.get $next) (local.get 3)))))
  (core instance $allocator (instantiate $allocator))
  (alias core export $allocator "memory" (core memory $memory))
  (alias core export $allocator "realloc" (core func $realloc))
  (core func $read (canon lower (func $workspace "read") (memory $memory) (realloc $realloc)))
  (core func $write (canon lower (func $workspace "write") (memory $memory) (realloc $realloc)))
  (core module $main
    (import "host" "read" (func $read (param i32 i32 i32)))
    (import "host" "write" (func $write (param i32 i32 i32 i32 i32)))
    (func (export "load") (param i32 i32) (result i32)
      (call $read (local.get 0) (local.get 1) (i32.const 0))
      (i32.const 0))
    (func (export "store") (param i32 i32 i32 i32) (result i32)
      (call $write (local.get 0) (local.get 1) (local.get 2) (local.get 3) (i32.const 0))
      (i32.const 0)))
  (core instance $main (instantiate $main
    (with "host" (instance (export "read" (func $read)) (export "write" (func $write))))))
  (func (export "load") (param "path" string) (result (result (option string) (error string)))
    (canon lift (core func $main "load") (memory $memory) (realloc $realloc)))
  (func (export "store") (param "path" string) (param "text" string) (result (result (error string)))
    (canon lift (core func $main "store") (memory $memory) (realloc $realloc))))"#;

#[test]
fn checks_masks_and_journals_released_functions() {
    let (environment, token) = (TestEnvironment::with_catalog(), create_token());
    environment
        .write("plugins/old.wasm", wat::parse_str(COMPONENT).unwrap())
        .write("f", format!("a {token}"));
    environment.llx(&["plugin", "grant", "old", "--workspace"]).run().assert_exit_code(0);
    let mut run = Run::start(&environment, &["--plugins", "plugins"]);
    let (load, blind_store) = (json!({"path": "f"}), json!({"path": "f", "text": ""}));

    assert_contains(run.call("store", blind_store.clone()).unwrap_err(), "has not been read");
    run.call("load", load.clone()).unwrap();
    environment.write("f", format!("b {token}"));
    assert_contains(run.call("store", blind_store).unwrap_err(), "has changed since");

    let masked = run.call("load", load).unwrap();
    assert!(masked.contains("b [redacted:") && !masked.contains("Zq7x"), "{masked}");
    run.call("store", json!({"path": "f", "text": masked.trim_matches('"').replace("b [", "c [")}))
        .unwrap();
    run.call("edit_file", create_edit("f", "c [", "d [")).unwrap();
    for expected in ["d", "c"] {
        assert_eq!(read_from_disk(&environment, "f"), format!("{expected} {token}"));
        environment.llx(&["undo"]).run().assert_exit_code(0);
    }
    assert_eq!(read_from_disk(&environment, "f"), format!("b {token}"));
}
