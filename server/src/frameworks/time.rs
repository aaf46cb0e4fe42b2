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
    text.parse::<jiff::Timestamp>().ok().or_else(in_utc).map(Into::into)
}
