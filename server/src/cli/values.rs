//! Parsers for the values that several commands take.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use nixie_api::Timestamp;
use strum::VariantArray;

use crate::now;

/// The console writes a `#` before it.
pub fn id(text: &str) -> Result<i64, &'static str> {
    text.trim()
        .trim_start_matches('#')
        .parse()
        .map_err(|_| "an id is a number, as in the first column of a list")
}

/// One of the API's words. Help lists them, and a shell completes them.
pub fn word<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Copy + Into<&'static str> + FromStr<Err = strum::ParseError> + Send + Sync,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(|word| (*word).into()))
        .try_map(|word| word.parse())
}

/// An instant, a day in UTC, or how long ago.
pub fn past(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || humantime_serde::re::humantime::parse_duration(text).ok().map(|span| now() - span);
    let instant = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
    instant
        .ok()
        .map(Timestamp::from)
        .or_else(ago)
        .ok_or("a time is like 2h, 2027-03-01 or 2027-03-01T14:00:00Z")
}
