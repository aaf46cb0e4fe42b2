//! Reads an amount or a date in a local spelling, once it is known which.

use std::borrow::Cow;

use jiff::{
    civil::{Date, Time},
    fmt::temporal::DateTimePrinter,
};
use serde::Deserialize;

use super::{Cell, value::decimal};
use crate::query::plain_number;

static ISO: DateTimePrinter = DateTimePrinter::new();
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const SIGNS: [char; 3] = ['-', '−', '+'];
pub(super) const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '￥', '₹'];
const SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Amount(DecimalMark),
    Date(DateOrder),
}

impl Reading {
    pub(super) fn read(self, text: &str) -> Option<Cow<'_, str>> {
        match self {
            Self::Amount(mark) => amount(text, mark),
            Self::Date(order) => date(text, order),
        }
    }

    /// Calls `take` with the value. One that does not fit, such as `n/a`, stays a text.
    pub fn cell<T>(reading: Option<Self>, text: &str, take: impl FnOnce(Cell<'_>) -> T) -> T {
        match reading.and_then(|reading| Some((reading, reading.read(text)?))) {
            Some((Self::Amount(_), number)) => take(Cell::Literal(&number)),
            Some((Self::Date(_), date)) => take(Cell::Text(date)),
            None => take(Cell::Text(text.into())),
        }
    }
}

fn amount(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    if decimal(text).is_some() && (mark == DecimalMark::Point || !text.contains('.')) {
        return Some(text.into());
    }
    // The usual spelling with a comma needs none of the searches below.
    if mark == DecimalMark::Comma && !text.contains('.') {
        let plain = text.replace(',', ".");
        if decimal(&plain).is_some() {
            return Some(plain.into());
        }
    }
    let (point, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    if text.contains('E')
        && (text.contains("E+") || text.contains("E-"))
        && !text.contains(grouping)
    {
        return plain_number(&text.replace(point, ".")).map(Cow::Owned);
    }
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_around =
        |one: char| CURRENCIES.contains(&one) || SIGNS.contains(&one) || one.is_whitespace();
    let digits = bracketed.unwrap_or(text).trim_matches(is_around);
    let (whole, fraction) = digits
        .split_once(point)
        .map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups = || whole.split(|one| one == grouping || SPACES.contains(&one));
    let (first, last) = (groups().next()?, groups().skip(1).last());
    // India groups by twos before the last three.
    let is_grouped = |last: &str| {
        last.len() == 3
            && (1..=3).contains(&first.len())
            && first != "0"
            && groups().skip(1).all(|one| matches!(one.len(), 2 | 3))
    };
    if !last.is_none_or(is_grouped)
        || !groups().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        || digits.is_empty()
    {
        return None;
    }
    let sign = if bracketed.is_some() || text.contains(&SIGNS[..2]) { "-" } else { "" };
    let mut plain = String::from_iter(
        [sign, if whole.is_empty() { "0" } else { "" }].into_iter().chain(groups()),
    );
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    decimal(&plain).is_some().then_some(plain.into())
}

fn date(text: &str, order: DateOrder) -> Option<Cow<'_, str>> {
    if let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _]
    | [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', _, _, ..] = text.as_bytes()
        && !text.ends_with(['M', 'm'])
    {
        return Some(text.into());
    }
    if let Some(day) = day_in_ten_bytes(text, order) {
        return Some(ISO.date_to_string(&day).into());
    }
    let Some(colon) = text.find(':') else {
        return Some(ISO.date_to_string(&day(text, order)?).into());
    };
    let space = text[..colon].rfind([' ', 'T'])?;
    Some(
        ISO.datetime_to_string(&day(&text[..space], order)?.to_datetime(time(&text[space + 1..])?))
            .into(),
    )
}

/// What [`day`] gives for the usual `31.01.2027` and `01/31/2027`, several times sooner.
fn day_in_ten_bytes(text: &str, order: DateOrder) -> Option<Date> {
    let &[a, b, b'.' | b'/', c, d, b'.' | b'/', e, f, g, h] = text.as_bytes() else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, digit| {
            digit.is_ascii_digit().then(|| sum * 10 + i16::from(digit - b'0'))
        })
    };
    let (first, second) = (number(&[a, b])? as i8, number(&[c, d])? as i8);
    let (day, month) = if order == DateOrder::MonthFirst && !text.contains('.') {
        (second, first)
    } else {
        (first, second)
    };
    Date::new(number(&[e, f, g, h])?, month, day).ok()
}

fn day(text: &str, order: DateOrder) -> Option<Date> {
    // Several times quicker than an array of them.
    let is_separator = |one| matches!(one, '-' | '/' | '.' | ',' | ' ' | '年' | '月' | '日');
    let mut parts = text.split(is_separator).filter(|part| !part.is_empty());
    let ([first, second, third], None) =
        ([parts.next()?, parts.next()?, parts.next()?], parts.next())
    else {
        return None;
    };
    let (is_name, has_dots) =
        (|part: &str| part.starts_with(char::is_alphabetic), text.contains('.'));
    let [year, month, day] = match order {
        _ if is_name(first) => [third, first, second],
        _ if first.len() == 4 => [first, second, third],
        _ if is_name(second) => [third, second, first],
        // That is a list, or could be a version.
        _ if text.trim_end_matches(',').contains(',')
            || (has_dots && third.len() < 4 && first.len() + second.len() < 4) =>
        {
            return None;
        }
        DateOrder::MonthFirst if !has_dots => [third, first, second],
        _ => [third, second, first],
    };
    let named = || {
        (1..)
            .zip(MONTHS)
            .find(|(_, name)| month.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name)))
            .map(|(at, _)| at)
    };
    let year = match (year.parse::<i16>().ok()?, year.len()) {
        (year, 4) => year,
        (year, 2) => year + if year < 70 { 2000 } else { 1900 },
        _ => return None,
    };
    Date::new(year, month.parse().ok().or_else(named)?, day.parse().ok()?).ok()
}

fn time(text: &str) -> Option<Time> {
    let clock = text.trim_end_matches(|one: char| one.is_alphabetic() || one.is_whitespace());
    let mut numbers = clock.split(':').map(|number| number.parse::<i8>().ok());
    let (hour, minute, second) =
        (numbers.next()??, numbers.next()??, numbers.next().unwrap_or(Some(0))?);
    let hour = match text[clock.len()..].trim() {
        "" => hour,
        "AM" | "am" => hour % 12,
        "PM" | "pm" => hour % 12 + 12,
        _ => return None,
    };
    Time::new(hour, minute, second, 0).ok()
}

#[cfg(test)]
#[test]
fn any_day_is_read_alike_quickly_and_in_full() {
    crate::mutations::each_text(&["31.01.2027", "01/02/2027", "12/31/1999"], |text| {
        for order in [DateOrder::DayFirst, DateOrder::MonthFirst] {
            assert!(
                day_in_ten_bytes(text, order).is_none_or(|quick| day(text, order) == Some(quick))
            );
        }
    });
}
