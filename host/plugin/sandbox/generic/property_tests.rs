//! Property tests of the mapping between WIT values and JSON.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use wasmtime::component::Val;

use super::wit_type::{Field, Integer, WitType, to_json};
use crate::json::ExactValue;

const NAMES: [&str; 3] = ["some", "two-words", "ok"];

fn generate_types() -> impl Strategy<Value = WitType> {
    use Integer::*;
    let names = || NAMES.map(String::from).to_vec();
    let scalars = [
        WitType::Bool,
        WitType::Float32,
        WitType::Float64,
        WitType::Char,
        WitType::String,
        WitType::Enum(names()),
        WitType::Flags(names()),
    ];
    let leaves = Vec::from_iter(
        scalars.into_iter().chain([U8, U16, U32, U64, S8, S16, S32, S64].map(WitType::Integer)),
    );
    select(leaves).prop_recursive(4, 24, 3, move |inner| {
        let payload = proptest::option::of(inner.clone());
        let field = |(name, ty)| Field { name, ty, docs: None };
        prop_oneof![
            inner.clone().prop_map(|item| WitType::List(item.into())),
            inner.clone().prop_map(|item| WitType::Option(item.into())),
            inner.clone().prop_map(|item| WitType::Option(WitType::Option(item.into()).into())),
            vec(inner.clone(), 1..3).prop_map(WitType::Tuple),
            vec(inner, 1..=3).prop_map(move |types| WitType::Record(
                names().into_iter().zip(types).map(field).collect()
            )),
            vec(payload.clone(), 1..=3).prop_map(move |payloads| WitType::Variant(
                names().into_iter().zip(payloads).collect()
            )),
            (payload.clone(), payload).prop_map(|(ok, err)| WitType::Result(vec![
                ("ok".into(), ok),
                ("err".into(), err)
            ])),
        ]
    })
}

fn generate_values(ty: &WitType) -> BoxedStrategy<Val> {
    let payload = |ty: &Option<WitType>| match ty {
        Some(ty) => generate_values(ty).prop_map(|value| Some(Box::new(value))).boxed(),
        None => Just(None).boxed(),
    };
    match ty.clone() {
        WitType::Bool => any::<bool>().prop_map(Val::Bool).boxed(),
        WitType::Integer(Integer::U8) => any::<u8>().prop_map(Val::U8).boxed(),
        WitType::Integer(Integer::U16) => any::<u16>().prop_map(Val::U16).boxed(),
        WitType::Integer(Integer::U32) => any::<u32>().prop_map(Val::U32).boxed(),
        WitType::Integer(Integer::U64) => any::<u64>().prop_map(Val::U64).boxed(),
        WitType::Integer(Integer::S8) => any::<i8>().prop_map(Val::S8).boxed(),
        WitType::Integer(Integer::S16) => any::<i16>().prop_map(Val::S16).boxed(),
        WitType::Integer(Integer::S32) => any::<i32>().prop_map(Val::S32).boxed(),
        WitType::Integer(Integer::S64) => any::<i64>().prop_map(Val::S64).boxed(),
        WitType::Float32 => {
            prop_oneof![any::<f32>(), Just(f32::MAX)].prop_map(Val::Float32).boxed()
        }
        WitType::Float64 => any::<f64>().prop_map(Val::Float64).boxed(),
        WitType::Char => any::<char>().prop_map(Val::Char).boxed(),
        WitType::String => ".{0,3}".prop_map(Val::String).boxed(),
        WitType::List(item) => vec(generate_values(&item), 0..3).prop_map(Val::List).boxed(),
        WitType::Tuple(items) => {
            Vec::from_iter(items.iter().map(generate_values)).prop_map(Val::Tuple).boxed()
        }
        WitType::Record(fields) => {
            Vec::from_iter(fields.iter().map(|f| (Just(f.name.clone()), generate_values(&f.ty))))
                .prop_map(Val::Record)
                .boxed()
        }
        WitType::Option(inner) => {
            prop_oneof![payload(&None), payload(&Some(*inner))].prop_map(Val::Option).boxed()
        }
        WitType::Enum(names) => select(names).prop_map(Val::Enum).boxed(),
        WitType::Flags(names) => subsequence(names, 0..=NAMES.len()).prop_map(Val::Flags).boxed(),
        WitType::Variant(cases) => {
            let cases = cases.iter().map(|(name, ty)| (Just(name.clone()), payload(ty)));
            Union::new(cases).prop_map(|(name, payload)| Val::Variant(name, payload)).boxed()
        }
        WitType::Result(cases) => {
            prop_oneof![payload(&cases[0].1).prop_map(Ok), payload(&cases[1].1).prop_map(Err)]
                .prop_map(Val::Result)
                .boxed()
        }
    }
}

fn generate_typed_values() -> impl Strategy<Value = (WitType, Val)> {
    generate_types()
        .prop_flat_map(|ty| (generate_values(&ty), Just(ty)).prop_map(|(value, ty)| (ty, value)))
}

/// Values at the edges of the mapping.
fn list_boundary_values() -> Value {
    json!([
        null, true, "", "é", "ab", "some", "two_words", "two-words", "ok", "err", [], [null], ["ok", "ok"], ["ok", "some"],
        {}, {"some": null}, {"ok": 1}, {"some": 1, "other": 1}, -1, 0.5, 5.0, 127, 128, -129, 255, 256, 32768, 65536,
        2147483648u64, 4294967296u64, i64::MIN, i64::MAX, 1u64 << 63, u64::MAX, 1e19, 1e20, -1e19, 3e38, 1e39,
    ])
}

fn list_pointers(json: &Value, pointer: String) -> Vec<String> {
    let children: Vec<_> = match json {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        _ => Vec::new(),
    };
    let children = Vec::from_iter(
        children
            .into_iter()
            .flat_map(|(step, inner)| list_pointers(inner, format!("{pointer}/{step}"))),
    );
    [vec![pointer], children].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn value_round_trips_through_json((ty, value) in generate_typed_values()) {
        let json = ExactValue::parse(&to_json(value.clone()).to_string()).unwrap();
        prop_assert_eq!(ty.parse_value(&json), Some(value));
    }

    #[test]
    fn schema_and_parser_accept_same_values((ty, value) in generate_typed_values(), index: Index) {
        let (schema, valid) = (jsonschema::validator_for(&ty.build_schema()).unwrap(), to_json(value));
        prop_assert!(schema.is_valid(&valid));
        let pointer = index.get(&list_pointers(&valid, String::new())).clone();
        for replacement in list_boundary_values().as_array().unwrap() {
            let mut changed = valid.clone();
            *changed.pointer_mut(&pointer).unwrap() = replacement.clone();
            let exact_value = ExactValue::parse(&changed.to_string()).unwrap();
            prop_assert_eq!(schema.is_valid(&changed), ty.parse_value(&exact_value).is_some(), "{}", changed);
        }
    }
}
