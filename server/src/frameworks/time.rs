//! Times, as publishers write them.

use jiff::{civil::DateTime, tz::TimeZone};
use nixie_api::Timestamp;

use crate::message::Value;

pub fn of(value: &Value) -> Option<Timestamp> {
    value.integer().map_or_else(|| parse(&value.text()?), since_1970)
}

/// AMQP counts seconds, but many publishers send milliseconds.
pub fn since_1970(count: i64) -> Option<Timestamp> {
    [1_000_000, 1_000]
        .into_iter()
        .find_map(|micros| Timestamp::from_micros(count.checked_mul(micros)?))
        .filter(|_| count > 0)
}

/// A number, ISO 8601, or NServiceBus's `2026-03-01 12:34:56:123456 Z`. Without a zone it is UTC.
pub fn parse(text: &str) -> Option<Timestamp> {
    if let Ok(count) = text.parse() {
        return since_1970(count);
    }
    let text = match text.strip_suffix(" Z").and_then(|text| text.rsplit_once(':')) {
        Some((seconds, fraction)) => format!("{seconds}.{fraction}Z"),
        None => text.to_owned(),
    };
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    // .NET writes the year 1 for a time that was never set.
    text.parse::<jiff::Timestamp>()
        .ok()
        .or_else(in_utc)
        .filter(|at| at.as_second() > 0)
        .map(Into::into)
}

#[test]
fn a_time_that_was_never_set_is_none() {
    assert!(parse("2026-03-01T12:00:00").is_some());
    assert_eq!(["0001-01-01T00:00:00", "1970-01-01T00:00:00Z", "0"].map(parse), [None; 3]);
}
