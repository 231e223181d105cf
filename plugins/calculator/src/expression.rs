//! Parses and evaluates an expression in one pass.
//!
//! ```text
//! sum     = product (("+" | "-") product)*
//! product = signed (("*" | "/") signed)*
//! signed  = ("+" | "-") signed | operand ("^" signed)?
//! operand = number | "(" sum ")"
//! ```

use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_DEPTH, MAX_EXPRESSION_LENGTH, MAX_TOTAL_DIGIT_COUNT};
use crate::number::{Number, Operator};

type OperatorTokens = [(&'static str, Operator)];

const ADDITIVE_OPERATORS: &OperatorTokens =
    &[("+", Operator::Add), ("-", Operator::Subtract), ("−", Operator::Subtract)];
const MULTIPLICATIVE_OPERATORS: &OperatorTokens = &[
    ("*", Operator::Multiply),
    ("×", Operator::Multiply),
    ("/", Operator::Divide),
    ("÷", Operator::Divide),
];
const POWER_OPERATORS: &OperatorTokens = &[("^", Operator::Power), ("**", Operator::Power)];

pub fn evaluate(expression: &str) -> Result<Number, Error> {
    if expression.chars().nth(MAX_EXPRESSION_LENGTH).is_some() {
        return Err(Error { kind: ErrorKind::TooLong, position: MAX_EXPRESSION_LENGTH + 1 });
    }
    let mut parser =
        Parser { expression, rest: expression.trim_start(), depth: 0, total_digit_count: 0 };
    let value = parser.parse_sum()?;
    match parser.rest.chars().next() {
        None => Ok(value),
        Some(next) => Err(parser.create_error(parser.rest, classify_trailing_character(next))),
    }
}

struct Parser<'a> {
    expression: &'a str,
    /// The unparsed suffix of `expression`, without leading whitespace.
    rest: &'a str,
    depth: usize,
    total_digit_count: u64,
}

impl<'a> Parser<'a> {
    fn parse_sum(&mut self) -> Result<Number, Error> {
        self.parse_binary(ADDITIVE_OPERATORS, |parser| {
            parser.parse_binary(MULTIPLICATIVE_OPERATORS, Self::parse_signed)
        })
    }

    /// Parses left-associative `operators` between operands.
    fn parse_binary(
        &mut self,
        operators: &OperatorTokens,
        parse_operand: fn(&mut Self) -> Result<Number, Error>,
    ) -> Result<Number, Error> {
        let mut value = parse_operand(self)?;
        while let Some(operator) = self.parse_operator(operators) {
            let right = parse_operand(self)?;
            value = self.apply_operator(value, operator, right)?;
        }
        Ok(value)
    }

    fn apply_operator(
        &mut self,
        left: Number,
        (suffix, operator): (&str, Operator),
        right: Number,
    ) -> Result<Number, Error> {
        self.total_digit_count += left.count_digits() + right.count_digits();
        if self.total_digit_count > MAX_TOTAL_DIGIT_COUNT {
            return Err(self.create_error(suffix, ErrorKind::TooManyTotalDigits));
        }
        left.apply(operator, right).map_err(|kind| self.create_error(suffix, kind))
    }

    fn parse_signed(&mut self) -> Result<Number, Error> {
        if self.depth > MAX_DEPTH {
            return Err(self.create_error(self.rest, ErrorKind::TooDeep));
        }
        self.depth += 1;
        let value = match self.parse_operator(ADDITIVE_OPERATORS) {
            Some((_, Operator::Subtract)) => self.parse_signed()?.negate(),
            Some(_) => self.parse_signed()?,
            None => self.parse_power()?,
        };
        self.depth -= 1;
        Ok(value)
    }

    fn parse_power(&mut self) -> Result<Number, Error> {
        let base = self.parse_operand()?;
        let Some(operator) = self.parse_operator(POWER_OPERATORS) else {
            return Ok(base);
        };
        let exponent = self.parse_signed()?;
        self.apply_operator(base, operator, exponent)
    }

    fn parse_operand(&mut self) -> Result<Number, Error> {
        let suffix = self.rest;
        match suffix.chars().next() {
            Some('(') => {
                self.advance(1);
                let value = self.parse_sum()?;
                match self.rest.chars().next() {
                    Some(')') => self.advance(1),
                    Some(next) => {
                        return Err(self.create_error(self.rest, classify_trailing_character(next)));
                    }
                    None => return Err(self.create_error(suffix, ErrorKind::UnclosedParenthesis)),
                }
                Ok(value)
            }
            Some('0'..='9' | '.') => {
                let literal = find_number_literal(suffix);
                self.advance(literal.len());
                Number::parse(literal).map_err(|kind| self.create_error(suffix, kind))
            }
            Some(other) => Err(self.create_error(suffix, ErrorKind::UnexpectedCharacter(other))),
            None => Err(self.create_error(suffix, ErrorKind::MissingNumber)),
        }
    }

    /// Consumes one of `operators`, and returns it with the suffix that starts at it.
    fn parse_operator(&mut self, operators: &OperatorTokens) -> Option<(&'a str, Operator)> {
        let suffix = self.rest;
        let (token, operator) = operators.iter().find(|(token, _)| suffix.starts_with(token))?;
        self.advance(token.len());
        Some((suffix, *operator))
    }

    fn advance(&mut self, byte_count: usize) {
        self.rest = self.rest[byte_count..].trim_start();
    }

    /// Creates an error at the start of `suffix`, a suffix of the expression.
    fn create_error(&self, suffix: &str, kind: ErrorKind) -> Error {
        let prefix = &self.expression[..self.expression.len() - suffix.len()];
        Error { kind, position: prefix.chars().count() + 1 }
    }
}

/// Returns the error for a `character` that follows a complete value.
fn classify_trailing_character(character: char) -> ErrorKind {
    match character {
        ',' => ErrorKind::Comma,
        ')' => ErrorKind::UnopenedParenthesis,
        '0'..='9' | '.' | '(' => ErrorKind::MissingOperator(character),
        _ => ErrorKind::UnexpectedCharacter(character),
    }
}

fn find_number_literal(text: &str) -> &str {
    let is_digit = |character: char| character.is_ascii_digit();
    let mut rest = text.trim_start_matches(|c| is_digit(c) || c == '.' || c == '_');
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        rest = exponent.strip_prefix(['+', '-']).unwrap_or(exponent).trim_start_matches(is_digit);
    }
    &text[..text.len() - rest.len()]
}

