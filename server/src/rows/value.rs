//! One value of a row, and the spelling that it is compared by.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use jiff::{
    Timestamp,
    civil::{DateTime, Time},
    tz::Offset,
};
use nixie_api::Json;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{payload::json, query::plain_number};

/// Marks bytes that are no text, as PostgreSQL does.
const HEX_PREFIX: &str = "\\x";
const UUID_BYTES: usize = 16;
const MOST_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell<'a> {
    Text(#[serde(borrow)] Cow<'a, str>),
    /// A number, a truth value, `null` or a whole document, spelled as in JSON.
    Literal(&'a str),
}

impl<'a> Cell<'a> {
    pub const NULL: Self = Self::Literal("null");

    pub fn of_json(text: &'a str) -> Self {
        if text.starts_with('"') { Self::Text(json::unquoted(text)) } else { Self::Literal(text) }
    }

    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::Text(
            str::from_utf8(bytes)
                .map_or_else(|_| format!("{HEX_PREFIX}{}", hex::encode(bytes)).into(), Cow::from),
        )
    }

    /// `None` for `null`.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Literal(text) => Some(*text).filter(|text| *text != "null"),
        }
    }

    pub fn comparable(&self) -> Cow<'_, str> {
        match self {
            // Unlike a text such as `12e3`, it is known to be a number.
            Self::Literal(text)
                if text.contains(['e', 'E'])
                    && let Some(plain) = plain_number(text) =>
            {
                plain.into()
            }
            _ => comparable(self.text().unwrap_or_default()),
        }
    }

    /// A database's `NaN` is no number in JSON, and becomes a text.
    pub fn to_json(&self) -> Json {
        let quoted =
            |text: &str| Json::parse(&serde_json::json!(text).to_string()).expect("it is a string");
        match self {
            Self::Text(text) => quoted(text),
            Self::Literal(text) => Json::parse(text).unwrap_or_else(|_| quoted(text)),
        }
    }
}

/// The same for values that a person would call equal. Nothing passes through a float.
pub fn comparable(text: &str) -> Cow<'_, str> {
    // Bytes that only happen to be text have no spaces around them.
    let text = if text.len() == UUID_BYTES && text.trim().contains(char::is_control) {
        text
    } else {
        text.trim()
    };
    if let Some(number) = decimal(text.strip_prefix('+').unwrap_or(text)) {
        number.into()
    } else if let Some(at) =
        ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word))
    {
        ["0", "1"][at].into()
    } else {
        let document = || text.starts_with(['{', '[']).then(|| in_one_layout(text, MOST_DEPTH))?;
        time(text)
            .or_else(|| document().or_else(|| uuid(text)).map(Cow::Owned))
            .unwrap_or_else(|| in_one_form(text))
    }
}

/// Unicode can spell a space, an accent or a digit in several ways that look alike.
fn in_one_form(text: &str) -> Cow<'_, str> {
    match text.is_ascii() {
        true => text.into(),
        false => match ComposingNormalizerBorrowed::new_nfkc().normalize(text) {
            Cow::Owned(plain) => decimal(&plain).unwrap_or(&plain).to_owned().into(),
            same => same,
        },
    }
}

/// Without its needless zeros. With one in front, as in `007`, it is a name and no number.
pub(super) fn decimal(text: &str) -> Option<&str> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let are_digits =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !are_digits(whole) || !are_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let short = if whole.len() < unsigned.len() {
        text.trim_end_matches('0').trim_end_matches('.')
    } else {
        text
    };
    Some(if short == "-0" { "0" } else { short })
}

/// A time without an offset counts as UTC, and a date as its midnight.
fn time(text: &str) -> Option<Cow<'_, str>> {
    let civil = match text.as_bytes() {
        [b'0'..=b'9', _, b':', _, _, b':', ..] => {
            return Some(text.parse::<Time>().ok()?.to_string().into());
        }
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, rest @ ..] => match rest {
            [] => return Some(text.into()),
            _ if rest.iter().any(|byte| b"Zz+-".contains(byte)) => {
                Offset::UTC.to_datetime(text.parse::<Timestamp>().ok()?)
            }
            _ => text.parse::<DateTime>().ok()?,
        },
        _ => return None,
    };
    Some(
        if civil.time() == Time::midnight() { civil.date().to_string() } else { civil.to_string() }
            .into(),
    )
}

fn uuid(text: &str) -> Option<String> {
    let digits = text.strip_prefix(HEX_PREFIX).unwrap_or(text);
    let id = match digits.len() {
        32 | 36 => Uuid::try_parse(digits).ok()?,
        // One of some thousand binary ones is valid UTF-8.
        _ => Uuid::from_slice(text.as_bytes()).ok().filter(|_| !text.is_ascii())?,
    };
    Some(id.to_string())
}

/// Databases reorder the keys of a document, and change its spaces.
fn in_one_layout(document: &str, depth: usize) -> Option<String> {
    let part = |json::Member { key, value }| {
        let value = match Cell::of_json(&document[value]) {
            Cell::Literal(inner) if inner.starts_with(['{', '[']) => {
                in_one_layout(inner, depth.checked_sub(1)?)?
            }
            Cell::Text(text) if text.trim_start().starts_with(['{', '[']) => format!("{text:?}"),
            plain => format!("{:?}", plain.comparable()),
        };
        Some(format!("{:?}{value}", key.map(|(key, _)| key)))
    };
    let members = json::members(document.as_bytes(), 0..document.len())?;
    let mut parts: Vec<_> = members.into_iter().map(part).collect::<Option<_>>()?;
    if document.starts_with('{') {
        parts.sort_unstable();
    }
    Some(format!("{}{}]", &document[..1], parts.join(",")))
}

/// The bytes that a value stands for, if they are no text.
pub fn binary(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix(HEX_PREFIX)?).ok().filter(|bytes| str::from_utf8(bytes).is_err())
}
