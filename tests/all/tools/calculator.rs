use serde_json::json;

use crate::support::{CommandOutput, TestEnvironment, assert_contains};

fn calculate(environment: &TestEnvironment, expression: &str) -> CommandOutput {
    environment.call("calculator", &json!({"expression": expression})).run()
}

#[test]
fn computes_exact_plain_decimals() {
    let environment = TestEnvironment::with_catalog();
    for (expression, result) in [
        ("2 * 0.09", "0.18"),
        ("0.1 + 0.2", "0.3"),
        ("1 / 3 * 3", "1"),
        ("1e6 × .5 ÷ 1_000", "500"),
        ("-2 ^ 2 + 2 ** -1", "-3.5"),
        ("2 ^ 3 ^ 2 - (10 - 4 - 3)", "509"),
        ("7e-9 / 1e3", "0.000000000007"),
        ("2 ^ 100", "1267650600228229401496703205376"),
        ("-0", "0"),
    ] {
        let expected = format!("{{\"formula\":\"{expression} = {result}\",\"result\":{result}}}\n");
        assert_eq!(calculate(&environment, expression).assert_exit_code(0).stdout, expected);
    }
}

#[test]
fn reports_precision_of_rounded_result() {
    let output = calculate(&TestEnvironment::with_catalog(), "2 / 3").json();
    assert_eq!(output["formula"], "2 / 3 = 0.6666666666666666666666666667");
    assert_eq!(output["precision"], "rounded to 28 significant digits");
}

#[test]
fn reports_error_cause_and_position() {
    let environment = TestEnvironment::with_catalog();
    for (expression, error) in [
        ("", "position 1: the expression ends"),
        ("1 ÷ (2 - 2)", "position 3: division by zero"),
        ("1,000", "position 2: a comma is ambiguous"),
        ("sqrt(4)", "position 1: unexpected 's'"),
        ("2 (3)", "position 3: an operator is missing"),
        ("(1", "position 1: this parenthesis is never closed"),
        ("1.2.3", "position 1: \"1.2.3\" is not a number"),
        ("4 ^ 0.5", "position 3: an exponent must be a whole number"),
        ("9 ^ 9 ^ 9", "position 3: the magnitude"),
    ] {
        assert_contains(calculate(&environment, expression).assert_call_error(), error);
    }
}

#[test]
fn enforces_limits() {
    let environment = TestEnvironment::with_catalog();
    let nest = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
    for (at_limit, over_limit, expected) in [
        (format!("{:4096}", 1), format!("{:4097}", 1), "longer than 4096"),
        (nest(64), nest(65), "more than 64 levels"),
        ("1e100".into(), "1e100 + 1".into(), "magnitude"),
        ("1e-100".into(), "1e-101".into(), "magnitude"),
        ("1.0001 ^ 4000".into(), "1.0001 ^ 6000".into(), "20000 digits"),
    ] {
        calculate(&environment, &at_limit).assert_exit_code(0);
        assert_contains(calculate(&environment, &over_limit).assert_call_error(), expected);
    }
}
