//! Converts a function's Wasmtime signature to a [`WitType`].

use wasmtime::component::types::{ComponentFunc, Type};

use super::docs::DocsScope;
use super::wit_type::{Field, Integer, WitType};
use crate::limits::MAX_TOOL_DEFINITION_BYTES;

/// Types share their nodes and names, so a small file can hold a type that expands to gigabytes.
const MAX_NODE_COUNT: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum SignatureError {
    #[error("it takes or returns a resource; export a function over plain values instead")]
    Resource,
    #[error("it is asynchronous, or uses a type that WASI 0.2 lacks")]
    Unsupported,
    #[error(
        "its types have more than {MAX_NODE_COUNT} nodes, or more than {MAX_TOOL_DEFINITION_BYTES} of names and comments"
    )]
    TooLarge,
}

/// Returns the parameters as one record. Fails if they or the result have no JSON form.
pub fn convert_parameters(
    function: &ComponentFunc,
    docs: &DocsScope<'_>,
) -> Result<WitType, SignatureError> {
    if function.async_() {
        return Err(SignatureError::Unsupported);
    }
    let mut converter = TypeConverter { docs, node_count: 0, text_size: 0 };
    function.results().try_for_each(|result| converter.convert_type(&result).map(drop))?;
    let fields = function
        .params()
        .map(|(name, ty)| converter.convert_field(name, &ty, docs.find_type_docs(&ty)));
    Ok(WitType::Record(fields.collect::<Result<_, _>>()?))
}

struct TypeConverter<'a> {
    docs: &'a DocsScope<'a>,
    node_count: usize,
    text_size: usize,
}

impl TypeConverter<'_> {
    fn convert_type(&mut self, ty: &Type) -> Result<WitType, SignatureError> {
        self.node_count += 1;
        if self.node_count > MAX_NODE_COUNT {
            return Err(SignatureError::TooLarge);
        }
        Ok(match ty {
            Type::Bool => WitType::Bool,
            Type::U8 => WitType::Integer(Integer::U8),
            Type::U16 => WitType::Integer(Integer::U16),
            Type::U32 => WitType::Integer(Integer::U32),
            Type::U64 => WitType::Integer(Integer::U64),
            Type::S8 => WitType::Integer(Integer::S8),
            Type::S16 => WitType::Integer(Integer::S16),
            Type::S32 => WitType::Integer(Integer::S32),
            Type::S64 => WitType::Integer(Integer::S64),
            Type::Float32 => WitType::Float32,
            Type::Float64 => WitType::Float64,
            Type::Char => WitType::Char,
            Type::String => WitType::String,
            Type::List(list) => WitType::List(self.convert_type(&list.ty())?.into()),
            Type::Option(option) => WitType::Option(self.convert_type(&option.ty())?.into()),
            Type::Tuple(tuple) => WitType::Tuple(
                tuple.types().map(|item| self.convert_type(&item)).collect::<Result<_, _>>()?,
            ),
            Type::Record(record) => {
                let docs = self.docs;
                let fields = record.fields().map(|field| {
                    self.convert_field(field.name, &field.ty, docs.find_field_docs(ty, field.name))
                });
                WitType::Record(fields.collect::<Result<_, _>>()?)
            }
            Type::Enum(cases) => WitType::Enum(
                cases.names().map(|name| self.copy_text(name)).collect::<Result<_, _>>()?,
            ),
            Type::Flags(flags) => WitType::Flags(
                flags.names().map(|name| self.copy_text(name)).collect::<Result<_, _>>()?,
            ),
            Type::Variant(variant) => WitType::Variant(
                variant
                    .cases()
                    .map(|case| self.convert_case(case.name, case.ty))
                    .collect::<Result<_, _>>()?,
            ),
            Type::Result(result) => WitType::Result(vec![
                self.convert_case("ok", result.ok())?,
                self.convert_case("err", result.err())?,
            ]),
            Type::Own(_) | Type::Borrow(_) => return Err(SignatureError::Resource),
            Type::Map(_)
            | Type::Future(_)
            | Type::Stream(_)
            | Type::ErrorContext
            | Type::FixedLengthList(_) => return Err(SignatureError::Unsupported),
        })
    }

    fn convert_field(
        &mut self,
        name: &str,
        ty: &Type,
        docs: Option<&str>,
    ) -> Result<Field, SignatureError> {
        let docs = docs.map(|docs| self.copy_text(docs)).transpose()?;
        Ok(Field { name: self.copy_text(name)?, ty: self.convert_type(ty)?, docs })
    }

    fn convert_case(
        &mut self,
        name: &str,
        payload: Option<Type>,
    ) -> Result<(String, Option<WitType>), SignatureError> {
        Ok((self.copy_text(name)?, payload.map(|payload| self.convert_type(&payload)).transpose()?))
    }

    fn copy_text(&mut self, text: &str) -> Result<String, SignatureError> {
        self.text_size += text.len();
        if self.text_size > MAX_TOOL_DEFINITION_BYTES.0 {
            return Err(SignatureError::TooLarge);
        }
        Ok(text.into())
    }
}
