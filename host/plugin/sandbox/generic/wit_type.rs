//! Maps WIT types to JSON Schemas, and converts their values from and to JSON.

use serde_json::{Map, Value, json};
use wasmtime::component::Val;

use crate::json::{ExactNumber, ExactValue};

/// Names are WIT's, with dashes.
#[derive(Clone, Debug)]
pub enum WitType {
    Bool,
    Integer(Integer),
    Float32,
    Float64,
    Char,
    String,
    List(Box<WitType>),
    Tuple(Vec<WitType>),
    Record(Vec<Field>),
    Option(Box<WitType>),
    Enum(Vec<String>),
    Flags(Vec<String>),
    /// A case without a payload is its name, and one with is `{"name": payload}`.
    Variant(Vec<(String, Option<WitType>)>),
    /// A variant of `ok` and `err`.
    Result(Vec<(String, Option<WitType>)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Integer {
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub ty: WitType,
    pub docs: Option<String>,
}

pub fn to_json_name(wit_name: &str) -> String {
    wit_name.replace('-', "_")
}

impl WitType {
    pub fn build_schema(&self) -> Value {
        let build_enum_schema = |names: &[String]| json!({"type": "string", "enum": Vec::from_iter(names.iter().map(|name| to_json_name(name)))});
        match self {
            Self::Bool => json!({"type": "boolean"}),
            Self::Integer(integer) => {
                json!({"type": "integer", "minimum": integer.get_range().0, "maximum": integer.get_range().1})
            }
            Self::Float32 => {
                json!({"type": "number", "minimum": f64::from(f32::MIN), "maximum": f64::from(f32::MAX)})
            }
            Self::Float64 => json!({"type": "number"}),
            Self::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Self::String => json!({"type": "string"}),
            Self::List(item) => json!({"type": "array", "items": item.build_schema()}),
            Self::Tuple(items) => {
                let schemas = Vec::from_iter(items.iter().map(Self::build_schema));
                json!({"type": "array", "prefixItems": schemas, "minItems": items.len(), "maxItems": items.len()})
            }
            Self::Record(fields) => {
                let required = fields.iter().filter(|field| !field.ty.is_option());
                build_object_schema(
                    fields.iter().map(Field::build_property).collect(),
                    required.map(|field| to_json_name(&field.name)).collect(),
                )
            }
            Self::Option(inner) if inner.is_option() => {
                make_nullable(build_case_schema("some", Some(inner)))
            }
            Self::Option(inner) => make_nullable(inner.build_schema()),
            Self::Enum(cases) => build_enum_schema(cases),
            Self::Flags(flags) => {
                json!({"type": "array", "items": build_enum_schema(flags), "uniqueItems": true})
            }
            Self::Variant(cases) | Self::Result(cases) => {
                json!({"anyOf": Vec::from_iter(cases.iter().map(|(name, payload)| build_case_schema(name, payload.as_ref())))})
            }
        }
    }

    /// Returns `None` for exactly the values that [`Self::build_schema`] rejects.
    pub fn parse_value(&self, json: &ExactValue) -> Option<Val> {
        use ExactValue as Json;
        let parse_float = |number: &ExactNumber| number.to_string().parse::<f64>().ok();
        Some(match (self, json) {
            (Self::Bool, Json::Bool(value)) => Val::Bool(*value),
            (Self::Integer(integer), Json::Number(number)) => integer.parse_value(number)?,
            (Self::Float32, Json::Number(number)) => {
                Val::Float32(parse_float(number).filter(|x| x.abs() <= f32::MAX.into())? as f32)
            }
            (Self::Float64, Json::Number(number)) => Val::Float64(parse_float(number)?),
            (Self::Char, Json::String(text)) => Val::Char(text.parse().ok()?),
            (Self::String, Json::String(text)) => Val::String(text.clone()),
            (Self::List(item), Json::Array(elements)) => {
                Val::List(elements.iter().map(|it| item.parse_value(it)).collect::<Option<_>>()?)
            }
            (Self::Tuple(items), Json::Array(elements)) if elements.len() == items.len() => {
                let values = items.iter().zip(elements).map(|(item, json)| item.parse_value(json));
                Val::Tuple(values.collect::<Option<_>>()?)
            }
            (Self::Record(fields), Json::Object(members)) => {
                let is_field =
                    |key: &String| fields.iter().any(|it| to_json_name(&it.name) == *key);
                let parse_field = |field: &Field| {
                    let json = members.get(&to_json_name(&field.name)).unwrap_or(&Json::Null);
                    Some((field.name.clone(), field.ty.parse_value(json)?))
                };
                if !members.keys().all(is_field) {
                    return None;
                }
                Val::Record(fields.iter().map(parse_field).collect::<Option<_>>()?)
            }
            (Self::Option(_), Json::Null) => Val::Option(None),
            (Self::Option(inner), _) if inner.is_option() => {
                Val::Option(parse_case("some", Some(inner), json)?)
            }
            (Self::Option(inner), _) => Val::Option(Some(inner.parse_value(json)?.into())),
            (Self::Enum(cases), _) => Val::Enum(cases.iter().find(|it| is_name(json, it))?.clone()),
            (Self::Flags(flags), Json::Array(elements)) => {
                let is_enabled = |flag: &&String| elements.iter().any(|json| is_name(json, flag));
                let enabled_flags = Vec::from_iter(flags.iter().filter(is_enabled).cloned());
                (enabled_flags.len() == elements.len()).then_some(Val::Flags(enabled_flags))?
            }
            (Self::Variant(cases) | Self::Result(cases), _) => {
                let try_case = |(name, payload): &(String, Option<Self>)| {
                    Some((name.clone(), parse_case(name, payload.as_ref(), json)?))
                };
                match (self, cases.iter().find_map(try_case)?) {
                    (Self::Variant(_), (name, payload)) => Val::Variant(name, payload),
                    (_, (name, payload)) => {
                        Val::Result(if name == "ok" { Ok(payload) } else { Err(payload) })
                    }
                }
            }
            _ => return None,
        })
    }

    fn is_option(&self) -> bool {
        matches!(self, Self::Option(_))
    }
}

/// The inverse of [`WitType::parse_value`], except that NaN and the infinities become strings.
pub fn to_json(value: Val) -> Value {
    let convert_case = |name: &str, payload: Option<Box<Val>>| match payload {
        Some(payload) => json!({to_json_name(name): to_json(*payload)}),
        None => to_json_name(name).into(),
    };
    let convert_float = |x: f64| if x.is_finite() { x.into() } else { x.to_string().into() };
    match value {
        Val::Bool(x) => x.into(),
        Val::U8(x) => x.into(),
        Val::U16(x) => x.into(),
        Val::U32(x) => x.into(),
        Val::U64(x) => x.into(),
        Val::S8(x) => x.into(),
        Val::S16(x) => x.into(),
        Val::S32(x) => x.into(),
        Val::S64(x) => x.into(),
        // Converted through its shortest decimal form, so that 0.1 does not become 0.10000000149.
        Val::Float32(x) => convert_float(
            x.to_string()
                .parse::<f64>()
                .ok()
                .filter(|short| short.abs() <= f32::MAX.into())
                .unwrap_or(x.into()),
        ),
        Val::Float64(x) => convert_float(x),
        Val::Char(x) => x.to_string().into(),
        Val::String(x) => x.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => {
            fields.into_iter().map(|(name, value)| (to_json_name(&name), to_json(value))).collect()
        }
        Val::Option(Some(inner)) if matches!(*inner, Val::Option(_)) => {
            convert_case("some", Some(inner))
        }
        Val::Option(Some(inner)) => to_json(*inner),
        Val::Enum(name) => convert_case(&name, None),
        Val::Flags(names) => names.iter().map(|name| to_json_name(name)).collect(),
        Val::Variant(name, payload) => convert_case(&name, payload),
        Val::Result(Ok(payload)) => convert_case("ok", payload),
        Val::Result(Err(payload)) => convert_case("err", payload),
        // A function with any other type is never offered.
        _ => Value::Null,
    }
}

impl Field {
    fn build_property(&self) -> (String, Value) {
        let mut schema = self.ty.build_schema();
        if let Some(docs) = &self.docs {
            schema["description"] = docs.as_str().into();
        }
        (to_json_name(&self.name), schema)
    }
}

impl Integer {
    fn get_range(self) -> (i64, u64) {
        match self {
            Self::U8 => (0, u8::MAX.into()),
            Self::U16 => (0, u16::MAX.into()),
            Self::U32 => (0, u32::MAX.into()),
            Self::U64 => (0, u64::MAX),
            Self::S8 => (i8::MIN.into(), i8::MAX as u64),
            Self::S16 => (i16::MIN.into(), i16::MAX as u64),
            Self::S32 => (i32::MIN.into(), i32::MAX as u64),
            Self::S64 => (i64::MIN, i64::MAX as u64),
        }
    }

    /// JSON Schema counts `5.0` as an integer.
    fn parse_value(self, number: &ExactNumber) -> Option<Val> {
        let integer: i128 = number.to_decimal().to_integer_literal()?.parse().ok()?;
        Some(match self {
            Self::U8 => Val::U8(integer.try_into().ok()?),
            Self::U16 => Val::U16(integer.try_into().ok()?),
            Self::U32 => Val::U32(integer.try_into().ok()?),
            Self::U64 => Val::U64(integer.try_into().ok()?),
            Self::S8 => Val::S8(integer.try_into().ok()?),
            Self::S16 => Val::S16(integer.try_into().ok()?),
            Self::S32 => Val::S32(integer.try_into().ok()?),
            Self::S64 => Val::S64(integer.try_into().ok()?),
        })
    }
}

fn build_object_schema(properties: Map<String, Value>, required: Vec<String>) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn make_nullable(mut schema: Value) -> Value {
    if schema["type"].is_string() && schema.get("enum").is_none() {
        schema["type"] = json!([schema["type"], "null"]);
        return schema;
    }
    json!({"anyOf": [schema, {"type": "null"}]})
}

fn build_case_schema(name: &str, payload: Option<&WitType>) -> Value {
    let name = to_json_name(name);
    match payload {
        Some(payload) => build_object_schema(
            Map::from_iter([(name.clone(), payload.build_schema())]),
            vec![name],
        ),
        None => json!({"type": "string", "enum": [name]}),
    }
}

/// Returns the payload, if `json` is this case.
fn parse_case(
    name: &str,
    payload: Option<&WitType>,
    json: &ExactValue,
) -> Option<Option<Box<Val>>> {
    match (payload, json) {
        (None, _) => is_name(json, name).then_some(None),
        (Some(payload), ExactValue::Object(members)) if members.len() == 1 => {
            Some(Some(payload.parse_value(members.get(&to_json_name(name))?)?.into()))
        }
        _ => None,
    }
}

fn is_name(json: &ExactValue, wit_name: &str) -> bool {
    matches!(json, ExactValue::String(text) if *text == to_json_name(wit_name))
}