#[cfg(all(test, not(target_family = "wasm")))]
mod tests {
    use bigdecimal::BigDecimal;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Generates an expression and its value as a fraction that is small enough for `i128`.
    fn generate_expression() -> impl Strategy<Value = (String, i128, i128)> {
        let number =
            (-999i128..1000).prop_map(|hundredths| (format!("{hundredths}e-2"), hundredths, 100));
        number.prop_recursive(3, 8, 2, |inner| {
            (inner.clone(), 0..4, inner).prop_map(|((left, a, b), operator, (right, c, d))| {
                match operator {
                    0 => (format!("({left} + {right})"), a * d + c * b, b * d),
                    1 => (format!("({left} - {right})"), a * d - c * b, b * d),
                    2 if c != 0 => (format!("({left} / {right})"), a * d, b * c),
                    _ => (format!("({left} * {right})"), a * c, b * d),
                }
            })
        })
    }

    #[test]
    fn limits_total_digit_count() {
        let evaluate_chain = |count| evaluate(&format!("1.0001^1000{}", "*1".repeat(count)));
        evaluate_chain(240).unwrap();
        assert_eq!(evaluate_chain(260).unwrap_err().kind, ErrorKind::TooManyTotalDigits);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn result_matches_exact_fraction((expression, numerator, denominator) in generate_expression()) {
            let result = evaluate(&expression).unwrap().to_decimal();
            let numerator = BigDecimal::from(numerator);
            let error = (result.text.parse::<BigDecimal>().unwrap() * BigDecimal::from(denominator) - &numerator).abs();
            prop_assert_eq!(error == 0, result.rounded_to.is_none());
            prop_assert!(error <= numerator.abs() * "5e-28".parse::<BigDecimal>().unwrap());
        }
    }
}
