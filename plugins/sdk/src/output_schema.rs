//! Derives a tool's output schema from its return type.
//!
//! [`Json`] does not require [`JsonSchema`], so `(&ReturnType).derive_output_schema()` selects by
//! method resolution: [`WithSchema`] matches the receiver itself, and [`WithoutSchema`] only after
//! another borrow.

use std::marker::PhantomData;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::{Json, Result};

pub struct ReturnType<T>(PhantomData<T>);

impl<T> ReturnType<T> {
    pub fn from_tool<Arguments>(_: &impl Fn(Arguments) -> Result<T>) -> Self {
        Self(PhantomData)
    }
}

pub trait WithSchema {
    fn derive_output_schema(&self) -> Option<String>;
}

impl<T: JsonSchema> WithSchema for ReturnType<Json<T>> {
    fn derive_output_schema(&self) -> Option<String> {
        let settings =
            SchemaSettings::draft2020_12().for_serialize().with(|it| it.meta_schema = None);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        // The schema of `serde_json::Value` is empty.
        schema.as_object().is_some_and(|it| !it.is_empty()).then(|| schema.to_value().to_string())
    }
}

pub trait WithoutSchema {
    fn derive_output_schema(&self) -> Option<String> {
        None
    }
}

impl<T> WithoutSchema for &ReturnType<T> {}

#[test]
fn only_typed_json_has_schema() {
    struct Untyped;
    macro_rules! derive {
        ($ty:ty) => {
            (&ReturnType::<$ty>(PhantomData)).derive_output_schema()
        };
    }
    assert_eq!(derive!(Json<Option<bool>>).unwrap(), r#"{"type":["boolean","null"]}"#);
    assert_eq!(
        [derive!(String), derive!(Json<Untyped>), derive!(Json<serde_json::Value>)],
        [None, None, None]
    );
}
