//! Calendar arithmetic, which models get wrong around month ends and leap years.

use jiff::civil::Date;
use jiff::{Span, Unit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhost_sdk::{Failure, Json, Result};

/// Moves a date by a span of time, and gives the new date and its weekday.
#[derive(Deserialize, JsonSchema)]
struct AddToDate {
    /// Such as 2024-01-31.
    date: String,
    /// Such as `90 days`, `1 year 2 months` or `3 weeks ago`.
    span: String,
}

fn add_to_date(AddToDate { date, span }: AddToDate) -> Result<String> {
    let date = parse_date(&date)?.checked_add(span.parse::<Span>()?)?;
    Ok(format!("{date} ({:?})", date.weekday()))
}

/// Measures the time from one date to another. It is negative if the second is earlier.
#[derive(Deserialize, JsonSchema)]
struct BetweenDates {
    /// Such as 2024-01-31.
    from: String,
    /// Such as 2025-03-01.
    to: String,
}

#[derive(Serialize)]
struct DateDifference {
    total_days: i32,
    years: i16,
    months: i32,
    days: i32,
}

fn between_dates(BetweenDates { from, to }: BetweenDates) -> Result<Json<DateDifference>> {
    let (from, to) = (parse_date(&from)?, parse_date(&to)?);
    let span = from.until((Unit::Year, to))?;
    Ok(Json(DateDifference {
        total_days: from.until(to)?.get_days(),
        years: span.get_years(),
        months: span.get_months(),
        days: span.get_days(),
    }))
}

fn parse_date(date: &str) -> Result<Date> {
    date.parse().map_err(|error| Failure::new(format!("{date} is not a YYYY-MM-DD date: {error}")))
}

toolhost_sdk::plugin!(tools: [add_to_date, between_dates]);
