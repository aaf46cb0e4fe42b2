//! Reads the amounts and dates of a CSV column as its author meant them.
//!
//! `1.234` and `01/02/2027` mean nothing alone. So a [`Survey`] first looks at the whole column, and
//! where that leaves a doubt, the config must tell.

use std::{borrow::Cow, sync::LazyLock};

use jiff::civil::{Date, Time};
use regex::Regex;
use serde::Deserialize;

use super::{Cell, value::decimal};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const SIGNS: [char; 3] = ['-', '−', '+'];
const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '￥', '₹'];
const SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^([0-9]{1,4}|[A-Za-z]{3,9})([-/. 年]) ?([0-9]{1,2}|[A-Za-z]{3,9})[-/., 月] ?([0-9]{1,4})日?",
        r"(?:,?[ T]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?(?:\s?([AaPp])[Mm])?)?$"
    ))
    .expect("it is valid")
});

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

/// What the config tells of a file.
#[derive(Clone, Copy, Default)]
pub struct Conventions {
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Amount(DecimalMark),
    Date(DateOrder),
}

impl Reading {
    const ALL: [Self; 4] = [
        Self::Amount(DecimalMark::Point),
        Self::Amount(DecimalMark::Comma),
        Self::Date(DateOrder::DayFirst),
        Self::Date(DateOrder::MonthFirst),
    ];

    fn read(self, text: &str) -> Option<Cow<'_, str>> {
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

/// What one column's values allow.
#[derive(Clone, Default)]
pub struct Survey {
    /// For each of the readings: whether some value fits only its rival.
    is_ruled_out: [bool; 4],
    fitting: [usize; 2],
    others: usize,
    /// For amounts and for dates: a value that the rivals read differently.
    doubts: [Option<String>; 2],
}

impl Survey {
    pub fn add(&mut self, text: &str) {
        // A column of text is not worth the work.
        if text.is_empty() || self.others > 100 + self.fitting[0] + self.fitting[1] {
            return;
        }
        for kind in 0..2 {
            let [one, rival] = [0, 1].map(|which| Reading::ALL[2 * kind + which].read(text));
            if one.is_some() || rival.is_some() {
                self.fitting[kind] += 1;
                self.is_ruled_out[2 * kind] |= one.is_none();
                self.is_ruled_out[2 * kind + 1] |= rival.is_none();
                if one != rival && self.doubts[kind].is_none() {
                    self.doubts[kind] = Some(text.into());
                }
                return;
            }
        }
        self.others += 1;
    }

    /// `None` for a column of text. The error completes "The column …".
    pub fn reading(&self, told: Conventions, separator: u8) -> Result<Option<Reading>, String> {
        let kind = usize::from(self.fitting[1] > self.fitting[0]);
        if self.fitting[kind] == 0 || self.fitting[kind] < self.others {
            return Ok(None);
        }
        if let Some(told) = [told.decimal.map(Reading::Amount), told.dates.map(Reading::Date)][kind]
        {
            return Ok(Some(told));
        }
        let (first, second) = (Reading::ALL[2 * kind], Reading::ALL[2 * kind + 1]);
        let advice = [
            r#"decimal = "." or decimal = ",""#,
            r#"dates = "day_first" or dates = "month_first""#,
        ][kind];
        match (self.is_ruled_out[2 * kind], self.is_ruled_out[2 * kind + 1], &self.doubts[kind]) {
            (false, true, _) | (false, false, None) => Ok(Some(first)),
            (true, false, _) => Ok(Some(second)),
            // Who writes a decimal comma does not separate by commas.
            (false, false, Some(value))
                if kind == 0 && separator == b',' && !value.contains(',') =>
            {
                Ok(Some(first))
            }
            (false, false, Some(value)) => {
                Err(format!("has {value:?}, which can be read in two ways. Set {advice}."))
            }
            (true, true, _) => Err(format!(
                "spells its values in two ways that contradict each other. Set {advice}."
            )),
        }
    }
}

fn amount(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    if decimal(text).is_some() && (mark == DecimalMark::Point || !text.contains('.')) {
        return Some(text.into());
    }
    let (point, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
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
    let parts = DATE.captures(text)?;
    let is_name = |at: usize| parts[at].starts_with(char::is_alphabetic);
    let (year, month, day) = match order {
        _ if is_name(1) => (4, 1, 3),
        _ if parts[1].len() == 4 => (1, 3, 4),
        // With a short year, that could be a version.
        _ if &parts[2] == "." && parts[4].len() < 4 && parts[1].len() + parts[3].len() < 4 => {
            return None;
        }
        _ if is_name(3) || &parts[2] == "." => (4, 3, 1),
        DateOrder::DayFirst => (4, 3, 1),
        DateOrder::MonthFirst => (4, 1, 3),
    };
    let named = || {
        MONTHS
            .iter()
            .position(|name| parts[month].to_lowercase().starts_with(name))
            .map(|at| at as i8 + 1)
    };
    let year = match (parts[year].parse::<i16>().ok()?, parts[year].len()) {
        (year, 4) => year,
        (year, 2) => year + if year < 70 { 2000 } else { 1900 },
        _ => return None,
    };
    let day = Date::new(year, parts[month].parse().ok().or_else(named)?, parts[day].parse().ok()?)
        .ok()?;
    let number = |at: usize| parts.get(at).and_then(|part| part.as_str().parse::<i8>().ok());
    let Some(hour) = number(5) else { return Some(day.to_string().into()) };
    let hour = parts.get(8).map_or(hour, |half| {
        hour % 12 + if half.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 }
    });
    Some(
        day.to_datetime(Time::new(hour, number(6)?, number(7).unwrap_or(0), 0).ok()?)
            .to_string()
            .into(),
    )
}
