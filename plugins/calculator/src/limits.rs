//! The limits that bound the time and memory of one calculation.

/// In characters.
pub const MAX_EXPRESSION_LENGTH: usize = 4096;
/// Counts parentheses, signs and exponents.
pub const MAX_DEPTH: usize = 64;
/// The magnitude of every nonzero value is between `10^-MAX_POWER_OF_TEN` and `10^MAX_POWER_OF_TEN`.
pub const MAX_POWER_OF_TEN: i32 = 100;
/// Bounds the numerator and the denominator, and therefore the time of one operation.
pub const MAX_DIGIT_COUNT: u64 = 20_000;
/// Bounds the sum over the operands of all operations, and therefore the total time.
pub const MAX_TOTAL_DIGIT_COUNT: u64 = 1_000_000;
