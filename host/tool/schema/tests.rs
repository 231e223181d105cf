use serde_json::{Value, json};

use super::meter::Meter;
use super::{Subject, Validator};

fn validate_against(schema: &Value, subject: Subject, json: &str) -> Result<String, String> {
    let validator = Validator::compile(&schema.to_string(), subject).unwrap();
    let result = validator.validate_json(json, &Meter::new_detached());
    result.map_err(|error| error.to_string().replacen("Invalid arguments: ", "", 1))
}

fn validate_data(schema: &Value, json: &str) -> Result<String, String> {
    validate_against(schema, Subject::Data, json)
}

fn validate_arguments(arguments: &str) -> Result<String, String> {
    let create_variant = |kind: &str, field: &str| {
        let properties = json!({"kind": {"const": kind}, field: {"type": "integer"}});
        json!({"type": "object", "properties": properties, "additionalProperties": false})
    };
    let schema = json!({
        "type": "object",
        "properties": {
            "limit": {"type": "integer", "minimum": 1, "maximum": 50},
            "paid": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
            "name": {"type": "string", "maxLength": 3},
            "sort": {"enum": ["new", "old"]},
            "sizes": {"type": "array", "items": {"type": "number"}},
            "data": {"type": "object"},
            "id": {"type": "integer", "minimum": i64::MIN},
            "shape": {"oneOf": [create_variant("dot", "size"), create_variant("bar", "width")]},
        },
        "additionalProperties": false,
    });
    validate_against(&schema, Subject::Arguments, arguments)
}

