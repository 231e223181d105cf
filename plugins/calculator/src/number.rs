//! Exact numbers of bounded size. Rounding happens once, in [`Number::to_decimal`].

use std::str::FromStr;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};
use num_rational::BigRational;

use crate::error::ErrorKind;
use crate::limits::{MAX_DIGIT_COUNT, MAX_POWER_OF_TEN};

const SIGNIFICANT_DIGIT_COUNT: i64 = 28;

/// A fraction within [`MAX_POWER_OF_TEN`] and [`MAX_DIGIT_COUNT`].
#[derive(Debug)]
pub struct Number(BigRational);

/// A number in plain decimal notation.
pub struct Decimal {
    pub text: String,
    /// The number of significant digits, if `text` is rounded.
    pub rounded_to: Option<i64>,
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl Number {
    /// Parses an unsigned literal such as `1_000`, `.5` or `1e6`.
    pub fn parse(literal: &str) -> Result<Self, ErrorKind> {
        let decimal = BigDecimal::from_str(&literal.replace('_', ""))
            .map_err(|_| ErrorKind::InvalidNumber(literal.into()))?;
        if decimal.is_zero() {
            return Ok(Self(BigRational::zero()));
        }
        let (digits, scale) = decimal.into_bigint_and_scale();
        if scale.unsigned_abs() > MAX_DIGIT_COUNT {
            return Err(ErrorKind::OutOfRange);
        }
        Self::check_limits(compute_power_of_ten(-scale) * digits)
    }

    pub fn count_digits(&self) -> u64 {
        estimate_digit_count(&self.0) as u64
    }

    pub fn negate(self) -> Self {
        Self(-self.0)
    }

    pub fn apply(self, operator: Operator, Self(right): Self) -> Result<Self, ErrorKind> {
        Self::check_limits(match operator {
            Operator::Add => self.0 + right,
            Operator::Subtract => self.0 - right,
            Operator::Multiply => self.0 * right,
            Operator::Divide if right.is_zero() => return Err(ErrorKind::DivisionByZero),
            Operator::Divide => self.0 / right,
            Operator::Power => compute_power(&self.0, &right)?,
        })
    }

    /// Rounds half away from zero, but never within the integer part.
    pub fn to_decimal(&self) -> Decimal {
        let integer_digit_count = count_integer_digits(&self.0.abs());
        let digit_count = SIGNIFICANT_DIGIT_COUNT.max(integer_digit_count);
        let scale = digit_count - integer_digit_count;
        let scaled = &self.0 * compute_power_of_ten(scale);
        Decimal {
            text: BigDecimal::new(scaled.round().to_integer(), scale)
                .normalized()
                .to_plain_string(),
            rounded_to: (!scaled.is_integer()).then_some(digit_count),
        }
    }

    fn check_limits(value: BigRational) -> Result<Self, ErrorKind> {
        let limit = i64::from(MAX_POWER_OF_TEN);
        if !value.is_zero()
            && !(compute_power_of_ten(-limit)..=compute_power_of_ten(limit)).contains(&value.abs())
        {
            return Err(ErrorKind::OutOfRange);
        }
        if estimate_digit_count(&value) > MAX_DIGIT_COUNT as f64 {
            return Err(ErrorKind::TooManyDigits);
        }
        Ok(Self(value))
    }
}

/// Checks the size of the result against the limits before computing it.
fn compute_power(base: &BigRational, exponent: &BigRational) -> Result<BigRational, ErrorKind> {
    if !exponent.is_integer() {
        return Err(ErrorKind::FractionalExponent);
    }
    if base.is_zero() && exponent.is_negative() {
        return Err(ErrorKind::DivisionByZero);
    }
    let exponent = exponent.to_integer().to_i32().ok_or(ErrorKind::OutOfRange)?;
    if estimate_digit_count(base) * f64::from(exponent).abs() > MAX_DIGIT_COUNT as f64 {
        return Err(if base.is_integer() {
            ErrorKind::OutOfRange
        } else {
            ErrorKind::TooManyDigits
        });
    }
    Ok(base.pow(exponent))
}

fn compute_power_of_ten(exponent: i64) -> BigRational {
    let exponent = i32::try_from(exponent).expect("callers bound the exponent");
    BigRational::from_integer(BigInt::from(10)).pow(exponent)
}

/// Returns a close lower bound on the digit count of the numerator or the denominator.
fn estimate_digit_count(value: &BigRational) -> f64 {
    (value.numer().bits().max(value.denom().bits()) - 1) as f64 * std::f64::consts::LOG10_2
}

/// Counts the digits before the decimal point: 3 for 123.4, 0 for 0.5 and -1 for 0.05.
fn count_integer_digits(magnitude: &BigRational) -> i64 {
    let shift = i64::from(MAX_POWER_OF_TEN);
    let shifted = magnitude.numer() * compute_power_of_ten(shift).numer() / magnitude.denom();
    shifted.to_string().len() as i64 - shift
}
