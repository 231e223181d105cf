//! Refuses a file that cannot be a plugin, before time is spent compiling it.

use wasmparser::{Chunk, ComponentTypeRef, Encoding, Parser, Payload};

use crate::limits::ByteSize;

const MAX_DOCS_BYTES: ByteSize = ByteSize::mib(4);
const REBUILD_HINT: &str = "rebuild it as a WASI 0.2 component (in Rust: --target wasm32-wasip2)";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the file is empty; copy it again")]
    Empty,
    #[error("it is not WebAssembly; {REBUILD_HINT}")]
    NotWasm,
    #[error("it is corrupt or truncated ({0}); copy it again")]
    Corrupt(String),
    #[error("it is a core module, not a component; {REBUILD_HINT}")]
    CoreModule,
    #[error("it imports {0}, and this host implements WASI 0.2; {REBUILD_HINT}")]
    WasiVersion(String),
    #[error("its package-docs section is larger than the limit of {MAX_DOCS_BYTES}")]
    DocsTooLarge,
}

impl From<wasmparser::BinaryReaderError> for Error {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::Corrupt(error.message().into())
    }
}

/// Returns the `package-docs` section, which holds WIT comments. It is empty if there is none.
pub fn check_component(wasm: &[u8]) -> Result<Vec<u8>, Error> {
    if wasm.is_empty() {
        return Err(Error::Empty);
    }
    if !wasm.starts_with(b"\0asm") {
        return Err(Error::NotWasm);
    }
    let mut parser = Parser::new(0);
    let (mut rest, mut docs) = (wasm, &[][..]);
    let create_eof_error = || Error::Corrupt("unexpected end-of-file".into());
    while let Chunk::Parsed { mut consumed, payload } = parser.parse(rest, true)? {
        match payload {
            Payload::Version { encoding: Encoding::Module, .. } => return Err(Error::CoreModule),
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    let import = import?;
                    if matches!(import.ty, ComponentTypeRef::Instance(_)) {
                        check_import(import.name.name)?;
                    }
                }
            }
            // The outer component satisfies the imports of nested ones.
            Payload::ModuleSection { unchecked_range, .. }
            | Payload::ComponentSection { unchecked_range, .. } => {
                consumed += (unchecked_range.end - unchecked_range.start) as usize
            }
            Payload::CustomSection(section) if section.name() == "package-docs" => {
                docs = section.data()
            }
            Payload::End(_) => break,
            _ => {}
        }
        rest = rest.get(consumed..).ok_or_else(create_eof_error)?;
    }
    if docs.len() > MAX_DOCS_BYTES.0 {
        return Err(Error::DocsTooLarge);
    }
    Ok(docs.into())
}

/// Any other import is left to the linker, because one that holds only types is satisfiable.
fn check_import(name: &str) -> Result<(), Error> {
    let (interface, version) = name.split_once('@').unwrap_or((name, ""));
    let package = interface.split('/').next().unwrap_or(interface);
    let is_standard = package.strip_prefix("wasi:").is_some_and(|package| {
        ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"].contains(&package)
    });
    if is_standard && !version.starts_with("0.2.") {
        return Err(Error::WasiVersion(name.into()));
    }
    Ok(())
}