#[test]
fn coerces_values_to_schema_types() {
    for (sent, expected) in [
        (r#"{"limit":" 5.0","paid":"True"}"#, r#"{"limit":5,"paid":true}"#),
        (r#"{"limit":5.0,"sizes":[2.0]}"#, r#"{"limit":5,"sizes":[2.0]}"#),
        (r#"{"sizes":["1e-2",3],"name":"12"}"#, r#"{"sizes":[1e-2,3],"name":"12"}"#),
        (r#"{"sizes":"[1, \"2\"]","data":"{\"A\":1}"}"#, r#"{"sizes":[1,2],"data":{"A":1}}"#),
        (r#""{\"sizes\":\"[1]\"}""#, r#"{"sizes":[1]}"#),
        (r#"{"shape":{"kind":"bar","width":"2"}}"#, r#"{"shape":{"kind":"bar","width":2}}"#),
    ] {
        assert_eq!(validate_arguments(sent).as_deref(), Ok(expected));
    }
}

#[test]
fn removes_only_refused_placeholders() {
    for unset in [" ", "null", "[]", r#""""#, r#""{}""#, r#"{"limit":null,"other":null,"x":""}"#] {
        assert_eq!(validate_arguments(unset).as_deref(), Ok("{}"));
    }
    for (sent, expected) in [
        (r#"{"limit":"","sort":"null","sizes":"undefined","name":""}"#, r#"{"name":""}"#),
        (r#"{"paid":null,"name":null,"data":{"a":null}}"#, r#"{"paid":null,"data":{"a":null}}"#),
        (r#"{"paid":"null"}"#, r#"{"paid":null}"#),
        (r#"{"shape":{"kind":"bar","width":null}}"#, r#"{"shape":{"kind":"bar"}}"#),
    ] {
        assert_eq!(validate_arguments(sent).as_deref(), Ok(expected));
    }
    let schema = json!({"const": {"x": null}});
    assert_eq!(validate_data(&schema, r#"{"x": null}"#).as_deref(), Ok(r#"{"x":null}"#));
}

#[test]
fn reports_required_placeholder_by_its_value() {
    let schema = json!({"properties": {"a": {"type": "string"}}, "required": ["a"]});
    let error = validate_data(&schema, r#"{"a":null}"#).unwrap_err();
    assert_eq!(error, "data.a must be of type string; got null");
}

#[test]
fn removes_more_placeholders_than_one_pass_reports() {
    let schema = json!({"items": {"properties": {"a": {"type": "string"}}}});
    let rows = json!(vec![json!({"a": null}); 5000]).to_string();
    assert_eq!(validate_data(&schema, &rows), Ok(json!(vec![json!({}); 5000]).to_string()));
}

#[test]
fn preserves_every_digit() {
    for (sent, expected) in [
        ("10000000000000000000000001", "10000000000000000000000001"),
        (r#""10000000000000000000000001""#, "10000000000000000000000001"),
        ("9007199254740993.0", "9007199254740993"),
        ("-9223372036854775808.0", "-9223372036854775808"),
    ] {
        let validated = validate_arguments(&format!(r#"{{"id":{sent}}}"#));
        assert_eq!(validated, Ok(format!(r#"{{"id":{expected}}}"#)));
    }
    for refused in ["-9223372036854775809", "1.0000000000000000001"] {
        let error = validate_arguments(&format!(r#"{{"id":{refused}}}"#)).unwrap_err();
        assert!(error.ends_with(&format!("; got {refused}")), "{error}");
    }
    let schema = json!({"uniqueItems": true, "items": {"multipleOf": 2}});
    assert!(validate_data(&schema, "[1e25,10000000000000000000000002]").is_ok());
    assert!(validate_data(&schema, "[1e25,10000000000000000000000000]").is_err());
    assert!(validate_data(&schema, "[10000000000000000000000001]").is_err());
}

#[test]
fn error_names_field_rule_and_value() {
    for (sent, expected) in [
        (r#"{"limit":51}"#, "limit must be of type integer, from 1 to 50; got 51"),
        (r#"{"limit":0}"#, "limit must be of type integer, from 1 to 50; got 0"),
        (r#"{"sizes":["big"]}"#, r#"sizes.0 must be of type number; got "big""#),
        (r#"{"sort":"x"}"#, r#"sort must be one of ["new","old"]; got "x""#),
        (r#"{"name":"long"}"#, r#"name must satisfy "maxLength": 3; got "long""#),
        (r#"{"paid":1}"#, "paid must be of type boolean, or be of type null; got 1"),
        (
            r#"{"shape":{"kind":"x","depth":1}}"#,
            r#"shape.kind must be "dot", or be "bar"; got "x""#,
        ),
        (r#"{"shape":{"kind":"bar","width":[]}}"#, "shape.width must be of type integer; got []"),
        (
            r#"{"x":1}"#,
            r#"unknown field "x"; allowed fields: limit, paid, name, sort, sizes, data, id, shape"#,
        ),
        ("[1]", "the arguments must be of type object; got [1]"),
    ] {
        assert_eq!(validate_arguments(sent).unwrap_err(), expected);
    }
}

#[test]
fn reports_at_most_five_violations() {
    let error =
        validate_data(&json!({"items": {"type": "null"}}), &json!(vec![1; 50_000]).to_string());
    assert_eq!(error.unwrap_err().matches("must be").count(), 5);
}

#[test]
fn validates_lookarounds_formats_and_name_patterns() {
    let schema = json!({
        "properties": {
            "price": {"$ref": "#/$defs/Price"},
            "day": {"format": "date"},
            "tags": {"propertyNames": {"pattern": "^(?!x-)"}, "patternProperties": {r"^\p{Lu}": {"type": "integer"}}},
        },
        "$defs": {"Price": {"type": "string", "pattern": r"^(?![.]*$)(?:\d{0,3}|(?=[\d.]{1,5}$)\d*\.\d*)$"}},
    });
    assert!(
        validate_data(&schema, r#"{"price":"12.50","day":"2024-02-29","tags":{"É":1}}"#).is_ok()
    );
    for (refused, keyword) in [
        (r#"{"price":"123.50"}"#, r#"satisfy "pattern": "^(?!"#),
        (r#"{"day":"2023-02-29"}"#, r#"satisfy "format": "date""#),
        (r#"{"tags":{"x-a":1}}"#, r#"field names; each must satisfy "pattern""#),
        (r#"{"tags":{"É":true}}"#, "of type integer"),
    ] {
        let error = validate_data(&schema, refused).unwrap_err();
        assert!(error.contains(keyword), "{error}");
    }
}

#[test]
fn compile_error_names_cause_and_location() {
    let name_patterns = Value::from_iter((0..201).map(|index| (index.to_string(), json!({}))));
    let create_resource =
        |index| json!({"$id": format!("{index}"), "$ref": format!("{}", index + 1)});
    let resources = Vec::from_iter((0..25).map(create_resource));
    for (schema, expected) in [
        (json!({"allOf": resources}), "limit of 24 references"),
        (json!({"properties": {"x".repeat(10_000): {"allOf": vec![true; 1000]}}}), "paths of its"),
        (json!({"items": {"pattern": r"(a)\1"}}), "linear time; remove it, at #/items/pattern"),
        (json!({"patternProperties": {"a(?!b)": {}}}), "use a pattern in propertyNames"),
        (json!({"patternProperties": {r"^\p{L}{1,200}7$": {}}}), "at most 1 MiB"),
        (json!({"patternProperties": name_patterns}), "limit of 200 keys"),
        (json!({"allOf": vec![json!({}); 20_000]}), "limit of 20000 JSON objects"),
    ] {
        let error = Validator::compile(&schema.to_string(), Subject::Data).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
