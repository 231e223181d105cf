//! Plugins written in WebAssembly text, for what the SDK would never produce.
//!
//! They declare `toolhost:plugin@0.1.0` themselves, and so also prove that a
//! plugin built on that release still loads.

/// Builds a plugin with one tool, which returns its arguments.
pub fn echo(tool: &str, schema: &str) -> Vec<u8> {
    build(tool, schema, "")
}

/// `prelude` is run at the start of `describe`.
pub fn build(tool: &str, schema: &str, prelude: &str) -> Vec<u8> {
    build_with_preludes(tool, schema, prelude, "")
}

/// `prelude` is run at the start of each call.
pub fn build_with_call_prelude(tool: &str, prelude: &str) -> Vec<u8> {
    build_with_preludes(tool, "{}", "", prelude)
}

fn build_with_preludes(
    tool: &str,
    schema: &str,
    describe_prelude: &str,
    call_prelude: &str,
) -> Vec<u8> {
    let escape_bytes =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
    let encode_words = |words: &[usize]| {
        escape_bytes(&words.iter().flat_map(|&w| (w as u32).to_le_bytes()).collect::<Vec<_>>())
    };
    let (name_offset, schema_offset) = (128, 128 + tool.len());
    // At 0 the description, at 64 its one tool, and from 128 the strings.
    let description = encode_words(&[name_offset, tool.len(), 0, 0, 64, 1, 0, 0, 0]);
    let definition = encode_words(&[name_offset, tool.len(), 0, 0, schema_offset, schema.len()]);
    let strings = escape_bytes(format!("{tool}{schema}").as_bytes());
    wat::parse_str(format!(
        r#"(component
  (core module $m
    (memory (export "memory") 8)
    (global $next (mut i32) (i32.const 262144))
    (data (i32.const 0) "{description}")
    (data (i32.const 64) "{definition}")
    (data (i32.const 128) "{strings}")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $next)
      (global.set $next (i32.add (global.get $next) (local.get 3))))
    (func (export "describe") (result i32) {describe_prelude} (i32.const 0))
    (func (export "call") (param i32 i32 i32 i32) (result i32)
      {call_prelude}
      (i32.store (i32.const 92) (local.get 2))
      (i32.store (i32.const 96) (local.get 3))
      (i32.const 88)))
  (core instance $i (instantiate $m))
  (alias core export $i "memory" (core memory $memory))
  (alias core export $i "realloc" (core func $realloc))
  (type $tool (record (field "name" string) (field "description" string) (field "parameters" string)))
  (type $secret (record (field "variable" string) (field "origin" string) (field "header" (option string))))
  (type $need (variant (case "http" string) (case "read" string) (case "write" string)
    (case "secret" $secret) (case "env" string) (case "decisions") (case "workspace") (case "browser")))
  (type $description (record (field "name" string) (field "version" string)
    (field "tools" (list $tool)) (field "needs" (list $need)) (field "stateful" bool)))
  (type $image (record (field "media-type" string) (field "data" (list u8))))
  (type $output (record (field "text" string) (field "images" (list $image)) (field "state" (option string))))
  (type $failure (record (field "message" string) (field "state" (option string))))
  (func $describe (result $description) (canon lift (core func $i "describe") (memory $memory)))
  (func $call (param "name" string) (param "arguments" string) (result (result $output (error $failure)))
    (canon lift (core func $i "call") (memory $memory) (realloc $realloc)))
  (instance $tools
    (export "tool" (type $tool)) (export "secret" (type $secret)) (export "need" (type $need))
    (export "description" (type $description)) (export "image" (type $image))
    (export "output" (type $output)) (export "failure" (type $failure))
    (export "describe" (func $describe)) (export "call" (func $call)))
  (export "toolhost:plugin/tools@0.1.0" (instance $tools)))"#
    ))
    .unwrap()
}

/// Builds a component that only imports a function from `interface`.
pub fn build_with_import(interface: &str) -> Vec<u8> {
    wat::parse_str(format!(r#"(component (import "{interface}" (instance (export "f" (func)))))"#))
        .unwrap()
}
