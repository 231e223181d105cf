//! Removes the symbols that a component never uses.
//!
//! componentize-py links shared libraries, which export and name every function. Wasmtime compiles
//! a trampoline for each export, and deserializes each name whenever it loads the component.

use std::collections::HashSet;
use std::ops::Range;

use wasm_encoder::{ComponentSectionId, Encode, SectionId};
use wasmparser::{ComponentAlias, Encoding, ExportSectionReader, Parser, Payload, Result};

/// Returns `component` without the unreferenced exports and the `name` sections of its modules.
pub fn prune_symbols(component: &[u8]) -> Result<Vec<u8>> {
    let used_names = collect_used_names(component)?;
    // The modules and components that are being written, outermost first, with their section ids.
    let mut stack: Vec<(u8, Vec<u8>)> = Vec::new();
    for payload in Parser::new(0).parse_all(component) {
        let (id, contents) = match payload? {
            Payload::Version { encoding, range, .. } => {
                let id = match encoding {
                    Encoding::Module => ComponentSectionId::CoreModule,
                    Encoding::Component => ComponentSectionId::Component,
                };
                stack.push((id.into(), get_bytes(component, range).into()));
                continue;
            }
            Payload::End(_) if stack.len() == 1 => break,
            Payload::End(_) => stack.pop().expect("a header precedes its end"),
            // Their contents follow as payloads of their own.
            Payload::ModuleSection { .. } | Payload::ComponentSection { .. } => continue,
            Payload::CustomSection(section) if section.name() == "name" => continue,
            Payload::ExportSection(exports) => {
                (SectionId::Export.into(), filter_exports(component, exports, &used_names)?)
            }
            payload => match payload.as_section() {
                Some((id, range)) => (id, get_bytes(component, range).into()),
                None => continue,
            },
        };
        let (_, output) = stack.last_mut().expect("a header precedes its sections");
        output.push(id);
        contents.encode(output);
    }
    Ok(stack.swap_remove(0).1)
}

/// An export is reachable only through an alias or an import of the same name.
fn collect_used_names(component: &[u8]) -> Result<HashSet<&str>> {
    let mut names = HashSet::new();
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    names.insert(import?.name);
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases {
                    if let ComponentAlias::CoreInstanceExport { name, .. } = alias? {
                        names.insert(name);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

/// Returns the contents of an export section with only the exports in `used_names`.
fn filter_exports(
    component: &[u8],
    exports: ExportSectionReader,
    used_names: &HashSet<&str>,
) -> Result<Vec<u8>> {
    let section_end = exports.range().end;
    let exports = exports.into_iter_with_offsets().collect::<Result<Vec<_>>>()?;
    let ends = exports.iter().skip(1).map(|(start, _)| *start).chain([section_end]);
    let used_exports =
        exports.iter().zip(ends).filter(|((_, export), _)| used_names.contains(export.name));
    let entries =
        Vec::from_iter(used_exports.map(|((start, _), end)| get_bytes(component, *start..end)));
    let mut contents = Vec::new();
    entries.len().encode(&mut contents);
    contents.extend(entries.concat());
    Ok(contents)
}

fn get_bytes(component: &[u8], range: Range<u64>) -> &[u8] {
    &component[range.start as usize..range.end as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_aliased_and_imported_exports() {
        let build_component = |identifier: &str, unused_export: &str| {
            wat::parse_str(format!(
                r#"(component
                  (component)
                  (core module
                    (func {identifier} (export "imported") {unused_export} (export "aliased")))
                  (core module (import "library" "imported" (func)))
                  (core instance (instantiate 0))
                  (core instance (instantiate 1 (with "library" (instance 0))))
                  (alias core export 0 "aliased" (core func)))"#
            ))
            .unwrap()
        };
        let component = build_component("$run", r#"(export "unused")"#);
        assert_eq!(prune_symbols(&component).unwrap(), build_component("", ""));
        assert!(prune_symbols(&component[..component.len() - 1]).is_err());
    }
}
