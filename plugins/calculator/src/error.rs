//! Syntax and arithmetic errors.

use crate::limits::{
    MAX_DEPTH, MAX_DIGIT_COUNT, MAX_EXPRESSION_LENGTH, MAX_POWER_OF_TEN, MAX_TOTAL_DIGIT_COUNT,
};

/// An error and its position in the expression.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("Cannot calculate, at position {position}: {kind}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Counted in characters, from 1.
    pub position: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ErrorKind {
    #[error("the expression ends where a number is expected")]
    MissingNumber,
    #[error("unexpected {0:?}; only numbers, + - * / ^ and parentheses are allowed")]
    UnexpectedCharacter(char),
    #[error("an operator is missing before {0:?}")]
    MissingOperator(char),
    #[error("a comma is ambiguous; write thousands as 1000 and decimals as 1.5")]
    Comma,
    #[error("{0:?} is not a number")]
    InvalidNumber(String),
    #[error("this parenthesis is never closed")]
    UnclosedParenthesis,
    #[error("this parenthesis was never opened")]
    UnopenedParenthesis,
    #[error("division by zero")]
    DivisionByZero,
    #[error("an exponent must be a whole number")]
    FractionalExponent,
    #[error("the expression is longer than {MAX_EXPRESSION_LENGTH} characters")]
    TooLong,
    #[error("the expression is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the magnitude is outside the range 1e-{MAX_POWER_OF_TEN} to 1e{MAX_POWER_OF_TEN}")]
    OutOfRange,
    #[error("the exact value has more than {MAX_DIGIT_COUNT} digits")]
    TooManyDigits,
    #[error(
        "the operands total more than {MAX_TOTAL_DIGIT_COUNT} digits; round a subexpression first"
    )]
    TooManyTotalDigits,
}
